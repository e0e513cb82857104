"""From a request on a bare array to a checked plan, and the arrays in canonical order."""

from dataclasses import replace
from math import prod
from numbers import Real
from typing import Any, get_args

import numpy as np

from ..execution.executor import Executor
from ..execution.guides import Guide
from ..execution.layout import Layout
from ..execution.plan import Plan
from ..execution.rounding import storable
from ..execution.source import Source
from ..execution.tiles import Tiles
from ..methods.base import Effort
from ..methods.guided.method import Guided
from ..observation.blur import Blur
from ..observation.noise import NoiseModel
from ..observation.operator import IDENTITY, Operator
from ..observation.sampling import Kind, Sampling
from ..runtime.nodata import is_lazy
from . import checks, guides
from .request import MOST_DRAWS, Request

_TILE_SIDE = 128
_MOST_JOINT_VALUES = 2**26  # in one tile of a series of volumes


def prepare(pixels: Any, request: Request, jointly: bool = True) -> tuple[Plan, Source]:
    """`jointly` lets a series of volumes be denoised as the channels of one."""
    image, missing = checks.real_array("image", pixels), request.missing
    layout = Layout.of(image.shape, request.channel_axis, request.time_axis)
    if missing is not None:
        missing = checks.real_array("missing", missing, "biuf")
        missing = checks.beside("missing", missing, image.shape, layout)
    noise, noise_map = _noise(request.noise, image.shape, layout)
    if (
        jointly
        and noise_map is None
        and request.guide is None
        and _is_joint_series(request, image.shape, layout)
    ):
        layout = Layout((None, layout.roles[0], *layout.roles[2:]), False)
        volumes = layout.canonical(image).shape[1]
        noise = noise.repeated(volumes) if isinstance(noise, NoiseModel) else noise
    source = Source(layout.canonical(image), missing, noise_map)
    spacing = 1 if request.spacing is None else request.spacing
    steps = checks.per_axis("spacing", spacing, layout)[-layout.spatial_axes :]
    distance, progress = request.max_distance, request.progress
    draws = 1 if request.texture and request.draws is None else request.draws
    if distance is not None and not (isinstance(distance, Real) and distance >= 0):
        raise ValueError(f"max_distance must be a number of pixels, 0 or more, not {distance!r}")
    if not isinstance(progress, bool) and not callable(progress):
        raise TypeError(
            f"progress must be True, False or a function of the share done, not {progress!r}"
        )
    plan = Plan(
        layout=layout,
        extent=source.extent,
        given_dtype=image.dtype.newbyteorder("="),
        asked_dtype=checks.dtype(request.dtype),
        operator=_operator(request, source.extent[1:], layout),
        noise=noise,
        spacing=(1.0,) * (3 - len(steps)) + tuple(step / min(steps) for step in steps),
        method=checks.method(request.method),
        effort=checks.choice("effort", request.effort, get_args(Effort)),
        fills=request.task == "fill",
        holes_only=bool(request.holes_only),
        max_distance=distance,
        robust=bool(request.robust),
        return_std=bool(request.return_std),
        keep_flux=bool(request.keep_flux),
        bounds=checks.bounds(request.bounds, source.pixels.shape[1]),
        classes=_classes(request),
        draws=draws if draws is None else checks.whole_number("draws", draws, 1, MOST_DRAWS),
        texture=bool(request.texture),
        seed=checks.whole_number("seed", request.seed, 0, 2**64 - 1),
    )
    if request.guide is not None:
        shape = (*source.pixels.shape[:2], *plan.sampling.shape)
        guide = Guide.of(guides.canonical(request.guide, layout, shape))
        plan = replace(plan, guide=guide, method=Guided(plan.method))
    _check_room(plan)
    _ = plan.reach  # the method's chance to refuse
    return plan, source


def executor_for(plan: Plan, source: Source) -> Executor:
    if not source.is_lazy:
        return Tiles(plan.layout)
    from ..execution.chunks import Chunks

    return Chunks()


def _is_joint_series(request: Request, shape: tuple[int, ...], layout: Layout) -> bool:
    """Volumes of one subject have few components, which only the patch method looks for."""
    time, channel, *space = layout.roles
    if time is None or channel is not None or request.task != "denoise" or request.classes:
        return False
    tile = prod(min(shape[axis], _TILE_SIDE) for axis in space if axis is not None)
    return request.method == "patch" and 2 < shape[time] <= _MOST_JOINT_VALUES / tile


def _classes(request: Request) -> bool:
    if request.classes not in (None, False, True):
        raise ValueError(f"classes must be True, False or None, not {request.classes!r}")
    unfit = {
        "standard error": request.return_std,
        "draws": request.draws is not None,
        "use for a guide": request.guide is not None,
        "texture": request.texture,
        "sums to keep": request.keep_flux,
        "bounds": request.bounds is not None and not isinstance(request.bounds, str),
    }
    for what, asked in unfit.items():
        if request.classes and asked:
            raise ValueError(
                f"classes have no {what}; if the values are measurements, "
                "give classes=False (--no-classes)"
            )
    return bool(request.classes)


def _check_room(plan: Plan) -> None:
    """The result's type must hold a value within the bounds, and any class."""
    if plan.classes and not np.can_cast(plan.given_dtype, plan.dtype):
        raise ValueError(f"dtype {plan.dtype} cannot hold every class of {plan.given_dtype}")
    if not isinstance(plan.bounds, str) and np.greater(*storable(plan.bounds, plan.dtype)).any():
        raise ValueError(f"no value of {plan.dtype} lies within the bounds; give a float dtype")


def _operator(request: Request, shape: tuple[int, ...], layout: Layout) -> Operator:
    operator = IDENTITY
    if request.task == "upscale":
        operator @= _sampling(
            shape, checks.per_axis("scale", request.scale, layout), request.sampling
        )
    if (blur := request.psf) is None:
        return operator
    # The blur is given in the input's pixels, and acts on the result's.
    sampling = Sampling.within(operator, shape)
    if isinstance(blur, Blur):
        blur = blur.enlarged(sampling.scales)
    else:
        blur = Blur(checks.point_spread(blur, layout, sampling.shape, sampling.scales))
    return operator if blur.psf.size == 1 else operator @ blur


def _sampling(shape: tuple[int, ...], scales: tuple[float, ...], kind: str) -> Sampling:
    if min(scales) < 1:
        raise ValueError(f"scale must be 1 or more, not {min(scales):g}: pixelfit only enlarges")
    return Sampling.of(shape, scales, checks.choice("sampling", kind, get_args(Kind)))


def _noise(noise: Any, shape: tuple[int, ...], layout: Layout) -> tuple[Any, Any]:
    """The noise as a model or a word, or else as a canonical array."""
    channels = 1 if layout.roles[1] is None else shape[layout.roles[1]]
    if isinstance(noise, NoiseModel):
        if noise.channels == 1 < channels:
            return noise.repeated(channels), None
        if noise.channels != channels:
            raise ValueError(
                f"the noise model has {noise.channels} channels; the image has {channels}"
            )
        return noise, None
    if isinstance(noise, str):
        if noise not in ("auto", "rician"):
            choices = '"auto", "rician", standard deviations or a model'
            raise ValueError(f"noise must be {choices}, not {noise!r}")
        return noise, None
    std = checks.real_array("noise", noise)
    if not is_lazy(std) and np.any(std < 0):
        raise ValueError("noise is a standard deviation, so it must be 0 or more")
    if std.shape not in ((), (channels,)):
        return None, checks.beside("noise", std, shape, layout)
    if not np.isfinite(std).all():
        raise ValueError(f"noise must be a finite standard deviation, not {noise!r}")
    return NoiseModel.white(np.broadcast_to(std, channels).astype(float)), None
