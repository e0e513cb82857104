import numpy as np
import pytest
from matplotlib.patches import Ellipse, Rectangle

import pixelfit as pf
from pixelfit.report import degrade

# An edge that falls one row every two columns, through (150, 200), far from the corner.
ROWS, COLUMNS = np.indices((330, 400))
EDGE = degrade.noisy(50 * np.tanh(ROWS - 150 - (COLUMNS - 200) / 2), 2)


@pytest.fixture(scope="module")
def panels():
    return pf.explain(EDGE, (150, 200)).axes


def test_the_kernel_of_the_pixel_lies_along_the_edge(panels):
    (kernel,) = (p for p in panels[1].patches if isinstance(p, Ellipse) and p.center == (200, 150))
    assert kernel.width > 2 * kernel.height
    assert np.tan(np.radians(kernel.angle)) == pytest.approx(0.5, abs=0.05)


def test_the_grouped_patches_lie_on_the_edge(panels):
    centres = np.array([p.get_center() for p in panels[2].patches if isinstance(p, Rectangle)])
    assert len(centres) >= 8
    assert np.median(np.abs(centres[:, 1] - 150 - (centres[:, 0] - 200) / 2)) < 2


def test_covariance_widens_with_the_length_scale_and_follows_the_edge(panels):
    fitted, short, long = (axes.images[0].get_array() for axes in panels[3:6])
    assert fitted[10, 10] == short[10, 10] == 1
    assert short.mean() < fitted.mean() < long.mean()
    assert fitted[14, 18] > max(fitted[2, 10], fitted[18, 10])


@pytest.mark.parametrize(
    "image",
    [np.zeros((16, 16), np.uint16), degrade.punctured(np.dstack([EDGE[:30, :20]] * 3), 0.3)],
)
def test_corners_flat_images_colour_and_gaps(image):
    assert all(
        np.isfinite(axes.images[0].get_array()).all()
        for axes in pf.explain(image, (0, 15)).axes[:6]
    )


@pytest.mark.parametrize(
    ("image", "at", "message"),
    [
        (EDGE, (330, 0), "rows run from 0 to 329"),
        (EDGE, (1.5, 2), "whole numbers"),
        (EDGE[:4], (1, 1), "16 rows"),
        (EDGE * np.nan, (1, 1), "no pixel"),
    ],
)
def test_refusals(image, at, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pf.explain(image, at)
