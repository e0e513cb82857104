"""A `Raster`: its header supplies the task's arguments, and follows the result."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...formats import companions
from ...formats.raster import Move, Raster
from ...formats.registry import resampled
from ...observation.sampling import Axis
from ...runtime.nodata import carried, with_gaps, with_nodata
from .. import checks
from ..request import Request
from . import alpha, error_plane
from .bare import Container, Restore, keeps_flux

_SHARP = 1e-3  # a Gaussian's sigma that blurs nothing


class RasterContainer(Container):
    def __init__(self, raster: Raster, request: Request) -> None:
        raster, request = _relabelled(as_meant(raster, request), request), _told(raster, request)
        raster = replace(raster, pixels=with_gaps(raster.pixels, raster.nodata))
        self.raster = alpha.reconciled(raster)
        super().__init__(alpha.visible_colour(self.raster), bare_request(raster, request))

    def restored(self, restore: Restore) -> list[Any]:
        raster, request = self.raster, error_plane.informed(self.request, self.raster)
        if alpha.is_separate(raster):
            results = alpha.restored_apart(raster, self.pixels, request, restore)
        else:
            results = restore(self.pixels, request)
        pictures, std = request.split(results)
        results = [self._wrapped(pixels) for pixels in pictures]
        if raster.std is not None:
            std = [error_plane.completed(std[0], raster, request, moves_of(raster, request))]
            results = [replace(result, std=std[0]) for result in results]
        return results + [results[0].error_map(each) for each in std if self.request.return_std]

    def _wrapped(self, pixels: Any) -> Raster:
        raster, request = self.raster, self.request
        raster = replace(raster, nodata=carried(raster.nodata, raster.dtype, pixels.dtype))
        if raster.nodata is not None:
            pixels = with_gaps(with_nodata(pixels, raster.nodata), raster.nodata)
        moves = moves_of(raster, request)
        result = resampled(raster, pixels, moves)
        if request.keep_flux and (old := raster.storage):
            gain = float(np.prod([move.step for move in moves.values()]))
            storage = old._replace(slope=old.slope * gain, intercept=old.intercept * gain)
            result = replace(result, storage=storage)
        if request.dtype is not None:
            result = replace(result, storage=None)
        return replace(result, history=(*raster.history, request.summary))


def as_meant(raster: Raster, request: Request) -> Raster:
    """The raster as classes or as a picture, if the caller says which it is."""
    if request.classes is None:
        return raster
    if request.classes:  # no format declares classes that span several channels
        return replace(raster, classes=raster.sizes.get("C", 1) == 1, std=None)
    return raster.as_picture()


def _told(raster: Raster, request: Request) -> Request:
    return replace(request, classes=True) if request.classes is None and raster.classes else request


def _relabelled(raster: Raster, request: Request) -> Raster:
    """The raster with the `channel_axis` and `time_axis` that the caller insists on."""
    axes = dict(enumerate(raster.axes))
    for letter, name in (("C", "channel_axis"), ("T", "time_axis")):
        if (number := getattr(request, name)) == "auto":
            continue
        if number is not None and number not in range(-len(axes), len(axes)):
            raise ValueError(f"{name} must be None or one of {len(axes)} axes, not {number!r}")
        axes = {index: "Z" if axis == letter else axis for index, axis in axes.items()}
        if number is not None:
            axes[number % len(axes)] = letter
    return raster.with_axes("".join(axes.values()))


def bare_request(raster: Raster, request: Request) -> Request:
    """The request as it reads for this image's bare pixels."""
    axes, psf, missing, noise = raster.axes, request.psf, request.missing, request.noise
    known = [raster.spacing[axis] for axis in raster.spatial_axes if axis in raster.spacing]
    steps = {axis: raster.spacing.get(axis, min(known, default=1)) for axis in raster.spatial_axes}
    if isinstance(psf, Raster):
        psf = companions.point_spread(psf, raster)
    elif isinstance(psf, int | float):  # round in space, and measured in pixels along X
        psf = tuple(psf * steps["X"] / step for step in steps.values())
    elif np.ndim(psf) == 1:
        psf = _in_plane(raster, psf, _SHARP)
    is_magnitude = raster.metadata.get("magnitude") and not raster.history
    if is_magnitude and isinstance(noise, str) and noise == "auto" and request.task != "fill":
        noise = "rician"
    return replace(
        request,
        channel_axis=axes.index("C") if "C" in axes else None,
        time_axis=axes.index("T") if "T" in axes else None,
        spacing=tuple(steps.values()) if request.spacing is None else request.spacing,
        scale=_in_plane(raster, request.scale, 1) if request.task in ("upscale", "fuse") else 1,
        keep_flux=keeps_flux(request, raster.per_pixel and not raster.classes),
        psf=psf,
        missing=companions.mask(missing, raster) if isinstance(missing, Raster) else missing,
        noise=companions.noise_map(noise, raster) if isinstance(noise, Raster) else noise,
    )


def _in_plane(raster: Raster, value: Any, depth: float) -> Any:
    """One number or two are for Y and X, so a volume's Z gets `depth`."""
    if "Z" not in raster.axes or np.shape(value) not in ((), (1,), (2,)):
        return value
    plane = dict(zip("YX", np.broadcast_to(value, 2).tolist(), strict=True))
    return tuple(plane.get(axis, depth) for axis in raster.spatial_axes)


def moves_of(raster: Raster, request: Request) -> dict[str, Move]:
    """Where the result's pixels lie along each spatial axis."""
    scale, letters = _in_plane(raster, request.scale, 1), raster.spatial_axes
    if np.shape(scale) not in ((), (len(letters),)):
        raise ValueError(f"the scale names {len(scale)} axes, and the image has only Y and X")
    moves = {}
    for letter, factor in zip(letters, np.broadcast_to(scale, len(letters)), strict=True):
        axis = Axis.enlarged(raster.sizes[letter], float(factor), request.sampling)
        moves[letter] = Move(1 / axis.scale, -axis.origin / axis.scale)
    return moves


def outline(raster: Raster, request: Request) -> Raster:
    """The result's shape and header, with no pixels: enough to ask whether a format holds it."""
    raster = as_meant(raster, request)
    moves = moves_of(raster, request)
    shape = [round(raster.sizes[axis] / moves.get(axis, Move()).step) for axis in raster.axes]
    if (dtype := checks.dtype(request.dtype)) is not None:
        raster = replace(raster, storage=None, nodata=carried(raster.nodata, raster.dtype, dtype))
    return replace(raster, pixels=np.broadcast_to(np.zeros((), dtype or raster.dtype), shape))
