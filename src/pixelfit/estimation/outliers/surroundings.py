"""What lies around each pixel, by medians that outliers cannot move. Arrays are (Z, Y, X)."""

from dataclasses import dataclass

import numpy as np

from ...runtime.checks import check_shape
from ...runtime.compile import inline, kernel, plain
from ...runtime.filters import dilated, gaussian_blur
from ...runtime.simd import LANES, aligned_zeros, load, maximum, minimum, store

_RADIUS = 2
_RUN = 2 * LANES


@dataclass(frozen=True, eq=False)
class Surroundings:
    median: np.ndarray  # of 5 x 5 pixels
    sky: np.ndarray  # the same of every second pixel, which a small star does not raise
    spread: np.ndarray  # the standard deviation about `median`
    least: float  # the smallest difference that means anything

    @classmethod
    def of(cls, values: np.ndarray, known: np.ndarray, least: float) -> "Surroundings":
        median = local_median(values)
        spread = 1.5 * gaussian_blur(local_median(np.abs(values - median)), (1.5, 1.5))
        # On a steady slope each value is its own median, which says nothing of the noise.
        spread = np.maximum(spread, 0.04 * (dilated(median, (1, 1)) + dilated(-median, (1, 1))))
        if not known.all():  # the guesses in gaps are too smooth
            spread /= np.maximum(gaussian_blur(known.astype(np.float32), (2, 2)), 0.2) ** 2
        return cls(median, local_median(values, 2), np.maximum(spread, np.float32(least)), least)


def local_median(values: np.ndarray, step: int = 1) -> np.ndarray:
    """The median of 5 x 5 pixels `step` apart, with mirrored edges."""
    check_shape(values, None, None, None)
    reach, width = _RADIUS * step, values.shape[2]
    margins = (0, 0), (reach, reach), (reach, reach + -width % _RUN)
    out = np.empty((*values.shape[:2], width + -width % _RUN), np.float32)
    window = aligned_zeros((2 * _RADIUS + 1) ** 2, _RUN)
    _medians(plain(np.pad(values, margins, "reflect")), step, window, out)
    return plain(out[..., :width])


@kernel
def _medians(padded: np.ndarray, step: int, window: np.ndarray, out: np.ndarray) -> None:
    """Sort half of each window by exchanges, which a run of windows can make at once."""
    side, count, row = 2 * _RADIUS + 1, len(window), padded.shape[2]
    for z in range(len(out)):
        for y in range(out.shape[1]):
            for x in range(0, out.shape[2], _RUN):
                corner = (z * padded.shape[1] + y) * row + x
                for i in range(count):
                    at = corner + (i // side * row + i % side) * step
                    store(window, _run(i * _RUN), load(padded, _run(at)))
                # Each round drops the least. The rest move down a place: storing where it has just
                # loaded, LLVM would use masked stores, which are slow on AMD's processors.
                for left in range(count, count // 2, -1):
                    least = load(window, _run(0))
                    for j in range(1, left):
                        other = load(window, _run(j * _RUN))
                        store(window, _run((j - 1) * _RUN), maximum(least, other))
                        least = minimum(least, other)
                store(out, _run((z * out.shape[1] + y) * out.shape[2] + x), least)


@inline
def _run(first: int) -> tuple[int, int]:
    return first, first + LANES
