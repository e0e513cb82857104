import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

import pixelfit as pf

ENDINGS = [".jpg", ".png", ".webp", ".tif"]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
CAMERA, GPS = 34665, 34853


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photographs_stay_upright(tmp_path, speckle, copied, ending, orientation):
    exif, path = Image.Exif(), tmp_path / f"a{ending}"
    exif[274] = orientation
    Image.fromarray(speckle((6, 9, 3))).save(path, exif=exif)
    shown = [ImageOps.exif_transpose(Image.open(p)) for p in (path, copied(path, "b.png"))]
    assert np.array_equal(*shown)


@pytest.mark.parametrize("source", ENDINGS)
@pytest.mark.parametrize("output", ENDINGS)
def test_profile_exif_and_xmp_survive(tmp_path, speckle, enlarged, copied, source, output):
    exif = Image.Exif()
    exif.update({271: "Maker", 274: 6, 33432: "© Ærø".encode()})
    exif[CAMERA], exif[GPS] = {34855: 800, 40962: 24, 40963: 16}, {1: "N", 2: (51.0, 30.0, 0.0)}
    xmp = b'<x tiff:Orientation="6" dc:title="t"/>'
    Image.fromarray(speckle((16, 24, 3))).save(
        tmp_path / "a.jpg", exif=exif, icc_profile=PROFILE, xmp=xmp
    )
    after = Image.open(enlarged(copied(tmp_path / "a.jpg", f"b{source}"), name=f"c{output}"))
    tags = after.getexif()
    assert after.size == (32, 48) and after.info["icc_profile"] == PROFILE
    assert after.info["xmp"] == xmp.replace(b"6", b"1")
    assert tags[271] == "Maker" and tags[33432].encode("latin-1").decode() == "© Ærø"
    assert tags.get_ifd(CAMERA) == {34855: 800, 40962: 32, 40963: 48}
    assert tags.get_ifd(GPS) == {1: "N", 2: (51, 30, 0)}


@pytest.mark.parametrize("ending", [".jpg", ".tif"])
def test_cmyk_keeps_its_inks_and_resolution(tmp_path, enlarged, ending):
    Image.new("CMYK", (8, 8), (200, 100, 50, 0)).save(
        tmp_path / "a.jpg", dpi=(300, 300), quality=99
    )
    after = Image.open(enlarged(tmp_path / "a.jpg", name=f"b{ending}"))
    assert after.mode == "CMYK" and np.allclose(after, (200, 100, 50, 0), atol=2)
    assert after.info["dpi"] == (600, 600)


def test_webp_keeps_even_hidden_colours(tmp_path, speckle):
    pixels = speckle((8, 8, 4))
    pixels[:4, :, 3] = 0
    pf.write(tmp_path / "a.webp", pixels)
    assert np.array_equal(Image.open(tmp_path / "a.webp"), pixels)


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize("block", [b"Exif\0\0junk", b"Exif\0\0II*\0\x08\0\0\0\xff\xff\1\2"])
def test_damaged_exif_does_not_stop_the_picture(tmp_path, speckle, copied, block):
    Image.fromarray(speckle((8, 8))).save(tmp_path / "a.jpg", exif=block)
    assert Image.open(copied(tmp_path / "a.jpg")).size == (8, 8)


def test_a_jpeg_that_claims_an_absurd_size_is_refused(tmp_path, speckle):
    pf.write(tmp_path / "a.jpg", speckle((17, 19)))
    data = (tmp_path / "a.jpg").read_bytes()
    (tmp_path / "a.jpg").write_bytes(data.replace(b"\0\x11\0\x13", b"\xf0\0\xf0\0", 1))
    with pytest.raises(ValueError, match="claims"):
        pf.read(tmp_path / "a.jpg")


def test_a_jpeg_keeps_the_shape_of_its_pixels(tmp_path, speckle, enlarged):
    pf.write(tmp_path / "a.jpg", pf.Raster(speckle((8, 8)), spacing={"Y": 4, "X": 1}))
    info = Image.open(enlarged(tmp_path / "a.jpg", (2, 1))).info
    assert (info["jfif_unit"], info["jfif_density"]) == (0, (2, 1))
