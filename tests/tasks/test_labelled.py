import dask.array as da
import numpy as np
import pytest
import xarray as xr
from rasterio import Affine

import pixelfit as pf


class Bicubic:
    def __init__(self):
        self.outlines = []

    def reach(self, outline):
        self.outlines.append(outline)
        return (0, 3, 3)

    def fit(self, samples, effort):
        return lambda observation: observation.sampling.interpolate(observation.values)


def enlarged(array, scale=2, **options):
    return pf.upscale(array, scale, **{"method": Bicubic(), "noise": 0} | options)


def scene():
    y, x = 500 - 10 * np.arange(20) - 5, 30 * np.arange(24) + 15
    coords = {
        "band": ["red", "nir"],
        "y": y,
        "x": ("x", x, {"units": "m"}),
        "sum": (("y", "x"), np.add.outer(y, x)),
        "spatial_ref": ((), 0, {"GeoTransform": "0 30 0 500 0 -10"}),
    }
    values = np.stack([np.add.outer(y, x)] * 2).astype(float)
    return xr.DataArray(values, coords, ("band", "y", "x"), "height", {"units": "m"})


@pytest.mark.parametrize("sampling", ["auto", "decimate"])
@pytest.mark.parametrize("scale", [2, 1.3])
def test_coordinates_follow_the_pixels(scale, sampling):
    before = scene()
    after = enlarged(before, scale, sampling=sampling)
    assert (after.dims, after.name, after.attrs) == (before.dims, "height", before.attrs)
    assert list(after.band) == ["red", "nir"] and after.x.attrs == {"units": "m"}
    np.testing.assert_allclose(after["sum"], after.y + after.x)
    np.testing.assert_allclose(after[0, 5:-5, 5:-5], after["sum"][5:-5, 5:-5], atol=1e-2)
    left, width, _, top, _, height = map(float, after.spatial_ref.GeoTransform.split())
    np.testing.assert_allclose(after.x, left + width * (np.arange(after.x.size) + 0.5))
    np.testing.assert_allclose(after.y, top + height * (np.arange(after.y.size) + 0.5))
    assert before.identical(scene())


@pytest.mark.parametrize(
    ("dims", "shape", "temporal"),
    [
        (("time", "y", "x"), (5, 8, 6), True),
        (("lat", "lon", "Band"), (10, 8, 3), False),
        (("z", "y", "x"), (10, 8, 6), False),
        (("dim_0", "dim_1", "dim_2"), (10, 8, 3), False),
    ],
)
def test_dimensions_are_recognised_by_name(dims, shape, temporal):
    method = Bicubic()
    assert enlarged(xr.DataArray(np.ones((5, 4, 3)), dims=dims), method=method).shape == shape
    assert method.outlines[0].temporal == temporal


def test_given_axes_win_and_may_be_names():
    array = xr.DataArray(np.ones((5, 6, 7)), dims=("time", "y", "run"))
    assert enlarged(array, channel_axis="run").shape == (10, 12, 7)
    assert enlarged(array, time_axis=None).shape == (10, 12, 14)


def test_dates_and_longitudes_are_interpolated():
    days = np.arange("2020-01-01", "2020-01-04", dtype="datetime64[D]").astype("datetime64[ns]")
    array = xr.DataArray(np.ones((3, 3)), {"time": days, "lon": [178, -178, -174]}, ("time", "lon"))
    after = enlarged(array)
    assert after.time[1] == np.datetime64("2020-01-01T06")
    np.testing.assert_allclose(after.lon, [177, 179, -179, -177, -175, -173])


def test_lazy_arrays_stay_lazy_with_their_errors():
    noisy = scene() + np.random.default_rng(0).normal(size=(2, 20, 24))
    pixels, std = enlarged(noisy.chunk(x=12), return_std=True)
    assert isinstance(pixels.data, da.Array) and isinstance(std.data, da.Array)
    xr.testing.assert_allclose(pixels.compute(), enlarged(noisy))
    assert std.coords.equals(pixels.coords) and (std >= 0).all()


def test_a_mask_is_matched_by_its_dimensions():
    image = scene()
    missing = (image.x == 105) & (image.y == 395)
    filled = pf.fill(image.where(~missing, -1), missing, method=Bicubic())
    xr.testing.assert_allclose(filled.transpose(*image.dims), image, atol=5)
    with pytest.raises(ValueError, match="image's coordinates"):
        pf.fill(image, missing.sortby("y"), method=Bicubic())


@pytest.mark.parametrize("lazy", [False, True])
def test_a_fill_value_is_a_gap(lazy):
    image = xr.DataArray(np.full((8, 8), 50, np.int16), dims=("y", "x"), attrs={"_FillValue": -99})
    image[2, 3] = -99
    after = enlarged(image.chunk() if lazy else image).compute()
    assert after.dtype == np.int16 and (after == -99).sum() == 4 and (after == 50).sum() == 252


def test_noise_is_estimated_band_by_band():
    values = np.random.default_rng(0).normal(size=(2, 64, 64)) * [[[1]], [[5]]]
    model = pf.estimate_noise(xr.DataArray(values, dims=("band", "y", "x")))
    assert str(model) == str(pf.estimate_noise(values, channel_axis=0))


def test_transforms_and_resolutions_in_the_attributes_follow():
    place = Affine(10, 0, 5e5, 0, -10, 56e5)
    attrs = {"transform": place, "proj:transform": list(place), "res": (10, 10), "resolution": 10}
    array = xr.DataArray(np.eye(8), dims=("y", "x"), attrs=attrs | {"proj:shape": [8, 8]})
    finer = place * Affine.scale(0.5)
    expected = {"transform": finer, "proj:transform": list(finer), "res": (5, 5), "resolution": 5}
    for result in enlarged(array, return_std=True):
        assert result.attrs == expected | {"proj:shape": [16, 16]}


def test_every_declared_value_is_a_gap_and_amounts_keep_their_sum():
    people = np.full((8, 8), 40.0)
    people[0, :2] = -1, -2
    attrs = {"_FillValue": -1.0, "missing_value": -2.0, "units": "people per pixel"}
    result = enlarged(xr.DataArray(people, dims=("y", "x"), attrs=attrs)).values
    assert np.all(result[:2, :4] == -1) and np.allclose(result[2:], 10)
