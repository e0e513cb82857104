from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import pixelfit as pf
from pixelfit.execution.layout import Layout
from pixelfit.execution.source import Source
from pixelfit.execution.tiles import Tiles
from pixelfit.report import degrade
from pixelfit.report.scores import psnr
from pixelfit.runtime.tiles import cuts

TRUTH = data.camera()[100:292, 160:352].astype(float)
WIDE_HOLES = degrade.holed(TRUTH, 24, 64)


@pytest.mark.parametrize(
    ("task", "image"),
    [
        (partial(pf.upscale, scale=1.5, noise=0), degrade.reduced(TRUTH, 1.5)[1]),
        (partial(pf.denoise, noise=20), degrade.noisy(TRUTH, 20)),
        (pf.fill, degrade.punctured(TRUTH, 0.6)),
        (pf.fill, WIDE_HOLES),
        (
            partial(pf.deblur, psf=1.5, noise=2),
            degrade.noisy(ndimage.gaussian_filter(TRUTH, 1.5), 2),
        ),
    ],
)
def test_small_tiles_lose_next_to_nothing_and_show_no_seams(monkeypatch, task, image):
    whole = task(image)
    side = len(image) // 4
    monkeypatch.setattr(
        Tiles, "grid", lambda _, source, *a: cuts(source.extent, (1, 1, side, side))
    )
    tiled = task(image)
    assert psnr(tiled, TRUTH) > psnr(whole, TRUTH) - 0.25
    for axis in (0, 1):
        # A seam is a step in the error, exactly where two tiles meet.
        steps = (
            np.diff(each - TRUTH, axis=axis).take([47, 95, 143], axis) for each in (tiled, whole)
        )
        at_seams, without = (np.sqrt(np.mean(np.square(each))) for each in steps)
        # Two tiles each make their own guess at an edge through the middle of a wide hole.
        assert at_seams < (1.5 if image is WIDE_HOLES else 1.15) * without


@pytest.mark.parametrize(
    ("extent", "reach", "counts"),
    [
        ((1, 600, 600), (0, 20, 20), [1, 1, 1]),
        ((1, 1000, 1500), (0, 20, 20), [1, 2, 2]),
        ((1, 1, 10**7), (0, 20, 20), [1, 1, 10]),
        ((144, 180, 320), (8, 6, 6), [1, 2, 2]),
        ((1, 3000, 3000), (0, 300, 300), [1, 1, 1]),
    ],
)
def test_there_are_no_more_tiles_than_their_size_asks_for(extent, reach, counts):
    source = Source(np.broadcast_to(np.uint8(0), (1, 1, *extent)))
    grid = Tiles(Layout.of((1, 1), None)).grid(source, (0, *reach))
    assert list(map(len, grid[1:])) == counts
