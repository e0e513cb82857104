import numpy as np
import pytest
import tifffile

import pixelfit as pf
from pixelfit.formats.units import factor


def calibration(path):
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        return series.axes, series.shape, tiff.pages.first.resolution, tiff.imagej_metadata


@pytest.mark.parametrize("unit", ["\\u00B5m", "pixel"])
def test_a_hyperstack_keeps_its_axes_and_calibration(tmp_path, speckle, enlarged, unit):
    tables = list(speckle((2, 3, 256)))
    metadata = {"axes": "TZCYX", "unit": unit, "spacing": 0.4, "finterval": 2.5, "xorigin": 3}
    metadata |= {"Info": "37 °C", "LUTs": tables, "mode": "composite"}
    pixels = speckle((2, 3, 2, 8, 9), np.uint16)
    tifffile.imwrite(
        tmp_path / "a.tif", pixels, imagej=True, resolution=(10, 10), metadata=metadata
    )
    axes, shape, resolution, after = calibration(enlarged(tmp_path / "a.tif"))
    assert (axes, shape, resolution) == ("TZCYX", (2, 3, 2, 16, 18), (20, 20))
    assert (after["unit"], after["spacing"], after["xorigin"]) == (unit, 0.4, 6)
    assert (after["finterval"], after["Info"], after["mode"]) == (2.5, "37 °C", "composite")
    assert np.array_equal(after["LUTs"], tables)


def test_thinner_slices_are_recorded_even_without_a_calibration(tmp_path, speckle, enlarged):
    tifffile.imwrite(tmp_path / "a.tif", speckle((3, 8, 9)), imagej=True, metadata={"axes": "ZYX"})
    _, shape, _, after = calibration(enlarged(tmp_path / "a.tif", (2, 1, 1)))
    assert (shape, after["spacing"], after["unit"]) == ((6, 8, 9), 0.5, "pixel")


def test_a_lookup_table_does_not_turn_intensities_into_colour(tmp_path, speckle, copied):
    table = speckle((3, 256), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", speckle((8, 9)), imagej=True, colormap=table)
    with tifffile.TiffFile(copied(tmp_path / "a.tif")) as after:
        assert np.array_equal(after.asarray(), speckle((8, 9)))
        assert np.array_equal(after.pages.first.colormap, table)


@pytest.mark.parametrize("dtype", ["uint16", "float64", "int64"])
def test_a_volume_from_elsewhere_keeps_its_voxel_size(tmp_path, speckle, dtype):
    spacing = {"Z": 3, "Y": 0.5, "X": 0.25}
    pf.write(tmp_path / "a.tif", pf.Raster(speckle((3, 8, 9), dtype), spacing=spacing, unit="mm"))
    back = pf.read(tmp_path / "a.tif")
    millimetres = {axis: step * factor(back.unit, "mm") for axis, step in back.spacing.items()}
    assert millimetres == pytest.approx(spacing) and back.dtype == dtype


def test_a_unit_cannot_add_lines_to_the_description(tmp_path, speckle):
    volume = pf.Raster(speckle((3, 8, 9)), spacing={"Z": 2}, unit="µ\nslices=9")
    pf.write(tmp_path / "a.tif", volume)
    assert pf.read(tmp_path / "a.tif").unit == volume.unit


def test_a_straight_calibration_gives_the_values(tmp_path, speckle, copied):
    stored, header = speckle((8, 9), np.uint16), {"cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, metadata=header)
    assert np.array_equal(pf.read(tmp_path / "a.tif").pixels, stored - 32768.0)
    with tifffile.TiffFile(copied(tmp_path / "a.tif")) as after:
        assert after.imagej_metadata.items() >= header.items()
        assert np.array_equal(after.asarray(), stored)
    assert np.array_equal(
        tifffile.imread(copied(tmp_path / "a.tif", "b.ome.tif")), stored - 32768.0
    )
