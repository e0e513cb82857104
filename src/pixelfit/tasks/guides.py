"""From a guide as the user has it to an array on the result's grid."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from ..execution.layout import Layout
from ..execution.source import Source
from ..formats.placement import pixel_map
from ..formats.raster import Raster
from ..motion.registration import Placement, lie_within, read_at
from ..motion.warping import spline
from ..observation.gaps import smooth_guess
from ..observation.sampling import Axis
from ..runtime.filters import gaussian_blur
from ..runtime.nodata import is_lazy, with_gaps
from . import checks
from .containers import alpha
from .request import FROM_GUIDE, Request

_EXACT = 0.01  # pixels: grids that agree so well need no resampling


def scaled(image: Any, request: Request) -> Request:
    """With the scale that brings the image to its guide's pixels, unless one is given."""
    if not (isinstance(request.scale, tuple) and request.scale == FROM_GUIDE):
        return request
    if request.guide is None:
        raise TypeError(
            "scale must be a number, or one for each axis; only a guide can stand for it"
        )
    if (matrix := _pixel_map(image, request.guide)) is not None:
        scale = np.hypot(*matrix[:2, :2])
    elif isinstance(image, Raster) and isinstance(request.guide, Raster):
        scale = np.array([request.guide.sizes[axis] / image.sizes[axis] for axis in "YX"])
    else:
        layout = Layout.of(np.shape(image), request.channel_axis, request.time_axis)
        own, shape = _without(np.shape(image), layout.roles[1]), np.shape(request.guide)
        if len(shape) == len(own) + 1:
            shape = _without(shape, int(np.argmin(shape)))
        if len(shape) != len(own):
            raise ValueError(f"the guide has shape {shape}, which does not fit the image's {own}")
        scale = np.divide(shape, own)[-layout.spatial_axes :]
    if scale.min() < 1 - 1e-3:
        raise ValueError("the guide is coarser than the image, so it has no detail to give")
    scale = np.where(np.abs(scale - scale.round()) < 1e-3, scale.round(), scale)
    return replace(request, scale=float(scale[0]) if np.ptp(scale) == 0 else tuple(scale.tolist()))


def placed(image: Any, request: Request) -> Request:
    """With its scale, and a guide that is a bare array."""
    request, guide = scaled(image, request), request.guide
    if isinstance(guide, Raster):
        guide = _from_raster(guide, image, request)
    elif "xarray" in sys.modules and isinstance(guide, sys.modules["xarray"].DataArray):
        shared = [dim for dim in getattr(image, "dims", ()) if dim in guide.dims]
        guide = guide.transpose(*shared, ...).data
    return replace(request, guide=guide)


def canonical(guide: Any, layout: Layout, shape: tuple[int, ...]) -> np.ndarray:
    """The (B, G, Z, Y, X) guide for a result of the five-axis `shape`."""
    array, channel = checks.real_array("guide", guide), layout.roles[1]
    array = array.compute() if is_lazy(array) else array
    wanted = _without(layout.original_shape(shape), channel)
    array = array[..., None] if array.shape == wanted else array
    for axis in (channel, array.ndim - 1, 0):
        if axis is not None and _without(array.shape, axis) == wanted:
            roles = [r if r is None or channel is None else r - (r > channel) for r in layout.roles]
            roles[1] = len(wanted)
            return replace(layout, roles=tuple(roles)).canonical(np.moveaxis(array, axis, -1))
    given = array.shape[:-1] if array.shape[-1:] == (1,) else array.shape
    raise ValueError(
        f"the guide has shape {given} and the result {wanted}; they must agree, apart from channels"
    )


def _without(shape: tuple[int, ...], axis: int | None) -> tuple[int, ...]:
    return tuple(length for number, length in enumerate(shape) if number != axis)


def _pixel_map(image: Any, guide: Any) -> np.ndarray | None:
    if not (isinstance(image, Raster) and isinstance(guide, Raster)):
        return None
    try:
        return pixel_map(image, guide)
    except ValueError as error:
        raise ValueError(f"the guide does not fit the image: {error}") from None


def _from_raster(guide: Raster, image: Any, request: Request) -> Any:
    """The guide's visible pixels, with the image's axes and then its own channels."""
    guide = replace(guide, pixels=with_gaps(guide.pixels, guide.nodata))
    guide = replace(guide, pixels=alpha.visible_colour(guide), alpha=None).squeezed()
    axes = (image if isinstance(image, Raster) else guide).axes.replace("C", "")
    if len(extra := set(guide.axes) - {*axes, "C"}) == 1 and "C" not in guide.axes:
        guide = guide.with_axes(guide.axes.replace(extra.pop(), "C"))  # a plain stack of bands
    pixels = guide.arranged(axes + "C")
    if (matrix := _pixel_map(image, guide)) is None or not axes.endswith("YX"):
        return pixels
    scales = np.broadcast_to(np.atleast_1d(request.scale)[-2:], 2)
    lines = [
        Axis.enlarged(image.sizes[a], s, request.sampling)
        for a, s in zip("YX", scales, strict=True)
    ]
    from_result = np.diag([*(1 / line.scale for line in lines), 1])
    from_result[:2, 2] = [-line.origin / line.scale for line in lines]
    return _resampled(pixels, matrix @ from_result, (lines[0].size, lines[1].size))


def _resampled(pixels: Any, matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(..., y, x, G) pixels where `matrix` puts a grid of `shape`, with NaN beyond them."""
    corners = np.indices((2, 2)) * (np.reshape(shape, (2, 1, 1)) - 1)
    ends = Placement(matrix)(corners).reshape(2, -1)
    steps = np.hypot(*matrix[:2, :2].T)
    rim = 4 * steps.max() + 4
    low = np.maximum(ends.min(axis=1) - rim, 0).astype(int)
    high = np.minimum(ends.max(axis=1) + rim, pixels.shape[-3:-1]).astype(int)
    if np.any(ends.max(axis=1) < 0) or np.any(
        ends.min(axis=1) > np.subtract(pixels.shape[-3:-1], 1)
    ):
        raise ValueError(
            "the guide does not fit the image: by their coordinates they do not overlap"
        )
    part = pixels[..., low[0] : high[0], low[1] : high[1], :]
    part = part.compute() if is_lazy(part) else part
    start, moves = np.rint(ends[:, 0] - low).astype(int), ends - corners.reshape(2, -1)
    crop = part[..., start[0] : start[0] + shape[0], start[1] : start[1] + shape[1], :]
    if (
        np.abs(moves.T - low - start).max() < _EXACT
        and start.min() >= 0
        and crop.shape[-3:-1] == shape
    ):
        return crop
    known = np.moveaxis(Source(part).ordinary(), -1, -3).reshape(-1, 1, *part.shape[-3:-1])
    planes = np.moveaxis(np.ma.getdata(part), -1, -3).reshape(known.shape).astype(np.float32)
    planes = planes if known.all() else smooth_guess(planes, known)
    planes = gaussian_blur(planes, (0.35 * np.sqrt(np.maximum(steps**2 - 1.01, 0))).tolist())
    places = (
        Placement(matrix)(np.indices(shape, np.float32)) - low.astype(np.float32)[:, None, None]
    )
    values = read_at(spline(planes), places)
    covered = lie_within(places, planes.shape[2:], -1) & (
        known.all() or read_at(known, places) > 0.9
    )
    values = np.where(covered, values, np.float32(np.nan))
    return np.moveaxis(values.reshape(*part.shape[:-3], -1, *shape), -3, -1)
