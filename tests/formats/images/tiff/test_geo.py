import numpy as np
import pytest
import rasterio
import tifffile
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


def values_of(path):
    with rasterio.open(path) as file:
        scales, offsets = (np.reshape(terms, (-1, 1, 1)) for terms in (file.scales, file.offsets))
        return file.read(masked=True) * scales + offsets


def test_heights_packed_with_a_vertical_system(tmp_path, speckle, copied):
    with create(tmp_path / "a.tif", speckle((1, 8, 9), np.int16), crs="EPSG:25832+7837") as made:
        made.scales, made.offsets = [0.1], [100]
    heights, image = values_of(tmp_path / "a.tif"), pf.read(tmp_path / "a.tif")
    assert np.allclose(image.pixels, heights, atol=1e-3)
    assert np.array_equal(values_of(copied(tmp_path / "a.tif")), heights)
    pf.write(tmp_path / "std.tif", image.error_map(np.ones((8, 9), np.float32)))
    assert np.all(values_of(tmp_path / "std.tif") == 1)


def test_each_band_has_its_own_scale(tmp_path, speckle, copied):
    with create(tmp_path / "a.tif", speckle((2, 8, 9), np.int16), nodata=-1) as made:
        made.scales, made.offsets, made.units = (0.01, 5), (273, 0), ("K", "K")
    values, image = values_of(tmp_path / "a.tif"), pf.read(tmp_path / "a.tif")
    assert np.allclose(image.arranged("CYX"), values)
    assert np.array_equal(values_of(copied(tmp_path / "a.tif")), values)
    assert np.allclose(pf.read(copied(tmp_path / "a.tif", "b.nii")).arranged("CYX"), values)
    pf.write(tmp_path / "std.tif", image.error_map(np.ones(image.shape, np.float32)))
    with rasterio.open(tmp_path / "std.tif") as std:
        assert (std.scales, std.offsets, std.units) == ((1, 1), (0, 0), ("K", "K"))


def test_packed_values_under_a_mask_page_stay_gaps(tmp_path, speckle, enlarged):
    with create(tmp_path / "a.tif", speckle((1, 9, 9), np.int16)) as made:
        made.scales = [0.5]
        made.write_mask(np.eye(9) == 0)
    assert np.ma.count_masked(values_of(enlarged(tmp_path / "a.tif"))) == 9 * 4


def test_a_colour_that_marks_gaps(tmp_path, speckle):
    bands = speckle((3, 8, 9))
    bands[:, 0, 0], bands[0, 1, 1] = (1, 2, 3), 1
    with create(tmp_path / "a.tif", bands) as made:
        made.update_tags(NODATA_VALUES="1 2 3")
    gaps = pf.read(tmp_path / "a.tif").arranged("CYX").mask
    assert np.array_equal(gaps, values_of(tmp_path / "a.tif").mask) and gaps.sum() == 3


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_few_bits_in_a_map_are_codes(tmp_path, speckle, copied, bits):
    codes = speckle((1, 8, 9)) % 2**bits
    create(tmp_path / "a.tif", codes, nbits=bits).close()
    assert pf.read(tmp_path / "a.tif").classes
    assert np.array_equal(values_of(copied(tmp_path / "a.tif")), codes)


def test_a_negative_scale_along_y_is_north_up(tmp_path, copied):
    tags = [(33550, 12, 3, (10, -10, 0)), (33922, 12, 6, (0, 2, 0, 5e5, 56e5, 0))]
    tifffile.imwrite(tmp_path / "a.tif", np.eye(4), extratags=tags)
    with rasterio.open(tmp_path / "a.tif") as old, rasterio.open(copied(tmp_path / "a.tif")) as new:
        assert new.transform == old.transform


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_colour_table_declares_classes_and_is_kept(tmp_path, speckle, copied, dtype):
    codes = speckle((1, 8, 9), dtype) % 3
    with create(tmp_path / "a.tif", codes, nodata=0, photometric="palette") as made:
        made.write_colormap(1, {1: (0, 100, 0), 2: (255, 187, 34)})
    image = pf.read(tmp_path / "a.tif")
    assert image.classes and np.array_equal(image.pixels.data, codes[0])
    with rasterio.open(tmp_path / "a.tif") as old, rasterio.open(copied(tmp_path / "a.tif")) as new:
        assert new.colormap(1) == old.colormap(1) and np.array_equal(new.read(), codes)
    shown = pf.read(copied(tmp_path / "a.tif", "b.png")).pixels
    assert np.all(shown[codes[0] == 1] == (0, 100, 0, 255)) and not shown[codes[0] == 0, 3].any()
