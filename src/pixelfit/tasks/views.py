"""The public tasks that make one image from several views: of a burst, or of a mosaic."""

from typing import Any

from numpy.typing import DTypeLike

from ..execution.layout import AxisChoice
from ..methods.base import Effort
from ..observation.sampling import Kind
from ..runtime.progress import Progress
from .bursts import frames_of, fused
from .request import BoundsChoice, NoiseChoice, PerAxis, Request
from .running import run


def fuse(
    frames: Any,
    scale: PerAxis = 1,
    *,
    psf: Any = None,
    pattern: str | None = None,
    sampling: Kind = "area",
    keep_flux: bool | None = None,
    effort: Effort = "balanced",
    noise: NoiseChoice = "auto",
    bounds: BoundsChoice = "auto",
    dtype: DTypeLike | None = None,
    channel_axis: AxisChoice = "auto",
    draws: int | None = None,
    seed: int = 0,
    return_std: bool = False,
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Any:
    """One better image from several of one scene, on the first frame's grid and in its level.

    `frames` is a list of images, or an array whose first axis counts them. They are registered,
    matched in gain and sky, and weighed by their noise. What most frames contradict is rejected,
    and a frame that will not register is left out with a warning.

    `pattern` says that the frames are Bayer mosaics, as "RGGB". `noise` may be a list with an
    entry for each frame. `channel_axis` counts the axes of one frame. The other parameters are
    those of `upscale`.

    >>> import numpy as np, pixelfit as pf
    >>> frames = np.random.default_rng(0).normal(100, 5, (4, 32, 32))
    >>> pf.fuse(frames, 2).shape
    (64, 64)
    """
    keywords = {name: value for name, value in locals().items() if name != "frames"}
    request = Request("fuse", **keywords)
    return request.returned(fused(frames_of(frames), request))


def demosaic(
    raw: Any,
    pattern: str | None = None,
    *,
    effort: Effort = "balanced",
    noise: NoiseChoice = "auto",
    bounds: BoundsChoice = "auto",
    dtype: DTypeLike | None = None,
    return_std: bool = False,
    draws: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Any:
    """Red, green and blue for each pixel of a Bayer mosaic, with its noise removed.

    `pattern` names the colours of the first two pixels of the first two rows: "RGGB", "BGGR",
    "GRBG" or "GBRG". A file that declares its pattern needs none. With `noise=0` every sample is
    kept as it is. The other parameters are those of `denoise`.

    >>> import numpy as np, pixelfit as pf
    >>> pf.demosaic(np.tile([[9.0, 5.0], [5.0, 1.0]], (4, 4)), "RGGB")[3, 3].round().tolist()
    [9.0, 5.0, 1.0]
    """
    keywords = {name: value for name, value in locals().items() if name != "raw"}
    request = Request("demosaic", **keywords)
    return request.returned(run(raw, request))
