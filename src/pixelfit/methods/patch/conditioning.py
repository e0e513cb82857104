"""Regress groups with gaps: each patch is conditioned on its own known pixels."""

import numpy as np

from ...runtime.compile import helper, kernel
from ...runtime.linalg import multiply, transpose
from ...runtime.simd import LANES, load, load_one, maximum, splat, sqrt, store, exp, total
from .groups import centre, gather, scatter


@kernel
def condition_groups(
    estimate: np.ndarray,
    data: np.ndarray,
    noise: np.ndarray,
    matches: np.ndarray,
    solved: int,
    runs: np.ndarray,
    length: int,
    offsets: np.ndarray,
    taper: np.ndarray,
    priors: np.ndarray,
    choice: np.ndarray,
    knobs: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
    weights: np.ndarray,
) -> None:
    count, size = matches.shape[1], len(offsets)
    patches, turned, covariance, factor = scratch[0], scratch[1], scratch[2], scratch[3]
    result, weight, weighted = scratch[4], scratch[5], scratch[6]
    mean, variance, spread = scratch[7, 0], scratch[7, 1], scratch[7, 2]
    step = patches.shape[1]
    known = np.empty(size + 1, np.int64)
    for members in matches:
        gather(estimate, members, runs, length, patches)
        centre(patches, count, size, mean)
        norm = np.float32(0)
        for j in range(count):
            share = 1 / (1 + knobs[4] * j)
            norm += share
            for at in range(0, size, LANES):
                store(weighted, j * step + at, load(patches, j * step + at) * share)
        transpose(weighted, turned, count, size)
        multiply(turned, patches, covariance, size, count, size)
        energy = np.float32(0)
        for i in range(size):
            energy += covariance[i, i]
        energy /= norm * size
        amount = knobs[0] * (energy / 100 + np.float32(1e-6)) ** knobs[2]
        prior = priors[choice[members[0]] if len(choice) else 0]
        for i in range(size):
            for at in range(i * step, i * step + size, LANES):
                store(covariance, at, load(covariance, at) * (1 / norm) + load(prior, at) * amount)
            spread[i] = covariance[i, i]
        for j in range(min(solved, count)):
            corner, found = members[j], 0
            for i in range(size):
                known[found] = i
                found += noise[corner + offsets[i]] >= 0
            own = knobs[1] / (1 + knobs[4] * j) / norm
            for at in range(0, size, LANES):
                mine = load(patches, j * step + at)
                store(result, j * step + at, load(mean, at))
                store(variance, at, load(spread, at) - mine * mine * own)
            for i in range(found if found < size or knobs[6] else 0):
                pixel = known[i]
                place = corner + offsets[pixel]
                doubt = (
                    max(variance[pixel], np.float32(0))
                    + noise[place]
                    + np.float32(1e-5) * spread[pixel]
                )
                scale = 1 / np.sqrt(doubt)
                surprise = (data[place] - result[j, pixel]) * scale
                left_out = patches[j, pixel] * own
                for at in range(0, size, LANES):
                    row = (
                        load(covariance, pixel * step + at)
                        - load(patches, j * step + at) * left_out
                    )
                    for earlier in range(i):
                        row -= load(factor, earlier * step + at) * load_one(
                            factor, earlier * step + pixel
                        )
                    row *= scale
                    store(factor, i * step + at, row)
                    store(result, j * step + at, load(result, j * step + at) + row * surprise)
                    store(variance, at, load(variance, at) - row * row)
            for at in range(0, size, LANES):
                share = load(taper, at) / (maximum(load(variance, at), 0.0) + knobs[5] * amount)
                if knobs[3] == 2:
                    share *= share
                if knobs[3] == 1.5:
                    share *= sqrt(share)
                share *= (found > 0 and (found < size or knobs[6] > 0)) / (1 + knobs[7] * j)
                store(weight, j * step + at, share)
                store(result, j * step + at, load(result, j * step + at) * share)
        scatter(result, step, members[:solved], runs, length, sums)
        scatter(weight, step, members[:solved], runs, length, weights)
