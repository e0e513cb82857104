"""The public tasks on images, volumes and video."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

from numpy.typing import ArrayLike

from ..methods.base import Effort, Method
from ..observation.noise import NoiseModel
from .containers import accepts_containers
from .execute import execute, samples_of
from .footprint import left_empty
from .job import Observer
from .layout import ChannelAxis
from .request import prepare
from .tiled import Progress


class Options(TypedDict, total=False):
    """The keywords that every task takes."""

    method: Literal["patch", "steering", "classic", "gpr"] | Method
    effort: Effort
    noise: Literal["auto"] | ArrayLike | NoiseModel
    channel_axis: ChannelAxis
    time_axis: int | None
    spacing: float | Sequence[float]
    return_std: bool
    workers: int | None
    progress: bool | Progress


_SHARED = """
    Other Parameters
    ----------------
    method : "patch" (default), "steering", "classic", "gpr", or a settings object
    effort : "fast", "balanced" (default) or "best"
    noise : "auto" (default), a standard deviation (one, one a channel or one a pixel), or a
        `NoiseModel`. 0 says that the data are exact.
    channel_axis : by default a last axis of at most 4 entries, after two or more spatial axes.
        None says that there are no channels.
    time_axis : the axis of frames, if any
    spacing : the distance between samples along each spatial axis
    return_std : return (result, standard error of each pixel)
    workers : threads; by default all that the process may use
    progress : True for a bar, or a function that is given the share done
    """


@accepts_containers
def upscale(
    image: Any,
    scale: float | Sequence[float],
    *,
    sampling: Literal["auto", "bicubic", "area", "decimate"] = "auto",
    keep_flux: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Enlarge each spatial axis from n to `round(n * scale)` pixels.

    `sampling` says how the input was made. "bicubic" and "area" keep the outer edges in place, as
    does "auto"; "decimate" means `input = output[::scale, ::scale]`. `keep_flux` keeps sums
    rather than levels. Gaps stay gaps.

    >>> import numpy as np, pixelfit as pf
    >>> pf.upscale(np.eye(20), (2, 1.5)).shape
    (40, 30)
    """
    return _restore(
        image, options, upscales=True, scale=scale, sampling=sampling, keep_flux=keep_flux
    )


@accepts_containers
def denoise(image: Any, *, robust: bool = False, **options: Unpack[Options]) -> Any:
    """Remove noise; with `robust`, also impulses, hot pixels and cosmic-ray hits. Gaps stay gaps.

    >>> import numpy as np, pixelfit as pf
    >>> noisy = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> bool(pf.denoise(noisy).std() < 1)
    True
    """
    return _restore(image, options, robust=robust)


@accepts_containers
def fill(
    image: Any,
    missing: ArrayLike | None = None,
    *,
    holes_only: bool = False,
    max_distance: float | None = None,
    **options: Unpack[Options],
) -> Any:
    """Estimate the pixels where `missing` is true, and NaN, infinite and masked ones.

    Known pixels come back bit for bit unless `noise` is given. `holes_only` leaves alone the gaps
    that touch the border, and `max_distance` those further than so many pixels from any data.

    >>> import numpy as np, pixelfit as pf
    >>> ramp = np.add.outer(np.arange(16.0), np.arange(16.0))
    >>> round(pf.fill(ramp, ramp == 9)[4, 5])
    9
    """
    footprint = (holes_only, max_distance)
    return _restore(image, options, footprint, fills=True, missing=missing)


@accepts_containers
def deblur(image: Any, psf: ArrayLike, **options: Unpack[Options]) -> Any:
    """Undo a convolution with `psf`: an array, or a Gaussian's sigma in pixels. Gaps stay gaps.

    >>> import numpy as np, pixelfit as pf
    >>> from scipy.ndimage import gaussian_filter
    >>> blurred = gaussian_filter(np.eye(32), 1.5)
    >>> bool(pf.deblur(blurred, 1.5)[16, 16] > 1.5 * blurred[16, 16])
    True
    """
    if psf is None:
        raise TypeError("psf must be an array or a Gaussian's sigma in pixels, not None")
    return _restore(image, options, psf=psf)


@accepts_containers
def estimate_noise(
    image: Any, *, channel_axis: ChannelAxis = "auto", time_axis: int | None = None
) -> NoiseModel:
    """Each channel's noise: its level, its dependence on the signal and its correlation.

    The model prints readably, and every task's `noise=` accepts it.
    """
    request, source = prepare(image, channel_axis=channel_axis, time_axis=time_axis)
    if source.is_lazy:
        from .chunked import computed_samples

        samples = computed_samples(source)
    else:
        samples = samples_of(source)
    model = Observer.fit(request, samples).noise_in_data_units
    assert model is not None
    return model


def _restore(
    image: Any, options: Options, footprint: tuple[bool, Any] = (False, None), **task: Any
) -> Any:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"there is no option {unknown.pop()!r}; the shared ones are {known}")
    shared: dict[str, Any] = dict(options)
    workers, progress = shared.pop("workers", None), shared.pop("progress", False)
    request, source = prepare(image, **task, **shared)
    return execute(request, source, workers, progress, left_empty(request, source, *footprint))


for _task in (upscale, denoise, fill, deblur):
    _task.__doc__ = (_task.__doc__ or "") + _SHARED
