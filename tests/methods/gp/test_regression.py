"""The compiled windows against `GaussianProcess`."""

import numpy as np
import pytest
from scipy import ndimage, optimize
from skimage import data

import pixelfit as pf
from pixelfit.methods.gp.regression import Windows, neighbourhoods, regress
from pixelfit.methods.gp.windows import CENTRE, PRIOR_MEANS, Model
from pixelfit.observation.sampling import Sampling

SMALL = (data.camera()[110:128:2, 230:244:2] / 255).astype(np.float32)
SAMPLING = Sampling.of(SMALL.shape, (2, 3))
LARGE = SAMPLING.interpolate(SMALL)
WHOLE = Windows(side=9, stride=9, samples=81, on_grid=False)


def features(plane, uses_centre=False):
    around = neighbourhoods(plane).reshape(9, -1).T.astype(float)
    return around if uses_centre else np.delete(around, CENTRE, axis=1)


@pytest.mark.parametrize("prior_mean", PRIOR_MEANS)
@pytest.mark.parametrize("uses_centre", [False, True])
def test_one_window_is_exact_regression(prior_mean, uses_centre):
    def prior(x):
        return {"zero": 0, "window": SMALL.mean(), "neighbours": x.mean(axis=1)}[prior_mean]

    x, query = features(SMALL, uses_centre), features(LARGE, uses_centre)
    process = pf.GaussianProcess(np.inf, length=0.3, amplitude=SMALL.std(), noise=0.05, mean=0)
    expected = prior(query) + process.fit(x, SMALL.ravel() - prior(x)).predict(query)
    training = Model(uses_centre, PRIOR_MEANS.index(prior_mean), 0.3, 0.05, False, False)
    result = regress(SMALL, SMALL, LARGE, SAMPLING.axes, WHOLE, training)
    np.testing.assert_allclose(result.ravel(), expected, atol=2e-4)


@pytest.mark.parametrize("noise_is_known", [False, True])
def test_fitting_reaches_the_likelihoods_peak(noise_is_known):
    def process(logs):
        length, amplitude, noise = np.exp(logs)
        given = {
            "length": length,
            "amplitude": amplitude,
            "noise": 0.05 if noise_is_known else noise,
        }
        return pf.GaussianProcess(np.inf, mean=0, **given).fit(features(SMALL), SMALL.ravel())

    start = np.log([0.223, SMALL.std(), 0.05])
    peak = optimize.minimize(lambda logs: -process(logs).log_marginal_likelihood(), start).x
    expected, unfitted = (process(logs).predict(features(LARGE)) for logs in (peak, start))
    training = Model(False, PRIOR_MEANS.index("zero"), 0.223, 0.05, True, noise_is_known)
    result = regress(SMALL, SMALL, LARGE, SAMPLING.axes, WHOLE, training).ravel()
    assert np.abs(result - expected).max() < 0.05 * np.abs(unfitted - expected).max()


@pytest.mark.parametrize("kind", ["bicubic", "decimate"])
@pytest.mark.parametrize(("side", "stride"), [(2, 1), (2, 2), (4, 3), (5, 5), (20, 7)])
def test_the_windows_shares_add_up_to_one(kind, side, stride):
    # A regression that trusts nothing returns its prior mean, whatever the window.
    sampling = Sampling.of(SMALL.shape, (1.3, 4.7), kind)
    large, windows = sampling.interpolate(SMALL), Windows(side, stride, 10, on_grid=side == 4)
    training = Model(True, PRIOR_MEANS.index("neighbours"), 0.3, 1e3, False, False)
    result = regress(SMALL, SMALL, large, sampling.axes, windows, training)
    np.testing.assert_allclose(result, ndimage.uniform_filter(large, 3, mode="nearest"), atol=1e-5)
