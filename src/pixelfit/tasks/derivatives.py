"""Value, gradient and Hessian of a noisy, gappy image or volume."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..methods.kernel import differentiation
from ..methods.kernel.polynomial import powers
from ..methods.kernel.tuning import NARROWEST
from ..observation.noise import NoiseModel
from ..runtime.threads import parallel_run, threads
from ..runtime.tiles import Region, grown, sides_for, split, within
from . import checks
from .execute import execute, samples_of
from .job import Observer
from .layout import ChannelAxis
from .request import Request, prepare
from .source import Source, with_channels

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
    spacing: float | Sequence[float] = 1.0,
    bandwidth: float | None = None,
    missing: ArrayLike | None = None,
    noise: Literal["auto"] | ArrayLike | NoiseModel = "auto",
    channel_axis: ChannelAxis = "auto",
    time_axis: int | None = None,
    workers: int | None = None,
) -> Derivatives:
    """Fit a quadratic around each pixel, also inside gaps, and return its derivatives.

    The Gaussian kernel is round in units of `spacing`, but spans half a sample at least.
    `bandwidth` is its standard deviation in those units; by default, the one that gives the
    gradient its least error under `noise`. Channels and frames are fitted one by one. The results
    are float64 for 64-bit input, and float32 otherwise.

    >>> import numpy as np, pixelfit as pf
    >>> ramp = np.add.outer(3 * np.arange(9.0), np.arange(9.0))
    >>> pf.derivatives(ramp, spacing=2).gradient[:, 4, 4].round(3)
    array([1.5, 0.5])
    """
    request, source = prepare(
        _computed(image),
        missing=_computed(missing),
        method="classic",
        noise=_computed(noise),
        channel_axis=channel_axis,
        time_axis=time_axis,
        spacing=spacing,
    )
    layout, count = request.layout, checks.workers(workers)
    axes, shape = layout.spatial_axes, layout.original_shape(source.pixels.shape)
    steps = np.array(checks.per_axis("spacing", spacing, layout)[-axes:])
    # A volume of one slice is fitted as an image.
    fitted = axes if source.extent[1] > 1 else 2
    finest = float(steps[-fitted:].min())
    width = None if bandwidth is None else _width(bandwidth, finest)
    checks.fits_in_memory(shape, request.std_dtype.itemsize * (1 + axes + axes**2) + 8)
    results = [np.zeros((axes,) * rank + shape, request.std_dtype) for rank in range(3)]
    filled = _filled(request, source, count)

    with threads(count):
        samples = samples_of(source)
        observer = Observer.fit(request, samples)
        observations = observer.observe_samples(samples)
        chosen = differentiation.choose_bandwidth(observations) if width is None else width
        reach = (0,) * (4 - fitted) + differentiation.window_for(observations[0], chosen).radii

        def differentiate(core: Region) -> None:
            window = grown(core, reach, source.extent)
            observation = observer.observe(source.crop(window), request.sampling.crop(window[1:]))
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
    return array.compute() if checks.is_lazy(array) else array


def _width(bandwidth: Any, finest: float) -> float:
    """The bandwidth in samples."""
    number = checks.real_array("bandwidth", bandwidth)
    if number.shape or not 0 < number <= _WIDEST * finest:
        raise ValueError(
            f"bandwidth must be None or one number above 0 and at most {_WIDEST * finest:g} "
            f"({_WIDEST} samples), in units of spacing, not {bandwidth!r}"
        )
    return max(float(number) / finest, NARROWEST)


def _filled(request: Request, source: Source, workers: int) -> np.ndarray | None:
    """The canonical pixels with every gap filled; None if there is none."""
    known = source.known()
    if known.all():
        return None
    exact = NoiseModel.white(np.zeros(known.shape[1]))
    filling = replace(request, fills=True, noise=exact, dtype=request.std_dtype)
    pixels = execute(filling, Source(np.ma.getdata(source.pixels), ~known), workers)
    return request.layout.canonical(pixels)
