"""Dense motion between two frames, and resampling along it.

A flow is (2, Y, X) float32: how far each pixel moves along Y and along X.
"""

from functools import lru_cache

import numpy as np

from ..runtime.compile import inline, kernel
from ..runtime.filters import gaussian_blur
from .sampling import Sampling

_COARSEST = 8  # the pyramid stops before the shorter side falls below this
_WINDOW = 1.5  # sigma of the window over which a pixel's evidence is pooled
_STIFFNESS = 3.0
_BEND = 0.1  # steeper changes of the flow, in pixels a pixel, count as edges of objects
_FLOOR = 1.0  # mismatches below this, in normalised units, are all equally good
_SWEEPS = 6
_WARPS = 2


def estimate_flow(a: np.ndarray, b: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
    """The flow for which `b[y + flow[0], x + flow[1]]` is about `a[y, x]`.

    The frames are normalised, 2-D and float32. The search runs from coarse to fine, unless a
    `guess` that is right to about a pixel is given.
    """
    pair = np.stack([a, b]).astype(np.float32, copy=False)
    return _coarse_to_fine(pair) if guess is None else _refined(pair, guess.copy())


def warp(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """`image[..., y + flow[0], x + flow[1]]` by cubic interpolation, with edges repeated."""
    planes = np.require(image, np.float32, "CW").reshape(-1, *image.shape[-2:])
    out = np.empty((len(planes), *flow.shape[1:]), np.float32)
    _warp(planes, np.require(flow, np.float32, "CW"), out)
    return out.reshape(*image.shape[:-2], *flow.shape[1:])


def inside(flow: np.ndarray) -> np.ndarray:
    """True where the flow ends within the frame."""
    height, width = flow.shape[1:]
    rows = np.arange(height, dtype=np.float32)[:, None] - (height - 1) / 2
    columns = np.arange(width, dtype=np.float32) - (width - 1) / 2
    return (np.abs(flow[0] + rows) <= height / 2) & (np.abs(flow[1] + columns) <= width / 2)


def brightness(values: np.ndarray) -> np.ndarray:
    """The one channel of (C, ...) values on which motion is measured."""
    return values[0] if len(values) == 1 else values.mean(axis=0)


def _coarse_to_fine(pair: np.ndarray) -> np.ndarray:
    if min(pair.shape[1:]) < 2 * _COARSEST:
        return _refined(pair, _refined(pair, np.zeros_like(pair)))
    halving = _halving(pair.shape[1:])
    coarse = _coarse_to_fine(halving.forward(pair[:, None])[:, 0])
    steps = np.array(halving.scales[1:], np.float32)[:, None, None]
    return _refined(pair, halving.interpolate((coarse * steps)[:, None])[:, 0])


@lru_cache(maxsize=64)
def _halving(shape: tuple[int, ...]) -> Sampling:
    half = tuple((n + 1) // 2 for n in shape)
    return Sampling.of((1, *half), (1, *(n / h for n, h in zip(shape, half, strict=True))))


def _refined(pair: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Combined local and global flow (Bruhn, Weickert and Schnörr), in place."""
    products = np.empty((6, *flow.shape[1:]), np.float32)
    for _ in range(_WARPS):
        _linearise(pair[0], warp(pair[1], flow), flow, products)
        pooled = gaussian_blur(products, (_WINDOW, _WINDOW))
        _relax(pooled, flow, _STIFFNESS, _BEND, _FLOOR, _SWEEPS)
    return flow


@inline
def _cubic_weights(t: float) -> tuple[float, float, float, float]:
    """Keys' kernel at the four samples around a point `t` past the second."""
    half, one = np.float32(0.5), np.float32(1)
    bow = half * t * (one - t)
    first, last = -bow * (one - t), -bow * t
    return first, one - t - first - first + last, t - last - last + first, last


@kernel
def _warp(planes: np.ndarray, flow: np.ndarray, out: np.ndarray) -> None:
    count, height, width = planes.shape
    for y in range(out.shape[1]):
        for x in range(out.shape[2]):
            row = min(max(np.float32(y) + flow[0, y, x], np.float32(0)), np.float32(height - 1))
            column = min(max(np.float32(x) + flow[1, y, x], np.float32(0)), np.float32(width - 1))
            top, left = max(int(row), 0), max(int(column), 0)
            down = _cubic_weights(row - np.float32(top))
            w0, w1, w2, w3 = _cubic_weights(column - np.float32(left))
            x0, x2, x3 = max(left - 1, 0), min(left + 1, width - 1), min(left + 2, width - 1)
            for plane in range(count):
                value = np.float32(0)
                for tap in range(4):
                    at = max(min(top + tap - 1, height - 1), 0)
                    value += down[tap] * (
                        w0 * planes[plane, at, x0]
                        + w1 * planes[plane, at, left]
                        + w2 * planes[plane, at, x2]
                        + w3 * planes[plane, at, x3]
                    )
                out[plane, y, x] = value


@kernel
def _linearise(a: np.ndarray, moved: np.ndarray, flow: np.ndarray, products: np.ndarray) -> None:
    """The terms of each pixel's squared mismatch, as a quadratic in its flow."""
    height, width = a.shape
    quarter, zero = np.float32(0.25), np.float32(0)
    for y in range(height):
        up, down = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            dy = quarter * (a[down, x] - a[up, x] + moved[down, x] - moved[up, x])
            dx = quarter * (a[y, right] - a[y, left] + moved[y, right] - moved[y, left])
            mismatch = a[y, x] - moved[y, x]
            row, column = np.float32(y) + flow[0, y, x], np.float32(x) + flow[1, y, x]
            if not (-0.25 <= row <= height - 0.75 and -0.25 <= column <= width - 0.75):
                dy = dx = mismatch = zero
            target = mismatch + dy * flow[0, y, x] + dx * flow[1, y, x]
            products[0, y, x] = dy * dy
            products[1, y, x] = dy * dx
            products[2, y, x] = dx * dx
            products[3, y, x] = dy * target
            products[4, y, x] = dx * target
            products[5, y, x] = mismatch * mismatch


@kernel
def _relax(
    terms: np.ndarray, flow: np.ndarray, stiffness: float, bend: float, floor: float, sweeps: int
) -> None:
    """Red-black over-relaxation of the robust mismatch plus the flow's total variation."""
    height, width = flow.shape[1:]
    # A rim of links with no strength stands in for tests at the border.
    field = np.zeros((2, height + 2, width + 2), np.float32)
    below = np.zeros((height + 2, width + 2), np.float32)
    beside = np.zeros((height + 2, width + 2), np.float32)
    solver = np.empty((5, height, width), np.float32)
    for y in range(height):
        down = min(y + 1, height - 1)
        for x in range(width):
            right = min(x + 1, width - 1)
            slope = np.float32(bend * bend)
            for axis in range(2):
                here = field[axis, y + 1, x + 1] = flow[axis, y, x]
                slope += (flow[axis, down, x] - here) ** 2 + (flow[axis, y, right] - here) ** 2
            link = np.float32(stiffness) / np.sqrt(slope)
            below[y + 1, x + 1] = link * np.float32(down - y)
            beside[y + 1, x + 1] = link * np.float32(right - x)
    for y in range(height):
        for x in range(width):
            trust = np.float32(1) / np.sqrt(terms[5, y, x] + np.float32(floor * floor))
            links = below[y, x + 1] + below[y + 1, x + 1] + beside[y + 1, x] + beside[y + 1, x + 1]
            yy, xx = trust * terms[0, y, x] + links, trust * terms[2, y, x] + links
            yx = trust * terms[1, y, x]
            inverse = np.float32(1) / max(yy * xx - yx * yx, np.float32(1e-6) * (yy * xx + 1))
            solver[0, y, x], solver[1, y, x] = xx * inverse, -yx * inverse
            solver[2, y, x] = yy * inverse
            solver[3, y, x], solver[4, y, x] = trust * terms[3, y, x], trust * terms[4, y, x]
    for sweep in range(2 * sweeps):
        for y in range(height):
            for x in range((y + sweep) % 2, width, 2):
                pull_y = solver[3, y, x] + _pull(field, 0, below, beside, y + 1, x + 1)
                pull_x = solver[4, y, x] + _pull(field, 1, below, beside, y + 1, x + 1)
                best_y = solver[0, y, x] * pull_y + solver[1, y, x] * pull_x
                best_x = solver[1, y, x] * pull_y + solver[2, y, x] * pull_x
                field[0, y + 1, x + 1] += np.float32(1.7) * (best_y - field[0, y + 1, x + 1])
                field[1, y + 1, x + 1] += np.float32(1.7) * (best_x - field[1, y + 1, x + 1])
    for axis in range(2):
        for y in range(height):
            for x in range(width):
                flow[axis, y, x] = field[axis, y + 1, x + 1]


@inline
def _pull(
    field: np.ndarray, axis: int, below: np.ndarray, beside: np.ndarray, y: int, x: int
) -> float:
    return (
        below[y - 1, x] * field[axis, y - 1, x]
        + below[y, x] * field[axis, y + 1, x]
        + beside[y, x - 1] * field[axis, y, x - 1]
        + beside[y, x] * field[axis, y, x + 1]
    )
