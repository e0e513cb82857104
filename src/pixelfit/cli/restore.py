"""The commands that restore files, each with the options that are its own."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from .options import (
    checked_numbers,
    numbers_or_file,
)
from .restoring import Keywords, restoring


class SamplingName(StrEnum):
    auto = "auto"
    bicubic = "bicubic"
    area = "area"
    decimate = "decimate"


Scale = Annotated[
    str, Option("--scale", "-s", metavar="S|Y,X|Z,Y,X", help="One number enlarges Y and X.")
]
Sampling = Annotated[SamplingName, Option(help="How the input was made from a finer image.")]
KeepFlux = Annotated[bool, Option("--keep-flux", help="Keep sums rather than levels.")]
Robust = Annotated[
    bool, Option("--robust", help="Also remove impulses, hot pixels and cosmic-ray hits.")
]
Mask = Annotated[
    Path | None, Option(metavar="FILE", help="An image that is not zero where pixels are missing.")
]
HolesOnly = Annotated[bool, Option("--holes-only", help="Leave gaps that touch the border.")]
MaxDistance = Annotated[
    float | None, Option(min=0, metavar="PIXELS", help="Leave gaps further than this from data.")
]
Psf = Annotated[
    str,
    Option(metavar="FILE|SIGMA", help="The blur: an image of it, or a Gaussian's sigma in pixels."),
]


@restoring
def upscale(
    scale: Scale = "2", sampling: Sampling = SamplingName.auto, keep_flux: KeepFlux = False
) -> Keywords:
    """Enlarge images, volumes or video."""
    return locals() | {"scale": _per_axis("--scale", checked_numbers("--scale", scale, 1, 1000))}


@restoring
def denoise(robust: Robust = False) -> Keywords:
    """Remove noise, which is measured unless --noise gives it."""
    return locals()


@restoring
def fill(
    mask: Mask = None, holes_only: HolesOnly = False, max_distance: MaxDistance = None
) -> Keywords:
    """Fill nodata, NaN and masked pixels."""
    return {"missing": mask, "holes_only": holes_only, "max_distance": max_distance}


@restoring
def deblur(psf: Psf) -> Keywords:
    """Undo a known blur."""
    return {"psf": _per_axis("--psf", numbers_or_file("--psf", psf, 0.01))}


def _per_axis(option: str, value: Any) -> Any:
    if isinstance(value, tuple) and len(value) > 3:
        raise BadParameter("give one number, or Y,X, or Z,Y,X", param_hint=option)
    return value
