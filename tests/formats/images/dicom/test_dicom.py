import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

import pixelfit as pf

RAMP = np.arange(72, dtype=np.int16).reshape(8, 9) * 9 - 100


def item(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


def scan(pixels=RAMP, **attributes):
    dataset = item(SOPClassUID=uid.CTImageStorage, SeriesInstanceUID="1.2.3", PatientName="Test")
    dataset.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL"]
    dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
    dataset.update(attributes)
    return dataset


def saved(path, dataset):
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return path


def test_a_result_is_derived_and_in_the_same_place(tmp_path, enlarged):
    before = scan(PixelSpacing=[2, 1], ImagePositionPatient=[10, 20, 30])
    before.ImageOrientationPatient = [0, 1, 0, 0, 0, -1]
    after = pydicom.dcmread(enlarged(saved(tmp_path / "a.dcm", before), (4, 2)))
    assert after.pixel_array.shape == (32, 18) and after.PixelSpacing == [0.5, 0.5]
    assert after.ImagePositionPatient == [10, 19.75, 30.75]
    assert after.ImageType == ["DERIVED", "SECONDARY", "AXIAL"] and after.PatientName == "Test"
    assert after.SourceImageSequence[0].ReferencedSOPInstanceUID == before.SOPInstanceUID
    assert (
        before.SOPInstanceUID != after.SOPInstanceUID == after.file_meta.MediaStorageSOPInstanceUID
    )


def test_slices_treated_alike_stay_one_series(tmp_path, enlarged):
    first, second, other = (
        pydicom.dcmread(enlarged(saved(tmp_path / f"{number}.dcm", scan()), scale))
        for number, scale in enumerate((2, 2, 3))
    )
    assert (
        first.SeriesInstanceUID
        == second.SeriesInstanceUID
        not in ("1.2.3", other.SeriesInstanceUID)
    )
    assert first.SOPInstanceUID != second.SOPInstanceUID


@pytest.mark.parametrize(("slope", "dtype"), [(1, "int16"), (0.37, "float32")])
def test_values_are_in_real_units_and_padding_is_a_gap(tmp_path, copied, enlarged, slope, dtype):
    padded = np.where(np.eye(8, 9), -2000, RAMP).astype(np.int16)
    dataset = scan(padded, RescaleSlope=slope, RescaleIntercept=-1024)
    dataset.add_new("PixelPaddingValue", "US", 63536)
    path = saved(tmp_path / "a.dcm", dataset)
    values = pf.read(path).pixels
    assert values.dtype == dtype and np.ma.allclose(values, RAMP * slope - 1024)
    assert np.array_equal(pydicom.dcmread(copied(path)).pixel_array, padded)
    after = pydicom.dcmread(enlarged(path)).pixel_array
    assert (after == -2000).sum() == 32 and after[after != -2000].min() > -200


def test_ringing_stays_within_the_bits_stored_and_out_of_the_padding(tmp_path, enlarged):
    dataset = scan(np.repeat(np.array([[51, 4095]] * 8, np.uint16), 5, axis=1))
    dataset.add_new("PixelPaddingValue", "US", 0)
    dataset.add_new("PixelPaddingRangeLimit", "US", 50)
    after = np.frombuffer(
        pydicom.dcmread(enlarged(saved(tmp_path / "a.dcm", dataset))).PixelData, "<u2"
    )
    assert (after.min(), after.max()) == (51, 4095)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (
            uid.JPEGLosslessSV1,
            lambda bits: imagecodecs.jpeg8_encode(bits, lossless=True, bitspersample=12),
        ),
    ],
)
def test_compressed_signed_pixels_are_written_plain(tmp_path, copied, syntax, encode):
    dataset = scan(PixelData=encapsulate([encode(RAMP.view(np.uint16) & 4095)]))
    dataset.file_meta.TransferSyntaxUID = syntax
    after = pydicom.dcmread(copied(saved(tmp_path / "a.dcm", dataset)))
    assert after.file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian
    assert np.array_equal(after.pixel_array, RAMP)


@pytest.mark.parametrize("old", ["big-endian", "no preamble"])
def test_old_files_are_read(tmp_path, copied, old):
    dataset = scan()
    if old == "big-endian":
        dataset.PixelData = RAMP.astype(">i2").tobytes()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
        saved(tmp_path / "a.dcm", dataset)
    else:
        del dataset.file_meta
        dataset.save_as(tmp_path / "a.dcm", implicit_vr=True)
    assert np.array_equal(pydicom.dcmread(copied(tmp_path / "a.dcm")).pixel_array, RAMP)


def test_an_enhanced_volume_gets_a_position_for_each_new_slice(tmp_path, enlarged):
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[1, 1], SliceThickness=4)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
    )
    frames = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])]) for z in (0, 4, 8)]
    dataset = scan(np.stack([RAMP] * 3), SharedFunctionalGroupsSequence=[shared])
    dataset.PerFrameFunctionalGroupsSequence = frames
    output = enlarged(saved(tmp_path / "a.dcm", dataset), (2, 2, 2))
    groups = pydicom.dcmread(output).PerFrameFunctionalGroupsSequence
    places = [group.PlanePositionSequence[0].ImagePositionPatient for group in groups]
    assert places == [[-0.25, -0.25, z] for z in range(-1, 10, 2)]
    assert pf.read(output).spacing == {"Z": 2, "Y": 0.5, "X": 0.5}


def test_a_cine_loop_is_time_and_keeps_its_calibration(tmp_path, enlarged):
    region = item(RegionLocationMinX0=1, RegionLocationMaxX1=8, PhysicalDeltaX=0.2)
    region.update({"RegionLocationMinY0": 0, "RegionLocationMaxY1": 7, "PhysicalDeltaY": 0.2})
    dataset = scan(np.stack([RAMP] * 3), FrameTime=40, SequenceOfUltrasoundRegions=[region])
    output = enlarged(saved(tmp_path / "a.dcm", dataset))
    after = pydicom.dcmread(output).SequenceOfUltrasoundRegions[0]
    assert pf.read(output).axes == "TYX"
    assert (after.RegionLocationMinX0, after.RegionLocationMaxX1, after.PhysicalDeltaX) == (
        2,
        17,
        0.1,
    )


def test_an_absurd_size_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"a\.dcm"):
        pf.read(saved(tmp_path / "a.dcm", scan(Rows=30000, Columns=30000)))
