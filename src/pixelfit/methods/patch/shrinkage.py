"""Regress groups whose every pixel was observed, with noise."""

import numpy as np

from ...runtime.compile import helper, kernel
from ...runtime.linalg import invert, multiply, multiply_symmetric, trace, transpose
from ...runtime.simd import LANES, load, store
from .groups import centre, gather, scatter

SCRATCH_MATRICES = 7


@kernel
def shrink_groups(
    image: np.ndarray,
    variance: np.ndarray,
    matches: np.ndarray,
    solved: int,
    runs: np.ndarray,
    length: int,
    taper: np.ndarray,
    response: np.ndarray,
    strength: float,
    adaptivity: float,
    scratch: np.ndarray,
    sums: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Replace each group's centred patches Y by F Y, and add the first `solved` to `sums`.

    With W = (I + Y Y' / ridge)^-1, the posterior mean under the group's own Gaussian has
    F = I - W. `response` is a polynomial in W that does the same with a sharper threshold.
    `variance` is one number, or a canvas of them.
    Each patch counts by `taper` times a number, which is added to `votes` at its corner.
    """
    count, size, step = matches.shape[1], len(runs) * length, scratch.shape[2]
    patches, turned, gram, gain = scratch[0], scratch[1], scratch[2], scratch[3]
    spare, result, mean, noises = scratch[4], scratch[5], scratch[6, 0], scratch[6, 1]
    # Marchenko and Pastur: the largest eigenvalue that unit noise alone gives Y Y'.
    edge = np.float32((np.sqrt(count) + np.sqrt(size)) ** 2)
    for members in matches:
        noise, restored = np.float32(0), members[:solved]
        for j in range(solved):
            noises[j] = variance[members[j] if len(variance) > 1 else 0] + np.float32(1e-12)
            noise += noises[j] / np.float32(solved)
        gather(image, members, runs, length, patches)
        centre(patches, count, size, mean)
        transpose(patches, turned, count, size)
        multiply_symmetric(patches, turned, gram, count, size)
        energy = trace(gram, count)
        contrast = energy / (np.float32(count * size) * noise) + np.float32(1e-6)
        ridge = np.float32(strength) * edge * noise * contrast ** np.float32(adaptivity)
        ridge = max(ridge, np.float32(1e-5) * energy)  # all that float32 can invert
        _affine(gram, np.float32(1) / ridge, np.float32(1), gram, count)
        invert(gram, count)
        _affine(gram, response[0], response[1], gain, count)
        for coefficient in response[2:]:
            multiply_symmetric(gram, gain, spare, count, count)
            _affine(spare, np.float32(1), coefficient, gain, count)
        multiply(gain, patches, result, solved, count, size)
        # The fewer components a group keeps, the less noise is left in it.
        trust = np.float32(1) / (np.float32(1) + max(trace(gain, count), np.float32(0)))
        for j in range(solved):
            # A patch whose noise is unlike the group's was smoothed too much or too little.
            fit = trust * (min(noises[j], noise) / max(noises[j], noise)) ** 2
            votes[members[j]] += fit
            for at in range(0, size, LANES):
                patch = load(result, j * step + at) + load(mean, at)
                store(result, j * step + at, patch * (load(taper, at) * fit))
        scatter(result, restored, runs, length, sums)


@helper
def _affine(a: np.ndarray, factor: float, diagonal: float, out: np.ndarray, order: int) -> None:
    """out = factor * a + diagonal * I."""
    step = a.shape[1]
    for i in range(order):
        for j in range(0, order, LANES):
            store(out, i * step + j, load(a, i * step + j) * factor)
    for i in range(order):
        out[i, i] += diagonal
