import dask.array as da
import numpy as np
import pytest

import pixelfit as pf


def test_one_scale_enlarges_only_the_plane(speckle, plainly):
    stack = pf.Raster(speckle((2, 3, 2, 8, 9)), "TZCYX", spacing={"Z": 4, "Y": 1, "X": 1})
    flat, thick = pf.upscale(stack, 2, **plainly), pf.upscale(stack, (4, 1, 1), **plainly)
    assert flat.shape == (2, 3, 2, 16, 18) and flat.spacing == {"Z": 4, "Y": 0.5, "X": 0.5}
    assert thick.shape == (2, 12, 2, 8, 9) and thick.spacing == {"Z": 1, "Y": 1, "X": 1}


def test_the_method_is_told_the_voxel_spacing(speckle, plainly):
    seen = []

    class Spy(type(plainly["method"])):
        def fit(self, samples, effort):
            seen.append(samples[0].spacing)
            return super().fit(samples, effort)

    volume = pf.Raster(speckle((5, 8, 9)), spacing={"Z": 0.4, "Y": 0.1, "X": 0.1})
    pf.upscale(volume, 2, method=Spy(), noise=0)
    assert np.allclose(seen, (4, 1, 1))


@pytest.mark.parametrize("sampling", ["auto", "decimate"])
@pytest.mark.parametrize("scale", [2, (3, 2), 1.37])
def test_values_stay_where_they_are_on_the_map(plainly, sampling, scale):
    def eastings(transform, shape):
        rows, columns = np.indices(shape) + 0.5
        return transform[0] * columns + transform[1] * rows + transform[2]

    transform = (8, 3, 100, 2, -9, 500)
    ramp = pf.Raster.georeferenced(eastings(transform, (14, 15)), transform, 32632)
    result = pf.upscale(ramp, scale, sampling=sampling, **plainly)
    error = result.pixels - eastings(result.transform, result.shape)
    assert np.abs(error[6:-6, 6:-6]).max() < 1e-3


@pytest.mark.parametrize(("dtype", "nodata"), [("uint8", 0), ("uint8", 255), ("int16", 100)])
def test_no_valid_result_equals_nodata(tmp_path, enlarged, dtype, nodata):
    pixels = np.repeat(np.array([[1, 254, 99, 101]] * 8, dtype), 4, axis=1)
    pixels[0, 0] = nodata
    pf.write(tmp_path / "a.tif", pf.Raster(np.ma.masked_equal(pixels, nodata), nodata=nodata))
    assert np.ma.count_masked(pf.read(enlarged(tmp_path / "a.tif", 3)).pixels) == 9


def test_a_nodata_value_is_a_gap_even_if_the_array_is_not_masked(plainly):
    pixels = np.full((8, 8), 50.0)
    pixels[3, 3] = -9999
    assert np.allclose(pf.fill(pf.Raster(pixels, nodata=-9999), **plainly).pixels, 50)


def test_keeping_flux_loses_no_faint_counts(plainly):
    counts = np.ones((10, 10), np.uint16)
    result = pf.upscale(pf.Raster(counts), 2, keep_flux=True, **plainly)
    assert result.dtype == np.uint16 and result.pixels.sum() == 100
    assert np.all(result.pixels.reshape(10, 2, 10, 2).sum(axis=(1, 3)) == 1)


def test_the_std_is_a_raster_on_the_same_grid(speckle, plainly):
    image = pf.Raster.georeferenced(speckle((24, 24), np.int16), (1, 0, 0, 0, -1, 0), nodata=7)
    result, std = pf.upscale(image, 2, return_std=True, **plainly)
    assert std.transform == result.transform and std.dtype == np.float32 and np.isnan(std.nodata)


def test_noise_is_estimated_for_each_channel_of_the_file():
    noise = np.random.default_rng(0).normal(size=(5, 48, 48))
    assert pf.estimate_noise(pf.Raster(noise, "CYX")).channels == 5


def test_the_caller_may_say_that_a_stack_is_time(speckle, plainly):
    assert pf.denoise(pf.Raster(speckle((5, 8, 8))), time_axis=0, **plainly).axes == "TYX"


def test_dask_pixels_stay_lazy_and_give_the_same(speckle, plainly):
    pixels = np.ma.masked_less(speckle((20, 20), np.int16), -30000)
    eager = pf.upscale(pf.Raster(pixels, nodata=5), 2, **plainly)
    lazy = pf.upscale(pf.Raster(da.from_array(pixels, asarray=False), nodata=5), 2, **plainly)
    assert isinstance(lazy.pixels, da.Array)
    assert lazy.pixels.compute().tolist() == eager.pixels.tolist()
