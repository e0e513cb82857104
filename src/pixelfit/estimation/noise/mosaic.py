"""A mosaic's planes are aliased, so texture passes for their noise. The whole mosaic limits it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import fft

from ...observation.noise import NoiseModel

_SIDE = 8
# Cosines that are finer than most of a scene, and just clear of the pattern's own frequencies.
_DOWN, _ACROSS = [4, 5, 5, 6, 6, 4, 5, 6], [5, 4, 6, 5, 6, 6, 5, 4]
_MEDIAN = 0.918  # of the mean of eight squared standard normals
_FEW = 30  # blocks


def capped(model: NoiseModel, windows: Sequence[np.ndarray], colours: list[int]) -> NoiseModel:
    """The model of red, green and blue, scaled down to what (4, Z, y, x) planes leave room for.

    The planes have these `colours`, and NaN in their gaps.
    """
    ratios = []
    for planes in windows:
        known = np.nan_to_num(planes)
        variances = [model.curve(colour)(own) for colour, own in zip(colours, known, strict=True)]
        claimed = _blocks(np.array(variances)).mean(axis=(1, 2)) + 1e-300
        cosines = fft.dctn(_blocks(planes), axes=(1, 2), norm="ortho")[:, _DOWN, _ACROSS]
        ratios.append(np.square(cosines).mean(axis=1) / claimed)
    found = np.concatenate(ratios)
    found = found[np.isfinite(found) & (found > 1e-6)]  # clipped blocks show no noise
    if len(found) < _FEW or (share := float(np.median(found)) / _MEDIAN) >= 1:
        return model
    curves = model.curves and tuple(curve.times(share) for curve in model.curves)
    return replace(model, std=model.std * share**0.5, curves=curves)


def _blocks(planes: np.ndarray) -> np.ndarray:
    """The whole square blocks of the mosaic."""
    half, (depth, rows, columns) = _SIDE // 2, planes.shape[1:]
    rows, columns = rows // half, columns // half
    cut = planes[..., : rows * half, : columns * half]
    cells = cut.reshape(2, 2, depth, rows, half, columns, half)
    return cells.transpose(2, 3, 5, 4, 0, 6, 1).reshape(-1, _SIDE, _SIDE)
