import sys

import numpy as np
import pytest

import pixelfit as pf

ENDINGS = [".png", ".jpg", ".webp", ".tif", ".ome.tif", ".npy", ".fits", ".fits.gz"]
ENDINGS += [".nii", ".nii.gz", ".dcm"]
DTYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64", ">f4", ">u2"]


@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".npy", ".fits", ".nii.gz"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_scientific_formats_keep_every_dtype(tmp_path, speckle, ending, dtype):
    native = speckle((3, 10, 11), np.dtype(dtype).newbyteorder("="))
    pf.write(tmp_path / f"a{ending}", native.astype(dtype))
    back = pf.read(tmp_path / f"a{ending}")
    assert back.axes == "ZYX" and back.dtype == native.dtype
    assert np.array_equal(back.pixels, native)


@pytest.mark.parametrize("source", ENDINGS)
@pytest.mark.parametrize("shape", [(9, 12), (9, 12, 3), (1, 1)])
def test_any_format_converts_to_any_other(tmp_path, speckle, copied, source, shape):
    pf.write(tmp_path / f"a{source}", speckle(shape))
    first = pf.read(tmp_path / f"a{source}")
    for ending in sorted(set(ENDINGS) - {".jpg", ".npy"}):
        back = pf.read(copied(tmp_path / f"a{source}", f"b{ending}"))
        assert np.all(back.arranged("YXC") == first.arranged("YXC")), ending


@pytest.mark.parametrize(
    ("name", "pixels", "reason"),
    [
        ("a.jpg", np.zeros((8, 8), np.float32), "float32"),
        ("a.jpg", np.zeros((8, 8), np.uint16), "uint16"),
        ("a.jpg", np.zeros((8, 8, 4), np.uint8), "transparency"),
        ("a.png", np.zeros((3, 8, 8), np.uint8), "stack"),
        ("a.png", np.ma.masked_equal(np.eye(8, dtype=np.uint8), 1), "gaps"),
        ("a.png", pf.Raster(np.zeros((8, 8, 4), np.uint8)), "4 channels"),
        ("a.webp", np.zeros((1, 20000), np.uint8), "side"),
        ("a.dcm", np.zeros((8, 8)), "float64"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_with_one_that_can(tmp_path, name, pixels, reason):
    with pytest.raises(ValueError, match=rf"{name}.*{reason}.*\.tif"):
        pf.write(tmp_path / name, pixels)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", [".tif", ".fits", ".dcm"])
def test_masked_integers_get_a_nodata_value(tmp_path, ending):
    pixels = np.ma.masked_equal(np.arange(64, dtype=np.uint16).reshape(8, 8), 9)
    pf.write(tmp_path / f"a{ending}", pixels)
    assert pf.read(tmp_path / f"a{ending}").pixels.tolist() == pixels.tolist()


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("share", [0, 0.02, 0.3, 0.6, 0.9])
def test_a_truncated_file_gives_one_line_with_its_name(tmp_path, speckle, ending, share):
    path, flat = tmp_path / f"cut{ending}", ending in (".png", ".jpg", ".webp")
    pf.write(path, speckle((90, 100) if flat else (5, 90, 100)))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"\A[^\n]*cut\.[^\n]*\Z"):
        pf.read(path)


def test_a_mislabelled_file_is_named_for_what_it_is(tmp_path, speckle):
    pf.write(tmp_path / "a.jpg", speckle((8, 8)))
    with pytest.raises(ValueError, match=r"is a JPEG file.*\.jpg"):
        pf.read((tmp_path / "a.jpg").rename(tmp_path / "a.png"))
    (tmp_path / "b.tif").write_text("<html>Not found</html>")
    with pytest.raises(ValueError, match="not a TIFF file"):
        pf.read(tmp_path / "b.tif")


def test_a_file_without_an_ending_is_known_by_its_content(tmp_path, speckle):
    pf.write(tmp_path / "a.dcm", speckle((8, 8)))
    assert pf.read((tmp_path / "a.dcm").rename(tmp_path / "IM0001")).format == "DICOM"


def test_an_existing_file_needs_overwrite(tmp_path):
    pf.write(tmp_path / "a.npy", np.eye(2))
    with pytest.raises(FileExistsError):
        pf.write(tmp_path / "a.npy", np.eye(3))
    pf.write(tmp_path / "a.npy", np.eye(4), overwrite=True)
    assert np.load(tmp_path / "a.npy").shape == (4, 4)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nibabel", None)
    with pytest.raises(ImportError, match=r"\[nifti\]"):
        pf.write(tmp_path / "a.nii", np.eye(4))


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]]))
    with pytest.raises(ValueError, match=r"a\.npy"):
        pf.read(tmp_path / "a.npy")


def test_a_numpy_header_that_claims_too_much_is_refused(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match="truncated"):
        pf.read(tmp_path / "a.npy")
