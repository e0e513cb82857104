"""Zarr and NetCDF datasets, and maps, through the chunked path."""

from pathlib import Path

import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr
import zarr
from astropy.io import fits

from pixelfit.formats.stream import blocks, tiff
from pixelfit.formats.stream.files import open_raster
from pixelfit.pipelines import single
from pixelfit.pipelines.task import FileTask, Route
from pixelfit.tasks.request import Request

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

PACKED = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -32768}
PLACE = rasterio.Affine(10, 0, 5e5, 0, -10, 56e5)


class Bicubic:
    def reach(self, outline):
        return (2, 3, 3)

    def fit(self, samples, effort):
        return lambda observation: observation.sampling.interpolate(observation.values)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 64**2)
    monkeypatch.setattr(single, "_needs_chunks", lambda task, route: True)


def run(task, source, output, std=None, **settings):
    settings = {"method": Bicubic(), "noise": 0, "workers": 2} | settings
    single.restore_file(FileTask(Request(task, **settings)), Route(Path(source), Path(output), std))


@pytest.fixture
def scene():
    coords = {"y": 5599995 - 10.0 * np.arange(40), "x": 500005 + 10.0 * np.arange(130)}
    scene = xr.Dataset(coords=coords | {"time": np.array(["2020-01-01"], "M8[ns]")})
    scene["heat"] = (280 + 0.01 * (scene.x - 5e5) + 0.02 * (56e5 - scene.y)).T.expand_dims("time")
    scene["crs"] = xr.DataArray(0, attrs={"crs_wkt": rasterio.CRS.from_epsg(32632).to_wkt()})
    scene.heat.attrs["grid_mapping"] = "crs"
    return scene.copy(deep=True)


def check_doubled(heat):
    expected = 280 + 0.01 * (heat.x - 5e5) + 0.02 * (56e5 - heat.y)
    assert heat.shape == (1, 80, 260) and heat.x[0] == 500002.5
    assert abs(heat - expected)[:, 6:-6, 6:-6].max() < 0.011


def save(scene, name, version=3, **options):
    if name.endswith(".nc"):
        scene.to_netcdf(name, **options)
    else:
        scene.to_zarr(name, zarr_format=version, **options)


@pytest.mark.parametrize(
    ("source", "output", "version"),
    [("a.nc", "b.nc", 3), ("a.nc", "b.zarr", 3), ("a.zarr", "b.zarr", 2), ("a.zarr", "b.nc", 3)],
)
def test_a_whole_dataset(scene, source, output, version):
    scene["land"] = (scene.y + scene.x > 6100300).astype("i1")
    scene.heat[0, 0, 0] = np.nan
    save(scene, source, version, encoding={"heat": PACKED})
    run("upscale", source, output, scale=2)
    after = xr.load_dataset(output)
    check_doubled(after.heat)
    assert after.heat.isnull().sum() == 4 and after.heat.encoding["dtype"] == "int16"
    assert np.array_equal(after.land, scene.land.values.repeat(2, 0).repeat(2, 1))
    assert after.time.equals(scene.time) and after.crs.attrs == scene.crs.attrs


def test_an_array_brings_its_coordinates_into_a_group(scene, caplog):
    save(scene, "a.zarr", encoding={"heat": PACKED})
    zarr.create_group("b.zarr")
    run("upscale", "a.zarr/heat", "b.zarr/heat.zarr", scale=2, std=Path("b.zarr/std.zarr"))
    after = xr.open_zarr("b.zarr", consolidated=False)
    check_doubled(after["heat.zarr"])
    assert after["std.zarr"].max() < 1 and not caplog.text
    run("upscale", "a.zarr/heat", "b.zarr/other.zarr", scale=3)
    assert "its group has other x, y" in caplog.text


@pytest.mark.parametrize("through", ["b.zarr", "b.ome.zarr"])
def test_coordinates_reach_a_geotiff(scene, caplog, through):
    save(scene.isel(time=0, drop=True), "a.zarr", encoding={"heat": PACKED})
    run("denoise", "a.zarr/heat", through)
    assert ("OME-Zarr has no world coordinates" in caplog.text) == (".ome" in through)
    caplog.clear()
    run("denoise", through, "c.tif")
    with rasterio.open("c.tif") as after:
        assert (after.crs, after.transform) == ("EPSG:32632", PLACE) and not caplog.text
        assert np.allclose(after.read(), scene.heat, atol=0.006)


@pytest.mark.parametrize("encoding", [{"_FillValue": 0}, {"missing_value": 9, "_FillValue": None}])
@pytest.mark.parametrize("version", [2, 3])
def test_gaps_as_xarray_declares_them(scene, encoding, version):
    scene.heat[0, 5:8, 5:8] = np.nan
    save(scene, "a.zarr", version, encoding={"heat": {"dtype": "uint16"} | encoding})
    run("upscale", "a.zarr", "b.zarr", scale=2)
    after = xr.open_zarr("b.zarr").heat
    assert after.isnull().sum() == 36 and after.min() > 270


def test_a_label_image_says_so():
    axes = [{"name": name, "type": "space"} for name in "yx"]
    image = {"multiscales": [{"axes": axes, "datasets": [{"path": "0"}]}], "image-label": {}}
    group = zarr.create_group("a.zarr", zarr_format=2, attributes=image)
    group.create_array("0", data=np.eye(8, dtype="u1"))
    assert open_raster(Path("a.zarr"), None).classes


def test_a_large_map_with_sidecars_and_a_scale_for_each_band():
    stored = np.random.default_rng(0).integers(0, 99, (2, 100, 130), np.int16)
    valid = np.eye(100, 130) == 0
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        rasterio.open(
            "a.tif", "w", "GTiff", 130, 100, 2, 32632, PLACE, "int16", profile="baseline"
        ) as made,
    ):
        made.write(stored)
        made.write_mask(valid)
        made.scales = (2, 0.1)
    run("denoise", "a.tif", "b.tif")
    with rasterio.open("b.tif") as after:
        assert (after.scales, after.transform) == ((2, 0.1), PLACE)
        assert np.array_equal(after.read_masks(2) > 0, valid)
        assert np.array_equal(after.read()[:, valid], stored[:, valid])


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_a_dataset_that_starts_in_the_south_becomes_a_usual_geotiff(scene, monkeypatch, name):
    monkeypatch.setattr(tiff, "RUN_BYTES", 20_000)
    scene = scene.isel(time=[0, 0])
    save(scene.sortby("y"), name)
    run("denoise", name, "b.tif")
    with rasterio.open("b.tif") as after:
        assert after.transform == PLACE and np.allclose(after.read(), scene.heat)


@pytest.mark.parametrize(
    ("dtype", "gap", "name"), [("f4", np.nan, "b.nc"), ("i2", -32767, "b.zarr")]
)
def test_gaps_with_no_declared_fill_value_stay_gaps(dtype, gap, name):
    with netCDF4.Dataset("a.nc", "w") as file:
        dims = [file.createDimension(name, 8) for name in "yx"]
        file.createVariable("v", dtype, dims)[:] = np.where(np.eye(8), gap, 5)
    run("denoise", "a.nc", name)
    assert np.array_equal(xr.load_dataset(name).v.isnull(), np.eye(8))


def test_unwritten_chunks_of_a_telling_fill_value_are_gaps():
    array = zarr.create_array("a.zarr", shape=(8, 8), chunks=(4, 4), dtype="f4", fill_value=-9999)
    array[:4] = 5
    run("upscale", "a.zarr", "b.zarr", scale=2)
    after = zarr.open_array("b.zarr")
    assert np.allclose(after[:8], 5) and np.all(after[8:] == -9999)


def test_an_ancillary_error_follows_in_chunks(scene):
    scene["doubt"] = xr.full_like(scene.heat, 8).assign_attrs(standard_name="heat standard_error")
    scene.heat.attrs["ancillary_variables"] = "doubt"
    save(scene, "a.nc")
    run("upscale", "a.nc", "b.nc", scale=2)
    after = xr.load_dataset("b.nc")
    check_doubled(after.heat)
    assert np.allclose(after.doubt, 8, atol=0.1)


def test_flagged_integers_of_a_fits_file_stay_gaps():
    planes = [fits.ImageHDU(np.eye(9, dtype="u1"), name="MASK")]
    fits.HDUList([fits.PrimaryHDU(np.int16(5 + 900 * np.eye(9))), *planes]).writeto("a.fits")
    run("upscale", "a.fits", "b.tif", scale=2)
    with rasterio.open("b.tif") as after:
        assert after.read(masked=True).compressed().tolist() == [5] * (4 * 72)
