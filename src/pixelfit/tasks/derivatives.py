"""Value, gradient and Hessian of a noisy, gappy image or volume."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..execution.job import Observer
from ..execution.layout import AxisChoice
from ..execution.source import with_channels
from ..execution.survey import survey
from ..execution.tiles import Tiles
from ..methods.kernel import differentiation
from ..methods.kernel.polynomial import powers
from ..methods.kernel.tuning import NARROWEST
from ..runtime.nodata import is_lazy
from ..runtime.threads import parallel_run, threads
from ..runtime.tiles import Region, grown, sides_for, split, within
from . import checks
from .containers import unwrap
from .planning import prepare
from .request import NoiseChoice, PerAxis, Request
from .running import run

_TILE = 1024**2
_WIDEST = 30  # samples along the finest axis


@dataclass(frozen=True, eq=False)
class Derivatives:
    """Derivatives along the spatial axes, in the array's order and per unit of `spacing`."""

    value: np.ndarray  # the image's shape
    gradient: np.ndarray  # (axes, *shape)
    hessian: np.ndarray  # (axes, axes, *shape)
    bandwidth: float  # the kernel's standard deviation, in units of `spacing`


def derivatives(
    image: Any,
    *,
    spacing: PerAxis | None = None,
    bandwidth: float | None = None,
    missing: ArrayLike | None = None,
    noise: NoiseChoice = "auto",
    channel_axis: AxisChoice = "auto",
    time_axis: AxisChoice = "auto",
    workers: int | None = None,
) -> Derivatives:
    """Fit a quadratic around each pixel, also inside gaps, and return its derivatives.

    `spacing` is 1 unless the image has its own, as a `Raster` or a `DataArray` may.
    The Gaussian kernel is round in units of `spacing`, but spans half a sample at least.
    `bandwidth` is its standard deviation in those units; by default, the one that gives the
    gradient its least error under `noise`. Channels and frames are fitted one by one. The results
    are float64 for 64-bit input, and float32 otherwise.

    >>> import numpy as np, pixelfit as pf
    >>> ramp = np.add.outer(3 * np.arange(9.0), np.arange(9.0))
    >>> pf.derivatives(ramp, spacing=2).gradient[:, 4, 4].round(3)
    array([1.5, 0.5])
    """
    asked = Request("denoise", missing=missing, method="classic", noise=noise, spacing=spacing)
    bare = unwrap(image, replace(asked, channel_axis=channel_axis, time_axis=time_axis))
    pixels, missing, noise = map(_computed, (bare.pixels, bare.request.missing, bare.request.noise))
    spacing = 1 if bare.spacing is None else bare.spacing
    asked = replace(bare.request, missing=missing, noise=noise, spacing=spacing, workers=workers)
    plan, source = prepare(pixels, asked)
    layout, count = plan.layout, checks.workers(workers)
    axes, shape = layout.spatial_axes, layout.original_shape(source.pixels.shape)
    steps = np.array(checks.per_axis("spacing", spacing, layout)[-axes:])
    # A volume of one slice is fitted as an image.
    fitted = axes if source.extent[1] > 1 else 2
    finest = float(steps[-fitted:].min())
    width = None if bandwidth is None else _width(bandwidth, finest)
    checks.fits_in_memory(shape, plan.std_dtype.itemsize * (1 + axes + axes**2) + 8)
    results = [np.zeros((axes,) * rank + shape, plan.std_dtype) for rank in range(3)]
    filled = None
    if not (known := layout.original(source.known())).all():
        filling = replace(asked, task="fill", missing=~known, noise=0)
        filled = layout.canonical(run(np.ma.getdata(pixels).astype(plan.std_dtype), filling)[0])

    with threads(count):
        samples = survey(Tiles(layout), source)
        observer = Observer.fit(plan, samples)
        observations = list(map(observer.observe, samples))
        chosen = differentiation.choose_bandwidth(observations) if width is None else width
        reach = (0,) * (4 - fitted) + differentiation.window_for(observations[0], chosen).radii

        def differentiate(core: Region) -> None:
            window = grown(core, reach, source.extent)
            observation = observer.observe(source.crop(window))
            if filled is not None:
                values = observer.units.normalise(filled[with_channels(window)][0], np.array(True))
                observation = replace(observation, values=values)
            terms = differentiation.coefficients(observation, chosen)
            inner = (slice(None), slice(None), *within(core, window)[1:])
            for term, exponents in zip(terms[inner], powers(fitted, 2), strict=True):
                along = tuple(np.repeat(np.arange(axes - fitted, axes), exponents))
                gain = observer.units.scale * max(exponents.max(), 1) / steps[list(along)].prod()
                part = term * gain + (0 if along else observer.units.offset)
                for index in {along, along[::-1]}:
                    layout.canonical(results[len(along)][index])[with_channels(core)] = part

        sides = zip(sides_for(source.extent[1:], _TILE), reach[1:], strict=True)
        parallel_run(differentiate, split(source.extent, (1, *(max(s, 8 * r) for s, r in sides))))
    return Derivatives(results[0], results[1], results[2], chosen * finest)


def _computed(array: Any) -> Any:
    return array.compute() if is_lazy(array) else array


def _width(bandwidth: Any, finest: float) -> float:
    """The bandwidth in samples."""
    number = checks.real_array("bandwidth", bandwidth)
    if number.shape or not 0 < number <= _WIDEST * finest:
        raise ValueError(
            f"bandwidth must be None or one number above 0 and at most {_WIDEST * finest:g} "
            f"({_WIDEST} samples), in units of spacing, not {bandwidth!r}"
        )
    return max(float(number) / finest, NARROWEST)
