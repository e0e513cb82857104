"""Regress groups whose every pixel was observed, with noise."""

import numpy as np

from ...runtime.compile import helper, kernel
from ...runtime.linalg import invert, multiply, transpose
from ...runtime.simd import LANES, load, store
from .groups import centre, gather, scatter


@kernel
def shrink_groups(
    data: np.ndarray,
    guide: np.ndarray,
    variance: np.ndarray,
    matches: np.ndarray,
    runs: np.ndarray,
    length: int,
    taper: np.ndarray,
    whitener: np.ndarray,
    response: np.ndarray,
    knobs: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
    weights: np.ndarray,
) -> None:
    count, size = matches.shape[1], len(runs) * length
    patches, guides, turned, gram = scratch[0], scratch[1], scratch[2], scratch[3]
    gain, spare, result, white = scratch[4], scratch[5], scratch[6], scratch[8]
    mean, weight = scratch[7, 0], scratch[7, 1]
    step = patches.shape[1]
    guided = len(guide) > 0
    across = count <= size
    if knobs[3] > 0:
        across = knobs[3] == 1
    order = count if across else size
    for members in matches:
        noise = np.float32(1e-12)
        for corner in members:
            noise += variance[corner if len(variance) > 1 else 0]
        noise /= count
        model = patches
        if guided:
            gather(guide, members, runs, length, guides)
            centre(guides, count, size, mean)
            model = guides
        gather(data, members, runs, length, patches)
        centre(patches, count, size, mean)
        if len(whitener):
            multiply(model, whitener, white, count, size, size)
            model = white
        transpose(model, turned, count, size)
        if across:
            multiply(model, turned, gram, count, size, count)
        else:
            multiply(turned, model, gram, size, count, size)
        energy = np.float32(0)
        for i in range(order):
            energy += gram[i, i]
        ridge = noise * size * knobs[0]
        if knobs[2] != 0:
            ridge *= (energy / (count * size * noise) + np.float32(1e-6)) ** knobs[2]
        ridge = max(ridge, np.float32(1e-5) * energy)
        _affine(gram, 1 / ridge, np.float32(1), gram, order)
        invert(gram, order)
        _affine(gram, response[0], response[1], gain, order)
        for coefficient in response[2:]:
            multiply(gram, gain, spare, order, order, order)
            _affine(spare, np.float32(1), coefficient, gain, order)
        if across:
            multiply(gain, patches, result, count, count, size)
        else:
            multiply(patches, gain, result, count, size, size)
        freedom = np.float32(0)
        for i in range(order):
            freedom += gain[i, i]
        trust = (1 + max(freedom, np.float32(0))) ** -knobs[1]
        for at in range(0, size, LANES):
            share, level = load(taper, at) * trust, load(mean, at)
            store(weight, at, share)
            for j in range(count):
                store(result, j * step + at, (load(result, j * step + at) + level) * share)
        scatter(result, step, members, runs, length, sums)
        scatter(weight, 0, members, runs, length, weights)


@helper
def _affine(a: np.ndarray, factor: float, diagonal: float, out: np.ndarray, order: int) -> None:
    """out = factor * a + diagonal * I."""
    step = a.shape[1]
    for i in range(order):
        for j in range(0, order, LANES):
            store(out, i * step + j, load(a, i * step + j) * factor)
    for i in range(order):
        out[i, i] += diagonal
