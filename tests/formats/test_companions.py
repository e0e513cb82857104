import numpy as np
import pytest
from PIL import Image, ImageOps

import pixelfit as pf
from pixelfit.formats import companions

MARKS = np.zeros((16, 24), bool)
MARKS[2:6, 3:12] = True
WHITE = MARKS.astype(np.uint8) * 255


def saved(path, pixels, orientation=None):
    exif = Image.Exif()
    exif.update({274: orientation} if orientation else {})
    Image.fromarray(pixels).save(path, exif=exif)
    return pf.read(path)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("bits.png", MARKS),
        ("bits.tif", MARKS),
        ("ones.png", MARKS.astype(np.uint8)),
        ("rippled.jpg", WHITE),
        ("red.png", np.dstack([WHITE, 0 * WHITE, 0 * WHITE])),
        ("opaque.png", np.dstack([WHITE, WHITE, WHITE, np.full_like(WHITE, 255)])),
        ("black strokes on a clear layer.png", np.dstack([0 * WHITE] * 3 + [WHITE])),
    ],
)
def test_masks_as_people_draw_them(tmp_path, name, pixels):
    image = pf.Raster(np.zeros((2, 16, 24, 3)), "ZYXC")
    assert np.all(companions.mask(saved(tmp_path / name, pixels), image) == MARKS[..., None])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mask_turns_with_the_image(tmp_path, orientation):
    image = saved(tmp_path / "photo.png", WHITE, orientation)
    upright = np.array(ImageOps.exif_transpose(Image.open(tmp_path / "photo.png")))
    drawings = [
        saved(tmp_path / "as stored.png", WHITE),
        saved(tmp_path / "tagged.png", upright, 1),
    ]
    if orientation >= 5:
        drawings.append(saved(tmp_path / "as shown.png", upright))
    for drawing in drawings:
        assert np.array_equal(companions.mask(drawing, image), upright > 0)


def test_a_plain_stack_of_masks_serves_frames():
    frames = pf.Raster(np.zeros((5, 16, 24)), "TYX")
    assert companions.mask(pf.Raster(np.ones((5, 16, 24))), frames).all()


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(ValueError, match="does not match"):
        companions.mask(pf.Raster(WHITE), pf.Raster(WHITE.T))


def test_a_flat_psf_blurs_a_volume_in_its_planes():
    psf = companions.point_spread(
        pf.Raster.picture(np.ones((5, 5, 3))), pf.Raster(np.ones((6, 8, 8)))
    )
    assert psf.shape == (1, 5, 5)
