"""Between the numbers in a file and the values that they stand for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..runtime.extras import require
from ..runtime.nodata import blockwise, gaps_of, representable, specimen, with_gaps, with_nodata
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


def masked_where(gaps: Any, pixels: Any) -> Any:
    if isinstance(pixels, np.ndarray):
        return np.ma.masked_where(np.asarray(gaps), pixels, copy=False)
    return require("dask.array.ma", "large").masked_where(gaps, pixels)


def with_packing(raster: Raster, storage: Storage) -> Raster:
    """An image of stored numbers as one of the values that they stand for."""
    slopes, intercepts = (np.ravel(terms).astype(float) for terms in storage[1:3])
    if np.ptp(slopes) == np.ptp(intercepts) == 0:
        slopes, intercepts = slopes[0].item(), intercepts[0].item()
        if (slopes, intercepts) == (1, 0):
            return raster
    storage = storage._replace(slope=slopes, intercept=intercepts)
    pixels = _by_band(unpacked, replace(raster, storage=storage))
    if representable(storage.blank, storage.dtype) is None:
        masked = np.ma.isMaskedArray(specimen(pixels))
        storage = storage._replace(blank=_spare(storage.dtype) if masked else None)
    return replace(raster, pixels=pixels, storage=storage, nodata=None, classes=False)


def as_stored(raster: Raster) -> Raster:
    """The image as a plain array of the numbers to write, and the `nodata` among them."""
    storage = raster.storage
    if storage is None or np.shape(storage.slope) not in ((), (raster.sizes["C"],)):
        nodata = free_nodata(raster)
        return replace(
            raster, pixels=with_nodata(raster.pixels, nodata), nodata=nodata, storage=None
        )
    return replace(raster, pixels=_by_band(packed, raster), nodata=storage.blank)


def _by_band(convert: Callable[..., np.ndarray], raster: Raster) -> Any:
    storage = raster.storage
    assert storage is not None
    if np.ndim(storage.slope) == 0:
        return blockwise(partial(convert, storage=storage), raster.pixels)
    axis, bands = raster.axes.index("C"), []
    for band, terms in enumerate(zip(storage.slope, storage.intercept, strict=True)):
        own = partial(convert, storage=Storage(storage.dtype, *terms, storage.blank))
        bands.append(blockwise(own, raster.pixels[(slice(None),) * axis + (band,)]))
    whole = stacked(bands, axis)
    return whole if isinstance(whole, np.ndarray) else whole.rechunk(raster.pixels.chunks)


def stacked(layers: Sequence[Any], axis: int) -> Any:
    """`np.stack` that keeps masks, and is lazy if the layers are."""
    in_memory = isinstance(layers[0], np.ndarray)
    return (np.ma if in_memory and any(map(np.ma.isMaskedArray, layers)) else np).stack(
        layers, axis
    )


def _spare(dtype: np.dtype) -> float:
    """The value that data are least likely to need."""
    if dtype.kind == "f":
        return np.nan
    return np.iinfo(dtype).max if dtype.kind == "u" else np.iinfo(dtype).min


def storage_for(raster: Raster, pixels: np.ndarray) -> Storage:
    """The packing that the image was read with if it still serves; else its dtype as it is."""
    storage = raster.storage
    if storage is None or np.ndim(storage.slope):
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
        return _spare(raster.dtype) if raster.classes else limits.min
    return limits.max if np.ma.filled(raster.pixels == limits.min, False).any() else limits.min
