"""The command derive."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from .messages import hush
from .options import Overwrite, Quiet, Workers


class Gaps(StrEnum):
    keep = "keep"
    bridge = "bridge"
    fill = "fill"


def _file(help: str, *flags: str) -> object:
    return Option(*flags, metavar="FILE", help=help)


def derive(
    source: Annotated[Path, Argument(metavar="INPUT", help="An image, volume or elevation model.")],
    output: Annotated[
        Path | None, _file("Write the bands z, z_x, z_y, z_xx, z_xy, z_yy.", "--output", "-o")
    ] = None,
    slope: Annotated[Path | None, _file("Write the slope, in degrees.")] = None,
    hillshade: Annotated[Path | None, _file("Write shaded relief, in 8 bits.")] = None,
    azimuth: Annotated[
        float, Option(metavar="DEGREES", help="Where the light is, clockwise from north.")
    ] = 315.0,
    altitude: Annotated[
        float, Option(min=0, max=90, metavar="DEGREES", help="The light's height.")
    ] = 45.0,
    z_factor: Annotated[
        float,
        Option(metavar="F", help="Turns heights into the map's units, for slope and hillshade."),
    ] = 1.0,
    bandwidth: Annotated[
        float | None,
        Option(metavar="WIDTH", help="The kernel's sigma, in map units. [default: from the data]"),
    ] = None,
    gaps: Annotated[
        Gaps, Option(help="Estimate in no gaps, in those up to 8 pixels wide, or in all.")
    ] = Gaps.bridge,
    workers: Workers = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Estimate value, gradient and Hessian, or slope and hillshade."""
    if not (output or slope or hillshade):
        raise BadParameter("give at least one of --output, --slope and --hillshade")
    if not all(map(math.isfinite, (azimuth, altitude, z_factor))):
        raise BadParameter("--azimuth, --altitude and --z-factor must be finite")
    if bandwidth is not None and not 0 < bandwidth < math.inf:
        raise BadParameter(f"{bandwidth:g} must be a number above 0", param_hint="--bandwidth")
    if quiet:
        hush()

    from ..pipelines.maps import derive_files

    light = z_factor, azimuth, altitude
    fitting = {"bandwidth": bandwidth, "gaps": gaps.value, "workers": workers}
    derive_files(source, [output, slope, hillshade], light, overwrite, **fitting)
