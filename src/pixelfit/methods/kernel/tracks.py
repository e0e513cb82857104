"""Where each pixel lies in the frames around it, and how far that can be trusted."""

import numpy as np

from ...motion.flow import brightness, estimate_flow, inside, warp
from ...observation.model import Observation
from ...runtime.filters import gaussian_blur
from ...runtime.threads import parallel_map

FRAMES = 2  # on each side
_PATCH = (2.0, 2.0)
_TOLERANCE = 3.0  # the mismatch that is allowed even between exact frames


def follow(observation: Observation) -> np.ndarray | None:
    """(Z, 2 FRAMES + 1, 3, Y, X): the shift along y and x into each nearby frame, and its weight.

    The weight falls with the mismatch left after the shift, so wrong motion fades out.
    """
    frames = brightness(observation.values)
    count = len(frames)
    if not observation.temporal or count == 1:
        return None
    std = np.broadcast_to(observation.noise.std, observation.values.shape)
    variance = np.square(std).mean(axis=0) / len(std)
    known = None if observation.known is None else np.asarray(observation.known.all(axis=0))
    motion = np.zeros((count, 2 * FRAMES + 1, 3, *frames.shape[1:]), np.float32)
    motion[:, FRAMES, 2] = 1
    for direction in (-1, 1):
        for distance in range(1, FRAMES + 1):
            lag = direction * distance

            def track(z: int, lag: int = lag, direction: int = direction) -> np.ndarray:
                if lag == direction:
                    flow = estimate_flow(frames[z], frames[z + lag])
                else:
                    flow = motion[z, FRAMES + lag - direction, :2]
                    flow = flow + warp(motion[z + lag - direction, FRAMES + direction, :2], flow)
                mismatch = np.square(warp(frames[z + lag], flow) - frames[z])
                if known is not None:
                    mismatch *= known[z] * np.clip(warp(known[z + lag], flow), 0, 1)
                excess = np.maximum(gaussian_blur(mismatch, _PATCH) - 2 * variance[z], 0)
                trust = np.exp(-np.minimum(excess / (variance[z] + _TOLERANCE**2), 30))
                return np.stack([*flow, trust * inside(flow)])

            starts = range(max(-lag, 0), count - max(lag, 0))
            for z, found in zip(starts, parallel_map(track, starts), strict=True):
                motion[z, FRAMES + lag] = found
    return motion
