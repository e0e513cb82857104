"""Dense motion between two frames: combined local and global flow, from coarse to fine.

The energy is that of Bruhn, Weickert and Schnörr: a robust mismatch pooled over a small window,
plus the total variation of the flow.
"""

from collections.abc import Callable
from functools import lru_cache
from math import prod

import numpy as np

from ..observation.sampling import Sampling
from ..runtime.compile import kernel, plain
from ..runtime.filters import gaussian_blur
from ..runtime.simd import LANES, load, maximum, store
from ..runtime.threads import parallel_map
from .relaxation import FLOOR, MISMATCH, linearised, relax, with_rim
from .warping import inside as inside
from .warping import read, spline
from .warping import warp as warp

_COARSEST = 8  # the pyramid stops before the shorter side falls below this
_SEARCHED = 64  # levels with a shorter side below this are searched for fast objects
_FAILURE = 8.0  # a local mean mismatch, in normalised units, that starts the search
_WINDOW = 1.0  # sigma of the window over which a pixel's evidence is pooled
_LENDERS = ((0, 0), (-6, 0), (6, 0), (0, -6), (0, 6))
_BATCH = 2**16  # pixels of frames that are worked on together: few calls, yet within the cache


def estimate_flow(a: np.ndarray, b: np.ndarray, halvings: int = 0) -> np.ndarray:
    """The (2, ..., Y, X) flow for which `b[y + flow[0], x + flow[1]]` is about `a[y, x]`.

    The frames are normalised and finite, and may be stacks. With `halvings` the flow is that of
    the frames halved so many times, as far as they can be; `on_grid` brings it to any other size.
    """
    pairs = np.stack([a, b], dtype=np.float32).reshape(2, -1, *a.shape[-2:])
    levels = [pairs]
    while min(levels[-1].shape[2:]) >= 2 * _COARSEST:
        levels.append(_halving(levels[-1].shape[2:]).forward(levels[-1]))
    flow = refine_flow(levels[-1][0], levels[-1][1], np.zeros_like(levels[-1]), steps=4)
    for first, second in reversed(levels[halvings:-1]):
        flow = on_grid(flow, first.shape[1:])
        if first.size < a.size:
            flow = _in_batches(_mended, first, second, flow)
        flow = refine_flow(first, second, flow)
    return flow.reshape(2, *a.shape[:-2], *flow.shape[2:])


def on_grid(flow: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A flow for the same frames at a larger size."""
    if flow.shape[-2:] == shape:
        return flow
    scales = np.divide(shape, flow.shape[-2:])
    stretched = flow * scales.astype(np.float32).reshape(2, *(1,) * (flow.ndim - 1))
    return Sampling.of((1, *flow.shape[-2:]), (1, *scales.tolist())).interpolate(stretched)


def refine_flow(
    a: np.ndarray, b: np.ndarray, flow: np.ndarray, steps: int = 2, stiffness: float = 1.0
) -> np.ndarray:
    """Improve a flow that is right to about a pixel.

    A stiffer flow is more exact inside objects and less so at their edges.
    """
    height, width = a.shape[-2:]

    def refined(a: np.ndarray, b: np.ndarray, flow: np.ndarray) -> np.ndarray:
        a, target, flow = with_rim(a), spline(with_rim(b)), with_rim(flow)
        for _ in range(steps):
            terms = linearised(a, read(target, flow), flow, width)
            pooled = gaussian_blur(terms, (_WINDOW, _WINDOW))
            some = np.sort(pooled[MISMATCH, :, 1:-1:4, 1 : width + 1 : 4].reshape(len(a), -1))
            relax(pooled, flow, stiffness * np.sqrt(some[:, some.shape[1] // 2] + FLOOR**2))
        return flow[..., 1 : height + 1, 1 : width + 1]

    a, b = (each.reshape(-1, height, width) for each in (a, b))
    return _in_batches(refined, a, b, flow.reshape(2, -1, height, width)).reshape(flow.shape)


def brightness(values: np.ndarray) -> np.ndarray:
    """The one channel of (C, ...) values on which motion is measured."""
    return values[0] if len(values) == 1 else values.mean(axis=0)


def _in_batches(
    improve: Callable[..., np.ndarray], a: np.ndarray, b: np.ndarray, flow: np.ndarray
) -> np.ndarray:
    count = max(_BATCH // prod(a.shape[1:]), 1)
    parts = [slice(first, first + count) for first in range(0, len(a), count)]
    return np.concatenate(list(parallel_map(lambda z: improve(a[z], b[z], flow[:, z]), parts)), 1)


@lru_cache(maxsize=64)
def _halving(shape: tuple[int, ...]) -> Sampling:
    half = tuple((n + 1) // 2 for n in shape)
    return Sampling.of((1, *half), (1, *(n / h for n, h in zip(shape, half, strict=True))))


def _mended(a: np.ndarray, b: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Mend what coarser levels cannot know, and refining cannot reach."""
    target = spline(b)
    if min(a.shape[1:]) < _SEARCHED:
        costs = gaussian_blur(np.abs(read(target, flow) - a) * inside(flow), (2.5, 2.5))
        for z, cost in enumerate(costs):
            if cost.max() > _FAILURE:
                _search(a[z], b[z], cost, flow[:, z])
    return _borrowed(a, b, target, flow)


def _search(a: np.ndarray, b: np.ndarray, cost: np.ndarray, flow: np.ndarray) -> None:
    """Where the flow fails, try every whole shift: small fast objects vanish at coarser levels."""
    failed = cost > max(_FAILURE, 2 * np.median(cost))
    if not failed.any():
        return
    # Shifts are judged for cells of 2 x 2 pixels.
    box = tuple(slice(max(at.min() - 6, 0), at.max() + 7) for at in np.nonzero(failed))
    part, own = flow[:, *box], plain(a[box])
    top, left, (height, width) = box[0].start, box[1].start, own.shape
    around = np.pad(b, LANES // 2, "edge")[top : top + height + LANES, left : left + width + LANES]
    misses = np.zeros((-(-height // 2), -(-width // 2), LANES**2), np.float32)
    _add_misses(own, plain(around), misses)
    costs = gaussian_blur(misses, (1.2, 1.2, 0))
    best = costs.argmin(axis=2)
    least = np.take_along_axis(costs, best[..., None], 2)[..., 0]
    cells = np.ix_(np.arange(height) // 2, np.arange(width) // 2)
    better = least[cells] < np.float32(0.8) * cost[box] - 1
    part[:, better] = np.array(np.divmod(best[cells][better], LANES)) - LANES // 2


@kernel
def _add_misses(own: np.ndarray, around: np.ndarray, misses: np.ndarray) -> None:
    """Each cell's mean absolute difference from `around`, under 16 x 16 shifts."""
    height, width = own.shape
    for y in range(2 * misses.shape[0]):
        for x in range(2 * misses.shape[1]):
            row, column = min(y, height - 1), min(x, width - 1)
            cell = (y // 2 * misses.shape[1] + x // 2) * LANES
            for dy in range(LANES):
                miss = load(around, (row + dy) * around.shape[1] + column) - own[row, column]
                at = (cell + dy) * LANES
                store(misses, at, load(misses, at) + 0.25 * maximum(miss, 0.0 - miss))


def _borrowed(a: np.ndarray, b: np.ndarray, target: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Each pixel takes a neighbour's flow, or none, if that matches clearly better.

    Coarse levels smear the flow across the edges of objects, further than refining can mend.
    """
    (height, width), reach = a.shape[1:], np.max(_LENDERS)
    around = np.pad(flow, [(0, 0), (0, 0), (reach, reach), (reach, reach)], "edge")
    candidates = [around[..., y : y + height, x : x + width] for y, x in np.add(_LENDERS, reach)]
    moved = np.stack([*(read(target, candidate) for candidate in candidates), b])
    costs = gaussian_blur(np.abs(moved - a), (1.5, 1.5))
    least, flow = np.float32(0.9) * costs[0], flow.copy()
    for candidate, cost in zip([*candidates[1:], np.zeros(())], costs[1:], strict=True):
        np.copyto(flow, candidate, where=cost < least)
        least = np.minimum(cost, least)
    return flow
