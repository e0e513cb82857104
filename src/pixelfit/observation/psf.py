"""Point-spread functions as arrays: their place, size and spectrum."""

from collections.abc import Sequence

import numpy as np

_CORE = 0.02  # of the peak
_NEGLIGIBLE = 1e-5  # of the sum


def centroid(psf: np.ndarray) -> np.ndarray:
    return np.array([line @ np.arange(len(line)) for line in _profiles(psf)])


def widths(psf: np.ndarray) -> np.ndarray:
    """The standard deviation of the bright core along each axis, in pixels."""
    core = np.where(psf > _CORE * psf.max(), psf, 0)
    squares = np.array([line @ np.arange(len(line)) ** 2 for line in _profiles(core)])
    return np.sqrt(np.maximum(squares - centroid(core) ** 2, 0))


def cropped(psf: np.ndarray) -> np.ndarray:
    """Without the margins that hold no light to speak of. The centre stays the centre."""
    for axis, line in enumerate(_profiles(np.abs(psf))):
        empty = int(np.sum(np.cumsum(line + line[::-1])[: len(line) // 2] < _NEGLIGIBLE))
        psf = psf.take(np.arange(empty, len(line) - empty), axis)
    return psf / psf.sum()


def transfer(psf: np.ndarray, size: Sequence[int], axes: Sequence[int] | None = None) -> np.ndarray:
    """The real Fourier transform, on a periodic grid of `size`, of a function with odd sides."""
    from scipy import fft

    grid = np.zeros(size, np.float32)
    places = (np.arange(-(n // 2), n // 2 + 1) % m for n, m in zip(psf.shape, size, strict=True))
    np.add.at(grid, np.ix_(*places), psf.astype(np.float32))
    return fft.rfftn(grid, axes=axes)


def resampled(psf: np.ndarray, steps: Sequence[float]) -> np.ndarray:
    """On pixels that are `steps` of its own wide, each holding the light that falls on it."""
    from scipy.interpolate import PchipInterpolator

    for axis, step in enumerate(steps):
        if (side := psf.shape[axis]) > 1 and step != 1:
            radius = int(np.ceil(side / 2 / step - 0.5))
            rims = np.clip((np.arange(-radius, radius + 2) - 0.5) * step + side / 2, 0, side)
            light = np.insert(np.cumsum(psf, axis), 0, 0, axis)
            psf = np.diff(PchipInterpolator(np.arange(side + 1), light, axis)(rims), axis=axis)
    return psf / psf.sum()


def _profiles(psf: np.ndarray) -> list[np.ndarray]:
    """The share of the light at each place along each axis."""
    axes = set(range(psf.ndim))
    return [psf.sum(axis=tuple(axes - {axis})) / psf.sum() for axis in sorted(axes)]
