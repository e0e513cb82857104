import numpy as np
import pytest
import tifffile
from PIL import Image

import pixelfit as pf


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((8, 9, 4), {"photometric": "rgb", "extrasamples": ["unassalpha"]}),
        ((8, 9, 4), {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        ((8, 9, 4), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        ((8, 9, 6), {"photometric": "minisblack", "planarconfig": "contig"}),
        ((3, 8, 9), {"photometric": "rgb", "planarconfig": "separate"}),
        ((8, 9), {"photometric": "miniswhite", "description": "a note"}),
        ((8, 9), {"compression": "zlib", "byteorder": ">", "bigtiff": True, "tile": (16, 16)}),
    ],
)
def test_samples_keep_their_meaning(tmp_path, speckle, copied, shape, options):
    def facts(path):
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            meaning = page.photometric, page.extrasamples, page.planarconfig, page.compression
            return *meaning, page.description, tiff.asarray().tolist()

    tifffile.imwrite(tmp_path / "a.tif", speckle(shape, np.uint16), metadata=None, **options)
    assert facts(copied(tmp_path / "a.tif")) == facts(tmp_path / "a.tif")


@pytest.mark.parametrize("mode", ["P", "1"])
def test_palettes_and_bits_look_the_same_as_png(tmp_path, speckle, copied, mode):
    Image.fromarray(speckle((8, 9, 3))).convert(mode).save(tmp_path / "a.tif")
    shown = [
        Image.open(p).convert("RGB")
        for p in (tmp_path / "a.tif", copied(tmp_path / "a.tif", "b.png"))
    ]
    assert np.array_equal(*shown)


def test_white_is_zero_is_not_a_negative_in_png(tmp_path, copied):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((4, 4), np.uint8), photometric="miniswhite")
    assert np.all(np.array(Image.open(copied(tmp_path / "a.tif", "b.png"))) == 255)


def test_jpeg_compression_gives_rgb(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.full((16, 16, 3), (200, 30, 9), np.uint8), compression="jpeg"
    )
    assert np.allclose(pf.read(tmp_path / "a.tif").pixels, (200, 30, 9), atol=3)


def test_a_table_over_regions_is_classes_and_over_a_photograph_is_not(tmp_path, speckle):
    from skimage.data import astronaut, coffee, rocket, text

    regions = np.add.outer(np.arange(96) // 12 * 8, np.arange(96) // 12).astype(np.uint8)
    for codes in (regions, regions % 3):
        tifffile.imwrite(tmp_path / "a.tif", codes, colormap=speckle((3, 256), np.uint16))
        assert pf.read(tmp_path / "a.tif").classes
    photographs = [Image.fromarray(load()) for load in (astronaut, coffee, rocket)]
    pictures = [p.quantize(count) for p in photographs for count in (32, 256)]
    pictures += [photographs[0].convert("P"), Image.fromarray(text() > 100).convert("P")]
    for picture in pictures:
        picture.save(tmp_path / "a.tif")
        assert np.array_equal(pf.read(tmp_path / "a.tif").pixels, picture.convert("RGB"))
