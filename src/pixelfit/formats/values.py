"""Between the numbers in a file and the values that they stand for: gaps and packing.

Everything here works pixel by pixel, on NumPy arrays and lazily on Dask arrays.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .raster import Raster, Storage


def blockwise(function: Callable[[np.ndarray], np.ndarray], pixels: Any) -> Any:
    if isinstance(pixels, np.ndarray):
        return function(pixels)
    return pixels.map_blocks(function, meta=function(pixels._meta))


def native(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def representable(value: float | None, dtype: np.dtype) -> Any:
    """`value` in `dtype`, where it must be compared; None if no pixel could equal it."""
    if value is None:
        return None
    if dtype.kind == "f":
        # Headers round the largest float32 to a few digits, sometimes upwards.
        largest = float(np.finfo(dtype).max)
        if largest * (1 + 1e-5) < abs(value) < np.inf:
            return None
        return dtype.type(np.clip(value, -largest, largest) if np.isfinite(value) else value)
    limits = np.iinfo(dtype)
    return dtype.type(value) if limits.min <= value <= limits.max and value == int(value) else None


def gaps_of(pixels: np.ndarray) -> np.ndarray:
    """True where a pixel is masked or NaN."""
    return np.ma.getmaskarray(pixels) | np.isnan(np.ma.getdata(pixels))


def with_gaps(pixels: Any, nodata: float | None) -> Any:
    """The pixels, masked where they equal `nodata`."""
    value = representable(nodata, pixels.dtype)
    if value is None:
        return pixels

    def mask(block: np.ndarray) -> np.ndarray:
        data = np.ma.getdata(block)
        return np.ma.MaskedArray(data, gaps_of(block) | (data == value), fill_value=value)

    return blockwise(mask, pixels)


def with_nodata(pixels: Any, nodata: float | None) -> Any:
    """A plain array with `nodata` in the gaps and nowhere else. Without one, floats get NaN."""
    value = representable(nodata, pixels.dtype)
    if value is None and pixels.dtype.kind == "f":
        value = pixels.dtype.type(np.nan)
    return blockwise(partial(_mark_gaps, value=value), pixels)


def _mark_gaps(block: np.ndarray, value: Any) -> np.ndarray:
    data = np.ma.getdata(block)
    if value is None:
        if np.ma.is_masked(block):
            raise ValueError("the image has gaps but no nodata value to mark them with")
        return data
    if np.isnan(value):
        return np.ma.filled(block, value)
    return np.where(gaps_of(block), value, np.where(data == value, _neighbour(value), data))


def _neighbour(value: Any) -> Any:
    """The closest value that no reader takes for `value`."""
    if value.dtype.kind != "f":
        return value - 1 if value > 0 else value + 1
    limits = np.finfo(value.dtype)
    # GDAL takes anything within a few float32 steps of nodata for nodata.
    return value * value.dtype.type(1 - max(1e-6, limits.eps)) if value else limits.tiny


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
    if not np.ma.is_masked(raster.pixels):
        return None
    if raster.dtype.kind == "f":
        return np.nan
    limits = np.iinfo(raster.dtype)
    return limits.max if np.ma.filled(raster.pixels == limits.min, False).any() else limits.min


def rounded_keeping_sums(pixels: Any, dtype: np.dtype) -> Any:
    """Integers whose running sum follows that of the floats, so that faint counts survive."""

    def carry(block: np.ndarray) -> np.ndarray:
        values = np.ma.filled(block, 0).astype(float)
        values = np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max)
        whole = np.floor(values)
        carried = np.floor(np.cumsum(values - whole) + 0.5)
        rounded = (whole + np.diff(carried, prepend=0).reshape(block.shape)).astype(dtype)
        return np.ma.MaskedArray(rounded, block.mask) if np.ma.isMaskedArray(block) else rounded

    return blockwise(carry, pixels)
