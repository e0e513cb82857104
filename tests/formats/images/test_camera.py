"""What a camera says of its pixels, and what it stores beside them."""

import re
import struct
import zlib
from io import BytesIO
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import pixelfit as pf

CAMERA = 34665
GREY = np.add(*np.indices((32, 48))).astype(np.uint8) * 3


@pytest.mark.parametrize("ending", [".jpg", ".png", ".webp", ".tif", ".avif"])
@pytest.mark.parametrize(
    ("orientation", "resolution", "subject"),
    [(1, (3000, 6000), (31, 61, 12, 18)), (6, (6000, 3000), (34, 31, 18, 12))],
)
def test_the_sensor_keeps_its_size(tmp_path, enlarged, ending, orientation, resolution, subject):
    exif = Image.Exif()
    exif[274], exif[CAMERA] = orientation, {41486: 1000.0, 41487: 2000.0, 37396: (10, 20, 4, 6)}
    Image.fromarray(GREY).save(tmp_path / "a.jpg", exif=exif)
    after = Image.open(enlarged(tmp_path / "a.jpg", 3, f"b{ending}")).getexif().get_ifd(CAMERA)
    assert (after[41486], after[41487]) == resolution and after[37396] == subject


def test_sizes_in_xmp_and_photoshop_resources_follow(tmp_path, plainly):
    xmp = b'<x exif:FocalPlaneXResolution="2001/2" drone-dji:CalibratedOpticalCenterX="23.5">'
    xmp += b"<GPano:FullPanoWidthPixels>100</GPano:FullPanoWidthPixels></x>"
    record = (
        b"Photoshop 3.0\0" + b"8BIM\3\xed\0\0\0\0\0\x10" + struct.pack(">IHH", 72 << 16, 1, 1) * 2
    )
    extra = b"\xff\xed" + (len(record) + 2).to_bytes(2) + record
    Image.fromarray(GREY).save(tmp_path / "a.jpg", xmp=xmp, dpi=(72, 72), extra=extra)
    twice = pf.upscale(pf.upscale(pf.read(tmp_path / "a.jpg"), 2, **plainly), 2, **plainly)
    pf.write(tmp_path / "b.jpg", twice)
    info = Image.open(tmp_path / "b.jpg").info
    assert re.findall(rb"\d[\d./]*", info["xmp"]) == [b"4002/1", b"95.500000", b"400"]
    assert info["photoshop"][0x3ED]["YResolution"] == 288


def test_a_png_keeps_the_size_of_its_subject(tmp_path, enlarged):
    data, chunk = imagecodecs.png_encode(GREY), b"sCAL\x010.5\x002e-3"
    chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    (tmp_path / "a.png").write_bytes(data[:33] + chunk + data[33:])
    assert b"sCAL\x010.25\x000.001" in enlarged(tmp_path / "a.png").read_bytes()


@pytest.fixture
def ultra_hdr(tmp_path):
    """A file from libultrahdr, four times as bright as white on its left."""
    light = np.full((32, 48, 4), 0.5, np.float16)
    light[:, :24, :3], light[..., 3] = 4, 1
    (tmp_path / "a.jpg").write_bytes(imagecodecs.ultrahdr_encode(light))
    return tmp_path / "a.jpg"


def brightness(path):
    return imagecodecs.ultrahdr_decode(path.read_bytes())[..., 1].astype(float)


def test_a_gain_map_still_brightens_the_same_parts(ultra_hdr, enlarged, caplog):
    before, after = brightness(ultra_hdr), brightness(enlarged(ultra_hdr))
    assert np.allclose(after[32, [10, 86]], before[16, [5, 43]], rtol=0.05) and not caplog.text
    assert after.shape == (64, 96) and after[32, 10] > 3


def test_a_gain_map_turns_upright_with_its_picture(ultra_hdr, copied):
    exif, data = Image.Exif(), ultra_hdr.read_bytes()
    exif[274] = 6
    block = b"\xff\xe1" + (len(exif.tobytes()) + 2).to_bytes(2) + exif.tobytes()
    before = brightness(ultra_hdr)
    ultra_hdr.write_bytes(data[:2] + block + data[2:])
    assert np.allclose(brightness(copied(ultra_hdr)), np.rot90(before, -1), rtol=0.1)


def test_xmp_lists_a_gain_map_only_where_there_is_one(tmp_path, copied, caplog):
    xmp = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:rdf="r" xmlns:hdrgm="h" xmlns:Container="c">
    <rdf:RDF><rdf:Description hdrgm:Version="1.0"><Container:Directory><Container:Item
    Semantic="GainMap" Length="1"/></Container:Directory></rdf:Description></rdf:RDF></x:xmpmeta>"""
    picture, path = Image.fromarray(GREY), tmp_path / "a.jpg"
    picture.save(path, "MPO", save_all=True, append_images=[picture.reduce(4)], xmp=xmp)
    listed = Image.open(copied(path)).info["xmp"]
    ElementTree.fromstring(listed)
    (length,) = re.findall(rb'Length="(\d+)"', listed)
    assert Image.open(BytesIO(copied(path, "b.jpg").read_bytes()[-int(length) :])).size == (12, 8)
    plain = Image.open(copied(path, "b.png")).info["xmp"]
    assert b"GainMap" not in plain and b"hdrgm:" not in plain and "gain map" in caplog.text


def test_a_gain_map_does_not_keep_what_was_painted_out(ultra_hdr, caplog):
    image, missing = pf.read(ultra_hdr), np.eye(32, 48, dtype=bool)
    filled = pf.fill(image, missing, method="classic", effort="fast")
    pf.write(ultra_hdr, filled, overwrite=True)
    assert ultra_hdr.read_bytes().count(b"\xff\xd8\xff") == 1 and "gain map" in caplog.text


def test_both_views_of_a_stereo_pair_are_restored(tmp_path, enlarged, caplog):
    left, right = Image.fromarray(GREY), Image.fromarray(255 - GREY)
    left.save(tmp_path / "a.mpo", save_all=True, append_images=[right], quality=98)
    after = Image.open(enlarged(tmp_path / "a.mpo"))
    after.seek(1)
    assert np.abs(np.array(after.reduce(2), float) - right).mean() < 1 and not caplog.text
    enlarged(tmp_path / "a.mpo", name="b.png")
    assert "other views" in caplog.text
