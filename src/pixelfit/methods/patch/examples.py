"""Self-examples: learn how to double an image from how the image itself halves.

A sparse Gaussian process regresses the detail that halving loses on the 5 x 5 neighbourhood that
is left. Neighbourhoods are first turned, flipped, negated and scaled to one standard pose, so that
each example teaches sixteen poses and every contrast.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...observation.sampling import Kind, Sampling
from ...runtime.checks import check_shape
from ...runtime.compile import helper, kernel
from ...runtime.linalg import multiply, transpose
from ...runtime.simd import LANES, aligned_zeros, exp, load, padded, store
from ...runtime.threads import parallel_map, parallel_run

_RADIUS, _INPUTS, _OUTPUTS = 2, 32, 16
_CHUNK = 64
_SIZES = (1, 1.25, 1.6)  # by which the image is reduced before it is halved
_LENGTH, _RIDGE = 0.5, 0.4  # of the Gaussian process
_SOFTENING = 0.2  # of the image's typical detail


def _poses(side: int) -> np.ndarray:
    """For each of the eight symmetries of a square, the (row, column) that each place reads."""
    places = np.indices((side, side)).transpose(1, 2, 0)
    flipped = [places[:: 1 - 2 * (pose & 1), :: 1 - (pose & 2)] for pose in range(4)]
    return np.array([*flipped, *(each.swapaxes(0, 1) for each in flipped)]).reshape(8, -1, 2)


def _stencils() -> np.ndarray:
    """Weights of a neighbourhood's features, mean, two slopes and curvature."""
    y, x = np.indices((5, 5)).reshape(2, -1) - _RADIUS
    wide, narrow = np.exp(-(y**2 + x**2) / 4.5), np.exp(-(y**2 + x**2) / 2)
    ring = narrow * (y**2 + x**2)
    wide /= np.linalg.norm(wide)
    curvature = narrow / narrow.sum() - ring / ring.sum()
    return np.array([wide, wide**2, narrow * y, narrow * x, curvature], np.float32)


_NEIGHBOURS, _BLOCKS, _STENCILS = _poses(5), _poses(4), _stencils()
# Each prediction covers 4 x 4 fine pixels, so four of them overlap everywhere.
_BLEND = np.outer([0.35, 0.65, 0.65, 0.35], [0.35, 0.65, 0.65, 0.35]).astype(np.float32).ravel()


@dataclass(frozen=True, eq=False)
class Doubler:
    kind: Kind
    softening: float  # contrast below which neighbourhoods are no longer stretched
    centres: np.ndarray  # inducing points, arranged so that features @ centres is the exponent
    weights: np.ndarray

    def __post_init__(self) -> None:
        check_shape(self.weights, padded(len(self.weights)), _OUTPUTS)
        check_shape(self.centres, _INPUTS, len(self.weights))

    @classmethod
    def fit(
        cls, images: Sequence[np.ndarray], kind: Kind, level: float, examples: int, inducing: int
    ) -> "Doubler | None":
        """Learn from (Z, Y, X) images with typical detail `level`; None if they are too small."""
        pairs = list(_halvings(images, kind, 6 * examples))
        if not pairs:
            return None
        softening = _SOFTENING * level
        features, targets, contrasts = _examples(pairs, softening, examples)
        count = min(inducing, len(features) // 4) // LANES * LANES
        if not count:
            return None
        centres = aligned_zeros(_INPUTS, count)
        centres[:25], centres[25], centres[26] = (
            2 * features[:count, :25].T,
            -1,
            -features[:count, 25],
        )
        centres /= 2 * _LENGTH**2
        trust = (contrasts / contrasts.mean()) ** np.float32(0.3)

        def normal_equations(first: int) -> np.ndarray:
            part, total = slice(first, first + 2048), np.zeros((count + _OUTPUTS, count))
            scratch = aligned_zeros(256, count + _OUTPUTS), aligned_zeros(count + _OUTPUTS, 256)
            _accumulate(features[part], targets[part], trust[part], centres, *scratch, total)
            return total

        total = sum(
            parallel_map(normal_equations, range(0, len(features) - 255, 2048)),
            np.zeros((count + _OUTPUTS, count)),
        )
        among = np.exp(np.einsum("if,fj->ij", features[:count], centres))
        gram = np.tril(total[:count]) + np.tril(total[:count], -1).T + _RIDGE * among
        # The second term outweighs the rounding of float32 sums over examples that are all alike.
        gram += (0.01 * _RIDGE + 1e-6 * gram.trace()) * np.eye(count)
        weights = aligned_zeros(count, _OUTPUTS)
        weights[:] = np.linalg.solve(gram, total[count:].T)
        return cls(kind, softening, centres, weights)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(C, Z, Y, X) values at twice the height and width."""
        height, width = values.shape[2:]
        edged = _edged(values, _RADIUS).reshape(-1, height + 4, width + 4)
        detail = np.zeros((len(edged), 2 * height + 2, 2 * width + 2), np.float32)

        def predict(task: tuple[int, int]) -> None:
            plane, top = task
            rows = edged[plane, top : top + 32 + 2 * _RADIUS]
            scratch = (aligned_zeros(_CHUNK, n) for n in (_INPUTS, len(self.weights), _OUTPUTS))
            _predict(
                rows, self.softening, self.centres, self.weights, *scratch, detail[plane, 2 * top :]
            )

        for first in (0, 32):  # neighbouring strips share rows of `detail`
            parallel_run(
                predict, [(p, top) for p in range(len(edged)) for top in range(first, height, 64)]
            )
        doubled = _plain_double(values, self.kind)
        doubled += detail[:, 1:-1, 1:-1].reshape(doubled.shape)
        return doubled


def _edged(values: np.ndarray, margin: int) -> np.ndarray:
    return np.pad(values, [(0, 0)] * (values.ndim - 2) + [(margin, margin)] * 2, "symmetric")


def _plain_double(values: np.ndarray, kind: Kind) -> np.ndarray:
    doubling = Sampling.of(values.shape[-3:], (1, 2, 2), kind)
    return doubling.correct(doubling.interpolate(values), values)


def _halvings(
    images: Sequence[np.ndarray], kind: Kind, enough: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halved copies, at several sizes and phases, with the detail that plain doubling misses."""
    reduced = {}
    for top, left in ((0, 0), (1, 1), (0, 1), (1, 0)):
        for size in _SIZES:
            for number, image in enumerate(images):
                height, width = (int(n / size - 1) // 2 for n in image.shape[1:])
                if min(height, width) < 3:
                    continue
                if (size, number) not in reduced:
                    shape = (len(image), 2 * height + 1, 2 * width + 1)
                    shrinking = Sampling.of(shape, (1, size, size))
                    reduced[size, number] = shrinking.forward(
                        image[:, : shrinking.shape[1], : shrinking.shape[2]]
                    )
                fine = reduced[size, number][:, top : top + 2 * height, left : left + 2 * width]
                coarse = Sampling.of((len(image), height, width), (1, 2, 2), kind).forward(fine)
                yield coarse, fine - _plain_double(coarse, kind)
                enough -= coarse.size
            if enough <= 0:
                return


def _examples(
    pairs: list[tuple[np.ndarray, np.ndarray]], softening: float, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, targets and contrasts of examples in random order, busy places being likelier."""
    rng, keys = np.random.default_rng(0), []
    for coarse, _ in pairs:
        edged = _edged(coarse, 1)
        busy = np.abs(edged[:, 2:, 1:-1] - edged[:, :-2, 1:-1]) + np.abs(
            edged[:, 1:-1, 2:] - edged[:, 1:-1, :-2]
        )
        busy += np.abs(
            4 * coarse
            - edged[:, 2:, 1:-1]
            - edged[:, :-2, 1:-1]
            - edged[:, 1:-1, 2:]
            - edged[:, 1:-1, :-2]
        )
        keys.append(
            rng.standard_exponential(coarse.shape, np.float32) / (busy + np.float32(softening))
        )
    every = np.concatenate([each.ravel() for each in keys])
    limit = np.partition(every, count)[count] if len(every) > count else np.inf
    chosen = [np.argwhere(each < limit) for each in keys]
    total = sum(map(len, chosen))
    features, targets = aligned_zeros(total, _INPUTS), aligned_zeros(total, _OUTPUTS)
    contrasts, order = np.zeros(total, np.float32), rng.permutation(total)
    for (coarse, lost), places in zip(pairs, chosen, strict=True):
        check_shape(lost, len(coarse), 2 * coarse.shape[1], 2 * coarse.shape[2])
        rows, order = order[: len(places)], order[len(places) :]
        _collect(
            _edged(coarse, _RADIUS),
            _edged(lost, 1),
            np.ascontiguousarray(places),
            rows,
            softening,
            features,
            targets,
            contrasts,
        )
    return features, targets, contrasts


@helper
def _describe(
    edged: np.ndarray, y: int, x: int, softening: float, features: np.ndarray
) -> tuple[int, np.float32]:
    """Write a neighbourhood's features in standard pose; return the pose and signed contrast."""
    mean = down = right = curvature = energy = np.float32(0)
    for i in range(25):
        value = edged[y + i // 5, x + i % 5]
        mean += _STENCILS[1, i] * value
        down += _STENCILS[2, i] * value
        right += _STENCILS[3, i] * value
        curvature += _STENCILS[4, i] * value
    sign = np.float32(-1 if curvature < 0 else 1)
    pose = (sign * down < 0) + 2 * (sign * right < 0) + 4 * (abs(down) > abs(right))
    for i in range(25):
        value = edged[y + _NEIGHBOURS[pose, i, 0], x + _NEIGHBOURS[pose, i, 1]]
        features[i] = (value - mean) * _STENCILS[0, i]
        energy += features[i] * features[i]
    contrast = sign * (np.sqrt(energy) + np.float32(softening))
    for i in range(25):
        features[i] /= contrast
    features[25], features[26] = energy / (contrast * contrast), 1
    return int(pose), contrast


@kernel
def _collect(
    edged: np.ndarray,
    lost: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    softening: float,
    features: np.ndarray,
    targets: np.ndarray,
    contrasts: np.ndarray,
) -> None:
    for number in range(len(rows)):
        z, y, x, row = places[number, 0], places[number, 1], places[number, 2], rows[number]
        pose, contrast = _describe(edged[z], y, x, softening, features[row])
        contrasts[row] = abs(contrast)
        for i in range(_OUTPUTS):
            targets[row, i] = (
                lost[z, 2 * y + _BLOCKS[pose, i, 0], 2 * x + _BLOCKS[pose, i, 1]] / contrast
            )


@helper
def _covariances(features: np.ndarray, centres: np.ndarray, out: np.ndarray) -> None:
    """The squared-exponential covariance of each example with each inducing point."""
    multiply(features, centres, out, len(out), 27, centres.shape[1])
    for row in range(len(out)):
        for at in range(row * out.shape[1], row * out.shape[1] + centres.shape[1], LANES):
            store(out, at, exp(load(out, at)))


@kernel
def _accumulate(
    features: np.ndarray,
    targets: np.ndarray,
    trust: np.ndarray,
    centres: np.ndarray,
    design: np.ndarray,
    turned: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add [K T]' K, on and below the diagonal, to `total`, in whole chunks of examples."""
    chunk, count = len(design), centres.shape[1]
    product = np.zeros((LANES, count), np.float32)
    for first in range(0, len(features) - chunk + 1, chunk):
        _covariances(features[first:], centres, design)
        for row in range(chunk):
            start = row * design.shape[1]
            store(design, start + count, load(targets, (first + row) * _OUTPUTS))
            for at in range(start, start + design.shape[1], LANES):
                store(design, at, load(design, at) * trust[first + row])
        transpose(design, turned, chunk, design.shape[1])
        for top in range(0, len(turned), LANES):
            columns = min(top + LANES, count)
            multiply(turned[top:], design, product, LANES, chunk, columns)
            for i in range(LANES):
                for j in range(columns):
                    total[top + i, j] += product[i, j]


@kernel
def _predict(
    edged: np.ndarray,
    softening: float,
    centres: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    design: np.ndarray,
    blocks: np.ndarray,
    detail: np.ndarray,
) -> None:
    width = edged.shape[1] - 2 * _RADIUS
    pixels = (len(edged) - 2 * _RADIUS) * width
    poses, contrasts = np.empty(_CHUNK, np.int64), np.empty(_CHUNK, np.float32)
    for first in range(0, pixels, _CHUNK):
        count = min(_CHUNK, pixels - first)
        for row in range(count):
            y, x = divmod(first + row, width)
            poses[row], contrasts[row] = _describe(edged, y, x, softening, features[row])
        _covariances(features, centres, design)
        multiply(design, weights, blocks, _CHUNK, len(weights), _OUTPUTS)
        for row in range(count):
            y, x = divmod(first + row, width)
            for i in range(_OUTPUTS):
                down, right = _BLOCKS[poses[row], i, 0], _BLOCKS[poses[row], i, 1]
                detail[2 * y + down, 2 * x + right] += blocks[row, i] * contrasts[row] * _BLEND[i]
