"""JPEG damage, found from the steps to which the pixels' cosine coefficients were rounded."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ...observation.model import Observation
from ...observation.noise import NoiseModel
from ...observation.spectrum import STEPS, Spectrum, total_power
from .blocks import FREQUENCY, SIDE, cosine_transform, cosines, spread, tiled

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_COARSE = np.flatnonzero((FREQUENCY > 0) & (FREQUENCY < 4))
_LINES = 96
_MOST_BLOCKS = 2048
# Steps are sought on a logarithmic scale, in normalised units.
_SMALLEST, _RESOLUTION, _BINS = 0.2, 0.01, 1000
_MARGIN = 1.15
_LASTING = 0.7
_COLOUR_ERROR = 1.25  # of a colour image, relative to that of its brightness
_FROM_CHROMA = np.array([[0, 1.402], [-0.344, -0.714], [1.772, 0]])


def with_jpeg_damage(model: NoiseModel, observations: Sequence[Observation]) -> NoiseModel:
    """The model, made up to the size of any JPEG damage. That lies at edges, not in flat blocks."""
    damage = _jpeg_damage(observations) if model.channels <= 4 else None
    if damage is None:
        return model
    share = max(1 - np.sum(model.std**2) / np.sum(damage.std**2), 0)
    # What other noise hides of the damage is not removed with it.
    left = _LASTING * np.sqrt(1 - share) * damage.std
    model = replace(model, doubt=np.hypot(left, 0 if model.doubt is None else model.doubt))
    if not share:
        return model
    added = share * damage.std**2
    spectrum = None
    if model.spectrum or damage.spectrum:
        parts = [each.spectrum or Spectrum.white(model.channels) for each in (model, damage)]
        colours = [
            parts[0].colours * model.std[:, None],
            parts[1].colours * np.sqrt(added)[:, None],
        ]
        spectrum = Spectrum.of(np.hstack(colours), np.concatenate([p.powers for p in parts]))
    curves = model.curves and tuple(
        replace(curve, variances=curve.variances + more)
        for curve, more in zip(model.curves, added, strict=True)
    )
    return replace(
        model,
        std=np.sqrt(model.std**2 + added),
        curves=curves,
        spectrum=spectrum,
        field=None if model.field is None else model.field ** (1 - share),
        compressed=True,
        margin=model.margin + share * (damage.margin - model.margin),
    )


def _jpeg_damage(observations: Sequence[Observation]) -> NoiseModel | None:
    """The noise that stands for the damage, if the image went through JPEG at its present size."""
    channels = len(observations[0].values)
    colours = 3 if channels >= 3 else 1  # a further channel is alpha
    planes = [_luma(observation.values[:colours]) for observation in observations]
    most = _MOST_BLOCKS // len(planes)
    parts = [_aligned_coefficients(plane, most) for plane in planes if min(plane.shape) >= 3 * SIDE]
    if not parts:
        return None
    coefficients = np.concatenate(parts, axis=1)
    steps = np.array([step for row in coefficients if (step := _step(row))])
    if len(steps) < 3 or np.mean(np.abs(np.log(steps / np.median(steps))) < 0.5) < 0.7:
        return None
    # The error's typical size in photographs, a fit to JPEG files of known originals.
    error = 0.225 * np.median(steps) ** 0.55 * np.sqrt(np.mean(np.square(coefficients))) ** 0.45
    return _damage(float(error), colours, channels)


def _luma(colours: np.ndarray) -> np.ndarray:
    middle = colours[:, colours.shape[1] // 2]
    return np.einsum("c,cyx->yx", _LUMA, middle) if len(middle) == 3 else middle[0]


def _aligned_coefficients(plane: np.ndarray, most: int) -> np.ndarray:
    """The (9, N) coarse coefficients of blocks on the grid where JPEG's would be."""
    on_grid = plane[_grid_offset(plane.T) :, _grid_offset(plane) :]
    blocks = tiled(on_grid[None, None]).reshape(1, SIDE * SIDE, -1)
    return cosine_transform(blocks.take(spread(blocks.shape[-1], most), axis=2))[0, _COARSE]


def _grid_offset(plane: np.ndarray) -> int:
    """The column where blocks start: there the finest cosines, mostly rounded to 0, are least."""
    lines = plane[spread(len(plane), _LINES)]
    count = lines.shape[1] // SIDE - 1
    runs = np.lib.stride_tricks.sliding_window_view(lines, SIDE, axis=1)[:, : count * SIDE]
    finest = np.einsum("yxi,ki->kyx", runs, cosines()[-2:].astype(np.float32))
    size = np.log(np.square(finest).sum(axis=0) + np.float32(0.1))
    return int(size.reshape(-1, SIDE).sum(axis=0).argmin())


def _step(coefficients: np.ndarray) -> float:
    """The step of which most coefficients are multiples, or 0."""
    sizes = np.log(np.maximum(np.abs(coefficients), _SMALLEST) / _SMALLEST) / _RESOLUTION
    counts = np.bincount(np.rint(sizes).astype(int), minlength=_BINS)[1:_BINS].astype(float)
    multiples, comb = _comb()
    near, agreement = (np.correlate(counts, taps) for taps in (np.ones(len(comb)), comb))
    significance = agreement / np.sqrt(near + 1)
    best = int(significance.argmax())
    step = _SMALLEST * np.exp((best + 1) * _RESOLUTION) / multiples[0]
    # A drawn pattern repeats a few values too, but seldom with either sign.
    rounded = np.rint(coefficients / step)
    both_signs = min(np.sum(rounded == 1), np.sum(rounded == -1)) > np.sum(np.abs(rounded) == 1) / 8
    found = significance[best] > 2.5 and agreement[best] > 0.3 * near[best] and both_signs
    return float(step) if found else 0.0


@cache
def _comb() -> tuple[np.ndarray, np.ndarray]:
    """Sizes from half a step on, and their votes; a fraction of the true step gets weaker ones."""
    multiples = np.exp(np.arange(np.log(0.5), np.log(5.5), _RESOLUTION))
    return multiples, np.cos(2 * np.pi * multiples) * np.maximum(multiples, 1) ** -0.3


def _damage(error: float, colours: int, channels: int) -> NoiseModel:
    """The noise that goes with this error in brightness."""
    std = np.where(np.arange(channels) < colours, error, 0)
    if colours == 1:
        return NoiseModel(std, compressed=True, margin=_MARGIN)
    components = np.zeros((channels, 3))
    components[:3] = np.column_stack([np.ones(3), _FROM_CHROMA])
    # Colour is usually stored at half size, so its errors are blotches.
    chroma = 1 / (1 + (np.indices((STEPS + 1,) * 2).sum(axis=0) / 2.5) ** 4)
    powers = np.array([np.ones(chroma.shape), *[chroma / total_power(chroma)] * 2])
    variances = np.square(components).sum(axis=1)
    # The blotches are best removed as if they were larger than they are.
    excess = np.sqrt(variances[:3].mean()) / _COLOUR_ERROR
    std *= np.sqrt(variances) / excess
    spectrum = Spectrum.of(components, powers)
    return NoiseModel(std, spectrum=spectrum, compressed=True, margin=_MARGIN * excess)
