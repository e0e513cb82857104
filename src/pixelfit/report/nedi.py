"""New edge-directed interpolation (Li and Orchard, 2001), a baseline that doubles the grid."""

from itertools import combinations_with_replacement

import numpy as np
from scipy import ndimage

_DIAGONAL = ((-1, -1), (-1, 1), (1, -1), (1, 1))
_AXIAL = ((-1, 0), (0, -1), (0, 1), (1, 0))
_WINDOW = 15  # output pixels, so 8 x 8 samples


def nedi(image: np.ndarray) -> np.ndarray:
    """A 2-D image at twice the size, with `result[::2, ::2] == image`."""
    margin = 4
    samples = np.pad(image - image.mean(), margin, "reflect")
    grid = np.zeros((2 * samples.shape[0], 2 * samples.shape[1]))
    grid[::2, ::2] = samples
    odd_row, odd_column = np.indices(grid.shape) % 2 == 1
    _predict(grid, ~odd_row & ~odd_column, odd_row & odd_column, _DIAGONAL)
    _predict(grid, odd_row == odd_column, odd_row != odd_column, _AXIAL)
    return grid[2 * margin : -2 * margin, 2 * margin : -2 * margin] + image.mean()


def _predict(
    grid: np.ndarray, known: np.ndarray, wanted: np.ndarray, offsets: tuple[tuple[int, int], ...]
) -> None:
    """Weigh each wanted pixel's four neighbours as best suits known pixels at twice the spacing."""

    def neighbours(spacing: int) -> tuple[np.ndarray, np.ndarray]:
        """Their mean, and their departures from it, so that the weights sum to 1."""
        four = np.array([np.roll(grid, (spacing * y, spacing * x), (0, 1)) for y, x in offsets])
        return four.mean(axis=0), four - four.mean(axis=0)

    def pooled(products: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter(products * known, _WINDOW)[wanted]

    mean, departures = neighbours(2)
    normal = np.empty((wanted.sum(), 4, 4))
    for i, j in combinations_with_replacement(range(4), 2):
        normal[:, i, j] = normal[:, j, i] = pooled(departures[i] * departures[j])
    targets = np.stack([pooled(departure * (grid - mean)) for departure in departures], axis=1)
    # The ridge leaves flat areas to the plain mean.
    ridge = 1e-3 * np.trace(normal, axis1=1, axis2=2) + (1e-5 * grid.var() or 1.0)
    weights = np.linalg.solve(normal + ridge[:, None, None] * np.eye(4), targets[..., None])
    mean, departures = neighbours(1)
    grid[wanted] = mean[wanted] + np.einsum("nk,kn->n", weights[..., 0], departures[:, wanted])
