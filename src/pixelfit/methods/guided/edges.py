"""Edges that follow the guide's: means over the neighbours that look alike in both images."""

import numpy as np

from ...runtime.checks import check_shape
from ...runtime.compile import kernel, plain

# Differences, in normalised units, at which a neighbour begins to count less.
_IN_GUIDE, _IN_ESTIMATE = 20.0, 12.0
_TAPS = 3  # on either side


def among_the_alike(
    values: np.ndarray, estimate: np.ndarray, guide: np.ndarray, sigma: float
) -> np.ndarray:
    """Weighted means of (C, Z, Y, X) values within each slice, over about `sigma` pixels."""
    check_shape(estimate, *values.shape)
    check_shape(guide, None, *values.shape[1:])
    step = max(round(2 * sigma / _TAPS), 1)
    offsets = step * np.arange(-_TAPS, _TAPS + 1)
    nearness = np.exp(-0.5 * np.square(offsets / sigma)).astype(np.float32)
    rims = [(0, 0), (0, 0), (step * _TAPS,) * 2, (step * _TAPS,) * 2]
    scaled = values, estimate / (_IN_ESTIMATE * len(estimate) ** 0.5), guide / _IN_GUIDE
    out = np.zeros(values.shape, np.float32)
    _weighted_means(*(plain(np.pad(each, rims, "edge")) for each in scaled), nearness, step, out)
    return out


@kernel
def _weighted_means(
    values: np.ndarray,
    estimate: np.ndarray,
    guide: np.ndarray,
    nearness: np.ndarray,
    step: int,
    out: np.ndarray,
) -> None:
    channels, depth, height, width = out.shape
    rim, one = step * (len(nearness) // 2), np.float32(1)
    weight, apart = np.empty(width, np.float32), np.empty(width, np.float32)
    total = np.empty(width, np.float32)
    for z in range(depth):
        for y in range(height):
            total[:] = 0
            for i in range(len(nearness)):
                for j in range(len(nearness)):
                    row, column, near = y + i * step, j * step, nearness[i] * nearness[j]
                    weight[:] = one
                    apart[:] = one
                    for c in range(len(guide)):
                        here, there = guide[c, z, y + rim, rim:], guide[c, z, row, column:]
                        for x in range(width):
                            weight[x] += (here[x] - there[x]) * (here[x] - there[x])
                    for c in range(channels):
                        here, there = estimate[c, z, y + rim, rim:], estimate[c, z, row, column:]
                        for x in range(width):
                            apart[x] += (here[x] - there[x]) * (here[x] - there[x])
                    for x in range(width):
                        weight[x] = near / (weight[x] * weight[x] * apart[x])
                        total[x] += weight[x]
                    for c in range(channels):
                        sums, there = out[c, z, y], values[c, z, row, column:]
                        for x in range(width):
                            sums[x] += weight[x] * there[x]
            for c in range(channels):
                for x in range(width):
                    out[c, z, y, x] /= total[x]
