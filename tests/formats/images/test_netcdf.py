import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr
from rasterio.transform import Affine

import pixelfit as pf
from pixelfit.formats import companions

PACKED = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -32768}
INNER = {"lat": slice(5, -5), "lon": slice(5, -5)}


@pytest.fixture
def weather():
    """Fields that are linear in the coordinates, so that each value tells its place."""
    lat = xr.DataArray(60 - 0.5 * np.arange(10), dims="lat", attrs={"units": "degrees_north"})
    lon = xr.DataArray(5 + 0.25 * np.arange(12), dims="lon", attrs={"units": "degrees_east"})
    time = xr.DataArray(np.array(["2020-01-01", "2020-02-01"], "M8[ns]"), dims="time")
    heat = (200 + lat + 4 * lon).expand_dims(time=2).copy().assign_attrs(units="K")
    return xr.Dataset({"heat": heat}, {"lat": lat, "lon": lon, "time": time}, {"title": "Wetter ü"})


@pytest.mark.parametrize("model", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_packed_values_stay_at_their_coordinates(tmp_path, weather, enlarged, model):
    weather.heat[1, 0, 0] = np.nan
    weather.to_netcdf(
        tmp_path / "a.nc", format=model, encoding={"heat": PACKED}, unlimited_dims=["time"]
    )
    output = enlarged(tmp_path / "a.nc")
    after = xr.load_dataset(output, engine="h5netcdf" if model == "NETCDF4" else "scipy")
    assert after.heat.shape == (2, 20, 24) and after.heat.isnull().sum() == 4
    assert after.heat.encoding["dtype"] == "int16" and after.heat.units == "K"
    assert abs(after.heat - (200 + after.lat + 4 * after.lon)).isel(INNER).max() < 0.011
    assert after.time.equals(weather.time) and after.title == "Wetter ü"
    with rasterio.open(tmp_path / "a.nc") as old, rasterio.open(output) as new:
        assert np.allclose(new.bounds, old.bounds) and new.count == 2


def test_errors_are_not_packed(tmp_path, weather):
    weather.heat.attrs |= {"standard_name": "air_temperature", "valid_min": np.int16(5)}
    weather.to_netcdf(tmp_path / "a.nc", encoding={"heat": PACKED})
    image = pf.read(tmp_path / "a.nc")
    pf.write(tmp_path / "std.nc", image.error_map(np.full(image.shape, 0.25, np.float32)))
    std = xr.load_dataset(tmp_path / "std.nc").heat
    assert np.all(std == 0.25) and std.lat.equals(weather.lat)
    assert std.attrs == {"units": "K", "standard_name": "air_temperature standard_error"}


@pytest.mark.parametrize("rain", [{}, PACKED | {"scale_factor": 1e-7, "add_offset": 0}])
def test_every_variable_follows(tmp_path, weather, enlarged, rain):
    weather["rain"] = (weather.heat * 1e-6).assign_attrs(units="m", cell_measures="area: area")
    weather["land"] = (weather.lat + weather.lon > 63).astype("i1")
    weather["area"] = weather.land * 0 + 100.0
    weather["lat_bnds"] = weather.lat + xr.DataArray([-0.25, 0.25], dims="ends")
    weather["note"] = "calm"
    weather.lat.attrs["bounds"] = "lat_bnds"
    weather.to_netcdf(tmp_path / "a.nc", encoding={"heat": PACKED, "rain": rain})
    after = xr.load_dataset(enlarged(tmp_path / "a.nc"))
    assert abs(after.rain * 1e6 - (200 + after.lat + 4 * after.lon)).isel(INNER).max() < 0.1
    assert abs(after.heat - after.rain * 1e6).max() < 0.15
    assert np.array_equal(after.land, weather.land.values.repeat(2, 0).repeat(2, 1))
    assert np.allclose(after.lat_bnds - after.lat, [-0.125, 0.125])
    assert after.area.sum() == weather.area.sum() and after.note == "calm"


@pytest.mark.parametrize(
    ("attrs", "marks"),
    [
        ({"missing_value": np.int16([-1, -2])}, [-1, -2]),
        ({"valid_range": np.int16([0, 100])}, [-7, 101]),
        ({"valid_max": np.int16(100), "scale_factor": 0.5}, [101, 500]),
        ({}, [-32767, -32767]),
        ({"_Unsigned": "true", "missing_value": np.int16(-1)}, [-1, -1]),
    ],
)
def test_gaps_however_they_are_declared(tmp_path, enlarged, attrs, marks):
    stored = np.tile(np.int16([0, 0, 100, 100]), (8, 2))
    stored[0, :2] = marks
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        dims = [file.createDimension(name, 8) for name in ("rows", "columns")]
        variable = file.createGroup("product").createVariable("v", "i2", dims)
        variable[:] = stored
        variable.setncatts(attrs)
    with netCDF4.Dataset(enlarged(tmp_path / "a.nc")) as file:
        after = file["product/v"][:]
    assert np.ma.count_masked(after) == 8 and after.mask[:2, :4].all()


def test_curved_coordinates_cross_the_date_line(tmp_path, enlarged, copied, caplog):
    y, x = np.indices((6, 8))
    lon = (("j", "i"), (178 + x + 0.1 * y + 180) % 360 - 180, {"units": "degrees_east"})
    coords = {"nav": lon, "lat": (("j", "i"), y + 0.1 * x)}
    xr.Dataset({"v": (("j", "i"), 1.0 * x)}, coords).to_netcdf(tmp_path / "a.nc")
    after = xr.load_dataset(enlarged(tmp_path / "a.nc"))
    y, x = np.indices((12, 16)) / 2 - 0.25
    assert np.allclose(after.nav % 360, 178 + x + 0.1 * y) and np.allclose(after.lat, y + 0.1 * x)
    assert not caplog.text
    copied(tmp_path / "a.nc", "b.tif")
    assert "does not keep the input's world coordinates" in caplog.text


@pytest.mark.parametrize("crs", ["EPSG:32632", "EPSG:4326", "+proj=laea +lat_0=52 +ellps=GRS80"])
def test_a_map_keeps_its_place_there_and_back(tmp_path, speckle, copied, caplog, crs):
    place = Affine(0.5, 0, 10, 0, -0.25, 50)
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 9, 8, 2, crs, place, "uint16", 7) as made:
        made.write(speckle((2, 8, 9), np.uint16))
    there = copied(tmp_path / "a.tif", "b.nc")
    for path in (there, copied(there, "c.tif")):
        with rasterio.open(path) as after:
            assert after.crs == rasterio.CRS.from_user_input(crs) and after.nodata == 7
            assert after.transform.almost_equals(place)
            assert np.array_equal(after.read(), speckle((2, 8, 9), np.uint16))
    assert "pixelfit" not in {record.name for record in caplog.records}


def test_a_projection_in_terms_and_kilometres(tmp_path, copied):
    terms = {"grid_mapping_name": "lambert_azimuthal_equal_area", "earth_radius": 6371000.0}
    terms |= {"latitude_of_projection_origin": 52.0, "longitude_of_projection_origin": 10.0}
    coords = {name: (name, 100.0 + np.arange(4), {"units": "km"}) for name in "xy"}
    fields = {"v": (("y", "x"), np.eye(4), {"grid_mapping": "laea"}), "laea": ((), 0, terms)}
    xr.Dataset(fields, coords).to_netcdf(tmp_path / "a.nc")
    with rasterio.open(copied(tmp_path / "a.nc", "b.tif")) as after:
        assert after.xy(0, 0) == (100_000, 103_000) and after.crs.to_dict()["lat_0"] == 52


@pytest.mark.parametrize("model", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT"])
@pytest.mark.parametrize("length", [40, 1000, -100])
def test_a_truncated_file_is_refused(tmp_path, weather, model, length):
    weather.to_netcdf(path := tmp_path / "a.nc", format=model)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"a\.nc cannot be read as NetCDF"):
        pf.read(path)


def test_a_mask_that_starts_in_the_north_fits_data_that_start_in_the_south(
    tmp_path, weather, copied
):
    weather.isel(time=0).sortby("lat").to_netcdf(tmp_path / "a.nc")
    image, north_up = pf.read(tmp_path / "a.nc"), pf.read(copied(tmp_path / "a.nc", "b.tif"))
    assert north_up.transform[4] < 0 and np.array_equal(north_up.pixels, weather.heat[0])
    warm = north_up.derived((north_up.pixels > 283).astype(np.uint8))
    assert np.array_equal(companions.mask(warm, image), image.pixels > 283)


def test_amounts_keep_their_sum_and_an_ancillary_error_follows(tmp_path, weather, enlarged):
    weather.heat.attrs |= {"cell_methods": "area: sum", "ancillary_variables": "doubt"}
    weather["doubt"] = xr.full_like(weather.heat, 8).drop_attrs()
    weather.doubt.attrs["standard_name"] = "heat standard_error"
    weather.to_netcdf(tmp_path / "a.nc", encoding={"heat": PACKED})
    after = xr.load_dataset(enlarged(tmp_path / "a.nc"))
    assert after.heat.sum().item() == pytest.approx(weather.heat.sum().item(), rel=1e-4)
    assert after.doubt.shape == after.heat.shape and np.allclose(after.doubt, 2, atol=0.1)
