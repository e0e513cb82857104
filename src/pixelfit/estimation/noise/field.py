"""How the noise varies across the frame, beyond what the signal accounts for.

Noise raises a block's `level` and its `activity` alike, and does so in every block around. Texture
raises the `activity` more, and differs from block to block.
"""

import numpy as np

from ...observation.noise import tents
from .floor import standing_out
from .readings import Readings

_CELLS = 16  # along each side of the frame
_SIGNIFICANT = 1.5  # standard errors, in the mean over the frame
# The errors in the log field that signs of texture bring: coarser detail, and unequal blocks.
_BY_COARSENESS, _BY_SCATTER = 1.5, 6.0
_LARGEST_TILT = 0.06


def fit_field(readings: Readings, places: np.ndarray) -> np.ndarray | None:
    """The factor on the variance, from readings relative to their curves; None if it is 1."""
    cell = np.ravel_multi_index(tuple((places * _CELLS).astype(int)), (_CELLS, _CELLS), "clip")
    logs, variances, coarseness = _measured(readings, places, cell)
    blocks = np.bincount(cell, minlength=_CELLS**2).reshape(_CELLS, _CELLS)
    weights = blocks / variances
    logs -= np.average(logs, weights=weights)
    evidence = np.sum(weights * logs**2) + 1e-9
    # Louder noise hides more of the scene. So if the louder parts are the coarser, they are scene.
    tilt = np.sum(weights * logs * coarseness) / evidence
    share = min(2 * float(standing_out(np.sqrt(evidence / len(cell)), _SIGNIFICANT)), 1)
    share *= np.clip(1.5 * (1 - tilt / _LARGEST_TILT), 0, 1)
    if not share:
        return None
    # Cells full of texture take after their neighbours.
    known, wide = 0.15**2 / variances, _bell(2.0)
    nearby = wide @ (known * logs) @ wide.T / (wide @ known @ wide.T + 0.3)
    field = np.exp(share * (nearby + (logs - nearby) * known**2 / (known**2 + 0.1)))
    return field / field.ravel()[cell].mean()


def field_at(field: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The field at (2, N) shares of the frame's height and width."""
    down, across = (tents(share, cells) for share, cells in zip(places, field.shape, strict=True))
    return np.sum(down @ field * across, axis=1)


def _measured(readings: Readings, places: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, ...]:
    """Around each cell: the log level, its squared error, and the log of activity over level."""
    level, activity, cell = readings.level.ravel(), readings.activity.ravel(), np.tile(cell, 2)
    bell = _bell(float(np.clip(_CELLS * np.sqrt(5 * readings.overlap / len(level)), 0.7, _CELLS)))

    def around(values: np.ndarray, bell: np.ndarray = bell) -> np.ndarray:
        return bell @ np.bincount(cell, values, _CELLS**2).reshape(_CELLS, _CELLS) @ bell.T + 1e-30

    def mean(values: np.ndarray) -> np.ndarray:
        return around(weights * values) / around(weights)

    # Each half of a block is weighed by how flat the other is.
    busier = np.maximum(readings.activity - readings.level, 0)[::-1].ravel()
    expected = np.ones(len(level))
    for _ in range(4):
        weights = 1 / (1 + np.square(busier / expected)) ** 2
        # A wild block moves its surroundings no more than one of thrice their level.
        field = np.maximum(mean(np.minimum(level, 3 * expected)), 1e-3)
        expected = np.tile(field_at(field, places), 2)
    chance = 4 / readings.samples * around(weights**2, bell**2) / np.square(around(weights))
    ratios = mean(np.minimum(activity, 9 * expected)) / field + 1e-9
    coarser = np.maximum(ratios / np.quantile(ratios.ravel()[cell], 0.3) - 1, 0)
    # Noise leaves the halves of a block unrelated, once its level is known.
    halves = np.log(level / expected + 0.01)
    scatter = mean(halves * np.roll(halves, len(halves) // 2)) - np.square(mean(halves))
    texture = np.hypot(_BY_COARSENESS * coarser, _BY_SCATTER * scatter.clip(0))
    return np.log(field), chance + np.square(texture) + 0.05**2, np.log(ratios)


def _bell(width: float) -> np.ndarray:
    cells = np.arange(_CELLS)
    return np.exp(-0.5 * np.square((cells[:, None] - cells) / width)) + 1e-9
