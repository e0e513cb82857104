"""Impulses so common that they hide each other. Arrays are (Z, Y, X)."""

import numpy as np

from ...runtime.filters import dilated, gaussian_blur
from .stars_and_lines import DIRECTIONS, either_side, is_star, without_lines
from .surroundings import Surroundings

_NEARBY = 3.5  # the sigma of the window in which shares are taken
_COMMON = 0.013  # the share of lone pixels from which fainter impulses are sought


def salt_and_pepper(values: np.ndarray, known: np.ndarray, least: float) -> np.ndarray:
    """Scattered pixels that share the highest or lowest value around them, and jump to it.

    `least` is the smallest difference that means anything.
    """
    salt, pepper = (known & _is_highest(signed) for signed in (values, -values))
    others = known & ~salt & ~pepper
    total, count = (_sum_of_neighbours(a) for a in (values * others, others.astype(np.float32)))
    miss, judged = np.abs(values - total / np.maximum(count, 1)), count > 0
    usual = _mean_among(miss, others & judged, _NEARBY) + least
    found = np.zeros(values.shape, bool)
    for extreme in (salt, pepper):
        jumps = extreme & (_mean_among(miss, extreme & judged, _NEARBY) > 2.5 * usual)
        loose = without_lines(jumps, extreme, np.zeros_like(values), False)
        # Where they are very common they form long chains by chance, though no solid areas.
        chains = jumps & (_sum_of_neighbours(extreme) < 6)
        common = _share(loose, _NEARBY) > 0.025
        found |= common & (loose | (chains & (_share(chains, _NEARBY) > 0.18)))
    return found


def random_impulses(
    values: np.ndarray, sharp: np.ndarray, around: Surroundings, volume: bool
) -> np.ndarray:
    """Where impulses are common, those of any value among the `sharp` pixels."""
    excess = np.abs(values - around.median)
    steps = [np.abs(values - side) for way in DIRECTIONS for side in either_side(values, way)]
    lone = (excess > 2.7 * around.spread) & (
        np.min(steps, axis=0) > np.maximum(0.4 * excess, 2.5 * around.spread)
    )
    density = _share(lone & sharp, 5)
    common = sharp & (density > _COMMON)
    if not common.any():
        return common
    # The commoner they are, the smaller the miss that more likely comes from one.
    limit = 4.5 * (_COMMON / np.maximum(density, _COMMON)) ** 0.35
    suspects = without_lines(common & (excess > 2 * around.spread), values, around.median, volume)
    repaired = np.where(suspects, around.median, values)
    for _ in range(4):
        prediction = _along_edges(repaired, around.least)
        miss = np.abs(values - prediction)
        usual = _mean_among(miss, ~suspects, 1.7) + around.least
        suspects = common & (miss > limit * usual) & ~is_star(values, repaired, around)
        repaired = np.where(suspects, prediction, values)
    return suspects


def _is_highest(values: np.ndarray) -> np.ndarray:
    """Whether each value is the highest within 7 pixels."""
    return values == dilated(values, (7, 7))


def _sum_of_neighbours(values: np.ndarray) -> np.ndarray:
    return np.sum([side for way in DIRECTIONS for side in either_side(values, way)], axis=0)


def _share(mask: np.ndarray, sigma: float) -> np.ndarray:
    return gaussian_blur(mask.astype(np.float32), (sigma, sigma))


def _mean_among(values: np.ndarray, mask: np.ndarray, sigma: float) -> np.ndarray:
    return gaussian_blur(values * mask, (sigma, sigma)) / (_share(mask, sigma) + np.float32(1e-9))


def _along_edges(values: np.ndarray, least: float) -> np.ndarray:
    """Each pixel from its neighbours, in the directions that predict best around it."""
    predictions = np.array(
        [np.add(*either_side(values, direction)) / 2 for direction in DIRECTIONS]
    )
    errors = gaussian_blur(np.abs(predictions - values), (1.2, 1.2)) + np.float32(least)
    weights = (errors.min(axis=0) / errors) ** 4
    return (weights * predictions).sum(axis=0) / weights.sum(axis=0)
