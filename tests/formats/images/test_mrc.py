import gemmi
import mrcfile
import numpy as np
import pytest

import pixelfit as pf

VOXEL = np.array([1.5, 2, 3])


def create(path, data, **header):
    with mrcfile.new(path, data) as file:
        file.voxel_size = tuple(VOXEL)
        for name, value in header.items():
            file.header[name] = value
    return path


def sampled(path):
    """gemmi's account of each voxel: its value, and its x, y and z."""
    found = gemmi.read_ccp4_map(str(path))
    order = np.argsort([found.header_i32(word) for word in (17, 18, 19)])
    starts = np.array([found.header_i32(word) for word in (5, 6, 7)])
    voxel = np.array([found.header_float(11 + n) / found.header_i32(8 + n) for n in range(3)])
    origin = np.array([found.header_float(word) for word in (50, 51, 52)])
    values = np.array(found.grid)
    indices = (np.moveaxis(np.indices(values.shape), 0, -1) + starts)[..., order]
    return values, origin + indices * voxel


@pytest.mark.parametrize("sampling", ["area", "decimate"])
@pytest.mark.parametrize(
    "header",
    [
        {},
        {"origin": (10, -20, 30)},
        {"nxstart": -4, "nzstart": 7},
        {"mapc": 3, "maps": 1, "nxstart": 2},
    ],
)
def test_values_stay_at_their_places(tmp_path, enlarged, header, sampling):
    path, slope = create(tmp_path / "a.mrc", np.zeros((10,) * 3, "f4"), **header), (1, 10, 100)
    with mrcfile.open(path, "r+") as file:
        file.data[:] = (sampled(path)[1] @ slope).T
    output = enlarged(path, (2, 1, 3), sampling=sampling)
    values, places = sampled(output)
    inner = np.s_[9:-9, :, 6:-6]
    assert values.shape == (30, 10, 20) and mrcfile.validate(output)
    assert np.allclose(values[inner], (places @ slope)[inner], atol=0.05)


def test_a_stack_of_images_stays_one(tmp_path, speckle, enlarged):
    path = create(tmp_path / "a.mrcs", speckle((3, 8, 9), np.int16), ispg=0, mz=1)
    assert pf.read(path).axes == "TYX"
    with mrcfile.open(enlarged(path)) as after:
        assert after.is_image_stack() and after.data.shape == (3, 16, 18)
        assert after.data.dtype == np.int16 and after.voxel_size.x == 0.75


def test_imods_bytes_are_unsigned(tmp_path, copied):
    data = bytearray(create(tmp_path / "a.rec", np.full((2, 3, 4), -56, np.int8)).read_bytes())
    data[152:156] = b"IMOD"
    (tmp_path / "a.rec").write_bytes(data)
    assert np.all(mrcfile.read(copied(tmp_path / "a.rec")) == 200)


def test_the_voxel_size_goes_through_tiff(tmp_path, speckle, copied):
    path = create(tmp_path / "a.mrc", speckle((5, 8, 9), "f4"))
    with mrcfile.open(copied(copied(path, "b.tif"), "c.map.gz")) as after:
        assert np.allclose(after.voxel_size.item(), VOXEL) and after.is_volume()
        assert np.array_equal(after.data, speckle((5, 8, 9), "f4"))


@pytest.mark.parametrize("length", [300, 1100, -1])
def test_a_truncated_file_is_refused(tmp_path, speckle, length):
    path = create(tmp_path / "a.mrc", speckle((5, 8, 9), "f4"))
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"a\.mrc cannot be read as MRC"):
        pf.read(path)
