"""Bring 5 x 5 neighbourhoods to one standard pose: turned, flipped, negated and scaled.

Each column of a matrix is one neighbourhood, so that each lane of a vector takes its own pose.
"""

import numpy as np

from ...runtime.checks import check_shape
from ...runtime.compile import helper, inline, kernel
from ...runtime.simd import LANES, Vector, aligned_zeros, if_less, load, padded, splat, sqrt, store

RADIUS, PIXELS, BLOCK = 2, 25, 16
# Rows of a matrix of features, after the pixels: their energy, ones, and what undoes the pose.
ENERGY, ONE, CONTRAST, _TURNS, ROWS = 25, 26, 27, 28, 32


def _swaps(side: int) -> np.ndarray:
    """(3, pairs, 2): the places of a square that change over in two flips and a transpose."""
    places = np.arange(side**2).reshape(side, side)
    pairs = [
        np.dstack([places, to])[places < to] for to in (places[::-1], places[:, ::-1], places.T)
    ]
    return np.array([np.pad(each, [(0, len(pairs[0]) - len(each)), (0, 0)]) for each in pairs])


def _stencils() -> np.ndarray:
    """Weights of a neighbourhood's features, mean, two slopes and curvature."""
    y, x = np.indices((5, 5)).reshape(2, -1) - RADIUS
    wide, narrow = np.exp(-(y**2 + x**2) / 4.5), np.exp(-(y**2 + x**2) / 2)
    ring = narrow * (y**2 + x**2)
    wide /= np.linalg.norm(wide)
    curvature = narrow / narrow.sum() - ring / ring.sum()
    return np.array([wide, wide**2, narrow * y, narrow * x, curvature], np.float32)


_NEIGHBOUR_SWAPS, _BLOCK_SWAPS, _STENCILS = _swaps(5), _swaps(4), _stencils()


def posed(
    pixels: np.ndarray, blocks: np.ndarray, softening: float
) -> tuple[np.ndarray, np.ndarray]:
    """The (N, ROWS) features of (N, 25) neighbourhoods, and their (N, 16) blocks posed alike."""
    check_shape(pixels, None, PIXELS)
    check_shape(blocks, len(pixels), BLOCK)
    count = len(pixels)
    features, targets = aligned_zeros(ROWS, padded(count)), aligned_zeros(BLOCK, padded(count))
    features[:PIXELS, :count], targets[:, :count] = pixels.T, blocks.T
    _pose(features, softening, targets)
    return features.T[:count].copy(), (targets / features[CONTRAST]).T[:count].copy()


@kernel
def _pose(features: np.ndarray, softening: float, blocks: np.ndarray) -> None:
    describe(features, softening)
    for turn in range(3):
        _turn(blocks, _BLOCK_SWAPS[turn], features, turn)


@helper
def describe(features: np.ndarray, softening: float) -> None:
    """Replace the pixels in the first rows by features, and fill the other rows."""
    step = features.shape[1]
    for at in range(0, step, LANES):
        mean, curvature = _weighed(features, at, 1), _weighed(features, at, 4)
        sign, energy = if_less(curvature, 0.0, -1.0, 1.0), splat(0.0)
        down, right = _weighed(features, at, 2), _weighed(features, at, 3)
        for i in range(PIXELS):
            feature = (load(features, i * step + at) - mean) * _STENCILS[0, i]
            store(features, i * step + at, feature)
            energy += feature * feature
        contrast = sign * (sqrt(energy) + softening)
        shrinking = 1.0 / contrast
        for i in range(PIXELS):
            store(features, i * step + at, load(features, i * step + at) * shrinking)
        # A turn is taken where its row is negative.
        turns = sign * down, sign * right, right * right - down * down
        rest = (energy * shrinking * shrinking, splat(1.0), contrast, *turns)
        for i, row in enumerate(rest):
            store(features, (ENERGY + i) * step + at, row)
    for turn in range(3):
        _turn(features, _NEIGHBOUR_SWAPS[turn], features, turn)


@inline
def turn_back(blocks: np.ndarray, features: np.ndarray) -> None:
    """Undo the turns on 4 x 4 blocks. They still lack their contrast."""
    for turn in range(2, -1, -1):
        _turn(blocks, _BLOCK_SWAPS[turn], features, turn)


@inline
def _weighed(features: np.ndarray, at: int, stencil: int) -> Vector:
    total = splat(0.0)
    for i in range(PIXELS):
        total += load(features, i * features.shape[1] + at) * _STENCILS[stencil, i]
    return total


@helper
def _turn(squares: np.ndarray, swaps: np.ndarray, features: np.ndarray, turn: int) -> None:
    step = features.shape[1]
    for at in range(0, step, LANES):
        # Products, since LLVM would make masked stores of a choice, which are slow on AMD.
        taken = if_less(load(features, (_TURNS + turn) * step + at), 0.0, 1.0, 0.0)
        left = 1.0 - taken
        for pair in range(len(swaps)):
            here, there = swaps[pair, 0] * step + at, swaps[pair, 1] * step + at
            first, second = load(squares, here), load(squares, there)
            store(squares, here, taken * second + left * first)
            store(squares, there, taken * first + left * second)
