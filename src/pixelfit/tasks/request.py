"""A task with its arguments checked: everything that is known before a pixel is read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from ..methods.base import Effort, Method, Outline
from ..observation.blur import Blur
from ..observation.noise import NoiseModel
from ..observation.sampling import Kind, Sampling
from ..runtime.tiles import Region, grown
from . import checks
from .layout import ChannelAxis, Layout
from .source import Source


@dataclass(frozen=True, eq=False)
class Request:
    layout: Layout
    extent: tuple[int, ...]  # (B, Z, Y, X) of the input
    dtype: np.dtype
    sampling: Sampling
    blur: Blur | None
    noise: NoiseModel | Literal["auto"] | None  # None: the source has it, pixel by pixel
    spacing: tuple[float, ...]
    method: Method
    effort: Effort
    fills: bool
    upscales: bool
    robust: bool
    return_std: bool
    gain: float  # multiplies the result

    @cached_property
    def reach(self) -> tuple[int, ...]:
        """The margin that a tile needs along B, Z, Y and X, in input pixels."""
        scales, temporal = self.sampling.scales, self.layout.temporal
        outline = Outline(
            self.extent[1:], scales, self.blur, temporal, self.fills, self.effort, self.upscales
        )
        return (0, *self.method.reach(outline))

    @property
    def std_dtype(self) -> np.dtype:
        return np.dtype(np.float64 if self.dtype.itemsize >= 8 else np.float32)

    def window(self, core: Region) -> Region:
        """The input that is read to restore the region `core` of the input."""
        return grown(core, self.reach, self.extent)

    def span(self, core: Region) -> Region:
        """The part of the output that belongs to the region `core` of the input."""
        return (core[0], *self.sampling.span(core[1:]))


def prepare(
    image: Any,
    *,
    upscales: bool = False,
    scale: Any = 1,
    sampling: str = "auto",
    keep_flux: bool = False,
    psf: Any = None,
    fills: bool = False,
    missing: Any = None,
    robust: bool = False,
    method: str | Method = "patch",
    effort: Effort = "balanced",
    noise: Any = "auto",
    channel_axis: ChannelAxis = "auto",
    time_axis: int | None = None,
    spacing: Any = 1,
    return_std: bool = False,
) -> tuple[Request, Source]:
    """Check the arguments of any task, and put its arrays in canonical order."""
    image = checks.real_array("image", image)
    layout = Layout.of(image.shape, channel_axis, time_axis)
    if missing is not None:
        missing = checks.real_array("missing", missing, "biuf")
        missing = checks.beside("missing", missing, image.shape, layout)
    noise, noise_map = _noise(noise, image.shape, layout)
    source = Source(layout.canonical(image), missing, noise_map)
    operator = _sampling(source.extent[1:], checks.per_axis("scale", scale, layout), sampling)
    steps = checks.per_axis("spacing", spacing, layout)[-layout.spatial_axes :]
    request = Request(
        layout=layout,
        extent=source.extent,
        dtype=image.dtype.newbyteorder("="),
        sampling=operator,
        blur=None if psf is None else Blur(checks.point_spread(psf, layout)),
        noise=noise,
        spacing=(1.0,) * (3 - len(steps)) + tuple(step / min(steps) for step in steps),
        method=checks.method(method),
        effort=checks.choice("effort", effort, get_args(Effort)),
        fills=fills,
        upscales=upscales,
        robust=bool(robust),
        return_std=bool(return_std),
        gain=1 / float(np.prod(operator.scales)) if keep_flux else 1.0,
    )
    _ = request.reach  # the method's chance to refuse
    return request, source


def _sampling(shape: tuple[int, ...], scales: tuple[float, ...], kind: str) -> Sampling:
    if min(scales) < 1:
        raise ValueError(f"scale must be 1 or more, not {min(scales):g}: pixelfit only enlarges")
    return Sampling.of(shape, scales, checks.choice("sampling", kind, get_args(Kind)))


def _noise(noise: Any, shape: tuple[int, ...], layout: Layout) -> tuple[Any, Any]:
    """The noise as a model or "auto", or else as a canonical array."""
    channels = 1 if layout.roles[1] is None else shape[layout.roles[1]]
    if isinstance(noise, NoiseModel):
        if noise.channels != channels:
            raise ValueError(
                f"the noise model has {noise.channels} channels; the image has {channels}"
            )
        return noise, None
    if isinstance(noise, str):
        if noise != "auto":
            raise ValueError(f'noise must be "auto", standard deviations or a model, not {noise!r}')
        return noise, None
    std = checks.real_array("noise", noise)
    if not checks.is_lazy(std) and np.any(std < 0):
        raise ValueError("noise is a standard deviation, so it must be 0 or more")
    if std.shape not in ((), (channels,)):
        return None, checks.beside("noise", std, shape, layout)
    if not np.isfinite(std).all():
        raise ValueError(f"noise must be a finite standard deviation, not {noise!r}")
    return NoiseModel.white(np.broadcast_to(std, channels).astype(float)), None
