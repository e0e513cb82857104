from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest
import tifffile

import pixelfit as pf
from pixelfit.formats.raster import Move
from pixelfit.formats.registry import resampled


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((8, 9), "YX"), ((8, 9, 3), "YXC"), ((3, 8, 9), "ZYX"), ((2, 3, 8, 9), "TZYX")],
)
def test_the_axes_of_a_bare_array(shape, axes):
    assert pf.Raster(np.zeros(shape)).axes == axes


@pytest.mark.parametrize("axes", ["YX", "YXX", "ZCT", "QYX"])
def test_wrong_axes_are_refused(axes):
    with pytest.raises(ValueError, match="TZCYX"):
        pf.Raster(np.zeros((2, 8, 9)), axes)


def test_arranging_never_drops_data():
    raster = pf.Raster(np.zeros((2, 8, 9)), "CYX")
    assert raster.arranged("TYXC").shape == (1, 8, 9, 2)
    with pytest.raises(ValueError, match="C is lost"):
        raster.arranged("YX")


def test_more_frames_mean_a_shorter_interval(tmp_path, speckle):
    def doubled(name, **metadata):
        clip = pf.read(tmp_path / name)
        clip = replace(clip, metadata={**clip.metadata, **metadata})
        longer = resampled(clip, speckle((9, 8, 9)), {"T": Move(0.5)})
        pf.write(tmp_path / name, longer, overwrite=True)
        return tmp_path / name

    frames = speckle((5, 8, 9))
    tifffile.imwrite(
        tmp_path / "a.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 3}
    )
    tifffile.imwrite(tmp_path / "a.ome.tif", frames, metadata={"axes": "TYX", "TimeIncrement": 3})
    for name in ("a.nii", "a.dcm"):
        pf.write(tmp_path / name, pf.Raster(frames, "TYX"))
    header = pf.read(tmp_path / "a.dcm").metadata["dicom"]
    header.FrameTime = 3
    assert tifffile.TiffFile(doubled("a.tif")).imagej_metadata["finterval"] == 1.5
    assert 'TimeIncrement="1.5"' in tifffile.tiffcomment(doubled("a.ome.tif"))
    assert nibabel.load(doubled("a.nii")).header.get_zooms()[3] == 0.5
    assert pydicom.dcmread(doubled("a.dcm", dicom=header)).FrameTime == 1.5
