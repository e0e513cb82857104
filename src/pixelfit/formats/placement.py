"""Where one image's pixels lie in another, by their georeferences or world coordinates."""

import warnings
from typing import Any

import numpy as np

from .raster import Raster


def pixel_map(image: Raster, other: Raster) -> np.ndarray | None:
    """The affine matrix from (row, column, 1) of `image` to those of `other`, if both say."""
    if image.transform is not None and other.transform is not None:
        if image.crs and other.crs and image.crs != other.crs:
            raise ValueError(f"it is in {other.crs}, not {image.crs}; reproject it first")
        return np.linalg.solve(_to_map(other.transform), _to_map(image.transform))
    systems = [_sky(each) for each in (image, other)]
    if systems[0] is None or systems[1] is None:
        return None
    rows, columns = (np.linspace(0, max(image.sizes[axis] - 1, 1), 5) for axis in "YX")
    y, x = (part.ravel() for part in np.meshgrid(rows, columns))
    there = np.array(systems[1].world_to_pixel(systems[0].pixel_to_world(x, y))[::-1])
    if not np.isfinite(there).all():
        raise ValueError("it shows another part of the sky")
    fit = np.linalg.lstsq(np.stack([y, x, np.ones_like(y)], axis=1), there.T, rcond=None)[0]
    return np.vstack([fit.T, [0, 0, 1]])


def _to_map(transform: tuple[float, ...]) -> np.ndarray:
    """From a pixel's centre, where the transform counts from its corner."""
    a, b, c, d, e, f = transform
    return np.array([[b, a, c + (a + b) / 2], [e, d, f + (d + e) / 2], [0, 0, 1]])


def _sky(image: Raster) -> Any:
    """A FITS image's celestial coordinates, without distortions, which need not invert."""
    if "fits" not in image.metadata:
        return None
    from astropy.wcs import WCS

    with warnings.catch_warnings(action="ignore"):
        try:
            system = WCS(image.metadata["fits"], naxis=2)
        except (ValueError, KeyError, MemoryError):  # wcslib reports some bad headers as the last
            return None
    system.sip = None
    return system if system.has_celestial else None
