import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import pixelfit as pf

SMOOTHNESSES = (0.5, 1.5, 2.5, np.inf)
NAMES = ("length", "amplitude", "noise")


def drawn(count, smoothness=2.5, length=0.8, amplitude=2.0, noise=0.2):
    random = np.random.default_rng(0)
    x = random.uniform(0, 8, (count, 2))
    covariance = amplitude**2 * Matern(length, nu=smoothness)(x) + noise**2 * np.eye(count)
    return x, np.linalg.cholesky(covariance) @ random.normal(size=count)


@pytest.mark.parametrize("smoothness", SMOOTHNESSES)
@pytest.mark.parametrize("noise", [0.3, np.linspace(0.1, 0.5, 40)])
def test_equals_scikit_learn(smoothness, noise):
    (x, y), query = drawn(40), np.random.default_rng(1).uniform(0, 8, (15, 2))
    ours = pf.GaussianProcess(smoothness, length=1.3, amplitude=2, noise=noise, mean=0).fit(x, y)
    kernel = 4 * Matern(1.3, nu=smoothness)
    theirs = GaussianProcessRegressor(kernel, alpha=noise**2, optimizer=None).fit(x, y)
    np.testing.assert_allclose(ours.predict(query, True), theirs.predict(query, True), atol=1e-6)
    expected = theirs.predict(query, return_cov=True)[1]
    np.testing.assert_allclose(ours.covariance(query), expected, atol=1e-6)
    assert ours.log_marginal_likelihood() == pytest.approx(theirs.log_marginal_likelihood())


@pytest.mark.parametrize("smoothness", SMOOTHNESSES)
def test_gradient_equals_finite_differences(smoothness):
    def at(logs):
        given = dict(zip(NAMES, np.exp(logs), strict=True))
        return pf.GaussianProcess(smoothness, **given).fit(*drawn(30))

    logs = np.log([1.1, 1.5, 0.4])
    differences = [
        (at(logs + step).log_marginal_likelihood() - at(logs - step).log_marginal_likelihood())
        for step in 1e-5 * np.eye(3)
    ]
    gradient = at(logs).log_marginal_likelihood_gradient()
    np.testing.assert_allclose(gradient, np.array(differences) / 2e-5, rtol=1e-6)


@pytest.mark.parametrize("smoothness", [1.5, np.inf])
def test_recovers_the_hyperparameters_of_a_draw(smoothness):
    fitted = pf.GaussianProcess(smoothness).fit(*drawn(500, smoothness)).hyperparameters
    np.testing.assert_allclose(fitted, (0.8, 2.0, 0.2), rtol=0.3)


def test_the_fit_ignores_units():
    x, y = drawn(80)
    plain = pf.GaussianProcess().fit(x, y).hyperparameters
    scaled = pf.GaussianProcess().fit(1e3 * x + 5e6, 1e-9 * y).hyperparameters
    np.testing.assert_allclose(scaled, np.multiply(plain, (1e3, 1e-9, 1e-9)), rtol=1e-2)


def test_a_prior_balances_the_likelihoods_slope():
    process = pf.GaussianProcess(prior={"length": (3.0, 0.1)}).fit(*drawn(60))
    pull = np.log(process.hyperparameters.length / 3) / 0.1**2
    assert pull < -1
    np.testing.assert_allclose(process.log_marginal_likelihood_gradient(), (pull, 0, 0), atol=0.05)


def test_samples_have_the_posteriors_moments():
    process, query = pf.GaussianProcess().fit(*drawn(30)), [[1, 1], [1.2, 1], [6, 3], [6, 3]]
    draws = process.sample(query, 40_000, seed=0)
    np.testing.assert_allclose(draws.mean(axis=0), process.predict(query), atol=0.04)
    np.testing.assert_allclose(np.cov(draws.T), process.covariance(query), atol=0.1)


@pytest.mark.parametrize("noise", [0, "auto"])
def test_repeated_inputs_and_constant_targets(noise):
    x = np.repeat(np.arange(6.0), 2)
    repeated = pf.GaussianProcess(noise=noise).fit(x, x + np.tile([-0.1, 0.1], 6))
    np.testing.assert_allclose(repeated.predict([2, 3]), [2, 3], atol=0.05)
    for inputs in (x, 0 * x, [1.0]):
        constant = pf.GaussianProcess(noise=noise).fit(inputs, np.full(len(inputs), 7.0))
        np.testing.assert_allclose(constant.predict([0.5, 9], True), [[7, 7], [0, 0]], atol=1e-3)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda gp: gp().fit(np.arange(10**5), np.arange(10**5)), "fit_surface"),
        (lambda gp: gp().fit([0, 1], [0, 1]).sample(np.arange(10**5)), "limit of 5,000"),
        (lambda gp: gp().fit([0, 1], [0, np.nan]), "finite"),
        (lambda gp: gp().fit([0, 1], np.ma.masked_equal([0, 1], 1)), "unmasked"),
        (lambda gp: gp().fit([0, 1], [0, 1, 2]), "one number for each row"),
        (lambda gp: gp().fit([], []), "at least one"),
        (lambda gp: gp(noise=[1, 2, 3]).fit([0, 1], [0, 1]), "each of the 2 samples"),
        (lambda gp: gp().fit([0, 1], [0, 1]).predict([[0, 1]]), r"\(n, 1\)"),
        (lambda gp: gp().predict([0]), "call fit"),
        (lambda gp: gp(2), "smoothness"),
        (lambda gp: gp(length=0), "above 0"),
        (lambda gp: gp(noise=-1), "0 or more"),
        (lambda gp: gp(prior={"range": (1, 1)}), "prior maps"),
    ],
)
def test_refusals_name_the_cause(call, words):
    with pytest.raises(ValueError, match=words):
        call(pf.GaussianProcess)
