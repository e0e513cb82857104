"""The kernel that made a picture's samples, from how its spectrum ends.

A kernel acts along both axes, so it shows most in the spectrum's far corner. Point samples leave
that corner full, means over pixels halve it, and a cubic reduction all but empties it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..observation.model import Observation
from ..observation.sampling import Mixture

_SIDE, _MOST_BLOCKS = 8, 3000
_BOLDEST = 0.3  # the share of the blocks that is looked at
_CLEAR = 8.0  # times the noise's power, which a block's middle frequencies must hold
_SPIKE = 12.0  # a block's kurtosis: an edge has up to 6 and a lone bright pixel 62
_CLEANEST = 6.5  # octaves; about the most that photographs show
_GROUND, _SHADES = 16, 19  # of a block: pixels of one colour, and distinct values
_FEW_BLOCKS = 4
_SLIGHT = 0.3  # a probability of point samples
# The log odds of point samples, as weights of the `_slopes`: a logistic regression on photographs,
# drawings, text and terrain, reduced by two and by three.
_SHARPNESS = np.array([3.9, 3.2, -0.6])
_BOX_LEAD = 1.8  # the log odds of a box against a cubic are higher by this


def estimate_kernel(samples: Sequence[Observation]) -> Mixture:
    """The mean of the kernels that may have made the samples, weighted by their probability."""
    parts = [_blocks(sample, _MOST_BLOCKS // len(samples)) for sample in samples]
    blocks, noise = (np.concatenate(part) for part in zip(*parts, strict=True))
    slopes, weight = _evidence(blocks, noise)
    point, box = (1 + np.tanh((_SHARPNESS @ slopes + np.array([0, _BOX_LEAD])) / 2)) / 2
    if weight * point > _SLIGHT:
        point *= 1 - min(2 * _antialiased(blocks), 1)
    if samples[0].temporal:  # other frames undo mild aliasing, and do best under the plain kernel
        return Mixture(point=float(weight * point > 0.9))
    # A slight doubt is not worth a second enlargement. Few distinct kernels keep caches small.
    point = np.clip((weight * point - _SLIGHT) / 0.4, 0, 1)
    # A smooth scene looks like a soft kernel, so the cubic is never certain.
    box = Mixture().box + weight * (0.2 + 0.7 * box - Mixture().box)
    return Mixture(round(float(box), 1), round(float(point), 1))


def _antialiased(blocks: np.ndarray) -> float:
    """The share of the bold blocks that have many shades on a plain ground.

    Small print on a screen fills the spectrum, but only means over pixels give it all those shades.
    """
    levels = blocks.reshape(-1, _SIDE**2)
    spans = np.ptp(levels, axis=1)
    if not spans.any():
        return 0.0
    levels = np.sort(levels[(spans >= np.quantile(spans, 1 - _BOLDEST)) & (spans > 0)], axis=1)
    plain = (levels[:, 0] == levels[:, _GROUND - 1]) | (levels[:, -1] == levels[:, -_GROUND])
    return float(np.mean(plain & (np.count_nonzero(np.diff(levels), axis=1) >= _SHADES)))


def _evidence(blocks: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, float]:
    """The `_slopes` of the boldest blocks, and how far they can be trusted, from 0 to 1."""
    squares = np.square(blocks - blocks.mean(axis=(1, 2), keepdims=True))
    contrast = squares.mean(axis=(1, 2))
    if not contrast.any():
        return np.zeros(3), 0.0
    bold = (contrast >= np.quantile(contrast, 1 - _BOLDEST)) & (contrast > 1e-6 * contrast.max())
    # Stars fill the whole spectrum under any kernel.
    spiky = np.square(squares[bold]).mean(axis=(1, 2)) > _SPIKE * np.square(contrast[bold])
    extended = np.sqrt(contrast[bold][~spiky]).sum() / np.sqrt(contrast[bold]).sum()
    order = np.arange(_SIDE)
    cosines = np.cos(np.pi * np.outer(order, order + 0.5) / _SIDE)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    power, noise = np.square(cosines @ blocks[bold] @ cosines.T), noise[bold, None, None]
    clear = power[:, 3:6, 3:6].mean(axis=(1, 2)) > _CLEAR * noise.ravel()
    if not clear.any():
        return np.zeros(3), 0.0
    weight = clear.sum() / (clear.sum() + _FEW_BLOCKS) * min(extended / 0.7, 1)
    return _slopes((power - noise)[clear], contrast[bold][clear]), float(weight)


def _slopes(power: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """1, the corner's fall in octaves, and a wider fall that says how smooth the scene is."""

    def band(low: int, high: int) -> np.ndarray:
        return np.maximum(power[:, low:high, low:high].mean(axis=(1, 2)), 1e-7 * contrast)

    corner = np.median(np.log2(band(6, 8) / band(3, 6)))
    cleanest = np.quantile(np.log2(band(5, 8) / band(1, 5)), 0.15)
    # Blocks with nothing above the noise in their corner say no more than smooth ones.
    return np.array([1, corner, max(cleanest, corner - _CLEANEST)])


def _blocks(sample: Observation, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Blocks without gaps, from the mean of the channels, and the variance of their noise."""
    channels, depth, height, width = sample.values.shape
    if min(height, width) < _SIDE:
        return np.zeros((0, _SIDE, _SIDE)), np.zeros(0)
    step = max(int(np.sqrt(depth * height * width / most)), 3) | 1

    def cut(planes: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(planes, (_SIDE, _SIDE), axis=(1, 2))
        return windows[:, ::step, ::step].reshape(-1, _SIDE, _SIDE)

    blocks = cut(sample.values.mean(axis=0)).astype(float)
    variance = np.square(sample.noise.std).mean(axis=0) / channels
    noise = cut(variance).mean(axis=(1, 2)) if variance.size > 1 else variance.repeat(len(blocks))
    if sample.known is None:
        return blocks, noise
    whole = cut(np.logical_and.reduce(sample.known)).all(axis=(1, 2))
    return blocks[whole], noise[whole]
