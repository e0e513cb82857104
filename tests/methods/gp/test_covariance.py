import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern

from pixelfit.methods.gp.covariance import SMOOTHNESSES, correlation, decay, distances


@pytest.mark.parametrize("smoothness", SMOOTHNESSES)
def test_correlation_equals_scikit_learns(smoothness):
    a, b = np.random.default_rng(0).normal(size=(2, 12, 3))
    expected = Matern(nu=smoothness)(a, b)
    np.testing.assert_allclose(correlation(distances(a, b), smoothness), expected)


@pytest.mark.parametrize("smoothness", SMOOTHNESSES)
def test_decay_is_the_slope_over_the_distance(smoothness):
    apart = np.linspace(0.05, 4, 30)
    slope = (correlation(apart + 1e-6, smoothness) - correlation(apart - 1e-6, smoothness)) / 2e-6
    np.testing.assert_allclose(decay(apart, smoothness), -slope / apart, rtol=1e-6)
