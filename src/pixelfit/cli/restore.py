"""The commands upscale, denoise, fill and deblur."""

from dataclasses import fields
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from .messages import attempted, hush
from .options import (
    Effort,
    EffortName,
    Inputs,
    Lossless,
    Method,
    MethodName,
    Noise,
    Outputs,
    Overwrite,
    Quiet,
    Std,
    Workers,
    checked_numbers,
    numbers_or_file,
    parse_bounds,
    parse_noise,
)


class SamplingName(StrEnum):
    auto = "auto"
    bicubic = "bicubic"
    area = "area"
    decimate = "decimate"


class DtypeName(StrEnum):
    float32 = "float32"
    float64 = "float64"
    uint8 = "uint8"
    uint16 = "uint16"
    uint32 = "uint32"
    int8 = "int8"
    int16 = "int16"
    int32 = "int32"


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
Bounds = Annotated[
    str,
    Option(
        metavar="auto|none|LOW,HIGH",
        help="The least and the most that a value can be; '0,' leaves the top open.",
    ),
]
Dtype = Annotated[
    DtypeName | None,
    Option(metavar="TYPE", help="The result's type, such as float32. [default: the input's]"),
]
Classes = Annotated[
    bool | None,
    Option(
        "--classes/--no-classes",
        help="Whether the values name classes. [default: as the file says]",
        show_default=False,
    ),
]
Report = Annotated[
    Path | None, Option(metavar="FILE", help="Also write an HTML page that compares the two.")
]
Ending = Annotated[
    str | None,
    Option("--format", metavar="ENDING", help="The format of files in an output folder, as tif."),
]
Axes = Annotated[
    str | None,
    Option(metavar="LETTERS", help="What the axes are, as TYX, if the file does not say."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work in chunks on this Dask scheduler.")
]
Resume = Annotated[bool, Option("--resume", help="Continue a chunked run that was stopped.")]


def upscale(
    inputs: Inputs,
    output: Outputs,
    scale: Scale = "2",
    sampling: Sampling = SamplingName.auto,
    keep_flux: KeepFlux = False,
    method: Method = MethodName.patch,
    effort: Effort = EffortName.balanced,
    noise: Noise = "auto",
    bounds: Bounds = "auto",
    dtype: Dtype = None,
    classes: Classes = None,
    std: Std = None,
    report: Report = None,
    ending: Ending = None,
    axes: Axes = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    lossless: Lossless = False,
    scheduler: Scheduler = None,
    resume: Resume = False,
) -> None:
    """Enlarge images, volumes or video."""
    _restore(
        "upscale",
        **locals() | {"scale": _per_axis("--scale", checked_numbers("--scale", scale, 1, 1000))},
    )


def denoise(
    inputs: Inputs,
    output: Outputs,
    robust: Robust = False,
    method: Method = MethodName.patch,
    effort: Effort = EffortName.balanced,
    noise: Noise = "auto",
    bounds: Bounds = "auto",
    dtype: Dtype = None,
    classes: Classes = None,
    std: Std = None,
    report: Report = None,
    ending: Ending = None,
    axes: Axes = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    lossless: Lossless = False,
    scheduler: Scheduler = None,
    resume: Resume = False,
) -> None:
    """Remove noise, which is measured unless --noise gives it."""
    _restore("denoise", **locals())


def fill(
    inputs: Inputs,
    output: Outputs,
    mask: Mask = None,
    holes_only: HolesOnly = False,
    max_distance: MaxDistance = None,
    method: Method = MethodName.patch,
    effort: Effort = EffortName.balanced,
    noise: Noise = "auto",
    bounds: Bounds = "auto",
    dtype: Dtype = None,
    classes: Classes = None,
    std: Std = None,
    report: Report = None,
    ending: Ending = None,
    axes: Axes = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    lossless: Lossless = False,
    scheduler: Scheduler = None,
    resume: Resume = False,
) -> None:
    """Fill nodata, NaN and masked pixels."""
    _restore("fill", **locals())


def deblur(
    inputs: Inputs,
    output: Outputs,
    psf: Psf,
    method: Method = MethodName.patch,
    effort: Effort = EffortName.balanced,
    noise: Noise = "auto",
    bounds: Bounds = "auto",
    dtype: Dtype = None,
    classes: Classes = None,
    std: Std = None,
    report: Report = None,
    ending: Ending = None,
    axes: Axes = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    lossless: Lossless = False,
    scheduler: Scheduler = None,
    resume: Resume = False,
) -> None:
    """Undo a known blur."""
    _restore(
        "deblur", **locals() | {"psf": _per_axis("--psf", numbers_or_file("--psf", psf, 0.01))}
    )


def _per_axis(option: str, value: Any) -> Any:
    if isinstance(value, tuple) and len(value) > 3:
        raise BadParameter("give one number, or Y,X, or Z,Y,X", param_hint=option)
    return value


def _restore(name: Any, **given: Any) -> None:
    """Sort a command's options into where results go, how to work, and the task's own keywords."""
    given = {key: v.value if isinstance(v, StrEnum) else v for key, v in given.items()}
    given |= {"noise": parse_noise(given["noise"]), "missing": given.pop("mask", None)}
    given["bounds"] = parse_bounds(given["bounds"])
    if given.pop("quiet"):
        hush()
    from ..pipelines.batch import restore_all
    from ..pipelines.routes import is_batch
    from ..pipelines.single import restore_file
    from ..pipelines.task import FileTask, Route
    from ..runtime.progress import is_watched
    from ..tasks.request import Request

    def attempt(task: FileTask, route: Route) -> bool:
        return attempted(route.source, lambda: restore_file(task, route))

    inputs, ending = given.pop("inputs"), given.pop("ending")
    places = Route(inputs[0], given.pop("output"), given.pop("std"), given.pop("report"))
    manner = {
        field.name: given.pop(field.name) for field in fields(FileTask) if field.name in given
    }
    task = FileTask(Request(name, progress=is_watched(), **given), **manner)
    if is_batch(inputs, places.output):
        restore_all(task, inputs, places, ending, attempt)
    elif ending is not None:
        raise BadParameter(
            "it is for a folder; a file's name gives its format", param_hint="--format"
        )
    else:
        restore_file(task, places)
