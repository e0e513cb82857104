"""What every task promises, with every method."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import pixelfit as pf


def filled(image, **options):
    missing = np.random.default_rng(0).random(image.shape) < 0.4
    missing[0, 0] = False
    return pf.fill(image, missing, **options)


TASKS = {
    "upscale": (partial(pf.upscale, scale=2), ("patch", "steering", "classic", "gpr")),
    "denoise": (pf.denoise, ("patch", "steering", "classic")),
    "fill": (filled, ("patch", "steering", "classic")),
    "deblur": (partial(pf.deblur, psf=0.8), ("patch", "steering")),
}


def cases(*names):
    pairs = [(name, method) for name in names or TASKS for method in TASKS[name][1]]
    calls = [partial(TASKS[name][0], method=method) for name, method in pairs]
    return pytest.mark.parametrize("task", calls, ids=map("-".join, pairs))


def scene(seed=0, shape=(48, 56)):
    """Whole numbers well inside 0 to 255: a random part of a photograph, with noise."""
    random = np.random.default_rng(seed)
    top, left = random.integers(60, 200, 2)
    part = ndimage.gaussian_filter(data.camera() * 1.0, 0.8)[top:, left:][: shape[0], : shape[1]]
    return np.rint(random.normal(64 + part / 2, 4))


def rms(difference):
    return np.sqrt(np.mean(np.square(difference)))


@cases()
def test_any_dtype_and_memory_layout_gives_the_same_picture_and_is_left_alone(task):
    expected = task(scene())
    for dtype in ("u1", ">u2", "i4", "i8", "f2", ">f4"):
        image = np.asfortranarray(scene().astype(dtype))
        image.flags.writeable = False
        result = task(image)
        assert result.dtype.name == image.dtype.name
        assert rms(result - expected) < 0.35


@cases()
@pytest.mark.parametrize(("gain", "offset"), [(1e-30, 0), (1e6, -1e9), (1, 1e12)])
def test_units_do_not_matter(task, gain, offset):
    expected, expected_std = task(scene(1), return_std=True)
    result, std = task(gain * scene(1) + offset, return_std=True)
    assert rms((result - offset) / gain - expected) < 0.2
    assert rms(std / gain - expected_std) < 0.1 * rms(expected_std)


@cases()
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (7, 3), (33, 20), (6, 5, 3), (3, 7, 6)])
def test_any_size_works_and_flat_stays_flat(task, shape):
    if shape == (3, 7, 6) and task.keywords["method"] == "gpr":  # it takes no volumes
        task = partial(task, channel_axis=2)
    assert np.allclose(task(np.full(shape, -7.25)), -7.25)
    result, std = task(np.random.default_rng(0).random(shape), return_std=True)
    assert np.isfinite(result).all() and np.isfinite(std).all() and std.min() >= 0


@cases()
def test_nothing_shifts_and_the_mean_is_kept(task):
    spot = 1 + np.exp(-np.square(np.indices((40, 40)) - 17.0).sum(axis=0) / 18)
    excess = task(spot) - 1
    scale = len(excess) // len(spot)
    assert ndimage.center_of_mass(excess) == pytest.approx([17.5 * scale - 0.5] * 2, abs=0.08)
    assert task(scene(2)).mean() == pytest.approx(scene(2).mean(), abs=0.3)


@cases()
def test_the_bits_do_not_depend_on_threads_or_on_asking_for_the_error(task):
    image = scene(3, (200, 180)).astype(np.float32)
    expected = task(image, workers=1)
    with ThreadPoolExecutor(2) as pool:
        plain = pool.submit(task, image, workers=3)
        with_std = pool.submit(task, image, workers=2, return_std=True)
    assert np.array_equal(plain.result(), expected)
    assert np.array_equal(with_std.result()[0], expected)


@cases("upscale", "denoise", "deblur")
def test_gaps_neither_spread_nor_close_and_their_content_is_never_read(task):
    gaps = np.zeros((48, 56), bool)
    gaps[10:30, 20:40] = gaps[3, 3] = gaps[:, -1] = True
    result = task(np.where(gaps, np.nan, scene(4)))
    scale = len(result) // len(gaps)
    assert np.array_equal(np.isnan(result), gaps.repeat(scale, 0).repeat(scale, 1))
    masked = task(np.ma.MaskedArray(np.where(gaps, -1e30, scene(4)), gaps))
    assert np.array_equal(masked.filled(np.nan), result, equal_nan=True)


@pytest.mark.parametrize("method", TASKS["fill"][1])
@pytest.mark.parametrize("seed", range(3))
def test_fill_keeps_known_bits_and_closes_holes_of_any_width(method, seed):
    random = np.random.default_rng(seed)
    image = scene(seed, (90, 100)) + random.random((90, 100))
    top, left, side = random.integers(0, 30, 3)
    image[top : top + 30 + side, left : left + 60] = np.nan
    result, std = pf.fill(image, method=method, return_std=True)
    known = np.isfinite(image)
    assert np.array_equal(result[known], image[known]) and not std[known].any()
    assert result.min() > 0 and result.max() < 255 and std[~known].min() > 0


@cases("denoise")
def test_exact_data_need_no_denoising(task):
    assert np.array_equal(task(scene() / 7, noise=0), scene() / 7)


@cases("denoise")
@pytest.mark.parametrize("means", [(0.5,), (2, 20, 200)])
def test_low_counts_keep_their_mean_and_lose_their_noise(task, means):
    counts = np.random.default_rng(0).poisson(np.repeat(means, 80), (100, 80 * len(means))) * 1.0
    result = task(counts)
    for start in range(10, counts.shape[1], 80):
        part = np.s_[:, start : start + 60]
        assert result[part].mean() == pytest.approx(counts[part].mean(), rel=0.015)
        assert result[part].std() < 0.4 * counts[part].std()


@cases("upscale", "deblur")
def test_integers_are_clamped_not_wrapped(task):
    result = task(np.repeat([[0, 65535]] * 24, 12, axis=1).astype(np.uint16))
    third = result.shape[1] // 3
    assert result[:, :third].max() < 10_000 and result[:, -third:].min() > 55_000


@cases()
@pytest.mark.parametrize("marker", [-3.4e38, 9.96921e36])
def test_an_undeclared_marker_of_gaps_is_one(task, marker):
    image = scene(5).astype(np.float32)
    image[5:8, 5:8] = np.nan
    result = task(np.nan_to_num(image, nan=marker))
    assert np.array_equal(result, np.nan_to_num(task(image), nan=marker))


def test_values_far_beyond_those_of_the_sampled_windows_do_not_overflow():
    bell = np.exp(-np.square(np.indices((1500, 1500)) - 40.0).sum(axis=0) / 1800)
    result = pf.upscale(bell, (1, 1.5), effort="fast")
    assert np.isfinite(result).all() and result.max() == pytest.approx(1, abs=0.01)


def test_progress_rises_to_one():
    shares = []
    pf.fill(np.where(np.tri(1400, 700, -1390), np.nan, 1), progress=shares.append, effort="fast")
    assert len(shares) > 1 and shares == sorted(shares) and shares[-1] == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda image: pf.denoise(image[:0]), "at least one entry"),
        (lambda image: pf.denoise(image[0]), "2 or 3 are needed"),
        (lambda image: pf.denoise(image + 1j), "integers or floats"),
        (lambda image: pf.denoise("picture.png"), "pixelfit.read"),
        (lambda image: pf.denoise(image, noise=-1), "0 or more"),
        (lambda image: pf.denoise(image, noise=np.ones((3, 3))), "must agree"),
        (lambda image: pf.denoise(image, method="stearing"), "patch, steering"),
        (lambda image: pf.denoise(image, method="gpr"), "upscale"),
        (lambda image: pf.denoise(image, effort="max"), "fast, balanced, best"),
        (lambda image: pf.denoise(image, sigma=3), "unexpected keyword argument 'sigma'"),
        (lambda image: pf.denoise(image, workers=0), "from 1 up"),
        (lambda image: pf.denoise(image, channel_axis=5), "from -2 to 1"),
        (lambda image: pf.upscale(image, 0.5), "only enlarges"),
        (lambda image: pf.upscale(image, (2, 2, 2)), "each spatial axis"),
        (lambda image: pf.upscale(image, 1e5), "Dask"),
        (lambda image: pf.fill(image * np.nan), "nothing to fill from"),
        (lambda image: pf.fill(image, max_distance=-1), "0 or more"),
        (lambda image: pf.deblur(image, np.zeros((3, 3))), "sum above 0"),
        (lambda image: pf.deblur(image, 1, method="classic"), "cannot deblur"),
    ],
)
def test_a_bad_argument_is_named_with_what_would_work(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call(scene())
