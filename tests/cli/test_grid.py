import numpy as np
import pytest
import rasterio

from pixelfit.cli.app import main


@pytest.fixture
def grid(tmp_path, capsys):
    """Runs the command on a table; returns the status and what was said."""

    def run(columns, *options):
        if not isinstance(columns, str):
            rows = (
                ",".join(map(repr, map(float, row))) for row in zip(*columns.values(), strict=True)
            )
            columns = "\n".join([",".join(columns), *rows])
        (tmp_path / "in.csv").write_bytes(columns.encode())
        words = ["grid", tmp_path / "in.csv", "-o", tmp_path / "out.tif", "--overwrite", *options]
        return main(list(map(str, words))), capsys.readouterr().err

    return run


@pytest.fixture
def result(tmp_path):
    """The written raster's pixels, their x and y, and its profile, as GDAL reads them."""

    def read(name="out.tif"):
        with rasterio.open(tmp_path / name) as file:
            x, y = np.reshape(file.xy(*np.indices(file.shape).reshape(2, -1)), (2, *file.shape))
            return file.read(1), x, y, file.profile

    return read


U, V = np.random.default_rng(0).random((2, 120))
PLANE = {"x": 5e5 + 100 * U, "y": 5e6 + 60 * V, "z": 200 * U + 180 * V}


@pytest.mark.parametrize("method", ["gp", "classic", "steering"])
def test_values_lie_where_gdal_puts_them(grid, result, method):
    assert grid(PLANE, "--spacing", 4, "--method", method)[0] == 0
    pixels, x, y, profile = result()
    assert (profile["transform"].a, profile["transform"].e, profile["crs"]) == (4, -4, None)
    np.testing.assert_allclose(
        pixels[2:-2, 2:-2], (2 * (x - 5e5) + 3 * (y - 5e6))[2:-2, 2:-2], atol=0.5
    )
    assert x.max() + 2 >= PLANE["x"].max() and y.min() - 2 <= PLANE["y"].min()


def test_a_regular_xyz_file_comes_back_cell_for_cell(grid, result):
    heights = np.random.default_rng(0).normal(size=(5, 6))
    text = "".join(f"{5 + 10 * j} {95 - 10 * i} {z}\n" for (i, j), z in np.ndenumerate(heights))
    grid(text, "--spacing", 10, "--noise", 0)
    np.testing.assert_allclose(result()[0], heights, atol=1e-3)


def test_a_spreadsheet_gives_the_same_grid(grid, result):
    rows = "".join(f"{x:.2f},{y:.2f},{z:.2f}\n" for x, y, z in zip(*PLANE.values(), strict=True))
    grid("x,y,z\n" + rows, "--spacing", 5)
    expected = result()[0]
    german = ("Easting,Northing,Z\n\n1,2,\n3,4,NA\n" + rows).replace(",", ";").replace(".", ",")
    _, said = grid(
        "\ufeffSurvey\r\n" + german.replace("\n", "\r\n"), "--spacing", 5, "--value", "z"
    )
    np.testing.assert_array_equal(result()[0], expected)
    assert "skipped 2 rows without a value" in said


@pytest.mark.parametrize("code", [32632, 4647, 4087, 4326, 4258, 7844, 6318, 4979])
def test_coordinate_systems(grid, result, code):
    grid({"x": 8 + U, "y": 47 + V, "z": U}, "--spacing", 0.2, "--crs", f"epsg:{code}")
    crs, expected = result()[3]["crs"], rasterio.crs.CRS.from_epsg(code)
    assert (crs.to_epsg(), crs.is_geographic) == (code, expected.is_geographic)


def test_degrees_of_longitude_shrink(grid, result):
    # At 60 degrees north, the sample 0.3 degrees east is nearer than the one 0.2 degrees north.
    table = {"lon": [10.3, 10.0], "lat": [60.0, 60.2], "z": [1, 0]}
    place = ["--spacing", 0.02, "--bounds", "9.99,59.99,10.01,60.01", "--noise", 0]
    grid(table, *place, "--method", "classic")
    assert result()[0].item() > 0.5 and result()[3]["crs"].to_epsg() == 4326
    for distance, reached in ((0.14, False), (0.16, True)):
        grid(table, *place, "--max-distance", distance)
        assert np.isfinite(result()[0].item()) == reached


def test_samples_across_the_date_line(grid, result):
    grid({"lon": (359 + 2 * U) % 360 - 180, "lat": V, "z": 2 * U}, "--spacing", 0.1)
    pixels, x, _, _ = result()
    np.testing.assert_allclose(pixels, x - 179, atol=0.02)


def test_the_whole_globe(grid, result):
    def field(lon, lat):
        return np.cos(np.radians(lat)) * np.cos(np.radians(lon - 150))

    lon, lat = 360 * U, np.degrees(np.arcsin(2 * V - 1))
    grid(
        {"lon": lon, "lat": lat, "z": field(lon, lat)},
        "--spacing",
        10,
        "--bounds",
        "-180,-90,180,90",
    )
    pixels, x, y, _ = result()
    assert pixels.shape == (18, 36)
    np.testing.assert_allclose(pixels, field(x, y), atol=0.02)


def test_max_distance_and_std(grid, result, tmp_path):
    bounds = ["--bounds", "499950,4999950,500150,5000100"]
    grid(PLANE, "--spacing", 5, *bounds, "--max-distance", 12, "--std", tmp_path / "std.tif")
    pixels, x, y, profile = result()
    distance = np.hypot(x[..., None] - PLANE["x"], y[..., None] - PLANE["y"]).min(axis=-1)
    assert pixels.shape == (30, 40) and np.isnan(profile["nodata"])
    np.testing.assert_array_equal(np.isnan(pixels), distance > 12)
    np.testing.assert_array_equal(result("std.tif")[0] > 0, distance <= 12)


def test_a_column_of_errors(grid, result):
    grid("x,y,z,sd\n0,0,0,1\n0,0,10,100\n", "--spacing", 1, "--errors", "sd")
    assert abs(result()[0].item()) < 0.1


def test_small_changes_on_a_large_level_survive(grid, result):
    grid({"x": U, "y": V, "gravity": 981000 + 0.01 * U}, "--spacing", 0.1)
    pixels, x, _, _ = result()
    np.testing.assert_allclose(pixels - 981000, 0.01 * x, atol=1e-4)


@pytest.mark.parametrize(
    ("table", "options", "status", "message"),
    [
        (PLANE, "--spacing 0.001", 1, "the limit is 100,000,000 cells"),
        (PLANE, "--spacing 1e-300", 1, "the limit is"),
        (PLANE, "--spacing 0", 2, "above 0"),
        (PLANE, "--spacing 1 --value zinc", 1, "the columns are 'x', 'y', 'z'"),
        (PLANE, "--spacing 1 --bounds 1,2,3", 2, "four numbers"),
        (PLANE, "--spacing 1 --bounds 5,2,3,4", 1, "in that order"),
        (PLANE, "--spacing 1 --bounds 0,0,9,9", 1, "outside the samples"),
        (PLANE, "--spacing 1 --crs utm", 2, "EPSG code"),
        (PLANE, "--spacing 1 --crs 4326", 1, "degrees must lie within"),
        (PLANE, "--spacing 1 --noise 1 --errors z", 2, "either"),
        ("lon,lat,z\n8,47,1\n9,48,2", "--spacing 1 --crs 32632", 1, "does not convert"),
        ("lon,lat,z\n8,47,1\n9,48,2", "--spacing 100", 1, "degrees"),
    ],
)
def test_refusals_are_one_line(grid, tmp_path, table, options, status, message):
    got, said = grid(table, *options.split())
    assert (got, said.count("\n")) == (status, 1) and message in said and len(said) < 300
    assert not (tmp_path / "out.tif").exists()


def test_no_file_is_lost(grid, tmp_path):
    assert "is the input" in grid(PLANE, "--spacing", 9, "--std", tmp_path / "in.csv")[1]
    assert "named twice" in grid(PLANE, "--spacing", 9, "--std", tmp_path / "out.tif")[1]
    (tmp_path / "out.tif").write_text("mine")
    assert main(["grid", str(tmp_path / "in.csv"), "--spacing=9", f"-o{tmp_path}/out.tif"]) == 1
    assert (tmp_path / "out.tif").read_text() == "mine"


def test_bounds_give_the_edges_and_the_values(grid, result):
    x, y = np.random.default_rng(0).uniform(0, 10, (2, 60))
    both = "--bounds", "0,0,10,8", "--bounds", "3,"
    assert grid({"x": x, "y": y, "z": x}, "--spacing", 1, *both)[0] == 0
    pixels = result()[0].squeeze()
    assert pixels.shape == (8, 10) and pixels.min() == 3 and pixels.max() > 9
