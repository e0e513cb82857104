"""A mosaic's planes are aliased, so texture passes for their noise. The whole mosaic limits it."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from ...observation.noise import NoiseModel

_SIDE = 8
# Cosines that are finer than most of a scene, and just clear of the pattern's own frequencies.
_DOWN, _ACROSS = [4, 5, 5, 6, 6, 4, 5, 6], [5, 4, 6, 5, 6, 6, 5, 4]
_MIDDLE = np.s_[:, 1:4, 1:4]  # those that tell plain blocks from busy ones
_MEDIAN = 0.918  # of the mean of eight squared standard normals
_FEW, _PLAIN = 100, 0.3  # blocks, and the share of them that are taken for plain
_OF_FLOOR = 0.85  # in so busy a scene even the plain parts hold texture
_REFUTED = 0.8  # a model that leaves room for only so much of its variance


def capped(model: NoiseModel, windows: Sequence[np.ndarray], colours: list[int]) -> NoiseModel:
    """The model of red, green and blue, unless (4, Z, y, x) planes leave no room for it.

    The planes have these `colours`, and NaN in their gaps. The noise is then white, and as strong
    as in the plain parts of the mosaic or of its quietest plane: one sensor reads all colours.
    """
    planes = [[window[cell] for window in windows] for cell in range(4)]
    claims = [
        [model.curve(c)(np.nan_to_num(own)) for own in plane]
        for c, plane in zip(colours, planes, strict=True)
    ]
    mosaics = [
        [_interleaved(np.array(four)) for four in zip(*each, strict=True)]
        for each in (planes, claims)
    ]
    found = [_room(*pair) for pair in (mosaics, *zip(planes, claims, strict=True))]
    shares, floors = zip(*found, strict=True)
    if min(shares) > _REFUTED:
        return model
    return NoiseModel.white(np.minimum(model.std, _OF_FLOOR * min(floors) ** 0.5))


def _room(images: Sequence[np.ndarray], claims: Sequence[np.ndarray]) -> tuple[float, float]:
    """The share of the claimed variance that finest detail allows, and its power where plain."""
    squares = np.square(
        fft.dctn(np.concatenate(list(map(_blocks, images))), axes=(1, 2), norm="ortho")
    )
    claimed = np.concatenate(list(map(_blocks, claims))).mean(axis=(1, 2)) + 1e-100
    power, contrast = squares[:, _DOWN, _ACROSS].mean(axis=1), squares[_MIDDLE].sum(axis=(1, 2))
    if (usable := power > 1e-6 * claimed).sum() < _FEW:  # clipped blocks show no noise
        return np.inf, np.inf
    plain = usable & (contrast <= np.quantile(contrast[usable], _PLAIN))
    share = min(np.median((power / claimed)[each]) for each in (usable, plain))
    return float(share / _MEDIAN), float(np.median(power[plain]) / _MEDIAN)


def _interleaved(planes: np.ndarray) -> np.ndarray:
    depth, rows, columns = planes.shape[1:]
    cells = planes.reshape(2, 2, depth, rows, columns).transpose(2, 3, 0, 4, 1)
    return cells.reshape(depth, 2 * rows, 2 * columns)


def _blocks(image: np.ndarray) -> np.ndarray:
    depth, rows, columns = len(image), image.shape[1] // _SIDE, image.shape[2] // _SIDE
    cut = image[:, : rows * _SIDE, : columns * _SIDE].reshape(depth, rows, _SIDE, columns, _SIDE)
    return cut.swapaxes(2, 3).reshape(-1, _SIDE, _SIDE)
