import nibabel
import numpy as np
import pytest
import rasterio
from scipy import ndimage

import pixelfit as pf
from pixelfit.cli.app import main

FIELD = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(48, 48)), 3)
FIELD /= FIELD.std()
COVER = np.array([10, 80, 50, 3], np.uint8)[np.digitize(FIELD, [-0.7, 0, 0.7])]
TABLE = {10: (0, 99, 0, 255), 80: (0, 0, 200, 255), 50: (250, 0, 0, 255), 3: (9, 9, 9, 255)}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_map(values, table=None, nodata=None):
    place = "EPSG:32632", rasterio.Affine(10, 0, 5e5, 0, -10, 56e5)
    with rasterio.open("in.tif", "w", "GTiff", 48, 48, 1, *place, values.dtype, nodata) as file:
        if table:
            file.write_colormap(1, table)
        file.write(values, 1)


def run(command):
    return main([*command.split(), "--effort", "fast", "--overwrite"])


@pytest.mark.parametrize("task", ["upscale", "fill", "denoise", "upscale --resume"])
def test_a_colour_table_declares_classes_and_is_kept(task):
    write_map(np.where(np.eye(48) > 0, 0, COVER), TABLE, nodata=0)
    assert run(f"{task} in.tif -o out.tif") == 0
    with rasterio.open("out.tif") as file:
        assert set(file.read(masked=True).compressed()) == set(TABLE)
        assert file.read(masked=True).mask.any() == (task != "fill")
        assert {code: file.colormap(1)[code] for code in TABLE} == TABLE


def test_no_classes_makes_a_picture_of_the_table():
    write_map(COVER, TABLE)
    assert run("upscale in.tif -o out.tif --no-classes") == 0
    assert pf.read("out.tif").colour == "rgb"


def test_a_label_volume_stays_one():
    labels = nibabel.Nifti1Image(np.dstack([COVER] * 4).astype(np.int16), np.eye(4))
    labels.header.set_intent("label")
    labels.to_filename("in.nii")
    assert run("upscale in.nii -o out.nii") == 0
    large = nibabel.load("out.nii")
    assert set(large.get_fdata().flat) == set(TABLE) and large.header.get_intent()[0] == "label"


@pytest.mark.parametrize("chunks", ["", "--resume"])
def test_the_command_asks_about_what_looks_like_classes(chunks, capsys, tmp_path):
    write_map(COVER)
    assert run(f"upscale in.tif -o out.tif {chunks}") == 1
    assert "--no-classes" in capsys.readouterr().err and not (tmp_path / "out.tif").exists()
    for option, apart in (("--classes", True), ("--no-classes", False)):
        assert run(f"upscale in.tif -o out.tif {option} {chunks}") == 0
        assert (set(np.unique(pf.read("out.tif").pixels)) == set(TABLE)) == apart


@pytest.mark.parametrize(
    "values", [np.rint(4 * FIELD), np.random.default_rng(0).poisson(0.3, (48, 48))]
)
def test_terraces_and_low_counts_are_measurements(values):
    write_map(values.astype(np.int16))
    assert run("upscale in.tif -o out.tif") == 0


@pytest.mark.parametrize("name", ["in.png", "in.tif"])
def test_line_art_is_a_picture(name):
    pf.write(name, COVER)
    assert run(f"upscale {name} -o out.png") == 0
    assert len(np.unique(pf.read("out.png").pixels)) > 4


def test_bounds_and_dtype_reach_the_file(capsys):
    write_map(np.rint(100 * FIELD).astype(np.int16))
    assert run("upscale in.tif -o out.tif --dtype float32 --bounds -20.5,") == 0
    result = pf.read("out.tif").pixels
    assert result.dtype == np.float32 and result.min() == -20.5 and result.max() > 100
    assert run("upscale in.tif -o out.tif --bounds 1,0") == 2
    assert "LOW,HIGH" in capsys.readouterr().err
