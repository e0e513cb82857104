"""Point samples are pixels of a finer image, so enlarging them is filling the gaps between them."""

from collections.abc import Callable

import numpy as np

from ...observation.model import Observation
from ...observation.noise import Noise
from ...observation.operator import IDENTITY
from ...observation.sampling import Sampling
from ...runtime.filters import gaussian_blur

_LATTICE = 3  # the least scale at which samples are pixels and the outer edges stay in place
# Of a guessed result, in the lattice's pixels. Samples that lie between the result's pixels were
# most likely taken half a pixel to one side.
_SOFTENING, _SOFTENING_BETWEEN = 0.5, 0.8


def takes_points(sampling: Sampling) -> bool:
    """A slighter share of points only narrows the kernel, which costs no second enlargement."""
    return sampling.picks_pixels or (sampling.kind != "decimate" and sampling.mixture.point >= 0.5)


def from_points(
    close_gaps: Callable[[Observation], np.ndarray], values: np.ndarray, observation: Observation
) -> np.ndarray:
    """The observation's result, if its clean `values` are point samples."""
    target = lattice = observation.sampling
    if not target.picks_pixels:
        scales = tuple(1 if scale == 1 else _LATTICE for scale in target.scales)
        lattice = Sampling.of(values.shape[1:], scales, "point")
    filled = close_gaps(
        Observation(
            lattice.interpolate(values),
            lattice.adjoint(np.ones_like(values)) > 0.5,
            IDENTITY,
            Noise.white(0, len(values)),
            spacing=tuple(np.divide(observation.spacing, lattice.scales).tolist()),
            temporal=observation.temporal,
        )
    )
    if target.is_guessed:
        between = any(abs(scale % 2 - 1) > 0.01 for scale in target.scales)
        width = _SOFTENING_BETWEEN if between else _SOFTENING
        filled = gaussian_blur(filled, [width * (scale != 1) for scale in target.scales])
    return target.regrid(filled, lattice)
