"""The public tasks on images, volumes and video."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..execution.glimpses import glimpses
from ..execution.job import Observer
from ..execution.layout import AxisChoice, Layout
from ..execution.survey import survey
from ..methods.base import Effort
from ..observation.noise import NoiseModel
from ..observation.optics import Optics
from ..observation.sampling import Kind
from ..runtime.progress import Progress
from . import mosaics
from .containers import unwrap
from .planning import executor_for, prepare
from .psf import blur_of
from .request import FROM_GUIDE, BoundsChoice, MethodChoice, NoiseChoice, PerAxis, Request
from .running import run

PsfChoice = Literal["auto"] | ArrayLike | Optics

_SHARED = """
    Other Parameters
    ----------------
    method : "patch" (default), "steering", "classic", "gpr", or a settings object
    effort : "fast", "balanced" (default) or "best"
    noise : "auto" (default), "rician" for magnitudes, a standard deviation (one, one a channel or
        one a pixel), or a `NoiseModel`. 0 says that the data are exact.
    bounds : "auto" (default) keeps a floor or a ceiling that the data show. Otherwise
        (low, high), with None for an open side, or None for no bounds.
    dtype : of the result; by default the image's
    classes : True if the values name classes; the result then holds no others. By default True
        for a `Raster` whose file says so.
    channel_axis : by default a last axis of at most 4 entries, after two or more spatial axes.
        None says that there are no channels.
    time_axis : the axis of frames; by default none, unless the image names one
    spacing : the distance between samples along each spatial axis; by default the image's own
    draws : return a list of so many plausible truths in place of the result. Measure each, and
        the spread is that measurement's error. Their finest detail is invented.
    seed : chooses the draws
    return_std : return (result, standard error of each pixel)
    workers : threads; by default all that the process may use
    progress : True for a bar, or a function that is given the share done
    """


def upscale(
    image: Any,
    scale: PerAxis = FROM_GUIDE,
    *,
    guide: Any = None,
    sampling: Kind = "auto",
    psf: PsfChoice | None = None,
    keep_flux: bool | None = None,
    method: MethodChoice = "patch",
    effort: Effort = "balanced",
    noise: NoiseChoice = "auto",
    bounds: BoundsChoice = "auto",
    dtype: DTypeLike | None = None,
    classes: bool | None = None,
    channel_axis: AxisChoice = "auto",
    time_axis: AxisChoice = "auto",
    spacing: PerAxis | None = None,
    draws: int | None = None,
    seed: int = 0,
    return_std: bool = False,
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Any:
    """Enlarge each spatial axis from n to `round(n * scale)` pixels.

    `sampling` says how the input was made. "bicubic", "area" and "point" keep the outer edges in
    place, as does "auto", which estimates a blend of them; "decimate" means
    `input = output[::scale, ::scale]`. `keep_flux` keeps sums
    rather than levels, and is the default for a unit such as Jy/pixel. `psf` is a blur before the
    sampling, as for `deblur` and in the input's pixels, which is undone too. Gaps stay gaps.

    `guide` is a sharper image of the same scene on the result's grid, with any number of channels.
    It sets the scale if none is given.

    >>> import numpy as np, pixelfit as pf
    >>> pf.upscale(np.eye(20), (2, 1.5)).shape
    (40, 30)
    """
    return _restore("upscale", **locals())


def denoise(
    image: Any,
    *,
    guide: Any = None,
    robust: bool = False,
    method: MethodChoice = "patch",
    effort: Effort = "balanced",
    noise: NoiseChoice = "auto",
    bounds: BoundsChoice = "auto",
    dtype: DTypeLike | None = None,
    classes: bool | None = None,
    channel_axis: AxisChoice = "auto",
    time_axis: AxisChoice = "auto",
    spacing: PerAxis | None = None,
    draws: int | None = None,
    seed: int = 0,
    return_std: bool = False,
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Any:
    """Remove noise; with `robust`, also impulses, hot pixels and cosmic-ray hits. Gaps stay gaps.

    `guide` is a cleaner image of the same scene, with any number of channels.

    >>> import numpy as np, pixelfit as pf
    >>> noisy = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> bool(pf.denoise(noisy).std() < 1)
    True
    """
    return _restore("denoise", **locals())


def fill(
    image: Any,
    missing: ArrayLike | None = None,
    *,
    guide: Any = None,
    holes_only: bool = False,
    max_distance: float | None = None,
    texture: bool = False,
    method: MethodChoice = "patch",
    effort: Effort = "balanced",
    noise: NoiseChoice = "auto",
    bounds: BoundsChoice = "auto",
    dtype: DTypeLike | None = None,
    classes: bool | None = None,
    channel_axis: AxisChoice = "auto",
    time_axis: AxisChoice = "auto",
    spacing: PerAxis | None = None,
    draws: int | None = None,
    seed: int = 0,
    return_std: bool = False,
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Any:
    """Estimate the pixels where `missing` is true, and NaN, infinite and masked ones.

    Known pixels come back bit for bit unless `noise` is given. `holes_only` leaves alone the gaps
    that touch the border, and `max_distance` those further than so many pixels from any data.
    `texture` invents detail in holes 7 or more pixels wide, as for removing an object.

    `guide` is an image of the same scene that shows what the gaps hide.

    >>> import numpy as np, pixelfit as pf
    >>> ramp = np.add.outer(np.arange(16.0), np.arange(16.0))
    >>> round(pf.fill(ramp, ramp == 9)[4, 5])
    9
    """
    return _restore("fill", **locals())


def deblur(
    image: Any,
    psf: PsfChoice = "auto",
    *,
    method: MethodChoice = "patch",
    effort: Effort = "balanced",
    noise: NoiseChoice = "auto",
    bounds: BoundsChoice = "auto",
    dtype: DTypeLike | None = None,
    classes: bool | None = None,
    channel_axis: AxisChoice = "auto",
    time_axis: AxisChoice = "auto",
    spacing: PerAxis | None = None,
    draws: int | None = None,
    seed: int = 0,
    return_std: bool = False,
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Any:
    """Undo a convolution with the point-spread function `psf`. Gaps stay gaps.

    `psf` is an array or image, a Gaussian's sigma in pixels, or `Optics`. "auto" estimates it, as
    `estimate_psf` does.

    >>> import numpy as np, pixelfit as pf
    >>> from scipy.ndimage import gaussian_filter
    >>> blurred = gaussian_filter(np.eye(32), 1.5)
    >>> bool(pf.deblur(blurred, 1.5)[16, 16] > 1.5 * blurred[16, 16])
    True
    """
    if psf is None:
        raise TypeError('psf must be "auto", an array, a Gaussian\'s sigma or Optics, not None')
    return _restore("deblur", **locals())


def estimate_psf(
    image: Any, *, channel_axis: AxisChoice = "auto", time_axis: AxisChoice = "auto"
) -> np.ndarray:
    """The image's point-spread function, as an array that sums to 1, which `psf=` accepts.

    It comes from stars or beads, else from the optics that the file states, else from edges.
    A sharp image gives one pixel.
    """
    request = Request("deblur", psf="auto", channel_axis=channel_axis, time_axis=time_axis)
    bare = unwrap(image, request)
    layout = Layout.of(np.shape(bare.pixels), bare.request.channel_axis, bare.request.time_axis)
    psf = blur_of(image, request).psf
    return psf.reshape(psf.shape[-layout.spatial_axes :])


def estimate_noise(
    image: Any, *, channel_axis: AxisChoice = "auto", time_axis: AxisChoice = "auto"
) -> NoiseModel:
    """Each channel's noise: its level, its dependence on the signal and its correlation.

    The model prints readably, and every task's `noise=` accepts it.
    """
    bare = unwrap(image, Request("denoise", channel_axis=channel_axis, time_axis=time_axis))
    if pattern := mosaics.pattern_in(image, bare.request):
        return mosaics.estimated_noise(bare.pixels, bare.request, pattern)
    plan, source = prepare(bare.pixels, bare.request, jointly=False)
    executor = executor_for(plan, source)
    observer = Observer.fit(plan, survey(executor, source), glimpses(executor, source))
    model = observer.noise_in_data_units
    assert model is not None
    return model


def _restore(task: Any, image: Any, **keywords: Any) -> Any:
    request = Request(task, **keywords)
    return request.returned(run(image, request))


for _task in (upscale, denoise, fill, deblur):
    _task.__doc__ = (_task.__doc__ or "") + _SHARED
