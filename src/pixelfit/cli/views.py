"""The commands that make one image from several views: demosaic and fuse."""

from typing import Annotated, Any

from typer import Option

from .messages import hush
from .noise import Gain, NoiseFrom, Offset, ReadNoise, chosen_noise
from .options import (
    Effort,
    EffortName,
    Inputs,
    Noise,
    Output,
    Overwrite,
    Quiet,
    Std,
    Workers,
    checked_numbers,
    numbers_or_file,
    parse_bounds,
)
from .restore import KeepFlux, Sampling, SamplingName
from .restoring import Bounds, Draws, Dtype, Keywords, Seed, restoring

Pattern = Annotated[
    str | None,
    Option(metavar="RGGB", help="A mosaic's first 2 x 2 colours. [default: as the file says]"),
]
Scale = Annotated[str, Option("--scale", "-s", metavar="S|Y,X", help="Enlarge so many times.")]
Psf = Annotated[
    str | None, Option(metavar="FILE|SIGMA", help="A blur to undo, in the frames' pixels.")
]


@restoring
def demosaic(pattern: Pattern = None) -> Keywords:
    """Turn raw Bayer mosaics into colour, and remove their noise."""
    return locals()


def fuse(
    inputs: Inputs,
    output: Output,
    scale: Scale = "1",
    psf: Psf = None,
    pattern: Pattern = None,
    sampling: Sampling = SamplingName.area,
    keep_flux: KeepFlux = None,
    effort: Effort = EffortName.balanced,
    noise: Noise = "auto",
    noise_from: NoiseFrom = None,
    gain: Gain = None,
    read_noise: ReadNoise = None,
    offset: Offset = None,
    bounds: Bounds = "auto",
    dtype: Dtype = None,
    draws: Draws = None,
    seed: Seed = 0,
    std: Std = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Combine a burst, a dither or a short clip into one better image."""
    if quiet:
        hush()
    keywords: dict[str, Any] = {
        "scale": checked_numbers("--scale", scale, 1, 1000),
        "psf": psf and numbers_or_file("--psf", psf, 0.01),
        "pattern": pattern,
        "sampling": sampling.value,
        "keep_flux": keep_flux,
        "effort": effort.value,
        "draws": draws,
        "seed": seed,
        "bounds": parse_bounds(bounds),
        "dtype": dtype and dtype.value,
        "noise": chosen_noise(noise, noise_from, gain, read_noise, offset),
    }
    from ..pipelines.burst import fuse_files
    from ..runtime.progress import is_watched
    from ..tasks.request import Request

    request = Request("fuse", **keywords, workers=workers, progress=is_watched())
    fuse_files(inputs, request, output, std, overwrite)
