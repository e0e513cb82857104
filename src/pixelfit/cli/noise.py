"""The several ways in which a command can be told the noise."""

import logging
from pathlib import Path
from sys import float_info
from typing import Annotated, Any

from typer import BadParameter, Option

from .options import checked_numbers, parse_noise

NoiseFrom = Annotated[
    Path | None,
    Option(metavar="FILE", help="Measure the noise on this blank frame, or stack of repeats."),
]
Gain = Annotated[
    str | None, Option(metavar="UNITS", help="The camera's gain, in data units per photoelectron.")
]
ReadNoise = Annotated[
    str | None, Option(metavar="SIGMA", help="With --gain: the read noise, in data units.")
]
Offset = Annotated[str | None, Option(metavar="LEVEL", help="With --gain: the level of no light.")]


def chosen_noise(
    noise: str, sample: Path | None, gain: str | None, read_noise: str | None, offset: str | None
) -> Any:
    """What the task's `noise` should be. A model made here serves every file of a batch."""
    if gain is None and (read_noise or offset):
        raise BadParameter(
            "it needs --gain", param_hint="--read-noise" if read_noise else "--offset"
        )
    level = parse_noise(noise)
    if (level != "auto") + (sample is not None) + (gain is not None) > 1:
        raise BadParameter("give only one of --noise, --noise-from and --gain")
    if gain is not None:
        from ..observation.noise import NoiseModel

        return NoiseModel.camera(
            checked_numbers("--gain", gain, 0),
            checked_numbers("--read-noise", read_noise or "0", 0),
            checked_numbers("--offset", offset or "0", -float_info.max),
        )
    return level if sample is None else _measured_on(sample)


def _measured_on(path: Path) -> Any:
    from ..formats import read
    from ..tasks.restore import estimate_noise

    sample = read(path)
    if "T" not in sample.axes:  # plain stacks do not say that their pages are repeats
        sample = sample.with_axes(sample.axes.replace("Z", "T"))
    model = estimate_noise(sample)
    logging.getLogger("pixelfit").info("%s has %s", path, model)
    return model
