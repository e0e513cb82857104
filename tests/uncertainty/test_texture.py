import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import pixelfit as pf
from pixelfit.execution import textures
from pixelfit.uncertainty.texture.patches import Patches

QUICK = {"effort": "fast", "workers": 1}
DOWN, ACROSS = np.indices((160, 160))
HOLE = np.hypot(DOWN - 80, ACROSS - 80) < 26


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def draws_of(truth, hole=HOLE, count=1, **options):
    return pf.fill(truth, hole, draws=count, **QUICK | options)


def test_the_search_finds_exact_copies_and_votes_them_in():
    random = np.random.default_rng(0)
    image = np.tile(random.normal(size=(1, 10, 10, 2)).astype(np.float32), (1, 4, 4, 1))
    hole, handicap = np.zeros((1, 40, 40), bool), np.full((1, 40, 40), np.inf, np.float32)
    hole[0, 28:32, 28:32], handicap[0, :18, :18] = True, 1
    patches = Patches(hole, (1, 8, 8), 1)
    sources = random.choice(np.flatnonzero(handicap == 1), len(patches.corners))
    for _ in range(6):
        distances = patches.improve(sources, image, np.ones_like(image), handicap, random)
    assert not distances.any()
    say = np.ones(len(sources))
    np.testing.assert_allclose(patches.vote(sources, say, image), image[hole], rtol=1e-4)
    np.testing.assert_array_equal(image.reshape(-1, 2)[patches.origins(sources, say)], image[hole])
    with pytest.raises(ValueError, match="kernel"):
        patches.vote(sources + 1600, say, image)


@pytest.mark.parametrize("name", ["grass", "gravel"])
def test_a_draw_has_as_much_detail_as_the_truth_at_each_scale(name):
    truth = getattr(data, name)()[:160, :160]
    first, second = draws_of(truth, count=2)
    np.testing.assert_array_equal(first[~HOLE], truth[~HOLE])
    assert rms(first[HOLE] * 1.0 - second[HOLE]) > 0.5 * truth.std()
    for width in (0.7, 1.5, 3):
        ours, true = (rms(ndimage.gaussian_laplace(1.0 * a, width)[HOLE]) for a in (first, truth))
        assert ours / true == pytest.approx(1, abs=0.3)


def test_stripes_and_an_edge_run_through_the_hole():
    truth = np.where(DOWN < 84, 50 + 30 * np.sin(ACROSS * np.pi / 6), 200.0)
    assert np.mean(np.abs(draws_of(truth)[0] - truth)[HOLE] < 15) > 0.9


def test_chunks_and_workers_give_the_same_texture():
    truth = data.gravel()[:160, :160]
    (whole,) = draws_of(truth, seed=3)
    np.testing.assert_array_equal(draws_of(truth, count=2, seed=3, workers=2)[0], whole)
    (lazy,) = draws_of(da.from_array(truth, 80), seed=3)
    np.testing.assert_array_equal(lazy.compute(scheduler="sync"), whole)


def test_the_mean_height_in_a_hole_in_terrain_varies_as_much_as_it_errs():
    errors, spreads = [], []
    frequencies = np.hypot(*np.meshgrid(*[np.fft.fftfreq(320)] * 2)) + 1 / 320
    for seed in range(5):
        white = np.random.default_rng(seed).normal(size=(320, 320))
        truth = np.fft.ifft2(np.fft.fft2(white) / frequencies**2).real[:160, :160]
        means = [draw[HOLE].mean() for draw in draws_of(truth, count=6)]
        errors.append(np.mean(means) - truth[HOLE].mean())
        spreads.append(np.std(means, ddof=1))
    assert 0.4 < rms(errors) / rms(spreads) < 2.5


@pytest.mark.parametrize("temporal", [False, True])
def test_a_hole_through_slices_or_frames_has_texture(temporal):
    truth = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(6, 72, 72)), 1)
    hole = np.broadcast_to(HOLE[44:116, 44:116] & (DOWN[:72, :72] > 30), truth.shape)
    (draw,) = draws_of(truth, hole, time_axis=0 if temporal else None)
    steps = [rms(np.diff(a, axis=1)[hole[:, 1:]]) for a in (draw, truth)]
    assert steps[0] / steps[1] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("shape", [(1, 90), (90, 1), (7, 61), (9, 45), (41, 43)])
def test_holes_at_the_border_of_odd_shapes(shape):
    image = np.random.default_rng(0).normal(100, 5, shape)
    hole = np.indices(shape).sum(axis=0) > 0.45 * sum(shape)
    assert np.abs(draws_of(image, hole)[0] - 100).max() < 60


def test_gaps_that_are_left_stay_empty():
    image = np.where(HOLE | (ACROSS < 30), np.nan, data.grass()[:160, :160])
    (draw,) = pf.fill(image, holes_only=True, draws=1, **QUICK)
    np.testing.assert_array_equal(np.isnan(draw), ACROSS < 30)


def test_a_hole_beyond_the_limit_says_so(monkeypatch, caplog):
    monkeypatch.setattr(textures, "LARGEST", 100)
    assert np.isfinite(draws_of(data.grass()[:160, :160] * 1.0)[0]).all()
    assert "1 of the holes are too large for texture" in caplog.text


def test_texture_leaves_thin_gaps_their_estimate():
    truth, line = data.gravel()[:160, :160], DOWN == 20
    band = np.abs(DOWN - 130) < 6
    smooth, textured = (pf.fill(truth, line | band, texture=t, **QUICK) for t in (False, True))
    np.testing.assert_array_equal(textured[line], smooth[line])
    steps = [rms(np.diff(1.0 * a[128:133])) for a in (smooth, textured, truth)]
    assert steps[0] < 0.7 * steps[2] and steps[1] == pytest.approx(steps[2], rel=0.3)


def test_chance_gaps_among_sparse_samples_are_not_holes():
    truth, missing = data.gravel()[:96, :96], np.random.default_rng(0).random((96, 96)) < 0.95
    smooth, textured = (pf.fill(truth, missing, texture=t, **QUICK) for t in (False, True))
    np.testing.assert_array_equal(textured, smooth)
