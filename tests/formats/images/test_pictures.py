"""AVIF, HEIC, BMP, GIF and PNM, read back with FFmpeg."""

import struct

import av
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps

import pixelfit as pf
from pixelfit.formats.images import _boxes

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ENDINGS = [".avif", ".heic", ".bmp", ".gif", ".ppm"]


def ramps(height=32, width=48):
    """Smooth RGB from 0.1 to 0.9. It is linear, so enlarging it has one right answer."""
    y, x = (np.indices((height, width)) + 0.5) / [[[height]], [[width]]]
    return 0.1 + 0.8 * np.stack([x, y, 1 - (x + y) / 2], axis=-1)


def levels(values, bits):
    return np.rint(values * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)


def first_frame(path):
    with av.open(path) as file:
        return next(file.decode(video=0))


def save(path, bits):
    pixels = levels(ramps(), bits)
    if path.suffix == ".avif":
        path.write_bytes(imagecodecs.avif_encode(pixels, 100, bitspersample=bits, speed=10))
    elif path.suffix == ".heic":
        mode, data = ("RGB", pixels) if bits == 8 else ("RGB;16", pixels << 16 - bits)
        options = {"quality": -1, "chroma": 444, "bit_depth": bits}
        pillow_heif.encode(mode, (48, 32), data.tobytes(), path, **options)
    elif bits > 8:
        path.write_bytes(b"P6 48 32 %d\n" % (2**bits - 1) + pixels.astype(">u2").tobytes())
    else:
        Image.fromarray(pixels).save(path)
    return path


@pytest.mark.parametrize(
    ("ending", "bits"),
    [
        *((ending, bits) for ending in (".avif", ".heic", ".ppm") for bits in (8, 10, 12)),
        *((".ppm", 16), (".bmp", 8)),
    ],
)
def test_an_enlarged_picture_keeps_its_values_and_depth(tmp_path, enlarged, ending, bits):
    source = save(tmp_path / f"a{ending}", bits)
    for name in (None, "b.png"):
        frame = first_frame(enlarged(source, name=name))
        values = frame.to_ndarray(format="gbrpf32le")
        error = np.abs(values - ramps(64, 96))[4:-4, 4:-4]
        assert error.mean() < {8: 0.005, 10: 0.0015}.get(bits, 0.001)
        if not name and ending != ".ppm":
            assert frame.format.components[0].bits == bits


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("share", [0.002, 0.01, 0.05, 0.5, 0.95])
def test_a_truncated_picture_gives_one_line(tmp_path, speckle, capfd, ending, share):
    pf.write(path := tmp_path / f"cut{ending}", speckle((64, 64, 3)))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"\A[^\n]*cut\.[^\n]*\Z"):
        pf.read(path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (5, 7, 2), (5, 7, 3), (5, 7, 4)])
def test_any_size_and_channels_come_back(tmp_path, ending, shape):
    pixels = np.full(shape, (90, 120, 150, 255)[-shape[2] :] if shape[2:] else 90, np.uint8)
    if shape[2:] in ((2,), (4,)):
        if ending == ".ppm":
            with pytest.raises(ValueError, match="transparency"):
                pf.write(tmp_path / "a.ppm", pixels)
            return
        pixels[0, 0, -1] = 0
    pf.write(tmp_path / f"a{ending}", pixels)
    before, after = (
        np.array(Image.fromarray(image).convert("RGBA").convert("RGBa"), int)
        for image in (pixels, pf.read(tmp_path / f"a{ending}").pixels)
    )
    assert np.abs(after - before).max() <= (3 if ending == ".heic" else 0)


@pytest.mark.parametrize("ending", [".avif", ".heic"])
@pytest.mark.parametrize("orientation", [1, 3, 5, 6])
def test_a_phone_picture_stays_upright_with_its_headers(tmp_path, enlarged, ending, orientation):
    exif, picture = Image.Exif(), Image.fromarray(levels(ramps(), 8))
    exif.update({271: "Maker", 274: orientation})
    headers = {"exif": exif.tobytes(), "icc_profile": PROFILE, "xmp": b"<x dc:title='t'/>"}
    picture.save(tmp_path / "a.png", exif=exif)
    shown = np.array(ImageOps.exif_transpose(Image.open(tmp_path / "a.png")), float)
    if ending == ".avif":
        picture.save(tmp_path / "a.avif", quality=95, **headers)
        after = Image.open(enlarged(tmp_path / "a.avif"))
    else:
        pillow_heif.encode("RGB", (48, 32), picture.tobytes(), tmp_path / "a.heic", **headers)
        after = pillow_heif.open_heif(enlarged(tmp_path / "a.heic")).to_pillow()
    assert np.abs(ImageOps.exif_transpose(after).reduce(2) - shown).mean() < 4
    assert after.getexif()[271] == "Maker"
    assert (after.info["icc_profile"], after.info["xmp"]) == (PROFILE, headers["xmp"])


def test_an_hdr_colour_space_is_kept_or_reported(tmp_path, copied, caplog):
    path = tmp_path / "a.avif"
    options = {"bitspersample": 10, "primaries": 9, "transfer": 16, "speed": 10}
    path.write_bytes(imagecodecs.avif_encode(levels(ramps(), 10), **options))
    for name in ("b.heic", "c.png", "d.avif"):
        frame = first_frame(path := copied(path, name))
        assert (frame.color_primaries, frame.color_trc) == (9, 16) and not caplog.text
    copied(path, "e.tif")
    assert "HDR" in caplog.text


def test_an_avif_keeps_its_light_levels(tmp_path, enlarged):
    path, light = save(tmp_path / "a.avif", 10), _boxes.box(b"clli", struct.pack(">HH", 1000, 400))
    path.write_bytes(_boxes.with_blocks(path.read_bytes(), [light]))
    found = first_frame(enlarged(path)).side_data["CONTENT_LIGHT_LEVEL"]
    assert struct.unpack("II", bytes(found)) == (1000, 400)


def test_an_avif_is_cut_to_its_clean_aperture(tmp_path):
    window = _boxes.box(b"clap", struct.pack(">8i", 46, 1, 30, 1, -1, 1, 1, 1))
    data = save(tmp_path / "a.avif", 8).read_bytes()
    data = _boxes.with_blocks(data, [window])
    (tmp_path / "a.avif").write_bytes(data.replace(b"\0\1\5\5", b"\0\1\5\x85"))  # as essential
    assert np.array_equal(pf.read(tmp_path / "a.avif"), levels(ramps(), 8)[2:, :46])


def test_a_bmp_keeps_its_size_on_paper_and_expands_its_palette(tmp_path, enlarged):
    picture = Image.fromarray(levels(ramps(), 8)).quantize(16)
    picture.save(tmp_path / "a.bmp", dpi=(300, 150))
    assert np.array_equal(pf.read(tmp_path / "a.bmp"), picture.convert("RGB"))
    assert Image.open(enlarged(tmp_path / "a.bmp")).info["dpi"] == pytest.approx((600, 300), 1e-3)


def test_a_gif_is_exact_up_to_256_colours_and_says_when_it_is_not(tmp_path, enlarged, caplog):
    Image.fromarray(levels(ramps()[..., 0], 8)).save(tmp_path / "grey.gif")
    after = first_frame(enlarged(tmp_path / "grey.gif")).to_ndarray(format="rgb24")
    assert np.abs(after / 255 - ramps(64, 96)[..., :1]).max() < 0.01 and not caplog.text
    after = first_frame(enlarged(save(tmp_path / "a.gif", 8))).to_ndarray(format="rgb24")
    assert np.abs(after / 255 - ramps(64, 96)).mean() < 0.02 and "256 colours" in caplog.text


@pytest.mark.parametrize("ending", [".gif", ".avif"])
def test_an_animation_is_refused(tmp_path, speckle, ending):
    first, second = map(Image.fromarray, speckle((2, 16, 16, 3)))
    first.save(tmp_path / f"a{ending}", save_all=True, append_images=[second])
    with pytest.raises(ValueError, match="animation of 2 frames"):
        pf.read(tmp_path / f"a{ending}")


@pytest.mark.parametrize(
    ("data", "values"),
    [
        (b"P1\n# note\n3 2\n010\n1 0 1", [[255, 0, 255], [0, 255, 0]]),
        (b"P4 3 2\n\x40\xa0", [[255, 0, 255], [0, 255, 0]]),
        (b"P2\r\n2 # wide\r\n1\r\n1000\r\n7 1000\r\n", [[7, 1000]]),
        (b"P5 2 1 255\n\n ", [[10, 32]]),
        (b"P3 1 1 15 1 2 3", [[[1, 2, 3]]]),
    ],
)
def test_every_kind_of_pnm_gives_its_own_values(tmp_path, copied, data, values):
    path = tmp_path / ("a.pbm" if data[1] in b"14" else "a.pnm")
    path.write_bytes(data)
    assert pf.read(path).pixels.tolist() == values
    assert np.array_equal(Image.open(copied(path)), Image.open(path))
