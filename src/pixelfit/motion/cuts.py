"""Scene cuts: steps between frames that neither motion nor noise explains."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..runtime.compile import kernel, plain
from ..runtime.filters import gaussian_blur
from .flow import brightness, estimate_flow
from .warping import warp

_CELLS = 2500  # of a thumbnail, roughly
_FEWEST_CELLS = 48
_UNEXPLAINED = 0.55  # the share of two frames' detail that must differ at a cut
_NOISE_AREA = 4  # pixels over which a camera's noise may be correlated
_TRACE = 0.25  # a squared difference too small to matter, in normalised units


class _Thumbnail(NamedTuple):
    """(C, Y, X) cells of one frame."""

    means: np.ndarray
    seen: np.ndarray
    doubt: np.ndarray  # the most variance that noise can add to a mean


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
    thumbnails = _thumbnails(values, known) if count > 1 else []
    shown = [z for z, thumbnail in enumerate(thumbnails) if thumbnail.seen.mean() > 0.1]
    pairs = list(pairwise(shown))
    steps = [_step(thumbnails[a], thumbnails[b]) for a, b in pairs]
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


def _step(a: _Thumbnail, b: _Thumbnail) -> _Step:
    seen = a.seen & b.seen
    if seen.any(axis=0).sum() < _FEWEST_CELLS:
        return _Step(0, 0, 0, 0, 0)
    weight = seen.astype(np.float32)

    def mean(cells: np.ndarray) -> np.ndarray:
        return (cells * weight).sum((-2, -1), keepdims=True) / np.maximum(
            weight.sum((-2, -1), keepdims=True), 1
        )

    def power(cells: np.ndarray) -> float:
        return float((np.square(cells) * weight).sum() / weight.sum())

    pair = np.stack([a.means, b.means])
    levels = mean(pair)
    pair -= levels
    # Unrelated scenes often share their broad light and shade, so only detail is compared.
    broad = gaussian_blur(pair * weight, (3, 3)) / (gaussian_blur(weight, (3, 3)) + 1e-6)
    detail = (pair - broad) * weight
    energy, mismatch = power(detail), power(detail[0] - detail[1])
    if mismatch > _UNEXPLAINED / 2 * energy:
        filled = broad + detail
        gain = np.float32(50 / np.sqrt(power(pair)))  # dim scenes are followed as well as any
        flow = estimate_flow(gain * brightness(filled[0]), gain * brightness(filled[1]))
        change = (filled[0] - warp(filled[1], flow)) * weight
        mismatch = min(mismatch, power(change - gaussian_blur(change, (3, 3))))
    doubt = float(mean(a.doubt + b.doubt).mean())
    return _Step(mismatch, energy, doubt, power(levels[0] - levels[1]), power(pair))


def _thumbnails(values: np.ndarray, known: np.ndarray | None) -> list[_Thumbnail]:
    height, width = values.shape[2:]
    side = max(2, round(np.sqrt(height * width / _CELLS)))
    sums = np.zeros((3, len(values), -(-height // side), -(-width // side)), np.float32)
    everywhere, thumbnails = np.ones((height, width), bool), []
    for z in range(values.shape[1]):
        sums[:] = 0
        for channel, plane in enumerate(values[:, z]):
            mask = everywhere if known is None else plain(known[channel, z], bool)
            _add_moments(plain(plane), mask, side, channel, sums)
        count = np.maximum(sums[0], 1)
        means = sums[1] / count
        spread = np.maximum(sums[2] - count * means**2, 0).sum() / max((count - 1).sum(), 1)
        # Scattered known pixels lie too far apart to share their noise.
        doubt = spread * (1 / count + np.float32((_NOISE_AREA - 1) / side**2))
        thumbnails.append(_Thumbnail(means, sums[0] > 0, doubt))
    return thumbnails


@kernel
def _add_moments(
    plane: np.ndarray, known: np.ndarray, side: int, channel: int, sums: np.ndarray
) -> None:
    """Add each cell's count, sum and sum of squares."""
    height, width = plane.shape
    columns = np.empty((3, width), np.float32)
    for row in range(sums.shape[2]):
        columns[:] = 0
        for y in range(row * side, min((row + 1) * side, height)):
            for x in range(width):
                value = plane[y, x] * np.float32(known[y, x])
                columns[0, x] += np.float32(known[y, x])
                columns[1, x] += value
                columns[2, x] += value * value
        for power in range(3):
            for x in range(width):
                sums[power, channel, row, x // side] += columns[power, x]
