from functools import partial

import pytest
from skimage import data

import pixelfit as pf
from pixelfit.report import degrade
from pixelfit.report.scores import psnr
from pixelfit.runtime.tiles import split
from pixelfit.tasks import tiled

TRUTH = data.camera()[100:292, 160:352].astype(float)


@pytest.mark.parametrize(
    ("task", "image"),
    [
        (partial(pf.upscale, scale=1.5, noise=0), degrade.reduced(TRUTH, 1.5)[1]),
        (partial(pf.denoise, noise=20), degrade.noisy(TRUTH, 20)),
        (pf.fill, degrade.punctured(TRUTH, 0.6)),
        (pf.fill, degrade.holed(TRUTH, 24, 64)),
    ],
)
def test_small_tiles_lose_next_to_nothing(monkeypatch, task, image):
    whole = psnr(task(image), TRUTH)
    monkeypatch.setattr(tiled, "tiles", lambda request, _: split(request.extent, (1, 1, 50, 50)))
    assert psnr(task(image), TRUTH) > whole - 0.25
