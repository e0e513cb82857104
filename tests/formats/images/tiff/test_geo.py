import numpy as np
import pytest
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine, RPCTransformer

import pixelfit as pf

NORTH_UP = Affine(30, 0, 500_000, 0, -20, 5_000_000)


def create(path, bands, **profile):
    count, height, width = bands.shape
    profile = {"crs": "EPSG:32632", "transform": NORTH_UP, "compress": "lzw"} | profile
    dataset = rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **profile)
    dataset.write(bands)
    return dataset


@pytest.mark.parametrize("convention", ["Area", "Point"])
@pytest.mark.parametrize(
    "transform", [NORTH_UP, NORTH_UP * Affine.rotation(30), NORTH_UP * Affine.scale(1, -1)]
)
def test_the_scene_covers_the_same_ground(tmp_path, speckle, enlarged, convention, transform):
    crs = "+proj=laea +lat_0=52 +lon_0=11 +ellps=GRS80"
    with create(
        tmp_path / "a.tif", speckle((4, 8, 9), np.int16), transform=transform, crs=crs
    ) as made:
        made.update_tags(AREA_OR_POINT=convention)
    assert np.allclose(pf.read(tmp_path / "a.tif").transform, transform[:6], rtol=0)
    with (
        rasterio.open(tmp_path / "a.tif") as old,
        rasterio.open(enlarged(tmp_path / "a.tif", (2, 3))) as new,
    ):
        assert new.transform.almost_equals(transform * Affine.scale(1 / 3, 1 / 2))
        assert (new.crs, new.count, new.tags()["AREA_OR_POINT"]) == (old.crs, 4, convention)


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("int16", -32768), ("float32", -3.4e38), ("float32", np.finfo("f4").min), ("float32", np.nan)],
)
def test_nodata_is_a_gap(tmp_path, enlarged, plainly, dtype, nodata):
    bands = np.full((1, 8, 9), 100, dtype)
    bands[0, 2:4, 3] = nodata
    create(tmp_path / "a.tif", bands, nodata=nodata).close()
    with rasterio.open(enlarged(tmp_path / "a.tif")) as new:
        assert new.read(masked=True).compressed().tolist() == [100] * (4 * 70)
    assert np.all(pf.fill(pf.read(tmp_path / "a.tif"), **plainly).pixels.filled() == 100)


def test_a_mask_page_is_a_gap(tmp_path, speckle, enlarged):
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        create(tmp_path / "a.tif", speckle((3, 9, 9))) as made,
    ):
        made.write_mask(np.eye(9) == 0)
        made.build_overviews([2])
    with rasterio.open(enlarged(tmp_path / "a.tif")) as new:
        assert np.ma.count_masked(new.read(masked=True)) == 3 * 9 * 4


def test_band_names_and_scales_survive_but_statistics_do_not(tmp_path, speckle, copied):
    with create(
        tmp_path / "a.tif", speckle((2, 8, 9), np.uint16), interleave="band", nodata=0
    ) as made:
        made.descriptions, made.scales, made.offsets = ("red", "höhe"), (0.1, 0.1), (-5, -5)
        made.update_tags(1, STATISTICS_MAXIMUM=3)
    assert np.allclose(pf.read(tmp_path / "a.tif").pixels, speckle((2, 8, 9), np.uint16) * 0.1 - 5)
    with rasterio.open(copied(tmp_path / "a.tif")) as new:
        assert (new.descriptions, new.scales, new.offsets) == (
            ("red", "höhe"),
            (0.1, 0.1),
            (-5, -5),
        )
        assert np.array_equal(new.read(), speckle((2, 8, 9), np.uint16))
        assert not new.tags(1) and new.nodata == 0


def test_control_points_and_the_camera_model_follow(tmp_path, speckle, enlarged):
    points = [
        GroundControlPoint(row, column, column, -row) for row, column in ((0, 0), (8, 9), (2, 5))
    ]
    one, line, sample = np.eye(20)[[0, 2, 1]].tolist()
    camera = RPC(0, 100, 50, 0.1, one, line, 4, 4, 10, 0.1, one, sample, 5, 5)
    create(tmp_path / "a.tif", speckle((1, 8, 9)), transform=None, gcps=points, rpcs=camera).close()
    with rasterio.open(enlarged(tmp_path / "a.tif")) as new:
        assert [(p.row, p.col) for p in new.gcps[0]] == [(0, 0), (16, 18), (4, 10)]
        with RPCTransformer(camera) as before, RPCTransformer(new.rpcs) as after:
            old, new = (t.rowcol(10.03, 50.02, op=float) for t in (before, after))
            assert np.allclose(new, np.multiply(old, 2))


@pytest.mark.parametrize("code", [4326, 7844, 4087, 32632])
def test_an_array_becomes_a_map(tmp_path, code):
    pf.write(tmp_path / "a.tif", pf.Raster.georeferenced(np.eye(5), NORTH_UP, code))
    with rasterio.open(tmp_path / "a.tif") as made:
        assert (made.crs.to_epsg(), made.transform) == (code, NORTH_UP)
    back = pf.read(tmp_path / "a.tif")
    assert (back.crs, back.steps) == (f"EPSG:{code}", (-20, 30))
