from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import pixelfit as pf
from pixelfit.cli.app import main

ROWS, COLUMNS = np.indices((40, 40))
SCENE = (500 + 3 * ROWS + 200 * (np.hypot(ROWS - 20, COLUMNS - 20) < 9)).astype(np.float32)
NOISY = SCENE + np.random.default_rng(0).normal(0, 10, SCENE.shape).astype(np.float32)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(words):
    assert main([*words.split(), "-o", "out.tif", "--effort", "fast"]) == 0
    return pf.read("out.tif")


def error(pixels):
    return np.sqrt(np.mean((pixels - SCENE) ** 2))


def test_the_command_gives_what_a_script_gives():
    pf.write("a.tif", pf.Raster.georeferenced(SCENE, (2, 0, 0, 0, -2, 0), 32632))
    options = {"sampling": "area", "keep_flux": True, "effort": "fast", "return_std": True}
    result, std = pf.upscale(pf.read("a.tif"), (2, 1.5), **options)
    written = run("upscale a.tif --scale 2,1.5 --sampling area --keep-flux --std std.tif")
    assert np.array_equal(written, result) and written.transform == result.transform
    assert np.array_equal(pf.read("std.tif"), std)


def test_denoising_says_what_noise_it_found(capsys):
    pf.write("a.npy", NOISY)
    assert error(run("denoise a.npy --report page.html").pixels) < 7
    assert "estimated" in capsys.readouterr().err and "<html" in Path("page.html").read_text()


def test_the_noise_may_be_a_file():
    pf.write("a.npy", NOISY)
    pf.write("noise.npy", np.where(COLUMNS < 20, 0.0, 10))
    unchanged = run("denoise a.npy --noise noise.npy").pixels == NOISY
    assert unchanged[:, :20].all() and unchanged[:, 20:].mean() < 0.1


def test_robust_removes_a_hot_pixel():
    pf.write("a.npy", np.where((ROWS == 4) & (COLUMNS == 30), 5000, NOISY))
    assert run("denoise a.npy --robust").pixels.max() < 900


@pytest.mark.parametrize("psf", ["1.5", "psf.tif"])
def test_deblurring_takes_a_sigma_or_a_file(psf):
    pf.write("a.npy", blurred := gaussian_filter(SCENE, 1.5))
    pf.write("psf.tif", gaussian_filter(np.pad([[1.0]], 6), 1.5))
    assert error(run(f"deblur a.npy --psf {psf} --noise 0.5").pixels) < 0.9 * error(blurred)


def test_a_mask_says_what_to_fill():
    scratched = COLUMNS == 5
    pf.write("a.npy", np.where(scratched, 0, SCENE))
    pf.write("mask.png", scratched.astype(np.uint8))
    filled = run("fill a.npy --mask mask.png").pixels
    assert error(filled) < 2 and np.array_equal(filled[~scratched], SCENE[~scratched])


@pytest.mark.parametrize(("option", "left"), [("--holes-only", 200), ("--max-distance 2", 120)])
def test_a_collar_can_be_left_empty(capsys, option, left):
    gaps = (COLUMNS < 5) | ((ROWS == 9) & (COLUMNS == 30))
    pf.write("a.tif", pf.Raster(np.ma.masked_where(gaps, SCENE.astype(np.int16)), nodata=-1))
    assert np.ma.count_masked(run(f"fill a.tif {option}").pixels) == left
    assert f"{left} pixels were left empty" in capsys.readouterr().err


def test_gaps_that_will_be_filled_do_not_rule_out_png():
    pf.write("a.tif", np.ma.masked_where(ROWS == 3, SCENE.astype(np.uint16)))
    assert main(["fill", "a.tif", "-o", "b.png", "--effort", "fast"]) == 0
    assert main(["denoise", "a.tif", "-o", "c.png"]) == 1


@pytest.mark.parametrize("ending", [".tif", ".fits", ".nii"])
def test_a_stack_can_be_declared_to_be_time(ending):
    pf.write(f"a{ending}", np.stack([SCENE] * 3))
    words = f"denoise a{ending} -o b{ending} --noise 0 --axes tyx"
    assert main(words.split()) == 0
    assert pf.read(f"b{ending}").axes == ("ZYX" if ending == ".fits" else "TYX")
    assert np.array_equal(pf.read(f"b{ending}"), np.stack([SCENE] * 3))
