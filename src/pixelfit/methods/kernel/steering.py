"""Steering matrices: each sample's kernel, stretched along the edge that it lies on."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np

from ...runtime.compile import kernel, plain
from ...runtime.simd import LANES, load, load_one, padded, spaced, stacked, store
from .fit import Field, Window, fit

_BLOCK = 16384  # samples whose temporaries stay in the cache


def steering_matrices(image: np.ndarray) -> np.ndarray:
    """The (Y, X, 2, 2) matrices C of a normalised image, to display kernels exp(-d'Cd / 2)."""
    values = np.asarray(image, np.float32)[None, None]
    gradient = fit(Field(values), Window((0.8, 0.8), (3, 3)), degree=1).coefficients[1:]
    return np.moveaxis(steer(gradient, (3, 3), 5.0, 0.1)[0][:, :, 0], (0, 1), (2, 3))


def steer(
    gradient: np.ndarray, radii: Sequence[int], damping: float, adaptation: float
) -> tuple[np.ndarray, np.ndarray]:
    """`from_tensor` at each sample, pooling an (axes, C, Z, Y, X) gradient over a disc or ball."""
    axes, shape = len(gradient), gradient.shape[2:]
    disc = _disc(tuple(radii))
    tensor = np.empty((axes, axes, *shape), np.float32)
    for i, j in combinations_with_replacement(range(axes), 2):
        product = np.einsum("c...,c...->...", gradient[i], gradient[j])
        tensor[i, j] = tensor[j, i] = _pooled(product, disc**2)
    flat, scale = tensor.reshape(axes, axes, -1), np.empty(tensor[0, 0].size, np.float32)
    for start in range(0, len(scale), _BLOCK):
        part = slice(start, start + _BLOCK)
        block = flat[..., part].astype(float)
        flat[..., part], scale[part] = from_tensor(block, disc.sum(), damping, adaptation)
    return tensor, scale.reshape(shape)


def from_tensor(
    tensor: np.ndarray, count: float | np.ndarray, damping: float, adaptation: float
) -> tuple[np.ndarray, np.ndarray]:
    """The matrices C and their scale gamma, from (axes, axes, ...) sums D of `count` products gg'.

    C is gamma (sqrt D + damping)^2, brought to determinant 1 before gamma is applied. The closed
    form of the root is exact for one and two axes, and for three if D is round or of rank 1.
    """
    axes = len(tensor)
    mean = _geometric_mean(tensor)
    gain = 2 * damping / np.sqrt(np.trace(tensor) + (4 - axes) * mean + 1e-30)
    matrices = tensor * (1 + gain)
    # Rounding can leave D slightly indefinite; the last term outweighs that.
    raised = gain * mean + damping**2 + 3e-7 * np.trace(tensor) + 1e-30
    for axis in range(axes):
        matrices[axis, axis] += raised
    scale = ((mean + 1e-7) / count) ** adaptation
    matrices *= scale / _geometric_mean(matrices)
    return matrices, scale


def _geometric_mean(a: np.ndarray) -> np.ndarray:
    """Of the eigenvalues of symmetric (axes, axes, ...) matrices."""
    if len(a) == 1:
        return a[0, 0].copy()
    minor = a[0, 0] * a[1, 1] - a[0, 1] ** 2
    if len(a) == 2:
        return np.sqrt(np.maximum(minor, 0))
    rest = a[1, 2] * (2 * a[0, 1] * a[0, 2] - a[0, 0] * a[1, 2]) - a[1, 1] * a[0, 2] ** 2
    return np.cbrt(np.maximum(minor * a[2, 2] + rest, 0))


@lru_cache(maxsize=32)
def _disc(radii: tuple[int, ...]) -> np.ndarray:
    """The share of each cell that an ellipsoid covers, as a (Z, Y, X) array."""
    *across, along = radii
    steps = 1024 if len(radii) == 2 else 16
    fine = [((np.arange((2 * r + 1) * steps) + 0.5) / steps - r - 0.5) / r for r in across]
    chord = along * np.sqrt(np.maximum(1 - sum(line**2 for line in np.ix_(*fine)), 0))[..., None]
    cells = np.arange(-along, along + 1)
    covered = np.maximum(np.minimum(chord, cells + 0.5) - np.maximum(-chord, cells - 0.5), 0)
    split = [n for r in across for n in (2 * r + 1, steps)]
    shares = covered.reshape(*split, -1).mean(axis=tuple(range(1, len(split), 2)))
    return shares.reshape(-1, *shares.shape[-2:])


def _pooled(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted sums around each sample, with mirrored edges."""
    margins = [(side // 2, side // 2) for side in weights.shape]
    width = values.shape[2]
    margins[2] = (margins[2][0], margins[2][1] + -width % (4 * LANES))
    source = plain(np.pad(values, margins, "reflect"))
    taps = np.nonzero(weights)
    out = np.empty((*values.shape[:2], padded(width) + 3 * LANES), np.float32)
    offsets = np.ravel_multi_index(taps, source.shape)
    _correlate(source, offsets, weights[taps].astype(np.float32), width, out)
    return out[..., :width]


@kernel
def _correlate(
    source: np.ndarray, offsets: np.ndarray, weights: np.ndarray, width: int, out: np.ndarray
) -> None:
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            # Four sums at once hide the latency of the multiply-add.
            for x in range(0, width, 4 * LANES):
                corner = (z * source.shape[1] + y) * source.shape[2] + x
                sums = stacked(0.0, 4)
                for tap in range(len(offsets)):
                    around = load(source, spaced(corner + offsets[tap], LANES, 4))
                    sums += load_one(weights, tap) * around
                store(out, spaced((z * out.shape[1] + y) * out.shape[2] + x, LANES, 4), sums)
