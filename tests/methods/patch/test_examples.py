"""The self-examples: their standard pose, and their prediction against dense NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from skimage import data

from pixelfit.methods.patch.examples import _BLEND, Doubler, _plain_double
from pixelfit.methods.patch.poses import CONTRAST, posed


def test_every_turn_flip_and_sign_of_an_example_has_one_pose():
    random = np.random.default_rng(0)
    pixels, block = random.normal(size=(5, 5)), random.normal(size=(4, 4))

    def variants(square):
        turned = [np.rot90(each, k).ravel() for each in (square, square.T) for k in range(4)]
        return np.concatenate([turned, np.negative(turned)])

    features, targets = posed(variants(pixels), variants(block), 0.1)
    assert np.ptp(features[:, :CONTRAST], axis=0) == pytest.approx(0, abs=1e-5)
    assert np.ptp(targets, axis=0) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (35, 19)])
def test_doubling_adds_each_neighbourhoods_posterior_mean(shape):
    doubler = Doubler.fit(
        [data.camera()[None, 100:164, 200:264] / np.float32(1)], "area", 10, 1000, 32
    )
    image = np.random.default_rng(0).normal(0, 20, (1, 1, *shape)).astype(np.float32)
    windows = sliding_window_view(np.pad(image[0, 0], 2, "symmetric"), (5, 5)).reshape(-1, 25)
    features, places = posed(windows, np.tile(np.arange(16), (len(windows), 1)), doubler.softening)
    contrasts = features[:, CONTRAST, None]
    means = np.exp(features @ doubler.centres.T.astype(float)) @ doubler.weights.T * contrasts
    blocks = np.take_along_axis(means, np.argsort(places * contrasts), 1) * _BLEND
    detail = np.zeros((2 * shape[0] + 2, 2 * shape[1] + 2))
    for (y, x), block in zip(np.ndindex(shape), blocks, strict=True):
        detail[2 * y : 2 * y + 4, 2 * x : 2 * x + 4] += block.reshape(4, 4)
    added = doubler(image) - _plain_double(image, "area")
    assert added[0, 0] == pytest.approx(detail[1:-1, 1:-1], abs=0.01)
