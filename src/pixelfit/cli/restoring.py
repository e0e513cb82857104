"""The options that all restoring commands share, and their way to a pipeline."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from .messages import attempted, hush
from .noise import Gain, NoiseFrom, Offset, ReadNoise, chosen_noise
from .options import (
    At,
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
    Size,
    Std,
    Workers,
    parse_bounds,
    parse_place,
)

Keywords = dict[str, Any]  # of a `Request` or a `FileTask`


class DtypeName(StrEnum):
    float32 = "float32"
    float64 = "float64"
    uint8 = "uint8"
    uint16 = "uint16"
    uint32 = "uint32"
    int8 = "int8"
    int16 = "int16"
    int32 = "int32"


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
Draws = Annotated[
    int | None,
    Option(
        min=1,
        max=200,  # their files are all open at once
        metavar="N",
        help="Write N plausible truths, numbered, in place of the result.",
    ),
]
Seed = Annotated[int, Option(min=0, metavar="N", help="Chooses the draws.")]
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


def restoring(own: Callable[..., Keywords]) -> Callable[..., None]:
    """A whole command, from a function that turns its own options into keywords."""
    ours, (_, _, inputs, output, *shared) = (
        list(inspect.signature(function).parameters.values()) for function in (own, _restore)
    )

    @wraps(own, assigned=("__name__", "__doc__"))
    def command(**given: Any) -> None:
        given = {key: v.value if isinstance(v, StrEnum) else v for key, v in given.items()}
        keywords = own(**{option.name: given.pop(option.name) for option in ours})
        _restore(own.__name__, keywords, **given)

    options = [inputs, output, *ours, *shared]
    vars(command)["__signature__"] = inspect.Signature(options)
    command.__annotations__ = {option.name: option.annotation for option in options}
    return command


def _restore(
    name: Any,
    keywords: Keywords,
    inputs: Inputs,
    output: Outputs,
    method: Method = MethodName.patch,
    effort: Effort = EffortName.balanced,
    noise: Noise = "auto",
    noise_from: NoiseFrom = None,
    gain: Gain = None,
    read_noise: ReadNoise = None,
    offset: Offset = None,
    bounds: Bounds = "auto",
    dtype: Dtype = None,
    classes: Classes = None,
    draws: Draws = None,
    seed: Seed = 0,
    std: Std = None,
    report: Report = None,
    at: At = None,
    size: Size = None,
    ending: Ending = None,
    axes: Axes = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    lossless: Lossless = False,
    scheduler: Scheduler = None,
    resume: Resume = False,
) -> None:
    """Each option goes to the field of its name, in the `Request` or in the `FileTask`."""
    given = locals() | {"bounds": parse_bounds(bounds), "at": parse_place(at)}
    if report is None and (at or size):
        raise BadParameter(
            "it places the window of --report", param_hint="--at" if at else "--size"
        )
    if quiet:
        hush()
    given |= {"noise": chosen_noise(noise, noise_from, gain, read_noise, offset)} | keywords
    from ..pipelines.batch import restore_all
    from ..pipelines.routes import is_batch
    from ..pipelines.single import restore_file
    from ..pipelines.task import FileTask, Route
    from ..runtime.progress import is_watched
    from ..tasks.request import Request

    def chosen(kind: type) -> Keywords:
        return {field.name: given[field.name] for field in fields(kind) if field.name in given}

    def attempt(task: FileTask, route: Route) -> bool:
        return attempted(route.source, lambda: restore_file(task, route))

    task = FileTask(Request(name, progress=is_watched(), **chosen(Request)), **chosen(FileTask))
    places = Route(inputs[0], **chosen(Route))
    if is_batch(inputs, output):
        restore_all(task, inputs, places, ending, attempt)
    elif ending is not None:
        raise BadParameter(
            "it is for a folder; a file's name gives its format", param_hint="--format"
        )
    else:
        restore_file(task, places)
