"""Arguments, checked once for every task."""

import os
from collections.abc import Sequence
from importlib import import_module
from numbers import Integral
from typing import Any, Literal

import numpy as np

from ..execution.layout import Layout
from ..methods.base import Method
from ..observation.bounds import Bounds
from ..runtime.machine import available_workers, memory_size
from ..runtime.nodata import is_lazy

METHODS = {
    "patch": ("patch.method", "Patch"),
    "steering": ("kernel.settings", "Steering"),
    "classic": ("kernel.settings", "Classic"),
    "gpr": ("gp.upscaler", "GPR"),
}


def real_array(name: str, value: Any, kinds: str = "iuf") -> Any:
    """`value` as a NumPy array of real numbers; masked and Dask arrays stay what they are."""
    array = value if is_lazy(value) or np.ma.isMaskedArray(value) else np.asarray(value)
    if array.dtype.kind not in kinds:
        hint = "; read files with pixelfit.read" if isinstance(value, str | os.PathLike) else ""
        raise TypeError(f"{name} must hold integers or floats, not {array.dtype}{hint}")
    if np.isnan(array.size):
        raise ValueError(f"{name} has chunks of unknown size; call its compute_chunk_sizes() first")
    if array.size == 0:
        raise ValueError(f"{name} has shape {array.shape}; every axis needs at least one entry")
    return array


def choice(name: str, value: Any, allowed: tuple[str, ...]) -> Any:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
    return value


def method(value: object) -> Method:
    if isinstance(value, Method) and not isinstance(value, type):
        return value
    module, name = METHODS[choice("method", value, tuple(METHODS))]
    return getattr(import_module(f"..methods.{module}", __package__), name)()


def dtype(value: Any) -> np.dtype | None:
    try:
        if value is None or np.dtype(value).kind in "iuf":
            return None if value is None else np.dtype(value).newbyteorder("=")
    except (TypeError, SyntaxError):
        pass
    raise ValueError(f"dtype must be an integer or float type, such as float32, not {value!r}")


def bounds(value: Any, channels: int) -> Bounds | Literal["auto"]:
    if isinstance(value, str) and value == "auto":
        return "auto"
    try:
        low, high = (None, None) if value is None else value
        ends = Bounds.of(
            -np.inf if low is None else low, np.inf if high is None else high, channels
        )
        if np.all(ends.low < ends.high) and not isinstance(value, str):
            return ends
    except (TypeError, ValueError):
        pass
    raise ValueError(
        'bounds must be "auto", None, or (low, high) with low below high; each is a number, one a '
        f"channel, or None for an open side. It cannot be {value!r}"
    )


def workers(value: object) -> int:
    if value is None:
        return available_workers()
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(
            f"workers must be a whole number from 1 up, or None for all, not {value!r}"
        )
    return int(value)


def whole_number(name: str, value: object, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def per_axis(name: str, value: Any, layout: Layout) -> tuple[float, ...]:
    """One positive number for each of Z, Y and X; Z gets 1 unless it is a spatial axis."""
    numbers, count = real_array(name, value).astype(float), layout.spatial_axes
    if numbers.shape not in ((), (count,)):
        raise ValueError(f"{name} must be one number, or {count}: one for each spatial axis")
    if not np.all(np.isfinite(numbers) & (numbers > 0)):
        raise ValueError(f"{name} must be finite and above 0, not {value!r}")
    return (1.0,) * (3 - count) + tuple(np.broadcast_to(numbers, count).tolist())


def beside(name: str, array: Any, shape: tuple[int, ...], layout: Layout) -> Any:
    """A per-pixel array in canonical order. It may leave out the channel axis, and time too."""
    time, channel = layout.roles[2 if layout.temporal else 0], layout.roles[1]
    for absent in ((), (channel,), (channel, time)):
        if array.shape == tuple(n for axis, n in enumerate(shape) if axis not in absent):
            index = tuple(None if axis in absent else slice(None) for axis in range(len(shape)))
            return layout.canonical(np.broadcast_to(array[index], shape))
    raise ValueError(
        f"{name} has shape {array.shape} but the image has {shape}; "
        "they must agree, apart from the channel axis"
    )


def point_spread(
    value: Any, layout: Layout, shape: Sequence[int], scales: Sequence[float] = (1, 1, 1)
) -> np.ndarray:
    """A (Z, Y, X) function with odd sides that sums to 1, from an array or a Gaussian's sigma.

    A sigma is in pixels that are `scales` times as large as the function's.
    """
    psf = real_array("psf", value).astype(float)
    if psf.ndim < 2:
        sigmas = per_axis("psf", psf, layout)[-layout.spatial_axes :]
        if max(sigmas) > 100:
            raise ValueError(f"a psf's sigma is in pixels and at most 100, not {max(sigmas):g}")
        sigmas = tuple(np.multiply(sigmas, scales[-len(sigmas) :]))
        _check_width(2 * np.ceil(4 * np.array(sigmas)) + 1, shape)
        offsets = np.ix_(*(np.arange(-np.ceil(4 * s), np.ceil(4 * s) + 1) / s for s in sigmas))
        psf = np.exp(-0.5 * sum(offset**2 for offset in offsets))
    if psf.ndim > layout.spatial_axes:
        raise ValueError(
            f"psf has {psf.ndim} axes but the image has {layout.spatial_axes} spatial ones"
        )
    if not np.isfinite(psf).all() or psf.sum() <= 0:
        raise ValueError("psf must be finite and have a sum above 0")
    _check_width(psf.shape, shape)
    psf = psf.reshape((1,) * (3 - psf.ndim) + psf.shape)
    # As in scipy.ndimage.convolve, an even side's centre is the later of its two middle entries.
    return np.pad(psf / psf.sum(), [(0, 1 - side % 2) for side in psf.shape])


def _check_width(sides: Any, shape: Sequence[int]) -> None:
    """The scene reaches as far beyond the image as the function does, and all of it is restored."""
    shape = shape[-len(sides) :]
    if np.prod(np.add(shape, sides) - 1.0) > max(64 * np.prod(shape, dtype=float), 2**22):
        psf, image = (" x ".join(f"{n:.0f}" for n in lengths) for lengths in (sides, shape))
        raise ValueError(f"a psf of {psf} pixels is far wider than the image, which has {image}")


def fits_in_memory(shape: tuple[int, ...], bytes_per_pixel: int) -> None:
    needed = float(np.prod(shape, dtype=float)) * bytes_per_pixel
    if needed > memory_size():
        raise ValueError(
            f"a result of shape {shape} needs {needed / 2**30:,.0f} GiB, more than this machine "
            "has; to work in chunks, pass a Dask array or write TIFF or Zarr with the command"
        )
