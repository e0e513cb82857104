import threading
from dataclasses import dataclass

import dask
import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import pixelfit as pf
from pixelfit.execution import chunks, restoring


@dataclass(frozen=True)
class Blurring:
    """A method whose reach is exact, so that chunks must agree with the whole to rounding."""

    def reach(self, outline):
        return (4, 4, 4)

    def fit(self, samples, effort):
        return self

    def __call__(self, observation):
        smooth = ndimage.uniform_filter(observation.values, (1, 3, 3, 3))
        return observation.sampling.interpolate(smooth)


PLAIN = {"method": Blurring(), "noise": 1}


@pytest.fixture(autouse=True)
def serial():
    with dask.config.set(scheduler="sync"):
        yield


def texture(*shape, seed=0):
    return np.random.default_rng(seed).normal(100, 20, shape).astype(np.float32)


def counted(array, chunks, reads):
    def note(chunk, block_id):
        reads.append(block_id)
        return chunk

    return da.from_array(array, chunks).map_blocks(note, meta=array[:0, :0], name="counted")


@pytest.mark.parametrize("scale", [1, 2, 1.37, (1, 2.5)])
@pytest.mark.parametrize("chunks", [40, 7, ((1, 0, 60, 2, 27), (100, 3, 7)), -1])
def test_chunks_agree_with_the_whole(scale, chunks):
    image = texture(90, 110)
    lazy = pf.upscale(da.from_array(image, chunks), scale, **PLAIN)
    whole = pf.upscale(image, scale, **PLAIN)
    assert (lazy.shape, lazy.dtype) == (whole.shape, whole.dtype)
    np.testing.assert_allclose(lazy.compute(), whole, atol=1e-3)
    corner = lazy.blocks[-1, -1]
    assert corner.compute().shape == corner.shape


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((50, 70, 3), {}),
        ((2, 50, 70), {"channel_axis": 0}),
        ((36, 40, 44), {}),
        ((2, 20, 3, 40, 40), {"time_axis": 0, "channel_axis": 2}),
        ((1, 1), {}),
    ],
)
def test_every_layout(shape, axes):
    image = texture(*shape).astype(">i2")
    lazy = pf.denoise(da.from_array(image, [max(n // 2, 1) for n in shape]), **axes, **PLAIN)
    assert lazy.dtype == np.int16
    np.testing.assert_allclose(lazy.compute(), pf.denoise(image, **axes, **PLAIN), atol=1)


def test_good_chunks_are_kept_and_huge_ones_split():
    assert pf.denoise(da.zeros((300, 200), chunks=128), **PLAIN).chunks[0] == (128, 128, 44)
    lazy = pf.upscale(da.zeros((40_000, 40_000), chunks=-1), 4, **PLAIN)
    assert np.prod(lazy.chunksize) <= chunks.CHUNK_VALUES


def test_nothing_runs_at_the_call_and_the_job_is_fitted_once():
    fits, reads = [], []

    class Noting(Blurring):
        def fit(self, samples, effort):
            fits.append(len(samples))
            return self

    image = counted(texture(128, 128), 32, reads)
    lazy = pf.fill(image, holes_only=True, max_distance=3, method=Noting(), noise=1)
    assert not reads and not fits
    lazy.compute()
    assert len(fits) == 1


def test_one_chunk_of_a_terapixel_reads_a_bounded_sample():
    reads = []

    def generate(block_id):
        reads.append(block_id)
        return texture(2000, 2000)

    side = (2000,) * 500
    image = da.map_blocks(generate, chunks=(side, side), meta=texture(0, 0))
    lazy = pf.upscale(image, 2, **PLAIN)
    assert lazy.shape == (2_000_000, 2_000_000)
    assert lazy[:50, :50].compute().std() > 1
    assert len(reads) < 30


def test_the_input_is_not_read_ahead_while_the_job_is_fitted():
    reads, seen = [], []

    class Slow(Blurring):
        def fit(self, samples, effort):
            before = len(reads)
            threading.Event().wait(0.3)
            seen.append(len(reads) - before)
            return self

    image = counted(texture(128, 128), 32, reads)[::-1].rechunk(48) + 1
    result = pf.denoise(image, method=Slow(), noise=1).compute(scheduler="threads", num_workers=4)
    assert seen == [0]
    np.testing.assert_allclose(result, pf.denoise(image.compute(), **PLAIN), atol=1e-3)


def test_tasks_chain():
    image = texture(70, 70)
    lazy = pf.upscale(pf.denoise(da.from_array(image, 35), **PLAIN), 2, **PLAIN)
    whole = pf.upscale(pf.denoise(image, **PLAIN), 2, **PLAIN)
    np.testing.assert_allclose(lazy.compute(), whole, atol=1e-3)


def test_masks_stay_and_whole_chunks_may_be_gap():
    image = np.ma.MaskedArray(texture(120, 120).astype(np.int16), False, fill_value=-7)
    image[:80, :80] = np.ma.masked
    lazy = pf.upscale(da.from_array(image, 32), 2, **PLAIN)
    result, whole = lazy.compute(), pf.upscale(image, 2, **PLAIN)
    assert np.ma.isMaskedArray(lazy._meta) and result.fill_value == -7
    np.testing.assert_array_equal(result.mask, whole.mask)
    np.testing.assert_allclose(result[170:], whole[170:], atol=1)


@pytest.mark.parametrize("lazy_part", ["image", "missing"])
def test_numpy_and_dask_arguments_mix(lazy_part):
    image, missing = texture(80, 80, 3), texture(80, 80, seed=1) > 140
    given = {"image": image, "missing": missing, "noise": np.abs(texture(80, 80, seed=2)) / 50}
    whole = pf.fill(**given, method=Blurring())
    given[lazy_part] = da.from_array(given[lazy_part], 40)
    np.testing.assert_allclose(pf.fill(**given, method=Blurring()).compute(), whole, atol=0.1)


def test_standard_errors_match_those_in_memory():
    image = ndimage.gaussian_filter(texture(96, 96), 2) + texture(96, 96, seed=1) / 20
    lazy = pf.denoise(da.from_array(image, 48), return_std=True, **PLAIN)
    assert all(isinstance(part, da.Array) for part in lazy)
    pixels, std = dask.compute(*lazy)
    whole, whole_std = pf.denoise(image, return_std=True, **PLAIN)
    np.testing.assert_allclose(pixels, whole, atol=1e-3)
    assert std.dtype == lazy[1].dtype and std.mean() == pytest.approx(whole_std.mean(), rel=0.1)


@pytest.mark.parametrize("background", [np.nan, 0])
def test_data_in_a_corner_of_an_empty_mosaic_set_the_noise(background):
    mosaic = np.full((2560, 2560), background, np.float32)
    mosaic[2304:, :256] = texture(256, 256)
    model = pf.estimate_noise(da.from_array(mosaic, 512))
    assert str(model) == str(pf.estimate_noise(mosaic))
    # The corner alone is cut into other blocks, so its estimate differs by chance.
    assert model.std == pytest.approx(pf.estimate_noise(mosaic[2304:, :256]).std, rel=0.03)


def test_holes_wider_than_a_chunk(monkeypatch):
    monkeypatch.setattr(restoring, "SMALL_LEVEL", 1024)
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 2048)
    ramp = np.add.outer(np.arange(201.0), np.arange(187.0))
    holed = ramp.copy()
    holed[30:170, 30:160] = np.nan
    lazy = pf.fill(da.from_array(holed, 33), method=Blurring(), return_std=True)
    filled, std = dask.compute(*lazy)
    assert std[100, 100] > std[31, 100] > std[20, 100] == 0
    np.testing.assert_array_equal(filled[:30], ramp[:30])
    error = np.abs(filled - ramp).mean()
    assert error < 1.2 * np.abs(pf.fill(holed, method=Blurring()) - ramp).mean()
    assert error < 0.25 * np.abs(np.nan_to_num(holed, nan=ramp.mean()) - ramp).mean()


def test_each_volume_of_a_series_is_filled_from_itself():
    series = np.ones((2, 6, 50, 50), np.float32) * np.float32([10, 30]).reshape(2, 1, 1, 1)
    holed = series.copy()
    holed[:, :, 5:45, 5:45] = np.nan
    filled = pf.fill(da.from_array(holed, (2, 3, 32, 32)), time_axis=0, method=Blurring())
    np.testing.assert_allclose(filled.compute(), series, atol=1e-2)


def test_an_image_without_data_cannot_be_filled():
    with pytest.raises(ValueError, match="nothing to fill from"):
        pf.fill(da.full((64, 64), np.nan, chunks=32), method=Blurring()).compute()
