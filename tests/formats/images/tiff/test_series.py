import numpy as np
import pytest
import tifffile
from PIL import Image

import pixelfit as pf


@pytest.mark.parametrize("way", ["at once", "appended", "pillow"])
def test_three_slices_are_not_rgb(tmp_path, speckle, enlarged, way):
    path, stack = tmp_path / "a.tif", speckle((3, 10, 11))
    if way == "pillow":
        first, *others = map(Image.fromarray, stack)
        first.save(path, save_all=True, append_images=others, compression="tiff_lzw")
    for part in {"at once": [stack], "appended": stack, "pillow": []}[way]:
        tifffile.imwrite(path, part, photometric="minisblack", append=True)
    assert np.array_equal(pf.read(path).pixels, stack)
    with tifffile.TiffFile(enlarged(path)) as after:
        assert [page.shape for page in after.pages] == [(20, 22)] * 3


@pytest.mark.parametrize("axes", ["TYX", "CYX", "CZYX", "TZCYX", "ZYXC"])
def test_named_axes_survive(tmp_path, speckle, axes):
    pixels = speckle((2, 3, 4, 5, 6)[-len(axes) :])
    pf.write(tmp_path / "a.tif", pf.Raster(pixels, axes))
    back = pf.read(tmp_path / "a.tif")
    assert back.axes == axes and np.array_equal(back.pixels, pixels)


def test_overviews_are_passed_over_but_other_images_are_not_dropped(tmp_path, speckle):
    for name, kind in (("overview.tif", 1), ("two.tif", 0)):
        with tifffile.TiffWriter(tmp_path / name) as tiff:
            tiff.write(speckle((20, 20)), metadata=None)
            tiff.write(speckle((7, 9)), subfiletype=kind, metadata=None)
    assert pf.read(tmp_path / "overview.tif").shape == (20, 20)
    with pytest.raises(ValueError, match="2 separate images"):
        pf.read(tmp_path / "two.tif")


@pytest.mark.parametrize("options", [{"imagej": True}, {"compression": "lzw", "metadata": None}])
def test_a_stack_cut_anywhere_never_reads_as_a_shorter_one(tmp_path, speckle, options):
    path, stack = tmp_path / "a.tif", speckle((5, 12, 13))
    tifffile.imwrite(path, stack, **options)
    whole = path.read_bytes()
    for length in range(9, len(whole), 23):
        path.write_bytes(whole[:length])
        try:
            assert np.array_equal(pf.read(path).pixels, stack)
        except ValueError as error:
            assert "a.tif" in str(error)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_an_absurd_size_is_refused(tmp_path, speckle, compression):
    tifffile.imwrite(tmp_path / "a.tif", speckle((8, 8)), compression=compression, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[name].overwrite(60_000)
    with pytest.raises(ValueError, match=r"a\.tif"):
        pf.read(tmp_path / "a.tif")
