"""Classic and steering kernel regression on samples at arbitrary places."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ...runtime.threads import parallel_map
from .polynomial import powers
from .scattered_fit import Bandwidth, Fits, fit_near
from .steering import from_tensor

_MOST_NEIGHBOURS = 512
_MOST_TRIALS = 2000  # samples that cross-validation leaves out, one at a time
_PAIRS_AT_ONCE = 100_000  # of a place and a neighbour, in one thread's step
_CHOICES = {
    "ridge": (1e-5, 1e-3, 3e-2, 10.0),
    "roughness": (0.001, 1.0, 10.0, 100.0, 1000.0),
    "sharpness": (0.0, 1.0, 3.0, 8.0, 20.0),
}
_STEERINGS = ((1.0, 0.0), (0.3, 0.0), (0.1, 0.0), (1.0, 0.25), (0.3, 0.25))  # damping, adaptation


@dataclass(frozen=True, eq=False)
class KernelSurface:
    tree: KDTree
    rows: np.ndarray
    bandwidth: Bandwidth
    noise_variance: float  # the unit of the variances in `rows`
    typical: float  # a new measurement's variance, in that unit
    gaps: np.ndarray  # distances to the nearest sample, and
    gap_variance: np.ndarray  # the squared error at each, beyond what noise explains

    def evaluate(
        self, query: np.ndarray, std: bool, gradient: bool
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        fits, gaps = _fit_everywhere(self.tree, self.rows, query, self.bandwidth)
        variance = self.noise_variance * (self.typical + fits.variance)
        variance += np.interp(gaps, self.gaps, self.gap_variance)
        return fits.values, np.sqrt(variance) if std else None, fits.gradient if gradient else None


def fit_kernel_surface(
    points: np.ndarray, values: np.ndarray, noise: np.ndarray | None, *, steer: bool
) -> KernelSurface:
    """Fit centred and scaled samples, choosing every setting by leave-one-out error."""
    # Variances count in units of a good sample's, which is what the settings must be fine against.
    unit = np.quantile(noise[noise > 0], 0.1) if noise is not None and noise.any() else 1.0
    variance = np.ones(len(values)) if noise is None else np.square(np.minimum(noise / unit, 1e10))
    rows, scatter = _merge_repeats(points, values, variance)
    repeats, axes = len(points) - len(rows), points.shape[1]
    tree, typical = KDTree(rows[:, :axes], balanced_tree=False), float(np.median(variance))
    level = scatter / max(repeats, 1) if noise is None else float(unit**2)
    if len(rows) == 1:
        return KernelSurface(tree, rows, Bandwidth(2), level, typical, np.zeros(1), np.zeros(1))
    trials = _Trials(tree)
    start = Bandwidth(4 * len(powers(axes, 2)))
    # Samples that predict each other badly say little of what lies outside them.
    bandwidth = trials.tune(rows, replace(start, caution=min(20 * trials.loss(rows, start), 10.0)))
    if steer:
        rows, bandwidth = _steered(trials, rows, bandwidth)
    if noise is None:
        squares, expected = trials.errors(rows, bandwidth)
        level = (np.sum(squares / expected) + scatter) / (len(squares) + repeats)
    gaps, excess = trials.in_gaps(rows, bandwidth, level, through_samples=typical == 0)
    return KernelSurface(tree, rows, bandwidth, level, typical, gaps, excess)


def _merge_repeats(
    points: np.ndarray, values: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, float]:
    """Rows with one weighted mean for each place, and the sum of squares that this removes."""
    order = np.lexsort(points.T)
    points, values, weights = points[order], values[order], 1 / (variance[order] + 1e-30)
    first = np.r_[True, (points[1:] != points[:-1]).any(axis=1)]
    group = np.cumsum(first) - 1
    total = np.bincount(group, weights)
    means = np.bincount(group, weights * values) / total
    scatter = float(np.sum(np.square(values - means[group])))
    return np.column_stack([points[first], means, 1 / total]), scatter


def _by_blocks(
    function: Callable[[slice], Sequence[np.ndarray]], places: int, neighbours: int
) -> list[np.ndarray]:
    step = _PAIRS_AT_ONCE // neighbours
    parts = parallel_map(function, [slice(at, at + step) for at in range(0, places, step)])
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _nearest(tree: KDTree, query: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    distances, indices = tree.query(query, min(count, tree.n))
    return distances.reshape(len(query), -1), indices.reshape(len(query), -1)


def _fit_everywhere(
    tree: KDTree, rows: np.ndarray, query: np.ndarray, bandwidth: Bandwidth
) -> tuple[Fits, np.ndarray]:
    """The fits at any number of places, and each one's distance to a sample."""

    def fit_block(part: slice) -> tuple[np.ndarray, ...]:
        # Beyond this the tree's squared distances overflow, and the surface is level anyway.
        places = np.clip(query[part], -1e12, 1e12)
        distances, nearest = _nearest(tree, places, bandwidth.neighbours)
        return *fit_near(rows, places, nearest, bandwidth), distances[:, 0].copy()

    *fits, gaps = _by_blocks(fit_block, len(query), bandwidth.neighbours)
    return Fits(*fits), gaps


class _Trials:
    """Predicts some of the samples from the others."""

    def __init__(self, tree: KDTree) -> None:
        self.tree = tree
        self._chosen = np.sort(np.random.default_rng(0).permutation(tree.n)[:_MOST_TRIALS])
        self._places = tree.data[self._chosen]
        self._distances = self._nearest = np.empty((0, 0))

    def errors(
        self, rows: np.ndarray, bandwidth: Bandwidth, hidden: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Squared errors with the `hidden` nearest samples left out, and what noise alone gives."""
        self._look_up(hidden + bandwidth.neighbours)
        values, variance, _ = _by_blocks(
            lambda part: fit_near(
                rows, self._places[part], self._nearest[part, hidden:], bandwidth
            ),
            len(self._places),
            bandwidth.neighbours,
        )
        truth, own_variance = rows[self._chosen, self.tree.m : self.tree.m + 2].T
        return np.square(values - truth), variance + own_variance

    def loss(self, rows: np.ndarray, bandwidth: Bandwidth) -> float:
        weights = 1 / (1 + rows[self._chosen, self.tree.m + 1])
        return float(np.average(self.errors(rows, bandwidth)[0], weights=weights))

    def tune(self, rows: np.ndarray, best: Bandwidth) -> Bandwidth:
        """Improve one setting at a time, until none helps."""
        losses: dict[Bandwidth, float] = {}

        def loss(bandwidth: Bandwidth) -> float:
            if bandwidth not in losses:
                losses[bandwidth] = self.loss(rows, bandwidth)
            return losses[bandwidth]

        def improve(name: str, choices: Sequence[float]) -> Bandwidth:
            rival = min((replace(best, **{name: choice}) for choice in choices), key=loss)  # type: ignore[arg-type]
            # A gain within chance is not worth a wider or odder kernel.
            return rival if loss(rival) < 0.999 * loss(best) - 1e-12 else best

        fewest = 2 * len(powers(self.tree.m, 2))
        most = max(min(_MOST_NEIGHBOURS, 4 * self.tree.n), fewest)
        while True:
            before = best
            counts = best.neighbours * np.array([0.5, 0.7, 1.4, 2.0])
            best = improve("neighbours", np.clip(counts, fewest, most).astype(int).tolist())
            for name, choices in _CHOICES.items():
                best = improve(name, choices)
            if best == before:
                return best

    def in_gaps(
        self, rows: np.ndarray, bandwidth: Bandwidth, noise_variance: float, through_samples: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances to the nearest sample, and the error beyond noise that was seen at each."""
        gaps, excess = [0.0], [0.0]
        weights = 1 / np.square(1 + rows[self._chosen, self.tree.m + 1])
        for hidden in (1, 4, 16, 64, 256):
            if hidden > max(self.tree.n // 3, 1):
                break
            squares, expected = self.errors(rows, bandwidth, hidden)
            gaps.append(float(self._distances[:, hidden].mean()))
            excess.append(np.average(squares - noise_variance * expected, weights=weights))
        if not through_samples:  # detail is missed at noisy samples as well as between them
            excess[0] = max(excess[1], 0.0)
        # Far away, the estimate and a new value are two independent draws of unit variance.
        gaps.append(max(2 * gaps[-1], 1.0))
        excess.append(2.0)
        return np.array(gaps), np.maximum.accumulate(excess)

    def _look_up(self, count: int) -> None:
        if self._nearest.shape[1] < min(count, self.tree.n):
            self._distances, self._nearest = _by_blocks(
                lambda part: _nearest(self.tree, self._places[part], 2 * count),
                len(self._places),
                2 * count,
            )


def _steered(trials: _Trials, rows: np.ndarray, pilot: Bandwidth) -> tuple[np.ndarray, Bandwidth]:
    """Rows with the steering matrices that predict best, and the bandwidth to go with them."""
    axes = trials.tree.m
    tensor = _structure_tensor(trials.tree, rows, pilot)

    def steered_rows(steering: tuple[float, float]) -> np.ndarray:
        matrices, scale = from_tensor(tensor, 1.0, *steering)
        # A typical kernel keeps its size, so that `sharpness` means the same with any steering.
        return np.column_stack([rows, scale, matrices.reshape(axes * axes, -1).T / np.mean(scale)])

    start = replace(pilot, neighbours=min(2 * pilot.neighbours, _MOST_NEIGHBOURS), sharpness=8.0)
    steered = steered_rows(min(_STEERINGS, key=lambda each: trials.loss(steered_rows(each), start)))
    return steered, trials.tune(steered, start)


def _structure_tensor(tree: KDTree, rows: np.ndarray, pilot: Bandwidth) -> np.ndarray:
    """The (d, d, n) mean of gg' around each sample, with gradients g of root mean square 1."""
    pilot = replace(pilot, neighbours=min(pilot.neighbours, 64), roughness=1.0)
    pooled = 4 * tree.m
    # In the tree's own order, one search finds in the cache what the last one read.
    places, gradient = tree.data[tree.indices], np.empty((tree.n, tree.m))
    gradient[tree.indices] = _fit_everywhere(tree, rows, places, pilot)[0].gradient
    gradient /= np.sqrt(np.mean(np.square(gradient))) or 1.0

    def pool(part: slice) -> list[np.ndarray]:
        around = gradient[_nearest(tree, places[part], pooled)[1]]
        return [np.einsum("nki,nkj->nij", around, around) / around.shape[1]]

    tensor = np.empty((tree.m, tree.m, tree.n))
    tensor[..., tree.indices] = np.moveaxis(_by_blocks(pool, tree.n, pooled)[0], 0, -1)
    return tensor
