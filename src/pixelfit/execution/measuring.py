"""From the windows that were read of an input to the model of its noise."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..observation.blur import Blur
from ..observation.model import Observation
from ..observation.noise import NoiseModel, Place
from ..observation.rician import Rician
from .plan import Plan
from .source import Source
from .units import Units


def place_of(block: Source, plan: Plan) -> Place:
    down, across = (
        (side.start / length, side.stop / length)
        for side, length in zip(block.region[2:], plan.extent[2:], strict=True)
    )
    return down, across


def measured_noise(
    plan: Plan,
    units: Units,
    observe: Callable[[Source], Observation],
    samples: Sequence[Source],
    glimpses: Sequence[Source],
) -> NoiseModel:
    """In normalised units."""
    from ..estimation.noise.estimate import estimate_noise_model
    from ..estimation.noise.stopband import with_stopped_noise

    blocks = [*samples, *glimpses]
    windows, places = list(map(observe, blocks)), [place_of(block, plan) for block in blocks]
    model = estimate_noise_model(windows, places, wide=len(samples))
    if any(isinstance(step, Blur) for step in plan.operator.steps):
        steps = (plan.given_dtype.kind != "f") / units.scale.ravel()
        model = with_stopped_noise(model, windows[: len(samples)], steps)
    if plan.noise == "rician":
        zero = -(units.offset / units.scale).ravel()
        model = replace(model, rician=_rician(model, windows, zero))
    return model


def _rician(model: NoiseModel, windows: Sequence[Observation], zero: np.ndarray) -> Rician:
    from ..estimation.noise.blocks import local_means

    means = local_means(windows)
    variances = np.array([model.curve(channel)(own) for channel, own in enumerate(means)])
    return Rician.of(zero, means, variances)
