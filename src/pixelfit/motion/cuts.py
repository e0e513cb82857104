"""Scene cuts: steps between frames that neither motion nor noise explains."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..runtime.checks import check_shape
from ..runtime.compile import kernel, plain
from ..runtime.filters import gaussian_blur
from .flow import brightness, estimate_flow
from .warping import warp

_CELLS = 2500  # of a thumbnail, roughly
_FEWEST_CELLS = 48
_UNEXPLAINED = 0.55  # the share of two frames' detail that must differ at a cut
_NOISE_AREA = 4  # pixels over which a camera's noise may be correlated
_TRACE = 0.25  # a squared difference too small to matter, in normalised units


class _Thumbnails(NamedTuple):
    """(Z, C, Y, X) cells of frames."""

    means: np.ndarray
    seen: np.ndarray
    doubt: np.ndarray  # the most variance that noise can add to a mean

    def at(self, frames: np.ndarray) -> "_Thumbnails":
        return _Thumbnails(*(each[frames] for each in self))


class _Step(NamedTuple):
    """Mean squares between two frames."""

    mismatch: float  # of their detail, after motion
    detail: float
    doubt: float
    jump: float  # of their levels
    contrast: float


def shots(values: np.ndarray, known: np.ndarray | None = None) -> list[slice]:
    """The runs of normalised (C, Z, Y, X) frames between cuts.

    Frames with hardly a known pixel go with the nearest frame that has some.
    """
    count = values.shape[1]
    thumbnails = _thumbnails(values, known)
    shown = np.flatnonzero(thumbnails.seen.mean(axis=(1, 2, 3)) > 0.1)
    if len(shown) < 2:
        return [slice(0, count)]
    pairs = pairwise(shown.tolist())
    steps = _steps(thumbnails.at(shown[:-1]), thumbnails.at(shown[1:]))
    cuts = [
        (a + b + 1) // 2
        for i, (a, b) in enumerate(pairs)
        if _is_cut(steps[i], steps[max(i - 2, 0) : i] + steps[i + 1 : i + 3])
    ]
    return [slice(*ends) for ends in pairwise([0, *cuts, count])]


def _is_cut(step: _Step, around: list[_Step]) -> bool:
    usual = _Step(*np.median(around, axis=0)) if around else _Step(np.inf, 0, 0, 0, 0)
    noise = min(step.doubt, usual.mismatch) + _TRACE
    new_detail = step.mismatch - noise > max(_UNEXPLAINED * (step.detail - noise), noise)
    new_level = step.jump > max(4 * step.contrast, 25 * usual.jump, noise)
    return new_detail or new_level


def _steps(a: _Thumbnails, b: _Thumbnails) -> list[_Step]:
    weight = (a.seen & b.seen).astype(np.float32)

    def mean(cells: np.ndarray) -> np.ndarray:
        total = np.maximum(weight.sum((-2, -1), keepdims=True), 1)
        return (cells * weight).sum((-2, -1), keepdims=True) / total

    def power(cells: np.ndarray) -> np.ndarray:
        """For each step; that of a pair is the sum of its frames'."""
        sums = (np.square(cells) * weight).sum((-3, -2, -1)).reshape(-1, len(weight)).sum(axis=0)
        return sums / np.maximum(weight.sum((1, 2, 3)), 1)

    pair = np.stack([a.means, b.means])
    levels = mean(pair)
    pair -= levels
    # Unrelated scenes often share their broad light and shade, so only detail is compared.
    broad = gaussian_blur(pair * weight, (3, 3)) / (gaussian_blur(weight, (3, 3)) + 1e-6)
    detail = (pair - broad) * weight
    energy, contrast, mismatch = power(detail), power(pair), power(detail[0] - detail[1])
    judged = weight.any(axis=1).sum((1, 2)) >= _FEWEST_CELLS
    if (moved := judged & (mismatch > _UNEXPLAINED / 2 * energy)).any():
        first, second = (broad + detail)[:, moved].swapaxes(1, 2)
        gain = 50 / np.sqrt(contrast[moved, None, None])  # dim scenes are followed as well as any
        flow = estimate_flow(gain * brightness(first), gain * brightness(second))
        change = np.zeros_like(weight)
        change[moved] = (first - warp(second, flow)).swapaxes(0, 1) * weight[moved]
        left = power(change - gaussian_blur(change, (3, 3)))
        mismatch = np.where(moved, np.minimum(mismatch, left), mismatch)
    doubt, jump = mean(a.doubt + b.doubt).mean((1, 2, 3)), power(levels[0] - levels[1])
    return [_Step(*row) for row in (judged * [mismatch, energy, doubt, jump, contrast]).T.tolist()]


def _thumbnails(values: np.ndarray, known: np.ndarray | None) -> _Thumbnails:
    channels, frames, height, width = values.shape
    side = max(2, round(np.sqrt(height * width / _CELLS)))
    sums = np.zeros((frames, channels, 3, -(-height // side), -(-width // side)), np.float32)
    everywhere, columns = np.ones((height, width), bool), np.empty((3, width), np.float32)
    for channel, z in np.ndindex(channels, frames):
        mask = everywhere if known is None else plain(known[channel, z], bool)
        check_shape(mask, height, width)
        _add_moments(plain(values[channel, z]), mask, side, columns, sums[z, channel])
    count = np.maximum(sums[:, :, 0], 1)
    means = sums[:, :, 1] / count
    squares = np.maximum(sums[:, :, 2] - count * means**2, 0).sum((1, 2, 3), keepdims=True)
    spread = squares / np.maximum((count - 1).sum((1, 2, 3), keepdims=True), 1)
    # Scattered known pixels lie too far apart to share their noise.
    doubt = spread * (1 / count + np.float32((_NOISE_AREA - 1) / side**2))
    return _Thumbnails(means, sums[:, :, 0] > 0, doubt)


@kernel
def _add_moments(
    plane: np.ndarray, known: np.ndarray, side: int, columns: np.ndarray, sums: np.ndarray
) -> None:
    """Add each cell's count, sum and sum of squares."""
    height, width = plane.shape
    for row in range(sums.shape[1]):
        for x in range(width):
            columns[0, x] = columns[1, x] = columns[2, x] = 0
        for y in range(row * side, min((row + 1) * side, height)):
            for x in range(width):
                value = plane[y, x] * np.float32(known[y, x])
                columns[0, x] += np.float32(known[y, x])
                columns[1, x] += value
                columns[2, x] += value * value
        for power in range(3):
            for cell in range(sums.shape[2]):
                for x in range(cell * side, min((cell + 1) * side, width)):
                    sums[power, row, cell] += columns[power, x]
