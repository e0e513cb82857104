import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine

import pixelfit as pf

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

PLACE = Affine(10, 1, 5e5, 2, -10, 56e5)
WORLD = "10\r\n2\r\n1\r\n-10\r\n500005.5\r\n5599996\r\n"


def baseline(path, bands, driver="GTiff", **profile):
    """A file for which GDAL keeps all that it knows in sidecars."""
    options = {"profile": "baseline"} if driver == "GTiff" else {}
    count, height, width = bands.shape
    file = rasterio.open(
        path, "w", driver, width, height, count, dtype=bands.dtype, **options | profile
    )
    file.write(bands)
    return file


@pytest.mark.parametrize(
    ("name", "world"),
    [
        ("a.tif", "a.tfw"),
        ("A.TIF", "A.TFW"),
        ("a.tif", "a.wld"),
        ("a.png", "a.pgw"),
        ("a.jpg", "a.jgw"),
    ],
)
def test_a_world_file_places_the_image(tmp_path, speckle, enlarged, name, world):
    Image.fromarray(speckle((8, 9))).save(tmp_path / name)
    (tmp_path / world).write_text(WORLD)
    with rasterio.open(tmp_path / name) as old, rasterio.open(enlarged(tmp_path / name)) as new:
        assert old.transform == PLACE and new.transform.almost_equals(PLACE * Affine.scale(0.5))


@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.png", "PNG")])
@pytest.mark.parametrize(
    "crs", ["EPSG:32632", "EPSG:4326", "EPSG:25832+7837", "+proj=laea +lat_0=52 +ellps=GRS80"]
)
def test_all_that_gdal_keeps_beside_a_file_survives(tmp_path, enlarged, name, driver, crs):
    stored = np.full((1, 8, 9), 100, np.uint16)
    stored[0, 2, 3] = 9999
    with baseline(tmp_path / name, stored, driver, crs=crs, transform=PLACE) as made:
        made.scales, made.offsets = [0.5], [7]
    auxiliary = tmp_path / f"{name}.aux.xml"
    gaps = "<NoDataValue>9.999E+03</NoDataValue><Offset>"
    auxiliary.write_text(auxiliary.read_text().replace("<Offset>", gaps))
    with rasterio.open(tmp_path / name) as old, rasterio.open(enlarged(tmp_path / name)) as new:
        assert (new.crs, new.scales, new.offsets, new.nodata) == (old.crs, (0.5,), (7,), 9999)
        assert new.transform.almost_equals(PLACE * Affine.scale(0.5))
        assert new.read(masked=True).compressed().tolist() == [100] * (4 * 71)


def test_each_band_may_have_its_own_nodata(tmp_path):
    bands = np.array([[[1, 2]], [[1, 2]]], np.int16)
    tifffile.imwrite(tmp_path / "a.tif", bands, planarconfig="separate")
    band = '<PAMRasterBand band="{0}"><NoDataValue>{0}</NoDataValue></PAMRasterBand>'
    (tmp_path / "a.tif.aux.xml").write_text(
        f"<PAMDataset>{band.format(1)}{band.format(2)}</PAMDataset>"
    )
    with rasterio.open(tmp_path / "a.tif") as file:
        assert np.array_equal(pf.read(file.name).pixels.mask, file.read(masked=True).mask)


def test_a_mask_file_marks_gaps_and_does_not_outlive_its_image(tmp_path, speckle, plainly):
    path = tmp_path / "a.tif"
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), baseline(path, speckle((1, 9, 9))) as made:
        made.write_mask(np.eye(9) == 0)
    image = pf.read(path)
    assert np.array_equal(image.pixels.mask, np.eye(9))
    pf.write(path, pf.fill(image, **plainly), overwrite=True)
    assert [file.name for file in tmp_path.iterdir()] == ["a.tif"]


@pytest.mark.parametrize("form", [{"rpb": "yes"}, {"rpctxt": "yes", "rpb": "no"}])
def test_control_points_and_a_camera_model_beside_the_file(tmp_path, speckle, copied, form):
    points = [GroundControlPoint(row, column, column, -row) for row, column in ((0, 0), (8, 9))]
    terms = speckle((4, 20), "f8").round(3).tolist()
    camera = RPC(1, 100, 50, 0.1, *terms[:2], 4, 3, 10, 0.2, *terms[2:], 5, 6, 0.5, 0.25)
    placing = {"gcps": points, "rpcs": camera, "crs": "EPSG:4326"}
    baseline(tmp_path / "a.tif", speckle((1, 8, 9)), **placing, **form).close()
    with rasterio.open(copied(tmp_path / "a.tif")) as new:
        assert [(p.row, p.col, p.x) for p in new.gcps[0]] == [(0, 0, 0), (8, 9, 9)]
        assert new.gcps[1] == "EPSG:4326" and new.rpcs.to_dict() == camera.to_dict()


def test_a_legend_declares_classes_and_is_kept_without_its_counts(tmp_path, speckle, copied):
    tifffile.imwrite(tmp_path / "a.tif", speckle((8, 9)) % 2)
    columns = "".join(f"<FieldDefn><Name>{name}</Name></FieldDefn>" for name in ("Count", "Cover"))
    table = f"{columns}<Row><F>31</F><F>Wälder</F></Row>"
    (tmp_path / "a.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1"><GDALRasterAttributeTable>{table}'
        "</GDALRasterAttributeTable></PAMRasterBand></PAMDataset>",
        encoding="utf-8",
    )
    assert pf.read(copied(tmp_path / "a.tif", "b.tif")).classes
    legend = (tmp_path / "b.tif.aux.xml").read_text(encoding="utf-8")
    assert "<Row><F>Wälder</F></Row>" in legend and "Count" not in legend


def test_a_damaged_sidecar_is_named(tmp_path, speckle):
    tifffile.imwrite(tmp_path / "a.tif", speckle((8, 9)))
    (tmp_path / "a.tfw").write_text(WORLD[:9])
    with pytest.raises(ValueError, match=r"a\.tfw beside it is damaged"):
        pf.read(tmp_path / "a.tif")


@pytest.mark.parametrize("shared", [False, True])
def test_a_replaced_image_takes_its_own_world_file_with_it(tmp_path, speckle, plainly, shared):
    for name in ("a.tif", "a.tiff")[: 1 + shared]:
        tifffile.imwrite(tmp_path / name, speckle((8, 9)))
    (tmp_path / "a.tfw").write_text(WORLD)
    pf.write(
        tmp_path / "a.tif", pf.upscale(pf.read(tmp_path / "a.tif"), 2, **plainly), overwrite=True
    )
    assert (tmp_path / "a.tfw").exists() == shared
    assert pf.read(tmp_path / "a.tif").transform == (PLACE * Affine.scale(0.5))[:6]
