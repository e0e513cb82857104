"""The command grid."""

import math
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from .messages import hush
from .options import Output, Overwrite, Quiet, Std, Workers, numbers, parse_bounds


class SurfaceMethod(StrEnum):
    gp = "gp"
    classic = "classic"
    steering = "steering"


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


def _column(flag: str, help: str) -> object:
    return Option(flag, metavar="COLUMN", help=help)


def grid(
    table: Annotated[Path, Argument(metavar="TABLE", help="CSV, TSV or XYZ text.")],
    output: Output,
    spacing: Annotated[
        float, Option(metavar="SIZE", help="The side of a cell, in the coordinates' units.")
    ],
    value: Annotated[
        str | None, _column("--value", "What to grid, by name or number, if there is a choice.")
    ] = None,
    x: Annotated[str | None, _column("--x", "[default: x, easting or lon]")] = None,
    y: Annotated[str | None, _column("--y", "[default: y, northing or lat]")] = None,
    errors: Annotated[str | None, _column("--errors", "Each value's standard deviation.")] = None,
    noise: Annotated[
        str, Option(metavar="auto|SIGMA", help="One standard deviation for all; 0 is exact.")
    ] = "auto",
    method: Annotated[SurfaceMethod, Option(help="The kind of surface.")] = SurfaceMethod.gp,
    bounds: Annotated[
        list[str] | None,
        Option(
            metavar="W,S,E,N|LOW,HIGH",
            help="Four numbers: the grid's edges. Two, auto or none: the values' bounds. "
            "Repeat it to give both.",
        ),
    ] = None,
    crs: Annotated[
        str | None,
        Option(metavar="EPSG:N", help="The coordinates' system. [default for lon, lat: EPSG:4326]"),
    ] = None,
    max_distance: Annotated[
        float | None,
        Option(metavar="DISTANCE", help="Leave cells empty that are further from any sample."),
    ] = None,
    nodata: Annotated[
        float | None, Option(metavar="NUMBER", help="Skip rows with this value, such as -9999.")
    ] = None,
    decimal: Annotated[
        DecimalMark | None, Option(help="The decimal mark, if the table leaves it in doubt.")
    ] = None,
    std: Std = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Turn a table of scattered samples into a north-up raster."""
    for option, length in (("--spacing", spacing), ("--max-distance", max_distance)):
        if length is not None and not 0 < length < math.inf:
            raise BadParameter(f"{length:g} must be a number above 0", param_hint=option)
    level, (edges, limits), code = _noise(noise, errors), _bounds(bounds or []), _crs(crs)
    if quiet:
        hush()

    from ..formats.epsg import is_geographic
    from ..formats.table import Wanted, read_samples
    from ..geo.gridding import plan_grid
    from ..pipelines.maps import write_grid
    from ..pipelines.outputs import check_outputs

    check_outputs([output, std], [table], overwrite)
    wanted = Wanted(x, y, value, errors, prefer_degrees=bool(code and is_geographic(code)))
    mark = {DecimalMark.point: ".", DecimalMark.comma: ",", None: None}[decimal]
    samples = read_samples(table, wanted, decimal=mark, nodata=nodata)
    cells = plan_grid(samples, spacing, edges, code)
    noise_std = level if samples.errors is None else samples.errors
    fitting = {"method": method.value, "noise": noise_std, "bounds": limits, "workers": workers}
    write_grid(
        samples,
        cells,
        [output, std] if std else [output],
        overwrite,
        max_distance=max_distance,
        **fitting,
    )


def _noise(text: str, errors: str | None) -> str | float:
    if text.lower() == "auto":
        return "auto"
    level = numbers(text) or ()
    if errors is not None or len(level) != 1 or not 0 <= level[0] < math.inf:
        advice = "give either one number from 0 up, or a column with --errors"
        raise BadParameter(advice, param_hint="--noise")
    return level[0]


def _bounds(texts: list[str]) -> tuple[tuple[float, ...] | None, Any]:
    """The grid's edges, which are four numbers, and the bounds of its values."""
    edges: tuple[float, ...] | None = None
    limits: Any = "auto"
    for text in texts:
        listed = re.sub(r"\s*[,/]\s*|\s+", ",", text.strip())
        if listed.count(",") < 2:
            limits = parse_bounds(listed)
        elif len(edges := numbers(listed) or ()) != 4 or not all(map(math.isfinite, edges)):
            advice = f"{text!r} must be four numbers, west,south,east,north, or two, low,high"
            raise BadParameter(advice, param_hint="--bounds")
    return edges, limits


def _crs(text: str | None) -> str | None:
    if text is None:
        return None
    code = re.fullmatch(r"(?:EPSG:\s*)?([0-9]{4,5})", text.strip(), re.IGNORECASE)
    if not code:
        raise BadParameter(f"{text!r} must be an EPSG code such as EPSG:32632", param_hint="--crs")
    return f"EPSG:{code[1]}"
