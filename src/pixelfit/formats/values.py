"""Between the numbers in a file and the values that they stand for."""

import numpy as np

from ..runtime.nodata import gaps_of, representable, specimen, with_gaps, with_nodata
from .raster import Raster, Storage


def native(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def unpacked(stored: np.ndarray, storage: Storage) -> np.ndarray:
    """The values, masked where blank, in a dtype that `packed` turns back exactly."""
    stored = with_gaps(native(stored), storage.blank)
    slope, intercept = storage.slope, storage.intercept
    if (slope, intercept) == (1, 0):
        return stored
    # Float32 will do if it resolves a small share of one step at the largest value.
    coarse = stored.dtype.itemsize <= 2 and abs(intercept) < 2**18 * abs(slope)
    values = np.ma.getdata(stored).astype(float) * slope + intercept
    values = values.astype(np.float32 if coarse or stored.dtype == np.float32 else np.float64)
    return np.ma.MaskedArray(values, stored.mask) if np.ma.isMaskedArray(stored) else values


def packed(pixels: np.ndarray, storage: Storage) -> np.ndarray:
    """The inverse of `unpacked`, rounded and clamped."""
    dtype = storage.dtype
    if (storage.slope, storage.intercept) == (1, 0) and pixels.dtype == dtype:
        return with_nodata(pixels, storage.blank)
    gaps = gaps_of(pixels)
    stored = np.where(gaps, 0, np.ma.getdata(pixels).astype(float) - storage.intercept)
    stored /= storage.slope
    if dtype.kind != "f":
        stored = np.clip(np.rint(stored), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return with_nodata(np.ma.MaskedArray(stored.astype(dtype), gaps), storage.blank)


def storage_for(raster: Raster, pixels: np.ndarray) -> Storage:
    """The packing that the image was read with if it still serves; else its dtype as it is."""
    storage = raster.storage
    if storage is None:
        integers = pixels.dtype.kind != "f"
        return Storage(pixels.dtype, blank=free_nodata(raster) if integers else None)
    if storage.blank is None and storage.dtype.kind != "f" and gaps_of(pixels).any():
        return storage_for(Raster(pixels, raster.axes), pixels)
    return storage


def free_nodata(raster: Raster) -> float | None:
    """The image's nodata value; for masked pixels without one, a value that is not in use."""
    if representable(raster.nodata, raster.dtype) is not None:
        return raster.nodata
    pixels = raster.pixels
    lazy = not isinstance(pixels, np.ndarray)
    if not (np.ma.isMaskedArray(specimen(pixels)) if lazy else np.ma.is_masked(pixels)):
        return None
    if raster.dtype.kind == "f":
        return np.nan
    limits = np.iinfo(raster.dtype)
    if lazy:
        return limits.min
    return limits.max if np.ma.filled(raster.pixels == limits.min, False).any() else limits.min
