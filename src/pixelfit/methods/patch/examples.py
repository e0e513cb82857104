"""Self-examples: learn how to double an image from how the image itself halves.

A sparse Gaussian process regresses the detail that halving loses on the 5 x 5 neighbourhood that
is left. Neighbourhoods are first brought to one standard pose, so that each example teaches sixteen
poses and every contrast.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...observation.sampling import Kernel, Sampling
from ...runtime.checks import check_shape
from ...runtime.compile import helper, kernel, plain
from ...runtime.linalg import multiply, transpose
from ...runtime.simd import LANES, aligned_zeros, exp, keep_first, load, padded, store
from ...runtime.threads import parallel_map, parallel_run
from .poses import BLOCK, CONTRAST, ENERGY, ONE, PIXELS, RADIUS, ROWS, describe, posed, turn_back

_CHUNK = 64
_SIZES = (1, 1.25, 1.6)  # by which the image is reduced before it is halved
_LENGTH, _RIDGE = 0.5, 0.4  # of the Gaussian process
_SOFTENING = 0.2  # of the image's typical detail
# Each prediction covers 4 x 4 fine pixels, so four of them overlap everywhere.
_BLEND = np.outer([0.35, 0.65, 0.65, 0.35], [0.35, 0.65, 0.65, 0.35]).astype(np.float32).ravel()


@dataclass(frozen=True, eq=False)
class Doubler:
    kind: Kernel
    softening: float  # contrast below which neighbourhoods are no longer stretched
    centres: np.ndarray  # inducing points, arranged so that centres @ features is the exponent
    weights: np.ndarray  # (BLOCK, inducing points)

    def __post_init__(self) -> None:
        check_shape(self.centres, padded(len(self.centres)), ROWS)
        check_shape(self.weights, BLOCK, len(self.centres))

    @classmethod
    def fit(
        cls, images: Sequence[np.ndarray], kind: Kernel, level: float, examples: int, inducing: int
    ) -> "Doubler | None":
        """Learn from (Z, Y, X) images with typical detail `level`; None if they are too small."""
        pairs = list(_halvings(images, kind, 6 * examples))
        if not pairs:
            return None
        softening = _SOFTENING * level
        features, targets = _examples(pairs, softening, examples)
        count = min(inducing, len(features) // 4) // LANES * LANES
        if not count:
            return None
        centres, contrasts = aligned_zeros(count, ROWS), np.abs(features[:, CONTRAST])
        centres[:, :PIXELS] = 2 * features[:count, :PIXELS]
        centres[:, ENERGY], centres[:, ONE] = -1, -features[:count, ENERGY]
        centres /= 2 * _LENGTH**2
        trust, turned = (contrasts / contrasts.mean()) ** np.float32(0.3), centres.T.copy()

        def normal_equations(first: int) -> np.ndarray:
            part, total = slice(first, first + 2048), np.zeros((count + BLOCK, count))
            sides = (256, count + BLOCK), (count + BLOCK, 256), (LANES, count)
            scratch = (aligned_zeros(*each) for each in sides)
            _accumulate(features[part], targets[part], trust[part], turned, *scratch, total)
            return total

        total = sum(
            parallel_map(normal_equations, range(0, len(features) - 255, 2048)),
            np.zeros((count + BLOCK, count)),
        )
        among = np.exp(np.einsum("if,fj->ij", features[:count], turned))
        gram = np.tril(total[:count]) + np.tril(total[:count], -1).T + _RIDGE * among
        # The second term outweighs the rounding of float32 sums over examples that are all alike.
        gram += (0.01 * _RIDGE + 1e-6 * gram.trace()) * np.eye(count)
        return cls(kind, softening, centres, plain(np.linalg.solve(gram, total[count:].T).T))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(C, Z, Y, X) values at twice the height and width."""
        height, width = values.shape[2:]
        room = padded(width)
        margins = (0, 0), (RADIUS, RADIUS), (RADIUS, RADIUS + room - width)
        edged = plain(np.pad(values.reshape(-1, height, width), margins, "symmetric"))
        # Even and odd columns lie apart, so that neighbouring predictions are neighbouring lanes.
        detail = np.zeros((len(edged), 2 * height + 2, 2, room + 1), np.float32)

        def predict(task: tuple[int, int]) -> None:
            plane, top = task
            rows = edged[plane, top : top + 32 + 2 * RADIUS]
            scratch = (aligned_zeros(n, _CHUNK) for n in (ROWS, len(self.centres), BLOCK))
            model = self.softening, self.centres, self.weights
            _predict(rows, width, *model, *scratch, detail[plane, 2 * top :])

        for first in (0, 32):  # neighbouring strips share rows of `detail`
            parallel_run(
                predict, [(p, top) for p in range(len(edged)) for top in range(first, height, 64)]
            )
        doubled = _plain_double(values, self.kind)
        planes = doubled.reshape(-1, 2 * height, 2 * width)
        planes[..., ::2] += detail[:, 1:-1, 1, :width]
        planes[..., 1::2] += detail[:, 1:-1, 0, 1 : width + 1]
        return planes.reshape(doubled.shape)


def _edged(values: np.ndarray, margin: int) -> np.ndarray:
    return np.pad(values, [(0, 0)] * (values.ndim - 2) + [(margin, margin)] * 2, "symmetric")


def _plain_double(values: np.ndarray, kind: Kernel) -> np.ndarray:
    doubling = Sampling.of(values.shape[-3:], (1, 2, 2), kind)
    return doubling.correct(doubling.interpolate(values), values)


def _halvings(
    images: Sequence[np.ndarray], kind: Kernel, enough: int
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
) -> tuple[np.ndarray, np.ndarray]:
    """Features and targets of examples in random order, busy places being likelier."""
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
    pixels, blocks = [], []
    for (coarse, lost), key in zip(pairs, keys, strict=True):
        z, y, x = np.unravel_index(np.flatnonzero(key < limit), key.shape)
        pixels.append(sliding_window_view(_edged(coarse, RADIUS), (5, 5), (1, 2))[z, y, x])
        blocks.append(sliding_window_view(_edged(lost, 1), (4, 4), (1, 2))[z, 2 * y, 2 * x])
    order = np.argsort(rng.permutation(sum(map(len, pixels))))
    inputs, outputs = (np.concatenate(each)[order] for each in (pixels, blocks))
    return posed(inputs.reshape(-1, PIXELS), outputs.reshape(-1, BLOCK), softening)


@helper
def _covariances(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """The squared-exponential covariances between features and centres, either way round."""
    multiply(a, b, out, len(out), ONE + 1, b.shape[1])
    for row in range(len(out)):
        for at in range(row * out.shape[1], row * out.shape[1] + b.shape[1], LANES):
            store(out, at, exp(load(out, at)))


@kernel
def _accumulate(
    features: np.ndarray,
    targets: np.ndarray,
    trust: np.ndarray,
    centres: np.ndarray,
    design: np.ndarray,
    turned: np.ndarray,
    product: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add [K T]' K, on and below the diagonal, to `total`, in whole chunks of examples."""
    chunk, count = len(design), centres.shape[1]
    for first in range(0, len(features) - chunk + 1, chunk):
        _covariances(features[first:], centres, design)
        for row in range(chunk):
            start = row * design.shape[1]
            store(design, start + count, load(targets, (first + row) * BLOCK))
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
    width: int,
    softening: float,
    centres: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    design: np.ndarray,
    blocks: np.ndarray,
    detail: np.ndarray,
) -> None:
    step, half = edged.shape[1], detail.shape[2]
    across = (step - 2 * RADIUS) // LANES
    vectors = (len(edged) - 2 * RADIUS) * across
    for first in range(0, vectors, _CHUNK // LANES):
        count = min(_CHUNK // LANES, vectors - first)
        for number in range(_CHUNK // LANES):
            y, x = divmod(first + min(number, count - 1), across)
            for i in range(PIXELS):
                pixels = load(edged, (y + i // 5) * step + x * LANES + i % 5)
                store(features, i * _CHUNK + number * LANES, pixels)
        describe(features, softening)
        _covariances(centres, features, design)
        multiply(weights, design, blocks, BLOCK, len(centres), _CHUNK)
        turn_back(blocks, features)
        for number in range(count):
            y, x = divmod(first + number, across)
            contrast = load(features, CONTRAST * _CHUNK + number * LANES)
            contrast = keep_first(contrast, width - x * LANES)
            for i in range(BLOCK):
                at = ((2 * y + i // 4) * 2 + i % 2) * half + x * LANES + i % 4 // 2
                part = load(blocks, i * _CHUNK + number * LANES) * (contrast * _BLEND[i])
                store(detail, at, load(detail, at) + part)
