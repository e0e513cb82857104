"""The command derive."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from .messages import announce_compiling, hush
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

    from ..formats import check_writable, read
    from . import terrain
    from .outputs import check_outputs, write_together

    check_outputs([output, slope, hillshade], source, overwrite)
    raster = read(source)
    if (slope or hillshade) and any(raster.sizes[axis] > 1 for axis in "TZC"):
        raise ValueError(
            f"slope and hillshade need one band of heights, but {source} has axes {raster.axes} "
            f"of {raster.shape}"
        )
    layers = {
        output: terrain.bands,
        slope: lambda fit: terrain.slope(fit, z_factor),
        hillshade: lambda fit: terrain.hillshade(fit, z_factor, azimuth, altitude),
    }
    wanted = {path: layer for path, layer in layers.items() if path}
    sketch = terrain.placeholder(raster)
    formats = {path: check_writable(path, layer(sketch)) for path, layer in wanted.items()}
    announce_compiling()
    fit = terrain.fit_raster(raster, bandwidth, gaps.value, workers)
    rasters = {
        path: terrain.with_declared_gaps(wanted[path](fit), formats[path]) for path in wanted
    }
    write_together(rasters, overwrite)
