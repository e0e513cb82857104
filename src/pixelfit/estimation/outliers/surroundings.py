"""What lies around each pixel, by medians that outliers cannot move. Arrays are (Z, Y, X)."""

from dataclasses import dataclass

import numpy as np

from ...runtime.compile import kernel
from ...runtime.filters import dilated, gaussian_blur

_RADIUS = 2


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
    out, reach = np.empty(values.shape, np.float32), (_RADIUS * step,) * 2
    _medians(np.ascontiguousarray(np.pad(values, [(0, 0), reach, reach], "reflect")), step, out)
    return out


@kernel
def _medians(padded: np.ndarray, step: int, out: np.ndarray) -> None:
    """Sort half of each window by exchanges, which a whole row of windows can make at once."""
    side, width = 2 * _RADIUS + 1, out.shape[2]
    count = side * side
    window, least = np.empty((count, width), np.float32), np.empty(width, np.float32)
    for z in range(len(out)):
        for y in range(out.shape[1]):
            for i in range(count):
                row = padded[z, y + i // side * step, i % side * step :]
                for x in range(width):
                    window[i, x] = row[x]
            for i in range(count // 2 + 1):
                for x in range(width):
                    least[x] = window[i, x]
                for j in range(i + 1, count):
                    for x in range(width):
                        a, b = least[x], window[j, x]
                        least[x], window[j, x] = min(a, b), max(a, b)
            for x in range(width):
                out[z, y, x] = least[x]
