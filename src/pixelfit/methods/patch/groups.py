"""Move groups of patches between the canvas and the rows of a matrix."""

import numpy as np

from ...runtime.compile import helper
from ...runtime.simd import LANES, keep_first, load, load_half, splat, store, store_half


@helper
def gather(
    image: np.ndarray, members: np.ndarray, runs: np.ndarray, length: int, patches: np.ndarray
) -> None:
    """Row j of `patches` becomes the patch at `members[j]`, followed by zeros."""
    for number, run in enumerate(runs):
        for j in range(len(members)):
            part = keep_first(load_half(image, members[j] + run), length)
            store_half(patches, j * patches.shape[1] + number * length, part)


@helper
def centre(patches: np.ndarray, count: int, size: int, mean: np.ndarray) -> None:
    """Take the mean patch off the first `count` rows, and keep it."""
    step = patches.shape[1]
    for at in range(0, size, LANES):
        total = splat(0.0)
        for j in range(count):
            total += load(patches, j * step + at)
        total /= count
        store(mean, at, total)
        for j in range(count):
            store(patches, j * step + at, load(patches, j * step + at) - total)


@helper
def scatter(
    patches: np.ndarray,
    members: np.ndarray,
    runs: np.ndarray,
    length: int,
    sums: np.ndarray,
) -> None:
    """Add the rows of `patches` to the canvas."""
    for j in range(len(members)):
        at, corner = j * patches.shape[1], members[j]
        for run in runs:
            part = keep_first(load_half(patches, at), length)
            store_half(sums, corner + run, load_half(sums, corner + run) + part)
            at += length
