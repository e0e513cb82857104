"""Run a task on a `Raster`: its header supplies the arguments, and follows the result."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..observation.sampling import Axis
from ..runtime.nodata import with_gaps, with_nodata
from . import alpha, companions
from .raster import Move, Raster
from .values import rounded_keeping_sums

_SHARP = 1e-3  # a Gaussian's sigma that blurs nothing


def apply_task(raster: Raster, task: Callable[..., Any], named: dict[str, Any]) -> Any:
    """A Raster; two with `return_std`; or, from a task that only measures, what it returns."""
    raster = relabelled(raster, named)
    raster = alpha.reconciled(replace(raster, pixels=with_gaps(raster.pixels, raster.nodata)))
    keywords = task_keywords(raster, named)
    parameters = inspect.signature(task).parameters
    if "options" not in parameters:  # the task takes none of the shared options, so only measures
        usable = {k: v for k, v in keywords.items() if k in parameters or k in named}
        return task(alpha.visible_colour(raster), **usable)

    if alpha.is_separate(raster):
        pixels, std = alpha.run_task(raster, task.__name__, partial(_run, task), keywords)
    else:
        pixels, std = _run(task, raster.pixels, keywords)
    if raster.nodata is not None:
        pixels = with_gaps(with_nodata(pixels, raster.nodata), raster.nodata)
    result = result_header(raster, pixels, task.__name__, keywords)
    return result if std is None else (result, result.derived(std))


def _run(task: Callable[..., Any], pixels: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
    """The task's result on bare pixels, and its std or None."""
    # Rounding each pixel's share of a few counts on its own would lose them.
    counts = keywords.get("keep_flux") and pixels.dtype.kind != "f"
    given = pixels.astype(np.result_type(pixels.dtype, np.float32)) if counts else pixels
    outcome = task(given, **keywords)
    result, std = outcome if keywords.get("return_std") else (outcome, None)
    if counts:
        result = rounded_keeping_sums(result, pixels.dtype, np.divide(result.shape, pixels.shape))
    return result, std


def relabelled(raster: Raster, named: dict[str, Any]) -> Raster:
    """The raster with the `channel_axis` and `time_axis` that the caller insists on."""
    axes = dict(enumerate(raster.axes))
    for letter, name in (("C", "channel_axis"), ("T", "time_axis")):
        number = named.get(name, "auto")
        if number == "auto":
            continue
        if number is not None and number not in range(-len(axes), len(axes)):
            raise ValueError(f"{name} must be None or one of {len(axes)} axes, not {number!r}")
        axes = {index: "Z" if axis == letter else axis for index, axis in axes.items()}
        if number is not None:
            axes[number % len(axes)] = letter
    return raster.with_axes("".join(axes.values()))


def task_keywords(raster: Raster, named: dict[str, Any]) -> dict[str, Any]:
    """The caller's keywords as the task needs them for this image's bare pixels."""
    axes, keywords = raster.axes, dict(named)
    keywords["channel_axis"] = axes.index("C") if "C" in axes else None
    keywords["time_axis"] = axes.index("T") if "T" in axes else None
    known = [raster.spacing[axis] for axis in raster.spatial_axes if axis in raster.spacing]
    steps = {axis: raster.spacing.get(axis, min(known, default=1)) for axis in raster.spatial_axes}
    keywords.setdefault("spacing", tuple(steps.values()))
    if "scale" in named:
        keywords["scale"] = _in_plane(raster, named["scale"], 1)
    if isinstance(psf := named.get("psf"), Raster):
        keywords["psf"] = companions.point_spread(psf, raster)
    elif isinstance(psf, int | float):  # round in space, and measured in pixels along X
        keywords["psf"] = tuple(psf * steps["X"] / step for step in steps.values())
    elif psf is not None and np.ndim(psf) == 1:
        keywords["psf"] = _in_plane(raster, psf, _SHARP)
    if isinstance(named.get("missing"), Raster):
        keywords["missing"] = companions.mask(named["missing"], raster)
    if isinstance(named.get("noise"), Raster):
        keywords["noise"] = companions.noise_map(named["noise"], raster)
    return keywords


def _in_plane(raster: Raster, value: Any, depth: float) -> Any:
    """One number or two are for Y and X, so a volume's Z gets `depth`."""
    if "Z" not in raster.axes or np.shape(value) not in ((), (1,), (2,)):
        return value
    plane = dict(zip("YX", np.broadcast_to(value, 2).tolist(), strict=True))
    return tuple(plane.get(axis, depth) for axis in raster.spatial_axes)


def result_header(raster: Raster, pixels: Any, task: str, keywords: dict[str, Any]) -> Raster:
    """The Raster of a task's result. `keywords` are those that `task_keywords` gave."""
    moves = moves_of(raster, keywords)
    result = raster.resampled(pixels, moves)
    if keywords.get("keep_flux") and (storage := raster.storage):
        gain = float(np.prod([move.step for move in moves.values()]))
        storage = storage._replace(slope=storage.slope * gain, intercept=storage.intercept * gain)
        result = replace(result, storage=storage)
    settings = [
        f"{name}={value}"
        for name, value in sorted(keywords.items())
        if name in ("scale", "sampling", "keep_flux", "psf", "robust", "method", "effort", "noise")
        and isinstance(value, str | int | float | tuple)
    ]
    return replace(result, history=(*raster.history, " ".join(["pixelfit", task, *settings])))


def moves_of(raster: Raster, keywords: dict[str, Any]) -> dict[str, Move]:
    scales = np.broadcast_to(keywords.get("scale", 1), len(raster.spatial_axes))
    decimated = keywords.get("sampling") == "decimate"
    moves = {}
    for letter, scale in zip(raster.spatial_axes, scales, strict=True):
        axis = Axis.enlarged(
            raster.sizes[letter], float(scale), "decimate" if decimated else "area"
        )
        moves[letter] = Move(1 / axis.scale, -axis.origin / axis.scale)
    return moves


def outline(raster: Raster, named: dict[str, Any]) -> Raster:
    """The result's shape and header, with no pixels: enough to ask whether a format holds it."""
    raster = relabelled(raster, named)
    scale = _in_plane(raster, named.get("scale", 1), 1)
    if np.shape(scale) not in ((), (len(raster.spatial_axes),)):
        raise ValueError(f"the scale names {len(scale)} axes, and the image has only Y and X")
    scales = dict(
        zip(raster.spatial_axes, np.broadcast_to(scale, len(raster.spatial_axes)), strict=True)
    )
    shape = [round(raster.sizes[axis] * scales.get(axis, 1)) for axis in raster.axes]
    return replace(raster, pixels=np.broadcast_to(raster.dtype.type(0), shape))
