from itertools import product

import numpy as np
import pytest

from pixelfit.methods.kernel.fit import Field, Window, fit, fit_across_gaps
from pixelfit.methods.kernel.polynomial import powers


def monomials(offsets, order):
    return np.prod(offsets[:, None] ** powers(offsets.shape[1], order), axis=2)


def dense_fit(field, window, point, channel):
    """Weighted least squares over every sample, in float64."""
    axes, shape = len(window.widths), field.values.shape[1:]
    offsets = (np.indices(shape).reshape(3, -1).T - point)[:, -axes:]
    scaled = offsets / window.widths
    matrices = field.matrices.reshape(axes, axes, -1)
    weights = np.exp(-np.einsum("ni,ijn,nj->n", scaled, matrices, scaled) / 2)
    weights *= field.weights[channel % len(field.weights)].ravel()
    design = monomials(offsets, window.order)
    sizes = monomials(np.square([window.widths]), window.order)[0]
    penalty = window.ridge * weights.sum() * np.diag(np.r_[0, sizes[1:]])
    weighted = design.T * weights
    return np.linalg.solve(weighted @ design + penalty, weighted @ field.values[channel].ravel())


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize(("shape", "masks"), [((1, 9, 21), 1), ((1, 9, 21), 2), ((6, 7, 18), 1)])
def test_agrees_with_a_dense_weighted_solve(shape, masks, order):
    random, axes = np.random.default_rng(0), 2 + (shape[0] > 1)
    roots = np.eye(axes)[..., None, None, None] + random.normal(0, 0.15, (axes, axes, *shape))
    field = Field(
        random.normal(0, 50, (2, *shape)).astype("f4"),
        (random.random((masks, *shape)) * (random.random(shape) < 0.8)).astype("f4"),
        np.einsum("ik...,jk...->ij...", roots, roots).astype("f4"),
    )
    window = Window((1.2, 1.6, 1.4)[-axes:], (24,) * axes, order, ridge=0.01)
    positions = [np.linspace(0, n - 1, int(n * 1.7)) for n in shape]
    found = fit(field, window, order, positions).coefficients
    for _ in range(15):
        index, channel = [random.integers(len(p)) for p in positions], random.integers(2)
        point = [places[i] for places, i in zip(positions, index, strict=True)]
        expected = dense_fit(field, window, point, channel)
        np.testing.assert_allclose(found[(slice(None), channel, *index)], expected, atol=0.01)


@pytest.mark.parametrize(("shape", "order"), list(product([(1, 12, 19), (7, 8, 9)], [0, 1, 2])))
def test_reproduces_polynomials_and_their_derivatives(shape, order):
    random, axes = np.random.default_rng(1), 2 + (shape[0] > 1)
    value, slope = 3.0, random.normal(size=axes) * (order > 0)
    curve = np.triu(random.normal(0, 0.2, (axes, axes))) * (order > 1)

    def truth(grids):
        x = np.stack(grids[-axes:], axis=-1)
        terms = [value + x @ slope + np.sum(x @ curve * x, axis=-1)]
        terms += list(np.moveaxis(slope + x @ (curve + curve.T), -1, 0))
        return np.stack(terms + [c + 0 * terms[0] for c in curve[np.triu_indices(axes)]])

    known = random.random((1, *shape)) < 0.8
    values = np.where(known, truth(np.indices(shape))[0], 0).astype("f4")
    positions = [np.linspace(0, n - 1, 2 * n - n // 3 - 1) for n in shape]
    window = Window((1.5,) * axes, (5,) * axes, order)
    found = fit(Field(values, known.astype("f4")), window, 2, positions).coefficients[:, 0]
    np.testing.assert_allclose(found, truth(np.meshgrid(*positions, indexing="ij")), atol=5e-3)


def test_reweighting_reaches_the_least_absolute_deviations():
    from sklearn.linear_model import QuantileRegressor

    random = np.random.default_rng(2)
    values = np.add.outer(np.arange(7.0), 2 * np.arange(7.0)) + random.standard_cauchy((7, 7))
    window = Window((2.0, 2.0), (9, 9), reweightings=300, corner=1e-3)
    found = fit(Field(values.astype("f4")[None, None]), window, 2).coefficients[:, 0, 0, 3, 3]
    offsets = np.indices((7, 7)).reshape(2, -1).T - 3.0
    weights = np.exp(-np.sum(offsets**2, axis=1) / 8)
    exact = QuantileRegressor(alpha=0, fit_intercept=False)
    exact.fit(monomials(offsets, 2), values.ravel(), weights)
    np.testing.assert_allclose(found, exact.coef_, atol=0.02)


def test_windows_widen_until_they_span_a_hole():
    plane = np.add.outer(np.arange(40.0), np.arange(40.0)).astype("f4")[None, None]
    known = np.ones_like(plane)
    known[..., 12:27, 12:27] = 0
    found = fit_across_gaps(Field(plane * known, known), Window((0.6, 0.6), (2, 2), order=1))
    assert np.sqrt(np.mean((found.value - plane) ** 2)) < 0.2


def test_a_window_follows_motion_larger_than_itself():
    scene = np.random.default_rng(3).normal(0, 50, (30, 70)).astype("f4")
    frames = np.stack([np.roll(scene, (4 * t, -7 * t), (0, 1)) for t in (-1, 0, 1)])[None]
    motion = np.zeros((3, 3, 3, 30, 70), "f4")
    motion[1] = np.array([[-4, 7, 1], [0, 0, 0], [4, -7, 1]])[..., None, None]
    frames[0, 1] = 0  # so the answer can only come from the other frames
    found = fit(Field(frames, motion=motion), Window((0.2, 0.2), (1, 1), order=0)).value
    np.testing.assert_allclose(found[0, 1, 4:-4], scene[4:-4], atol=0.01)


def test_too_few_samples_give_tame_values():
    random = np.random.default_rng(4)
    for shape, share in product([(1, 60, 60), (12, 12, 40)], [0.01, 0.05]):
        values = random.uniform(-1, 1, (1, *shape)).astype("f4")
        axes, known = 2 + (shape[0] > 1), random.random(values.shape) < share
        found = fit(Field(values, known.astype("f4")), Window((1.0,) * axes, (3,) * axes))
        assert (found.support > 0).all()
        assert np.abs(found.value[found.support > 0.4]).max() < 4
