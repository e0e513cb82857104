import numpy as np
import pytest
import tifffile

import pixelfit as pf


def pixels_element(path):
    with tifffile.TiffFile(path) as tiff:
        assert tiff.series[0].kind == "ome"
        return tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]


@pytest.fixture
def acquisition(tmp_path, speckle):
    metadata = {"axes": "CZYX", "PhysicalSizeX": 0.1, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 400}
    metadata |= {"PhysicalSizeZUnit": "nm", "Channel": {"Name": ["DAPI", "β-actin"]}}
    metadata |= {"Plane": {"ExposureTime": [0.5] * 6}}
    pixels = speckle((2, 3, 18, 19), np.uint16)
    tifffile.imwrite(tmp_path / "a.ome.tif", pixels, photometric="minisblack", metadata=metadata)
    return tmp_path / "a.ome.tif"


def test_a_copy_has_its_planes_in_place(acquisition, copied):
    assert np.array_equal(tifffile.imread(copied(acquisition)), tifffile.imread(acquisition))
    assert pf.read(acquisition).spacing == pytest.approx({"X": 0.1, "Y": 0.2, "Z": 0.4})


@pytest.mark.parametrize("depth", [1, 2])
def test_the_xml_follows_the_pixels(acquisition, enlarged, depth):
    output = enlarged(acquisition, (depth, 2, 2), "b.tif")
    after = pixels_element(output)
    assert tifffile.imread(output).shape == (2, 3 * depth, 36, 38)
    assert [after[f"PhysicalSize{axis}"] for axis in "XYZ"] == pytest.approx(
        [0.05, 0.1, 400 / depth]
    )
    assert [channel["Name"] for channel in after["Channel"]] == ["DAPI", "β-actin"]
    assert ("Plane" in after) == (depth == 1)


def test_a_derived_image_declares_its_own_type(tmp_path, acquisition):
    image = pf.read(acquisition)
    pf.write(tmp_path / "std.tif", image.derived(np.ones(image.shape, np.float32)))
    assert pixels_element(tmp_path / "std.tif")["Type"] == "float"


def test_rgb_stays_rgb(tmp_path, speckle, enlarged):
    tifffile.imwrite(tmp_path / "a.ome.tif", speckle((8, 9, 3)), photometric="rgb")
    output = enlarged(tmp_path / "a.ome.tif")
    assert tifffile.imread(output).shape == (16, 18, 3) and pixels_element(output)["SizeC"] == 3


def test_the_optics_are_read(tmp_path, speckle):
    channels = {
        "EmissionWavelength": [0.52, 0.61],
        "EmissionWavelengthUnit": ["µm"] * 2,
        "AcquisitionMode": ["LaserScanningConfocalMicroscopy"] * 2,
    }
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, speckle((2, 8, 9)), metadata={"axes": "CYX", "Channel": channels})
    lenses = '<Objective ID="a" LensNA="0.3"/><Objective ID="b" LensNA="1.4" Immersion="Oil"/>'
    xml = tifffile.tiffcomment(path).replace("<Image ", f"<Instrument>{lenses}</Instrument><Image ")
    tifffile.tiffcomment(
        path, xml.replace("<Pixels ", '<ObjectiveSettings ID="b"/><Pixels ').encode()
    )
    found = pf.read(path).microscope
    assert (found.na, found.immersion, found.confocal, found.excitation) == (1.4, 1.515, True, ())
    assert found.emission == pytest.approx((520, 610))
