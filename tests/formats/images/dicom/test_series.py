"""A folder of DICOM slices as one volume, read back with GDCM."""

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import zarr
from pydicom import uid

import pixelfit as pf
from pixelfit.cli.app import main

PLANE = np.add(*np.indices((12, 16))).astype(np.uint16) * 10
VOLUME = np.stack([PLANE + 100 * z for z in range(5)])
ACROSS, DOWN, NORMAL = np.array([[0.6, 0.8, 0], [0, 0, -1], [-0.8, 0.6, 0]])
QUICK = ["--method", "classic", "--effort", "fast"]


@pytest.fixture
def series(dicom):
    """Save slices whose names and numbers are in no order, and give their folder."""

    def save(volume=VOLUME, prefix="IM", each=lambda z: {}, **attributes):
        for z, number in enumerate(np.random.default_rng(1).permutation(len(volume))):
            own = {
                "InstanceNumber": number,
                "PixelSpacing": [2, 1],
                "SliceLocation": 3 * z,
                "ImageOrientationPatient": [*ACROSS, *DOWN],
                "ImagePositionPatient": np.round(3 * z * NORMAL + 7, 5).tolist(),
            }
            path = dicom(volume[z], f"scan/{prefix}{number}", **own | attributes | each(z))
        return path.parent

    return save


def volumes_in(folder):
    reader = sitk.ImageSeriesReader
    names = [reader.GetGDCMSeriesFileNames(str(folder), n) for n in reader.GetGDCMSeriesIDs(folder)]
    return sorted(map(sitk.ReadImage, names), key=lambda image: image.GetDepth())


def corners(image):
    ends = ([-0.5] * 3, [n - 0.5 for n in image.GetSize()])
    return [image.TransformContinuousIndexToPhysicalPoint(end) for end in ends]


def test_slices_are_ordered_by_position(series):
    folder = series()
    (folder / "notes.txt").write_text("not a slice")
    volume = pf.read(folder)
    assert volume.axes == "ZYX" and np.array_equal(volume, VOLUME)
    assert volume.spacing == pytest.approx({"Z": 3, "Y": 2, "X": 1})


@pytest.mark.parametrize("scale", [(1, 2, 2), (2, 2, 2), (3, 1, 1)])
def test_an_enlarged_series_fills_the_same_space(tmp_path, series, plainly, scale):
    folder = series()
    result = pf.upscale(pf.read(folder), scale, sampling="area", **plainly)
    pf.write(tmp_path / "out", result)
    (before,), (after,) = volumes_in(folder), volumes_in(tmp_path / "out")
    assert np.allclose(corners(after), corners(before), atol=1e-4)
    assert np.array_equal(sitk.GetArrayFromImage(after), result)
    assert np.isclose(result.pixels.mean(), VOLUME.mean(), rtol=0.01)
    headers = [pydicom.dcmread(path) for path in (tmp_path / "out").iterdir()]
    for name in ("SOPInstanceUID", "InstanceNumber", "SliceLocation"):
        assert len({header.get(name) for header in headers}) == 5 * scale[0]


def test_a_series_keeps_its_place_in_nifti(tmp_path, series, plainly, caplog):
    folder = series()
    pf.write(tmp_path / "a.nii", pf.upscale(pf.read(folder), 2, **plainly))
    after = sitk.ReadImage(tmp_path / "a.nii")
    assert np.allclose(corners(after), corners(volumes_in(folder)[0]), atol=1e-4)
    assert nibabel.load(tmp_path / "a.nii").header["qform_code"] == 1 and not caplog.text


def test_each_slice_keeps_its_own_rescale(tmp_path, series):
    folder = series(each=lambda z: {"RescaleSlope": 0.5 + z, "RescaleIntercept": 0})
    volume = pf.read(folder)
    assert np.allclose(volume, VOLUME * (0.5 + np.arange(5))[:, None, None])
    pf.write(tmp_path / "out", volume)
    for path in folder.iterdir():
        before, after = map(pydicom.dcmread, (path, tmp_path / "out" / f"{path.name}.dcm"))
        assert (after.PixelData, after.RescaleSlope) == (before.PixelData, before.RescaleSlope)


def test_repeated_positions_are_volumes_in_time(tmp_path, series, plainly):
    series(VOLUME + 7, "A", TemporalPositionIdentifier=2)
    volumes = pf.read(series(VOLUME, "B", TemporalPositionIdentifier=1))
    assert volumes.axes == "TZYX" and np.array_equal(volumes, [VOLUME, VOLUME + 7])
    pf.write(tmp_path / "out", result := pf.upscale(volumes, (2, 1, 1), **plainly))
    assert np.array_equal(pf.read(tmp_path / "out"), result)


def test_a_missing_slice_is_reported(series, caplog):
    folder = series()
    next(p for p in folder.iterdir() if pydicom.dcmread(p).SliceLocation == 6).unlink()
    assert np.array_equal(pf.read(folder), VOLUME[[0, 1, 3, 4]])
    assert "unevenly" in caplog.text


@pytest.mark.parametrize(
    "other",
    [
        {"SeriesInstanceUID": "1.2.4"},
        {"ImageType": ["ORIGINAL", "PRIMARY", "P"]},
        {"ImageOrientationPatient": [*DOWN, *ACROSS]},
    ],
)
def test_several_series_stay_apart(series, other):
    series()
    folder = series(VOLUME[:3], "OTHER", **other)
    assert [volume.shape[0] for volume in pf.read_series(folder)] == [5, 3]
    with pytest.raises(ValueError, match="holds 2 DICOM series"):
        pf.read(folder)


@pytest.mark.parametrize("share", [0, 0.1, 0.25, 0.45, 0.9])
def test_a_truncated_slice_gives_one_line_with_its_name(series, share):
    folder = series()
    path = (folder / "IM2").rename(folder / "IM2.dcm")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"\A[^\n]*IM2\.dcm[^\n]*\Z"):
        pf.read(folder)


def test_a_series_lands_whole_or_not_at_all(tmp_path, series):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "IM3.dcm").write_text("precious")
    with pytest.raises(FileExistsError):
        pf.write(tmp_path / "out", pf.read(series()))
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["IM3.dcm"]


def test_the_command_takes_each_series_as_a_volume(tmp_path, series, dicom):
    series()
    folder = series(VOLUME[:3], "OTHER", SeriesInstanceUID="1.2.4")
    report = pydicom.dcmread(dicom(PLANE, "scan/report.dcm", uid.BasicTextSRStorage))
    del report[0x00280000:], report.SeriesInstanceUID
    report.save_as(report.filename)
    words = ["upscale", folder, "-o", tmp_path / "out", "--std", tmp_path / "std", *QUICK]
    assert not main([*map(str, words), "--scale", "2,2,2"])
    after = volumes_in(tmp_path / "out")
    assert [image.GetSize() for image in after] == [(32, 24, 6), (32, 24, 10)]
    assert [pf.read(p).shape for p in (tmp_path / "std").iterdir()] == [(24, 32)] * 16


def test_series_from_two_folders_do_not_replace_each_other(tmp_path, series):
    first = series().rename(tmp_path / "first")
    words = [first, series(VOLUME + 5, SeriesInstanceUID="1.2.4"), "-o", tmp_path / "out"]
    assert not main(["denoise", *map(str, words), "--noise", "0", "--overwrite"])
    found = [sitk.GetArrayFromImage(image) for image in volumes_in(tmp_path / "out")]
    assert np.array_equal(sorted(found, key=np.sum), [VOLUME, VOLUME + 5])


@pytest.mark.parametrize(("ending", "shapes"), [("nii", [(5, 12, 16)]), ("png", [(12, 16)] * 5)])
def test_a_batch_in_another_format(tmp_path, series, ending, shapes):
    words = ["denoise", series(), "-o", tmp_path / "out", "--noise", "0", "--format", ending]
    assert not main(list(map(str, words)))
    assert [pf.read(path).shape for path in (tmp_path / "out").iterdir()] == shapes


@pytest.mark.parametrize("options", [["--resume"], ["--format", "zarr"]])
def test_work_in_chunks_loses_no_slice(tmp_path, series, options):
    words = ["denoise", str(series()), "-o", str(tmp_path / "out"), "--noise", "0", *options]
    assert not main(words) and len(list((tmp_path / "out").iterdir())) == 5


def test_the_command_writes_one_series_to_one_store(tmp_path, series):
    assert not main(["denoise", str(series()), "-o", str(tmp_path / "a.zarr"), "--noise", "0"])
    store = zarr.open(tmp_path / "a.zarr")
    assert np.array_equal(store if isinstance(store, zarr.Array) else store["0"], VOLUME)


def test_the_command_writes_one_series_to_one_file(tmp_path, series):
    assert not main(["denoise", str(series()), "-o", str(tmp_path / "a.nii"), "--noise", "0"])
    assert np.array_equal(nibabel.load(tmp_path / "a.nii").get_fdata().T, VOLUME)
