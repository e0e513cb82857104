import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import pixelfit as pf
from pixelfit.cli.app import main

COPY = ["denoise", "--noise", "0"]


@pytest.fixture(autouse=True)
def picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pf.write("a.png", np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8))


def in_new_process(prelude, arguments):
    code = f"import sys\n{prelude}\nfrom pixelfit.cli.app import main\nsys.exit(main())"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_help_loads_nothing_heavy():
    heavy = "{'numpy', 'numba', 'rich'} & set(sys.modules)"
    done = in_new_process(f"import atexit; atexit.register(lambda: print({heavy}))", ["--help"])
    assert done.returncode == 0 and "upscale" in done.stdout and done.stdout.endswith("set()\n")


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("sharpen a.png", 2, "sharpen"),
        ("upscale a.png", 2, "--output"),
        ("upscale a.png -o b.png --scale 0.5", 2, "--scale"),
        ("upscale a.png -o b.png --scale nan", 2, "--scale"),
        ("upscale a.png -o b.png --scale 1,2,3,4", 2, "--scale"),
        ("upscale a.png -o b.png --method magic", 2, "steering"),
        ("denoise a.png -o b.png --noise -1", 2, "--noise"),
        ("denoise a.png -o b.png --workers 0", 2, "--workers"),
        ("deblur a.png -o b.png --psf absent.tif", 2, "absent.tif"),
        ("denoise a.png -o b.tif --std b.tif", 2, "twice"),
        ("denoise a.png -o b.tif --std a.png --overwrite", 2, "is the input"),
        ("denoise a.png a.png -o b.png", 2, "folder"),
        ("denoise absent.png -o b.png", 1, "absent.png"),
        ("denoise a.png -o a.png", 1, "--overwrite"),
        ("denoise a.png -o b.xyz", 1, ".tif"),
        ("denoise a.png -o nowhere/b.png", 1, "nowhere"),
        ("denoise a.png -o b.png --std c.png", 1, "float32"),
        ("denoise a.png -o b.png --axes TYX", 1, "axes"),
        ("upscale a.png -o b.png --scale 2,2,2", 1, "only Y and X"),
        ("upscale a.png -o b.webp --scale 300", 1, "16383"),
        ("fill a.png -o b.png --mask absent.png", 1, "absent.png"),
    ],
)
def test_a_mistake_gets_one_line_and_harms_nothing(tmp_path, capsys, words, status, cause):
    before = (tmp_path / "a.png").read_bytes()
    assert main(words.split()) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("pixelfit: ") and cause in line
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_name_cannot_send_codes_to_the_terminal(capsys):
    assert main([*COPY, "a\x1b[2J\n.png", "-o", "b.png"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "\x1b" not in line


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
def test_a_full_disk_leaves_the_old_file(tmp_path):
    (tmp_path / "b.tif").write_text("precious")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    done = in_new_process(
        f"sys.dont_write_bytecode = True; {limit}", [*COPY, "a.png", "-o", "b.tif", "--overwrite"]
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "b.tif" in line
    assert (tmp_path / "b.tif").read_text() == "precious" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_while_writing_leaves_nothing(tmp_path, number):
    prelude = "import os, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    prelude += f"os.fsync = lambda file: signal.raise_signal({number})"
    done = in_new_process(prelude, [*COPY, "a.png", "-o", "b.png"])
    assert (done.returncode, done.stderr) == (130, "pixelfit: interrupted\n")
    assert len(list(tmp_path.iterdir())) == 1
