"""The motion of a shot: estimated once, from each frame to the next, for every stage to use.

`Observation.motion` is (2, Z - 1, y, x): the flows of reduced frames, in their own pixels.
"""

from dataclasses import replace

import numpy as np

from ..observation.model import Observation
from ..runtime.filters import gaussian_blur
from .flow import brightness, estimate_flow, on_grid, refine_flow
from .warping import read

Flows = dict[int, np.ndarray]  # by the frame that they start from

_STIFFNESS = 12.0


def followed(observation: Observation) -> Observation:
    """With its motion, if it is a shot. Only enlarging needs more than a rough one."""
    if observation.motion is not None or not observation.temporal or observation.shape[1] == 1:
        return observation
    grey, halvings = brightness(observation.values), 2 if observation.sampling.is_identity else 1
    return replace(observation, motion=estimate_flow(grey[:-1], grey[1:], halvings))


def coarse_motion(observation: Observation) -> np.ndarray | None:
    """(Z - 1, y, x, 2): each frame's flow to the next, in samples, on a coarse grid."""
    if (flows := followed(observation).motion) is None:
        return None
    steps = np.divide(observation.values.shape[2:], flows.shape[2:], dtype=np.float32)
    return np.moveaxis(flows, 0, -1) * steps


def neighbour_flows(observation: Observation, frames: int) -> list[Flows]:
    """For each frame of a shot, the exact flows to it from so many on either side."""
    grey, onward = brightness(observation.values), followed(observation).motion
    towards: list[Flows] = [{} for _ in grey]
    if onward is None:
        return towards
    back = -read(onward, -read(onward, -onward))
    for way, rough in ((1, onward), (-1, back)):
        shot, numbers = grey[::way], range(len(grey))[::way]
        flows = steps = on_grid(rough, grey.shape[1:])[:, ::way]
        for lag in range(1, min(frames + 1, len(grey))):
            if lag > 1:
                flows = steps[:, : 1 - lag] + read(flows[:, 1:], steps[:, : 1 - lag])
            flows = refine_flow(shot[:-lag], shot[lag:], flows, 2 if lag == 1 else 1, _STIFFNESS)
            # Aliasing ripples the flow so as to explain away the very detail that is sought.
            smooth = gaussian_blur(flows, (1.5, 1.5))
            for z in range(len(grey) - lag):
                towards[numbers[z + lag]][numbers[z]] = smooth[:, z]
    return towards
