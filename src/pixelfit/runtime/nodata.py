"""Between a value that marks gaps and a mask, on NumPy arrays and lazily on Dask arrays."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

# What instruments and GIS programs write for "no value"; so is anything above HUGE.
_SENTINELS = (99.9, 99.99, 999, 999.25, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999)
_INTEGER_LIMITS = (32767, 32768, 65535, 2**31 - 1, 2**31)
HUGE = 1e30


def is_usual_marker(values: np.ndarray) -> np.ndarray:
    sizes = np.abs(values)
    return np.isin(sizes, _SENTINELS + _INTEGER_LIMITS) | (sizes > HUGE) | (values == -99)


def is_lazy(array: object) -> bool:
    return "dask.array" in sys.modules and isinstance(array, sys.modules["dask.array"].Array)


def specimen(pixels: Any) -> np.ndarray:
    """A NumPy array of the kind that the pixels are, or will be once computed."""
    return sys.modules["dask.array"].utils.meta_from_array(pixels) if is_lazy(pixels) else pixels


def blockwise(function: Callable[[np.ndarray], np.ndarray], pixels: Any) -> Any:
    if isinstance(pixels, np.ndarray):
        return function(pixels)
    return pixels.map_blocks(function, meta=function(specimen(pixels)))


def representable(value: float | None, dtype: np.dtype) -> Any:
    """`value` in `dtype`, where it must be compared; None if no pixel could equal it."""
    if value is None:
        return None
    if dtype.kind == "f":
        # Headers round the largest float32 to a few digits, sometimes upwards.
        largest = float(np.finfo(dtype).max)
        if largest * (1 + 1e-5) < abs(float(value)) < np.inf:
            return None
        return dtype.type(np.clip(value, -largest, largest) if np.isfinite(value) else value)
    limits = np.iinfo(dtype)
    return dtype.type(value) if limits.min <= value <= limits.max and value == int(value) else None


def carried(nodata: float | None, old: np.dtype, new: np.dtype) -> float | None:
    """The nodata value of a result of another dtype: the same one, if that can hold it."""
    if nodata is None or old == new or representable(nodata, new) is not None:
        return nodata
    return np.nan if new.kind == "f" else np.iinfo(new).min or np.iinfo(new).max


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
