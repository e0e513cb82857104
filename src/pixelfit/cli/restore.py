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
    point = "point"
    decimate = "decimate"


Scale = Annotated[
    str | None,
    Option(
        "--scale",
        "-s",
        metavar="S|Y,X|Z,Y,X",
        help="One number enlarges Y and X. [default: 2, or the guide's]",
    ),
]
Guide = Annotated[
    Path | None, Option(metavar="FILE", help="A sharper or cleaner image of the same scene.")
]
Sampling = Annotated[SamplingName, Option(help="How the input was made from a finer image.")]
KeepFlux = Annotated[
    bool | None,
    Option(
        "--keep-flux/--no-keep-flux",
        help="Keep sums rather than levels. The default for a unit such as Jy/pixel.",
        show_default=False,
    ),
]
Robust = Annotated[
    bool, Option("--robust", help="Also remove impulses, hot pixels and cosmic-ray hits.")
]
Mask = Annotated[
    Path | None, Option(metavar="FILE", help="An image that is not zero where pixels are missing.")
]
HolesOnly = Annotated[bool, Option("--holes-only", help="Leave gaps that touch the border.")]
Texture = Annotated[
    bool, Option("--texture", help="Invent detail in wide holes, as for removing an object.")
]
MaxDistance = Annotated[
    float | None, Option(min=0, metavar="PIXELS", help="Leave gaps further than this from data.")
]
Psf = Annotated[
    str | None,
    Option(
        metavar="auto|FILE|SIGMA",
        help="The blur: estimated, an image of it, or a Gaussian's sigma in pixels.",
    ),
]
SavePsf = Annotated[
    Path | None, Option(metavar="FILE", help="Also write the point-spread function that was used.")
]
Aperture = Annotated[
    float | None, Option("--na", help="Compute a microscope's blur, for this numerical aperture.")
]
Wavelength = Annotated[
    str | None,
    Option(metavar="NM", help="Of the emitted light: one, or one a channel."),
]
Confocal = Annotated[
    bool | None,
    Option(
        "--confocal/--wide-field",
        help="The kind of microscope. [default: as the file says, or wide-field]",
        show_default=False,
    ),
]
Spacing = Annotated[
    str | None,
    Option(metavar="S|Y,X|Z,Y,X", help="The voxel size in micrometres. [default: the file's]"),
]


@restoring
def upscale(
    scale: Scale = None,
    guide: Guide = None,
    sampling: Sampling = SamplingName.auto,
    keep_flux: KeepFlux = None,
    psf: Psf = None,
) -> Keywords:
    """Enlarge images, volumes or video."""
    return locals() | {
        "scale": _scale(scale, guide),
        "psf": _psf(psf),
    }


@restoring
def denoise(guide: Guide = None, robust: Robust = False) -> Keywords:
    """Remove noise, which is measured unless --noise gives it."""
    return locals()


@restoring
def fill(
    mask: Mask = None,
    guide: Guide = None,
    holes_only: HolesOnly = False,
    max_distance: MaxDistance = None,
    texture: Texture = False,
) -> Keywords:
    """Fill nodata, NaN and masked pixels."""
    given = locals()
    return {"missing": given.pop("mask"), **given}


@restoring
def deblur(
    psf: Psf = "auto",
    save_psf: SavePsf = None,
    na: Aperture = None,
    wavelength: Wavelength = None,
    confocal: Confocal = None,
    spacing: Spacing = None,
) -> Keywords:
    """Undo a blur, which is estimated unless --psf or --na gives it."""
    blur = _psf(psf)
    if (na, wavelength, confocal) != (None, None, None):
        if blur != "auto":
            raise BadParameter("give a psf or a microscope, not both", param_hint="--psf")
        from ..observation.optics import Optics

        light = None if wavelength is None else checked_numbers("--wavelength", wavelength, 0)
        blur = Optics(na, light, confocal=confocal)
    steps = spacing and _per_axis("--spacing", checked_numbers("--spacing", spacing, 0))
    return {"psf": blur, "save_psf": save_psf, "spacing": steps}


def _psf(text: str | None) -> Any:
    if text is None or text.lower() == "auto":
        return text and "auto"
    return _per_axis("--psf", numbers_or_file("--psf", text, 0.01))


def _scale(text: str | None, guide: Path | None) -> Any:
    if text is None and guide is not None:
        from ..tasks.request import FROM_GUIDE

        return FROM_GUIDE
    return _per_axis("--scale", checked_numbers("--scale", "2" if text is None else text, 1, 1000))


def _per_axis(option: str, value: Any) -> Any:
    if isinstance(value, tuple) and len(value) > 3:
        raise BadParameter("give one number, or Y,X, or Z,Y,X", param_hint=option)
    return value
