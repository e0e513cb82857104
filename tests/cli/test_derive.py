import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio import Affine
from rasterio.warp import transform as reproject

from pixelfit.cli.app import main

ROWS, COLUMNS = np.indices((40, 48)) + 0.5
NORTH_UP = Affine(2, 0, 100, 0, -5, 300)


def centres(t):
    return t.a * COLUMNS + t.b * ROWS + t.c, t.d * COLUMNS + t.e * ROWS + t.f


@pytest.fixture
def derive(tmp_path):
    """Writes heights with GDAL, runs the command, and reads one of its outputs back."""

    def run(heights, transform, layer="--output", *options, crs="EPSG:32632"):
        profile = {"width": 48, "height": 40, "count": 1, "dtype": "float64", "nodata": -9999}
        source, target = tmp_path / "in.tif", tmp_path / "out.tif"
        with rasterio.open(source, "w", transform=transform, crs=crs, **profile) as file:
            file.write(np.nan_to_num(heights, nan=-9999), 1)
        assert main(["derive", str(source), layer, str(target), "--overwrite", *options]) == 0
        with rasterio.open(target) as file:
            assert file.transform.almost_equals(transform) and file.crs == crs
            return file.read(masked=True)

    return run


@pytest.mark.parametrize(
    "transform",
    [NORTH_UP, Affine(-2, 0, 100, 0, 5, 0), Affine(1.6, 3, 100, 1.2, -4, 300)],
    ids=["north-up", "south-up and mirrored", "rotated"],
)
def test_derivatives_follow_the_map(derive, transform):
    x, y = centres(transform)
    z = 0.01 * x * x - 0.02 * x * y + 0.003 * y * y
    expected = [z, 0.02 * (x - y), 0.006 * y - 0.02 * x, 0.02, -0.02, 0.006]
    bands = derive(z, transform, "--output", "--bandwidth", "6")
    for band, truth in zip(bands, expected, strict=True):
        np.testing.assert_allclose(band, truth, atol=0.02 * np.abs(truth).max())


def test_a_gappy_plane_has_no_stripes(derive):
    x, y = centres(NORTH_UP)
    z = np.where(np.random.default_rng(0).random(x.shape) < 0.2, np.nan, 2 * x + 3 * y)
    bands = derive(z, NORTH_UP).filled(np.nan)
    np.testing.assert_allclose(bands[1], 2, atol=0.02)
    np.testing.assert_allclose(bands[2], 3, atol=0.02)
    assert np.ptp(derive(z, NORTH_UP, "--hillshade")) <= 1


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(0.001, 0, 8.976, 0, -0.001, 60)),
        ("EPSG:3857", Affine(100, 0, 999475, 0, -100, 8.4e6)),
    ],
)
def test_degrees_and_web_mercator_become_metres(derive, crs, transform):
    x, y = centres(transform)
    local = "+proj=tmerc +lon_0=9 +lat_0=60 +ellps=WGS84"
    east, north = np.reshape(reproject(crs, local, x.ravel(), y.ravel()), (2, 40, 48))
    bands = derive(0.2 * east + 0.3 * north, transform, crs=crs)
    np.testing.assert_allclose(bands[1], 0.2, atol=1e-3)
    np.testing.assert_allclose(bands[2], 0.3, atol=1e-3)


def test_slope_and_hillshade(derive):
    x, y = centres(NORTH_UP)
    facing_north_west = (x - y) / np.sqrt(2)
    np.testing.assert_allclose(derive(facing_north_west, NORTH_UP, "--slope"), 45, atol=0.1)
    halved = derive(facing_north_west, NORTH_UP, "--slope", "--z-factor", "0.5")
    np.testing.assert_allclose(halved, 26.57, atol=0.1)
    assert (derive(facing_north_west, NORTH_UP, "--hillshade") == 255).all()
    assert (derive(facing_north_west, NORTH_UP, "--hillshade", "--azimuth", "135") == 1).all()


@pytest.mark.parametrize(("gaps", "empty"), [("keep", 409), ("bridge", 400), ("fill", 0)])
@pytest.mark.parametrize("layer", ["--slope", "--hillshade"])
def test_gaps(derive, layer, gaps, empty):
    z = ROWS.copy()
    z[:, :10] = z[20:23, 30:33] = np.nan
    assert np.ma.count_masked(derive(z, NORTH_UP, layer, "--gaps", gaps)) == empty


def test_a_picture_is_lit_from_its_top_left(tmp_path):
    Image.fromarray((ROWS + COLUMNS).astype(np.uint8)).save(tmp_path / "in.png")
    assert main(["derive", str(tmp_path / "in.png"), "--hillshade", str(tmp_path / "out.png")]) == 0
    assert np.array(Image.open(tmp_path / "out.png")).min() > 245


def test_a_volume_has_ten_bands(tmp_path):
    z, y, x = np.indices((9, 10, 11), float)
    np.save(tmp_path / "in.npy", x + 2 * y + 3 * z)
    assert main(["derive", str(tmp_path / "in.npy"), "-o", str(tmp_path / "out.npy")]) == 0
    bands = np.load(tmp_path / "out.npy")
    assert bands.shape == (9, 10, 10, 11)
    np.testing.assert_allclose(bands[4, 1:, 5, 5], [1, 2, 3, 0, 0, 0, 0, 0, 0], atol=0.01)


def test_refusals(tmp_path, capsys):
    Image.new("RGB", (8, 8)).save(tmp_path / "in.png")
    source = ["derive", str(tmp_path / "in.png")]
    assert main(source) == 2
    assert main([*source, "--slope", str(tmp_path / "slope.tif")]) == 1
    assert "one band" in capsys.readouterr().err
    assert main([*source, "-o", str(tmp_path / "bands.png")]) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["in.png"]
