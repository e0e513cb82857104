"""A Gaussian-process surface through scattered samples: exact for few, local for many."""

from dataclasses import dataclass

import numpy as np

from ...runtime.threads import parallel_run
from . import cells
from .kriging import NOISE, VALUE
from .surface_fit import EXACT, Covariance, fit_covariance
from .tree import Tree, build_tree

# By dimension: the samples in a cell with its margin, and in its regression.
_CELL_SIZES = {1: (24, 48), 2: (48, 96), 3: (64, 160)}
_BATCH = 16384


@dataclass(frozen=True, eq=False)
class GPSurface:
    covariance: Covariance
    tree: Tree
    division: cells.Division
    typical_noise: float  # the variance of a new measurement's error

    def evaluate(
        self, query: np.ndarray, std: bool = False, gradient: bool = False
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """Values at (m, d) places, the std of a new measurement there, and (m, d) gradients."""
        prior, transform, _ = self.covariance
        places = _transformed(query, transform)
        values = np.empty(len(query))
        stds = np.empty(len(query)) if std else None
        gradients = np.empty(query.shape) if gradient else None

        def predict(batch: np.ndarray) -> None:
            sums = np.zeros((len(batch), cells.COLUMNS))
            cells.blend_cells(self.tree, prior, self.division, places[batch], std, gradient, sums)
            means = (sums / sums[:, cells.WEIGHT, None]).T
            values[batch] = means[cells.MEAN]
            if stds is not None:
                stds[batch] = np.sqrt(means[cells.VARIANCE] + self.typical_noise)
            if gradients is not None:
                fades, slopes = np.split(means[cells.WEIGHT_SLOPE :], 2)
                gradients[batch] = _transformed((slopes - fades * values[batch]).T, transform.T)

        parallel_run(predict, _compact_batches(places))
        return values, stds, gradients


def fit_gp_surface(points: np.ndarray, values: np.ndarray, noise: np.ndarray | None) -> GPSurface:
    """Fit (n, d) points and their values, both normalised. `noise` is each value's std, or None."""
    covariance = fit_covariance(points, values, noise)
    count, dimensions = points.shape
    samples = np.empty((count, 5))
    samples[:, :3], samples[:, VALUE] = _transformed(points, covariance.transform), values
    samples[:, NOISE] = covariance.noise if noise is None else noise**2
    typical_noise = float(np.median(samples[:, NOISE]))
    tree = build_tree(samples, covariance.prior, pools=count > EXACT)

    leaves = (len(tree.children) + 1) // 2
    capacity, neighbours = (leaves, leaves) if leaves <= EXACT else _CELL_SIZES[dimensions]
    low, high = tree.boxes[0]
    reach = 2 * ((high - low).max() or 1.0)
    root = (low + high) / 2 + np.array([[-reach], [reach]])
    division = cells.Division(root, dimensions, capacity, neighbours)
    return GPSurface(covariance, tree, division, typical_noise)


def _transformed(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """`points @ transform.T`, without BLAS, whose rounding depends on a point's row."""
    result = np.zeros((len(points), len(transform)))
    for coordinate, column in zip(points.T, transform.T, strict=True):
        result += coordinate[:, None] * column
    return result


def _compact_batches(places: np.ndarray) -> list[np.ndarray]:
    """Indices of places that lie together, so that few cells are solved for two batches."""
    pending, batches = [np.arange(len(places))], []
    while pending:
        batch = pending.pop()
        if len(batch) <= _BATCH:
            batches.append(batch)
            continue
        axis = np.ptp(places[batch[:: len(batch) // 256]], axis=0).argmax()
        pending += np.array_split(batch[np.argpartition(places[batch, axis], len(batch) // 2)], 2)
    return batches
