import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import pixelfit as pf


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def handmade(width, height, bits, colour_type, rows, extra=b""):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + extra + data + chunk(b"IEND", b"")


@pytest.mark.parametrize("shape", [(5, 6), (5, 6, 2), (5, 6, 3), (5, 6, 4)])
def test_16_bits_survive(tmp_path, speckle, copied, shape):
    imagecodecs.imwrite(tmp_path / "a.png", speckle(shape, np.uint16))
    assert np.array_equal(imagecodecs.imread(copied(tmp_path / "a.png")), speckle(shape, np.uint16))


def test_a_palette_and_its_transparency_are_expanded(tmp_path):
    palette = chunk(b"PLTE", bytes([9, 8, 7, 1, 2, 3])) + chunk(b"tRNS", b"\0")
    (tmp_path / "a.png").write_bytes(handmade(2, 1, 1, 3, [b"\x40"], palette))
    image = pf.read(tmp_path / "a.png")
    assert image.alpha and image.pixels.tolist() == [[[9, 8, 7, 0], [1, 2, 3, 255]]]


def test_a_transparent_grey_level_becomes_alpha(tmp_path):
    (tmp_path / "a.png").write_bytes(handmade(2, 1, 16, 0, [b"\1\0\2\0"], chunk(b"tRNS", b"\1\0")))
    assert pf.read(tmp_path / "a.png").pixels.tolist() == [[[256, 0], [512, 65535]]]


def test_ringing_does_not_wrap_round(tmp_path, enlarged):
    pf.write(tmp_path / "a.png", np.repeat(np.array([[0, 65535]] * 8, np.uint16), 6, axis=1))
    assert np.all(np.diff(imagecodecs.imread(enlarged(tmp_path / "a.png", 3)).astype(int)) >= 0)


def test_text_gamma_and_resolution_follow(tmp_path, speckle, enlarged):
    info = PngImagePlugin.PngInfo()
    info.add_text("Title", "Ægir 海")
    info.add(b"gAMA", struct.pack(">I", 35000))
    Image.fromarray(speckle((8, 8))).save(tmp_path / "a.png", pnginfo=info, dpi=(300, 150))
    after = Image.open(enlarged(tmp_path / "a.png")).info
    assert (after["Title"], after["gamma"]) == ("Ægir 海", 0.35)
    assert np.allclose(after["dpi"], (600, 300), atol=0.1)


def test_unequal_scales_record_the_pixels_proportions(tmp_path, speckle, enlarged):
    pf.write(tmp_path / "a.png", pf.Raster(speckle((8, 8)), spacing={"Y": 2, "X": 1}))
    assert Image.open(enlarged(tmp_path / "a.png", (1, 2))).info["aspect"] == (4, 1)


def test_an_absurd_size_is_refused(tmp_path):
    (tmp_path / "a.png").write_bytes(handmade(900_000, 900_000, 8, 0, [b""]))
    with pytest.raises(ValueError, match="claims 900000 x 900000"):
        pf.read(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_an_animation_is_not_cut_to_its_first_frame(tmp_path, speckle, name):
    first, second = map(Image.fromarray, speckle((2, 8, 8, 3)))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    with pytest.raises(ValueError, match="2 frames"):
        pf.read(tmp_path / name)
