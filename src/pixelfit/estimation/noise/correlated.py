"""Noise that neighbouring pixels or channels share: camera pipelines and film grain.

Its spectrum can be that of a texture, so it is known by other marks: it is everywhere, it sets a
floor on which many blocks lie, and the picture stands well above it.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...observation.model import SPREAD
from ...observation.noise import Curve, NoiseModel
from .blocks import COLUMN, FREQUENCY, ROW, SIDE, Blocks
from .flat_blocks import HALVES, Bins, fit_curve, half_powers
from .spectrum import autocovariance, standardised

_COLOUR_GAIN = 1.5**2
_FEWEST_BLOCKS = 48
_BODY = np.where(FREQUENCY < 8, FREQUENCY, 0)  # weights of the frequencies where its power lies


@dataclass(frozen=True, eq=False)
class _Floor:
    curve: Curve
    rise: float  # of the power from the flattest blocks to the next flattest; 1 for pure noise
    unevenness: float  # by how much most bins exceed what the quietest allow


def correlated_noise(blocks: Blocks) -> NoiseModel | None:
    """The model of such noise, scaled down by any doubt that it is noise; None if it is not."""
    live = np.flatnonzero(blocks.usable.any(axis=1))
    usable = blocks.usable[live].all(axis=0)
    if not (blocks.whole and len(live)) or usable.sum() < _FEWEST_BLOCKS * blocks.overlap:
        return None
    coefficients = blocks.coefficients[live].compress(usable, axis=2)
    means, clipped = (part[live][:, usable] for part in (blocks.means, blocks.clipped))
    floors = [
        _floor(*part, blocks.overlap) for part in zip(coefficients, means, clipped, strict=True)
    ]
    expected = np.array([floor.curve(mean) for floor, mean in zip(floors, means, strict=True)])
    if expected.min() < (1e-4 * SPREAD) ** 2:
        return None
    coefficients /= np.sqrt(expected[:, None]).astype(np.float32)
    components, powers = _spectrum(coefficients)
    if _is_white(powers):
        return None
    colours = np.zeros((len(blocks.means), len(live)))
    colours[live] = components
    # The flattest blocks are the least saturated, and there cameras suppress colour noise most.
    everywhere = np.vstack([powers[:1], powers[1:] * (_COLOUR_GAIN if len(live) == 3 else 1)])
    gains, correlation = standardised(autocovariance(colours, everywhere))
    pixels = blocks.pixels[live].compress(usable, axis=2)
    share = float(np.mean(gains[live] * expected.mean(axis=1) / pixels.var(axis=(1, 2))))
    if share > 0.15 and _is_flat_field(pixels, powers):
        share = 0
    belief = _belief(floors, powers, share)
    if belief == 0:
        return None
    curves = [Curve.constant(0)] * len(gains)
    for channel, floor in zip(live, floors, strict=True):
        variances = floor.curve.variances * gains[channel] * belief**2
        curves[channel] = replace(floor.curve, variances=variances)
    # A camera's own smoothing leaves more noise at edges than in the flat blocks measured here.
    margin = float(np.interp(_colourfulness(powers) * (len(live) == 3), (0.03, 0.08), (1.2, 1.6)))
    model = NoiseModel.of(curves, list(blocks.means))
    return replace(model, correlation=correlation, margin=1 + (margin - 1) * belief)


def _band(powers: np.ndarray, low: int, high: int = 2 * SIDE) -> np.ndarray:
    return powers[:, (low <= FREQUENCY) & (high > FREQUENCY)].mean(axis=1)


def _is_white(powers: np.ndarray) -> bool:
    """Whether white noise, independent in each channel, is a large part of it."""
    fine, body = _band(powers, 8), _band(powers, 2, 8)
    # The weakest colour holds the least of the picture.
    if len(powers) > 1 and fine[-1] > max(0.6 * body[-1], 0.25 * fine[0]):
        return True
    plateau = _band(powers, 8, 10)[0] < 1.35 * _band(powers, 10)[0]
    return bool(plateau and 0.05 * body[0] < fine[0] < 1.3 * fine.mean())


def _steepness(powers: np.ndarray) -> float:
    """How much stronger the coarsest detail is than the next, above any white noise."""
    coarse, next_finer = (_band(powers, k, k + 2)[0] - _band(powers, 10)[0] for k in (2, 4))
    return float(coarse / max(next_finer, 0.05 * _band(powers, 4, 6)[0]))


def _colourfulness(powers: np.ndarray) -> float:
    """The share of the coarse power that lies outside the first colour."""
    coarse = _band(powers, 2, 6)
    return float(coarse[1:].sum() / coarse.sum())


def _is_flat_field(pixels: np.ndarray, powers: np.ndarray) -> bool:
    """Whether these (C, 64, N) blocks hold nothing but fine Gaussian noise."""
    detail = pixels - pixels.mean(axis=(1, 2), keepdims=True)
    detail /= detail.std(axis=(1, 2), keepdims=True)
    squares = np.square(detail)
    skew, kurtosis = np.mean(squares * detail), np.mean(squares * squares) - 3
    return bool(abs(skew) < 0.1 and abs(kurtosis) < 0.25 and _steepness(powers) < 3.2)


def _belief(floors: list[_Floor], powers: np.ndarray, share: float) -> float:
    """From 0 for texture to 1 for noise, given the share of the image's variance at stake."""
    # Textures vary in brightness; cameras also make blotches of colour.
    rise = 1.12 + min(_colourfulness(powers), 0.3) + np.interp(share, (0.005, 0.02), (0.15, 0))
    marks = (
        (np.median([floor.rise for floor in floors]), rise, rise + 0.2),
        (np.median([floor.unevenness for floor in floors]), 1.6, 2.8),
        (_steepness(powers), 6.5, 9),
        (share, 0.15, 0.25),
    )
    return float(np.prod([np.interp(mark, limits, (1, 0)) for mark, *limits in marks]))


def _floor(
    coefficients: np.ndarray, means: np.ndarray, clipped: np.ndarray, overlap: float
) -> _Floor:
    body = half_powers(np.square(coefficients), _BODY)
    bins = Bins.of(means, body, overlap)
    signals, power = bins.mean(means), bins.mean(body) + 1e-20
    rise = bins.typical(body, 0.15, 0.35) / bins.typical(body, 0, 0.12)
    # A tone curve changes noise gradually; photons may raise it faster than the curve lowers it.
    distance = (signals[:, None] - signals) / SPREAD
    growth = 4 ** np.minimum(np.where(distance > 0, distance / 0.5, -distance / 1.2), 20)
    light = signals - means.min() + 1e-3
    allowed = power * np.maximum(growth, light[:, None] / light)
    witnesses = (bins.mean(clipped) < 0.02) | np.eye(len(signals), dtype=bool)
    ceiling = allowed.min(axis=1, where=witnesses, initial=np.inf)
    contamination = np.maximum(rise / 1.2, 1)
    variances = np.minimum(power / np.sqrt(contamination), ceiling)
    chance = np.sqrt(2 * overlap / (15 * bins.counts))
    errors = variances * np.hypot(np.hypot(chance, 0.08), np.log(power / variances))
    curve = fit_curve(signals, variances, errors)
    return _Floor(curve, float(np.median(rise)), float(np.median(power / ceiling)))


def _spectrum(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The noise's principal colours (C, K), strongest first, and their (K, 64) powers."""
    activity = half_powers(np.square(coefficients).mean(axis=0), _BODY)[::-1]
    flat = activity <= np.maximum(np.quantile(activity, 0.08, axis=1, keepdims=True), 1)
    cross = np.zeros((SIDE * SIDE, len(coefficients), len(coefficients)))
    for parity, chosen in enumerate(flat):
        half = parity == FREQUENCY % 2
        part = coefficients.compress(chosen, axis=2)[:, half]
        cross[half] = np.einsum("afn,bfn->fab", part, part) / chosen.sum()
    components = np.linalg.eigh(cross[HALVES.any(axis=0)].sum(axis=0))[1][:, ::-1]
    powers = np.maximum(np.einsum("ak,fab,bk->kf", components, cross, components), 1e-12)

    # The picture's own shading hides the noise in a block's mean and slope, so they follow on.
    on_axis = (ROW == 0) | (COLUMN == 0)
    second, third = (powers[:, on_axis & (k == FREQUENCY)].mean(axis=1) for k in (2, 3))
    growth = np.clip(second / third, 1, 4)
    first = np.minimum(powers[:, FREQUENCY == 1].mean(axis=1), second * growth)
    powers[:, FREQUENCY == 1] = first[:, None]
    powers[:, 0] = first * np.sqrt(growth)
    return components, powers
