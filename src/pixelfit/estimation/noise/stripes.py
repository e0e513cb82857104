"""The size of stripes along rows and columns.

Stripes are the same from one end of a line to the other, are in every line, and are unrelated from
line to line. A scene's edges are in few lines, and its patterns at few frequencies.
"""

from collections.abc import Sequence

import numpy as np

from ...observation.model import Observation
from ...observation.stripes import line_steps
from .blocks import spread
from .floor import beyond

_MOST_LINES = 1024  # over all channels
_SQUARED_MEDIAN = 0.455  # of a standard normal


def stripe_sizes(windows: Sequence[Observation]) -> np.ndarray | None:
    """The (C, 2) standard deviations of the rows' and the columns' offsets, if there are any."""
    sizes = np.stack([np.sqrt(_variances(windows, across)) for across in (False, True)], axis=1)
    return sizes if sizes.any() else None


def _variances(windows: Sequence[Observation], across: bool) -> np.ndarray:
    channels, ends, lines = len(windows[0].values), [], 0
    for window in windows:
        planes, known = window.values, window.known
        some = spread(planes.shape[1], -(-256 // planes.shape[2 + across]))
        order = (0, 1, 3, 2) if across else (0, 1, 2, 3)
        planes = planes[:, some].transpose(order)
        steps = line_steps(planes, None if known is None else known[:, some].transpose(order))
        if steps is not None and lines * channels < _MOST_LINES:
            ends.append(np.nan_to_num(steps[..., [0, -1]]))
            lines += steps[0, ..., 0].size
            if lines * channels >= _MOST_LINES:
                break
    if not ends:
        return np.zeros(channels)
    # Seen line by line, through a third difference, and then in three bands of frequencies.
    views = [[np.diff(steps, 2, axis=2) / 20**0.5, *_bands(steps)] for steps in ends]
    estimates = []
    for view in zip(*views, strict=True):
        first, last = np.concatenate([v.reshape(channels, -1, 2) for v in view], axis=1).T
        alike, unlike = (
            np.median(np.square(part), axis=0) / (4 * _SQUARED_MEDIAN)
            for part in (first + last, first - last)
        )
        estimates.append(beyond((alike - unlike).clip(0), unlike * 6 / np.sqrt(len(first))))
    return np.minimum(estimates[0], 2 * np.min(estimates[1:], axis=0))


def _bands(steps: np.ndarray) -> list[np.ndarray]:
    """The offsets' Fourier coefficients above the lowest quarter of the frequencies."""
    count = steps.shape[2]
    taper = np.hanning(count + 2)[1:-1, None]
    waves = np.fft.rfft(steps * taper, axis=2) * np.sqrt(2 / np.square(taper).sum())
    frequencies = np.fft.rfftfreq(count)
    waves = waves[:, :, frequencies > 1 / 8]
    waves /= 2 * np.sin(np.pi * frequencies[frequencies > 1 / 8])[:, None]
    return [np.concatenate([b.real, b.imag], axis=2) for b in np.array_split(waves, 3, axis=2)]
