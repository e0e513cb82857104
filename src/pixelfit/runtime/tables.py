"""Looking whole images up in a table."""

import numpy as np

from .checks import check_shape
from .compile import kernel, plain

_RUN = 256


def interpolated(values: np.ndarray, knots: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`np.interp` of finite values, in float32. It is faster, since its search never branches."""
    check_shape(knots, max(len(knots), 2))
    check_shape(table, len(knots))
    steps, out = np.diff(knots), np.empty(values.shape, np.float32)
    slopes = np.divide(np.diff(table), steps, out=np.zeros(len(steps)), where=steps > 0)
    lines = np.array([knots[:-1], table[:-1], slopes], float)
    _look_up(plain(values).ravel(), lines, float(knots[-1]), out.reshape(-1))
    return out


@kernel
def _look_up(values: np.ndarray, lines: np.ndarray, last: float, out: np.ndarray) -> None:
    """`lines` holds each piece's start, its value there and its slope."""
    pieces = np.empty(_RUN, np.uint64)
    for first in range(0, len(values), _RUN):
        run, count = values[first : first + _RUN], np.uint64(lines.shape[1])
        for i in range(len(run)):
            pieces[i] = 0
        # Each step is taken for a whole run, so that no search waits for its own last step.
        while count > 1:
            half = count >> np.uint64(1)
            for i in range(len(run)):
                pieces[i] += half * np.uint64(lines[0, pieces[i] + half] <= run[i])
            count -= half
        for i in range(len(run)):
            piece = pieces[i]
            beyond = max(min(run[i], last) - lines[0, piece], 0.0)
            out[first + i] = lines[1, piece] + lines[2, piece] * beyond
