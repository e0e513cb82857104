from pathlib import Path

import numpy as np
import pytest

import pixelfit as pf
from pixelfit.cli.app import main

COPY = ["denoise", "--noise", "0"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    """Flat images whose level is their place in the list."""
    for level, name in enumerate(names):
        Path(name).parent.mkdir(exist_ok=True)
        pf.write(name, np.full((8, 8), level, np.uint8))


def levels(folder):
    return {path.name: pf.read(path).pixels[0, 0] for path in Path(folder).iterdir()}


@pytest.mark.parametrize("workers", ["1", "2"])
def test_one_bad_file_does_not_stop_the_rest(capsys, workers):
    make("in/a.png", "in/b.TIF", "in/d.fits.gz", "in/e.npy", "in/IM1.dcm", "in/.hidden.png")
    Path("in/IM1.dcm").rename("in/IM1")
    Path("in/c.png").write_text("broken")
    Path("in/notes.txt").write_text("not an image")
    assert main([*COPY, "in", "-o", "out", "--workers", workers]) == 1
    assert levels("out") == {"a.png": 0, "b.TIF": 1, "d.fits.gz": 2, "e.npy": 3, "IM1.dcm": 4}
    summary = capsys.readouterr().err.splitlines()[-1]
    assert "5 of 6" in summary and "c.png" in summary


def test_no_two_inputs_share_an_output():
    names = ["x/a.png", "y/a.png", "y/A.webp", "z/a-2.png", "z/a.tif"]
    make(*names)
    assert main([*COPY, *names, names[0], "-o", "out", "--format", "png", "--overwrite"]) == 0
    assert sorted(np.max(level) for level in levels("out").values()) == [0, 1, 2, 3, 4]


def test_a_result_never_lands_on_another_input():
    make("in/a.png", "in/a.tif")
    assert main([*COPY, "in", "-o", "in", "--format", ".tif", "--overwrite"]) == 0
    assert levels("in") == {"a.png": 0, "a.tif": 1, "a-2.tif": 0}


def test_errors_go_to_a_folder_too():
    make("in/a.png", "in/b.fits")
    assert main([*COPY, "in", "-o", "out", "--std", "out"]) == 0
    assert set(levels("out")) == {"a.png", "a-std.tif", "b.fits", "b-std.fits"}


def test_one_input_may_go_to_a_folder(capsys):
    make("a.png")
    assert main([*COPY, "a.png", "-o", "new/", "--quiet"]) == 0
    assert levels("new") == {"a.png": 0} and not capsys.readouterr().err


def test_an_empty_folder_is_a_failure(capsys):
    Path("in").mkdir()
    assert main([*COPY, "in", "-o", "out"]) == 1
    assert "no images" in capsys.readouterr().err and not Path("out").exists()
