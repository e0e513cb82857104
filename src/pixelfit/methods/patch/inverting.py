"""The patch method under any operator: a return to the data and a denoising pass take turns."""

import numpy as np

from ...observation.inversion import Inversion
from ...observation.model import Observation
from ...observation.noise import Noise
from ...runtime.filters import gaussian_blur
from .channels import Components
from .engine import Guide, iterate
from .recipes import Ensemble
from .regressions import Shrinkage


def invert(
    observation: Observation,
    schedules: Ensemble,
    components: Components,
    level: float,
    guide: Guide,
) -> np.ndarray:
    """The result, from values whose gaps are filled. `level` is the typical size of detail."""
    operator, values, known = observation.operator, observation.values, observation.known
    data = components.forward(values)
    noise = np.maximum(components.noise(Noise(observation.noise.std))[0], (0.005 * level) ** 2)
    # The variance of what a Wiener step gets wrong; an empirical rule.
    error = gaussian_blur(noise, (2, 2)) ** 0.2 * np.float32(level**1.6)
    inversion, softness = Inversion(operator, data), noise / error

    def on_scene(samples: np.ndarray) -> np.ndarray:
        return operator.extend(observation.sampling.interpolate(samples))

    def return_to_data(scene: np.ndarray, keep: float) -> np.ndarray:
        if known is not None:  # components mix the channels, so gaps take what is expected
            expected = components.backward(operator.forward(scene))
            inversion.samples = components.forward(np.where(known, values, expected))
        return inversion(scene, softness / keep)

    regression = Shrinkage(error if error[0].size == 1 else np.abs(on_scene(error)))
    scene = iterate(on_scene(data), schedules, return_to_data, regression, guide)
    return components.backward(operator.trim(scene))
