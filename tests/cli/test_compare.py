import numpy as np
import pytest
from skimage import data

import pixelfit as pf
from pixelfit.cli.app import main
from pixelfit.report import degrade
from pixelfit.report.scores import rmse

CAMERA = data.camera()[100:164, 200:264]
METHODS = {"patch", "steering"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pf.write("in.png", CAMERA)
    return tmp_path


def errors(capsys, *arguments):
    """The RMSE of each row of the printed table."""
    assert main(["compare", *arguments, "-o", "page.html"]) == 0
    rows = (line.rsplit(maxsplit=4) for line in capsys.readouterr().out.splitlines()[1:])
    return {name: float(error) for name, _, error, _, _ in rows}


@pytest.mark.parametrize(
    ("task", "others"),
    [
        ("upscale", {"classic", "gpr", "bicubic", "Lanczos", "NEDI"}),
        ("denoise", {"classic", "Gaussian blur", "median"}),
        ("fill", {"classic", "local mean", "nearest"}),
        ("deblur", {"Wiener", "Richardson-Lucy"}),
    ],
)
def test_every_method_and_baseline_is_scored(capsys, folder, task, others):
    scores = errors(capsys, "in.png", "--task", task)
    assert scores.keys() == METHODS | others
    assert list(scores.values()) == sorted(scores.values())
    assert next(iter(scores)) in METHODS | {"classic", "gpr"}
    assert (folder / "page.html").read_text().count("<tr>") == len(scores) + 1


def test_a_given_truth_is_scored_in_its_own_units(capsys):
    truth, small = degrade.reduced(CAMERA * 100.0, 2, "area")
    np.save("truth.npy", truth)
    np.save("small.npy", small)
    scores = errors(capsys, "small.npy", "--task=upscale", "--truth=truth.npy", "--sampling=area")
    expected = rmse(pf.upscale(small, 2, method="classic", sampling="area"), truth)
    assert scores["classic"] == pytest.approx(expected, rel=1e-3)


def test_a_mask_says_what_to_remove_and_what_to_score(capsys):
    mask = np.zeros_like(CAMERA)
    mask[20:23] = 255
    pf.write("mask.png", mask)
    expected = rmse(
        pf.fill(CAMERA * 1.0, mask, method="classic").clip(0, 255)[20:23], CAMERA[20:23]
    )
    scores = errors(capsys, "in.png", "--task=fill", "--mask=mask.png")
    assert scores["classic"] == pytest.approx(expected, rel=1e-3)


def test_a_window_of_a_stack_with_gaps(capsys, folder):
    stack = np.stack([CAMERA * 1e-6] * 3)
    stack[:, 10:20, 40:50] = np.nan
    np.save("stack.npy", stack)
    scores = errors(capsys, "stack.npy", "--task=denoise", "--size=32", "--at=0,63")
    assert all(0 < error < 3e-5 for error in scores.values())
    page = (folder / "page.html").read_text()
    assert "plane 1 of 0 to 2" in page
    assert "rows 0 to 31 and columns 32 to 63" in page


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--task=fill --sigma=3", 2, "--task denoise"),
        ("--task=fill --missing=80", 2, "between 0 and 1"),
        ("--task=upscale --scale=nan", 2, "above 1"),
        ("--task=upscale --scale=2 --truth=in.png", 2, "no use"),
        ("--task=denoise --at=middle", 2, "ROW,COL"),
        ("--task=denoise -o in.png --overwrite", 2, ".html"),
        ("--task=denoise --at=64,0", 1, "outside the image"),
        ("--task=upscale --scale=100", 1, "too few"),
        ("--task=denoise --truth=narrow.png", 1, "needs its shape"),
        ("--task=fill --truth=in.png", 1, "no pixel is missing"),
        ("--task=denoise -o kept.html", 1, "exists already"),
    ],
)
def test_refusals_take_one_line_and_harm_nothing(capsys, folder, arguments, status, message):
    pf.write("narrow.png", CAMERA[:, :20])
    (folder / "kept.html").write_text("mine")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(["compare", "in.png", "-o", "page.html", *arguments.split()]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_ordinary_task_writes_the_same_viewer(folder):
    assert main(["denoise", "in.png", "-o", "out.png", "--report", "page.html"]) == 0
    page = (folder / "page.html").read_text()
    assert all(part in page for part in ("in.png", 'id="slider"', "Removed", "Uncertainty"))
    assert "Done: pixelfit denoise" in page and f"Noise: {pf.estimate_noise(CAMERA)}" in page


@pytest.mark.parametrize(
    ("words", "blamed"), [("--report x.pdf", "--report"), ("--at 3,4", "--at")]
)
def test_a_mistake_about_the_report_blames_the_right_option(capsys, words, blamed):
    assert main(["denoise", "in.png", "-o", "out.png", *words.split()]) == 2
    assert blamed in capsys.readouterr().err
