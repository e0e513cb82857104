import numpy as np
import pytest

from pixelfit.uncertainty.regression import Clues, Correction


def fitted(count):
    """Errors whose log variance is the guess + 1 + 0.7 x the first feature."""
    random = np.random.default_rng(0)
    guess, useful, useless = random.normal(size=(3, count)).astype(np.float32)
    variance = np.exp(guess + 1 + 0.7 * useful)
    clues = Clues(guess, [useful, useless])
    table = clues.table(random.normal(0, np.sqrt(variance)), np.ones(count, bool))
    return Correction.fit([table]), clues, variance


def test_a_known_law_is_recovered():
    correction, clues, variance = fitted(100_000)
    assert correction.weights == pytest.approx((0.7, 0), abs=0.03)
    assert np.mean(correction.variance(clues) / variance) == pytest.approx(1, abs=0.04)


def test_with_little_evidence_the_guess_stands():
    correction, clues, _ = fitted(3)
    assert np.allclose(correction.variance(clues), np.exp(clues.guess), rtol=0.5)
    assert np.array_equal(Correction.fit([]).variance(clues), np.exp(clues.guess))


def test_a_law_is_not_followed_beyond_what_was_seen():
    correction, clues, _ = fitted(5000)
    far = np.array([clues.features[0].max(), 1000], np.float32)
    at_the_edge, beyond = correction.variance(Clues(0 * far, [far, 0 * far]))
    assert beyond == pytest.approx(at_the_edge, rel=0.5)
