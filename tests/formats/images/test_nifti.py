import nibabel
import numpy as np
import pytest

import pixelfit as pf

AFFINE = nibabel.affines.from_matvec(
    nibabel.eulerangles.euler2mat(0.3, 0.2) * (-1, 2, 3), (5, 6, 7)
)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("scale", "shape"), [(2, (14, 16, 5, 2)), ((3, 1, 1), (7, 8, 15, 2))])
def test_the_volume_keeps_its_corners(tmp_path, speckle, enlarged, kind, scale, shape):
    image = kind(speckle((7, 8, 5, 2), np.int16), AFFINE)
    image.set_qform(AFFINE, "scanner")
    image.header["pixdim"][4], image.header["descrip"] = 2.5, b"resting"
    image.to_filename(tmp_path / "a.nii.gz")
    after = nibabel.load(enlarged(tmp_path / "a.nii.gz", scale))
    assert type(after) is kind and after.shape == shape and after.get_data_dtype() == np.int16
    assert after.header.get_zooms()[3] == 2.5 and after.header["descrip"] == b"resting"
    for share in (0, 1):
        old = nibabel.affines.apply_affine(AFFINE, share * np.array((7, 8, 5)) - 0.5)
        for affine in (after.get_sform(), after.get_qform()):
            new = nibabel.affines.apply_affine(affine, share * np.array(shape[:3]) - 0.5)
            assert np.allclose(new, old, atol=1e-4)


def test_scaled_integers_come_back_exactly(tmp_path, speckle, copied):
    nibabel.Nifti1Image(speckle((7, 8, 5), "f8") + 9, AFFINE, dtype="i2").to_filename(
        tmp_path / "a.nii"
    )
    before, after = map(nibabel.load, (tmp_path / "a.nii", copied(tmp_path / "a.nii")))
    assert after.get_data_dtype() == np.int16
    assert np.array_equal(after.get_fdata(), before.get_fdata())
    assert np.allclose(pf.read(tmp_path / "a.nii").pixels.T, before.get_fdata())


def test_floats_are_not_squeezed_into_the_inputs_integers(tmp_path, speckle):
    nibabel.Nifti1Image(speckle((7, 8, 1), np.int16), AFFINE).to_filename(tmp_path / "a.nii")
    errors = np.where(np.eye(8, 7), np.nan, 0.25).astype(np.float32)
    pf.write(tmp_path / "b.nii", pf.read(tmp_path / "a.nii").derived(errors))
    assert np.array_equal(nibabel.load(tmp_path / "b.nii").get_fdata().T, [errors], equal_nan=True)


def test_a_microscopy_stack_brings_its_voxel_size(tmp_path, speckle):
    stack = pf.Raster(speckle((5, 8, 9)), spacing={"Z": 2, "Y": 0.5, "X": 0.25}, unit="µm")
    pf.write(tmp_path / "a.nii", stack)
    header = nibabel.load(tmp_path / "a.nii").header
    assert header.get_zooms() == (0.25, 0.5, 2) and header.get_xyzt_units()[0] == "micron"


def test_an_absurd_size_is_refused(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((3000, 3000, 100))
    with (tmp_path / "a.nii").open("wb") as file:
        header.write_to(file)
    with pytest.raises(ValueError, match="claims"):
        pf.read(tmp_path / "a.nii")


def test_a_label_intent_declares_classes(tmp_path, speckle, copied):
    labels = nibabel.Nifti1Image(speckle((5, 6, 7)) % 4, np.eye(4))
    labels.header.set_intent("label")
    labels.to_filename(tmp_path / "a.nii")
    image = pf.read(tmp_path / "a.nii")
    back = copied(copied(tmp_path / "a.nii", "b.tif"), "c.nii")
    assert image.classes and nibabel.load(back).header.get_intent()[0] == "label"
    pf.write(tmp_path / "std.nii", image.error_map(np.ones(image.shape, np.float32)))
    assert nibabel.load(tmp_path / "std.nii").header.get_intent()[0] == "none"
