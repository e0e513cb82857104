"""Detail for an enlarged frame from the samples of its neighbours.

Through sub-pixel motion, each neighbour's samples measure the frame between its own. The frame's
error is a Gaussian process that its own samples cannot see; this conditions it on theirs.
"""

from dataclasses import dataclass

import numpy as np

from ..observation.model import Observation
from ..observation.operator import Operator
from ..observation.sampling import Sampling
from ..runtime.filters import gaussian_blur
from ..runtime.threads import parallel_map
from .merging import Merging
from .steps import Flows, neighbour_flows
from .warp import Warp
from .warping import inside

_DETAIL = 0.015  # the error's variance, over the scale and the squared step between samples
# Variances, in normalised units.
_LEAST_ERROR = 0.8  # of a moved sample
_LEAST_DETAIL = 6.0  # of the estimate's error


def fuse_frames(estimate: np.ndarray, observation: Observation, frames: int) -> np.ndarray:
    """Correct each frame of a shot's enlargement by the samples of so many `frames` each way.

    What each frame reduces to does not change, and neither does a scene that stands still.
    """
    if estimate.shape[1] == 1:
        return estimate
    towards = neighbour_flows(observation, frames)

    def fused(z: int) -> np.ndarray:
        return _fused_frame(estimate[:, z], observation, towards[z], 2 + 2 * frames)

    return np.stack(list(parallel_map(fused, range(len(towards)))), axis=1)


def _fused_frame(
    frame: np.ndarray, observation: Observation, flows: Flows, iterations: int
) -> np.ndarray:
    others, samples = list(flows), Warp(list(flows.values()), observation.sampling)
    residual = observation.values[:, others] - samples.forward(frame)
    noise = observation.noise.std
    noise = np.square(noise[:, others] if noise.shape[1] > 1 else noise)
    weight = np.stack([inside(flow) for flow in flows.values()]) / _variance(residual, noise)
    if observation.known is not None:
        weight *= observation.known[:, others]
    error = _Unseen(samples.sampling, _error_size(frame, samples.sampling.scales[1:])[:, None])
    merging = Merging(samples @ error, residual, weight, np.zeros_like(error.size))
    return frame + error.forward(merging(0, 1, iterations))[:, 0]


@dataclass(frozen=True, eq=False)
class _Unseen(Operator):
    """From white noise to an error of some `size` that leaves the frame's own samples alone."""

    sampling: Sampling
    size: np.ndarray

    def forward(self, scene: np.ndarray) -> np.ndarray:
        return self.sampling.correct(self.size * scene, np.zeros((), np.float32))

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        return self.size * self.sampling.correct(samples, np.zeros((), np.float32))


def _error_size(frame: np.ndarray, scales: tuple[float, ...]) -> np.ndarray:
    """The standard deviation of an enlargement's error, which grows with the local contrast."""
    slopes = np.zeros_like(frame)
    slopes[:, 1:] = np.square(scales[0] * np.diff(frame, axis=1))
    slopes[:, :, 1:] += np.square(scales[1] * np.diff(frame, axis=2))
    contrast = gaussian_blur(slopes, [3 * scale for scale in scales])
    return np.sqrt(_DETAIL * max(scales) * contrast + _LEAST_DETAIL)


def _variance(residual: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """How far each moved sample may be off.

    Aliasing leaves a fine-grained residual. A coarse one shows wrong motion or changed light.
    """
    whole = gaussian_blur(np.square(residual), (2, 2))
    coarse = gaussian_blur(np.square(gaussian_blur(residual, (1, 1))), (2, 2))
    doubt = 0.03 * whole + coarse * (4 + 16 * coarse / (whole + 0.1))
    return _LEAST_ERROR + 2 * noise + doubt
