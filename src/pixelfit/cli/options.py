"""The options that several commands share."""

from contextlib import suppress
from enum import StrEnum
from math import inf
from pathlib import Path
from sys import float_info
from typing import Annotated

from typer import Argument, BadParameter, Option


class MethodName(StrEnum):
    patch = "patch"
    steering = "steering"
    classic = "classic"
    gpr = "gpr"


class EffortName(StrEnum):
    fast = "fast"
    balanced = "balanced"
    best = "best"


Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Files, or folders of them.")]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Outputs = Annotated[
    Path, Option("--output", "-o", help="The file to write; for several inputs, a folder.")
]
Method = Annotated[MethodName, Option(help="What images are assumed to look like.")]
Effort = Annotated[EffortName, Option(help="More effort is slower and more accurate.")]
Noise = Annotated[
    str,
    Option(
        metavar="auto|rician|SIGMA|FILE",
        help="The noise's standard deviation in the data's units, or an image of it; 0 is exact, "
        "and rician is for magnitudes.",
    ),
]
Std = Annotated[
    Path | None, Option(metavar="FILE", help="Also write each pixel's standard error here.")
]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="Threads. [default: all cores]")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
Lossless = Annotated[
    bool,
    Option("--lossless", help="Encode a video without loss; the default is visually lossless."),
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]
At = Annotated[
    str | None,
    Option(metavar="[PLANE,]ROW,COL", help="The centre of the page's window. [default: automatic]"),
]
Size = Annotated[
    int | None, Option(min=16, max=2048, metavar="N", help="The side of the page's window.")
]


def parse_place(text: str | None, planes: bool = True) -> tuple[int, ...] | None:
    if text is None:
        return None
    place = numbers(text) or ()
    if len(place) not in (2, 2 + planes) or not all(number.is_integer() for number in place):
        raise BadParameter(f"{text!r} must be ROW,COL, as 120,45", param_hint="--at")
    return tuple(map(int, place))


def numbers(text: str) -> tuple[float, ...] | None:
    """The numbers of "2" or "1,2,2"; None if the text is something else, such as a file's name."""
    try:
        return tuple(float(part) for part in text.split(","))
    except ValueError:
        return None


def checked_numbers(
    option: str, text: str, least: float, most: float = float_info.max
) -> float | tuple[float, ...]:
    """One number, or one for each axis."""
    values = numbers(text)
    if values is None or not all(least <= value <= most for value in values):
        span = f"from {least:g} " + (f"to {most:g}" if most < float_info.max else "up")
        raise BadParameter(
            f"{text!r} must be a number {span}, or several with commas", param_hint=option
        )
    return values[0] if len(values) == 1 else values


def numbers_or_file(option: str, text: str, least: float) -> float | tuple[float, ...] | Path:
    if numbers(text) is not None:
        return checked_numbers(option, text, least)
    if not Path(text).exists():
        raise BadParameter(f"{text!r} is neither a number nor a file", param_hint=option)
    return Path(text)


def parse_noise(text: str) -> str | float | tuple[float, ...] | Path:
    word = text.lower()
    return word if word in ("auto", "rician") else numbers_or_file("--noise", text, 0)


def parse_bounds(text: str) -> str | tuple[float | None, ...] | None:
    """Bounds on values: "auto", "none", or "LOW,HIGH" with nothing or "none" for an open side."""
    words = [word.strip().lower() for word in text.split(",")]
    if words in (["auto"], ["none"]):
        return "auto" if words == ["auto"] else None
    with suppress(ValueError):
        low, high = (None if word in ("", "none") else float(word) for word in words)
        if (-inf if low is None else low) < (inf if high is None else high):
            return low, high
    advice = f"{text!r} must be auto, none, or LOW,HIGH as in 0,1; '0,' leaves the top open"
    raise BadParameter(advice, param_hint="--bounds")
