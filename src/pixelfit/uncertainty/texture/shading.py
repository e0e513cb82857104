"""The slow rise and fall under a hole's texture.

Copied patches agree too well on it. In data without edges, such as terrain, it is most of the
error, so there it is drawn afresh around the estimate. Beside edges that would be a smudge.
"""

from collections.abc import Callable

import numpy as np

from ...observation.sampling import Sampling
from ...runtime.filters import gaussian_blur

Filled = Callable[[], tuple[np.ndarray, np.ndarray]]  # the estimate, and its standard error

_CELLS = 8  # of a coarse grid, from the rim to the middle of the hole
_SLOW, _SWELL = 0.25, 0.4  # widths, as shares of that depth: of what is replaced, and of the new
_EDGELESS = 0.5  # the steepest steps over the standard deviation; photographs have over twice that


class Shading:
    def __init__(
        self,
        image: np.ndarray,
        hole: np.ndarray,
        given: np.ndarray,
        depths: np.ndarray,
        filled: Filled,
    ) -> None:
        depth = float(depths[hole].max())
        self._share = _edgeless(image, given, max(round(depth / 32), 1))
        if not self._share:
            return
        estimate, std = filled()
        self._hole, self._estimate, self._inwards = hole, estimate[:, hole], depths[hole] / depth
        cells = np.ceil(np.divide(hole.shape, max(depth / _CELLS, 1))).astype(int)
        scales = tuple(np.divide(hole.shape, cells).tolist())
        self._grid = Sampling.of(tuple(cells.tolist()), scales, "area")
        self._depth = min(depth, _CELLS)
        small = self._grid.forward(estimate)
        relief = np.abs(self._blurred(small, _SLOW) - self._blurred(small, 1))
        # Where even the calmer parts of the surroundings have little relief, so has the hole.
        calm = np.quantile(relief.reshape(len(relief), -1), 0.3, axis=1)
        self._size = np.minimum(1.4 * np.sqrt(np.square(std[:, hole]).mean(axis=1)), 12 * calm)

    def __call__(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The hole's (C, N) values, with other shading."""
        if not self._share:
            return values
        grid, lacking = self._grid, np.zeros((len(values), *self._hole.shape), np.float32)
        lacking[:, self._hole] = self._estimate - values
        small = self._blurred(grid.forward(lacking), _SLOW)
        swell = self._blurred(random.standard_normal(small[:1].shape, np.float32), _SWELL)
        both = grid.interpolate(np.concatenate([small, swell / np.sqrt(np.mean(swell**2))]))
        *slow, new = both[:, self._hole]
        change = np.sin(np.pi / 2 * np.minimum(self._inwards / _SLOW, 1)) * slow
        change += np.outer(self._size, np.sin(np.pi / 2 * self._inwards) * new)
        return values + self._share * change

    def _blurred(self, small: np.ndarray, width: float) -> np.ndarray:
        return gaussian_blur(small, (width * self._depth,) * 3)


def _edgeless(image: np.ndarray, given: np.ndarray, lag: int) -> float:
    """From 0 for a picture with sharp edges to 1 for one without."""
    down = (image[:, :, lag:] - image[:, :, :-lag])[:, given[:, lag:] & given[:, :-lag]]
    across = (image[..., lag:] - image[..., :-lag])[:, given[..., lag:] & given[..., :-lag]]
    steps = np.abs(np.hstack([down, across]))
    spread = image[:, given].std(axis=1).mean()
    if not (steps.size and spread):
        return 0.0
    return float(np.clip(2 - np.quantile(steps, 0.9995) / spread / _EDGELESS, 0, 1))
