import numpy as np
import pytest
from scipy.stats import multivariate_normal

from pixelfit.methods.gp.likelihood import log_density, whiten


def test_groups_add_their_normal_densities():
    random = np.random.default_rng(0)
    roots, residuals = random.normal(size=(3, 7, 9)), random.normal(size=(3, 7, 1))
    pairs = zip(roots @ roots.mT, residuals[..., 0], strict=True)
    expected = sum(multivariate_normal(cov=a).logpdf(r) for a, r in pairs)
    pivots, whitened = whiten(roots @ roots.mT, residuals)
    assert log_density(pivots, whitened[..., 0]) == pytest.approx(expected)
