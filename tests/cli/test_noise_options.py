import numpy as np
import pytest

import pixelfit as pf
from pixelfit.cli.app import main

LIGHT = 20 + 30 * np.add.outer(np.arange(48.0), np.arange(48.0))


@pytest.fixture(autouse=True)
def frames(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    frames = random.normal(100 + 2 * random.poisson(LIGHT, (4, 48, 48)), 3)
    for name, pixels in {"a": frames[0], "b": frames[1], "repeats": frames}.items():
        np.save(f"{name}.npy", pixels)
    return frames


def test_a_camera_is_described_by_its_gain(frames):
    words = "denoise a.npy -o out.npy --effort fast --gain 2 --read-noise 3 --offset 100"
    assert main(words.split()) == 0
    expected = pf.denoise(frames[0], effort="fast", noise=pf.NoiseModel.camera(2, 3, 100))
    assert np.array_equal(np.load("out.npy"), expected)


def test_a_batch_shares_the_noise_of_a_stack_of_repeats(frames):
    words = "denoise a.npy b.npy -o out --effort fast --noise-from repeats.npy"
    assert main(words.split()) == 0
    expected = pf.denoise(frames[1], effort="fast", noise=pf.estimate_noise(frames, time_axis=0))
    assert np.array_equal(np.load("out/b.npy"), expected)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--offset 100", "needs --gain"),
        ("--gain 2 --noise 3", "only one"),
        ("--gain -1", "from 0 up"),
    ],
)
def test_options_that_do_not_fit_get_one_line(capsys, words, cause):
    assert main(["denoise", "a.npy", "-o", "out.npy", *words.split()]) == 2
    assert cause in capsys.readouterr().err


def test_one_gain_serves_every_channel(frames):
    words = "denoise repeats.npy -o out.npy --axes CYX --effort fast --gain 2 --offset 95"
    assert main(words.split()) == 0
    assert np.std(np.load("out.npy") - 2 * LIGHT) < 0.3 * np.std(frames - 2 * LIGHT)
