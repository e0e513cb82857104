"""The noise's spectrum: its power by frequency, by colour, and from slice to slice.

Noise is white and independent, plus whatever more flat blocks hold than texture and chance explain.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...observation.model import SPREAD
from ...observation.spectrum import STEPS, Spectrum, total_power
from .blocks import COLUMN, FREQUENCY, ROW, SIDE, cosines
from .floor import (
    CAMERA_UNEVEN,
    HALVES,
    Floor,
    beyond,
    colourfulness,
    standing_out,
    tier_weights,
)
from .readings import Bins, Readings

# Frequencies are judged in rings, from a block's slope to its finest detail.
_RING = np.digitize(np.hypot(ROW, COLUMN), [1.2, 2.5, 3.7, 5.2, 7])
_MEMBERS = (np.arange(6)[:, None] == _RING) & (FREQUENCY > 0)
_SIZES = _MEMBERS.sum(axis=1)
_BODY = slice(1, 5)  # the rings between those two
_SIGNIFICANT = 2.0  # standard errors
# Of the white part. Less than this is the likelier to be a fine scene, the more so if it is steep.
_LEAST_COLOURING = (0.15, 0.45)
_STEEPEST = 2.2  # the power of noise in the second ring over that in the third, without a scene
_MOST_ORIENTED = 3.0  # the power of noise at one frequency over the median of its ring
_LEAK = 3e-4  # of the second ring's power, that a block's edges pass on to the last
# Cameras smooth flat parts most, so their noise is louder at edges than it is measured to be.
_MARGIN, _MARGIN_BY_STEP = 0.15, 0.45
_PATCHY_MARGIN = 3.0


class Colouring(NamedTuple):
    """In units of the curves by which the blocks were divided."""

    variances: np.ndarray  # (C,)
    spectrum: Spectrum | None
    doubts: np.ndarray  # (C,): the variance that might be noise or texture
    margin: float


def fit_spectrum(
    coefficients: np.ndarray, bins: Bins, variances: np.ndarray, readings: Readings, temporal: bool
) -> Colouring:
    """From (C, layers, 64, N) coefficients, each divided by the noise that its curve expects.

    `bins` are relative to the curves too, and `variances` is the noise's size in each block.
    """
    loudness = np.array([variances[some].mean() for some in bins.members])
    shares = _trust(bins, loudness / variances.mean())
    colours, tiers = _tier_powers(coefficients, bins, shares / bins.floor.power)
    rings = tiers @ _MEMBERS.T / _SIZES + 1e-30
    patchiness = 0.0
    if temporal and rings.shape[2] == 2:
        patchiness, lingering = _codec_traces(rings)
        for powers in (tiers, rings):
            powers[:, :, 0] += (1 - lingering) * (powers[:, :, 1] - powers[:, :, 0])
    variance = shares @ loudness * _over_rings(rings[0])
    growth = readings.signs.texture_growth(variance)
    samples = _SIZES / (readings.overlap * np.sum(shares**2 / bins.sizes))
    # A plain floor is one texture, if any, so all its rings bear witness to one step.
    step = np.average(rings[1, 0, 0, _BODY] / rings[0, 0, 0, _BODY], weights=_SIZES[_BODY]) - 1
    rings[1, 0] += readings.signs.plain * ((1 + step) * rings[0, 0] - rings[1, 0]).clip(0)
    witnesses = samples + readings.signs.plain * samples[_BODY].sum()
    floor = Floor.of(rings, samples, growth, _unevenness(rings), witnesses)
    # Texture fades towards fine detail. A floor that does not is white noise, however uneven.
    white = floor.power[..., 5:] - 2 * (floor.power[..., 3:4] - floor.power[..., 5:]).clip(0)
    floor = floor.at_least(white)
    # Texture too faint to show in so few blocks may still be there.
    error = np.hypot(floor.error, 0.5 * floor.chance / growth)
    blocks = coefficients.shape[-1] / readings.overlap
    noise, white, belief = _believed(floor, error, SPREAD**2 / variance, blocks)

    # Within a ring, the floor's own shape counts as far as the floor is coloured noise.
    shape = (tiers[0] + floor.pooled[..., _RING] * (tiers[1] - tiers[0])) / floor.power[..., _RING]
    purity = np.clip((noise - white[..., None]) / floor.power, 0, 1)
    cosine_powers = noise[..., _RING] * (shape + 1e-9) ** np.square(purity[..., _RING])
    layers = cosine_powers[..., FREQUENCY > 1].sum(axis=(0, 2))
    slices = float((layers[0] - layers[-1]) / (layers.sum() + 1e-30))
    powers = _spectral_powers(cosine_powers.mean(axis=1))
    is_white = np.ptp(noise) <= 1e-6 * noise.max() + 1e-20

    undecided = np.minimum(np.minimum(floor.power - noise, noise + floor.chance), error).clip(0)
    # Beside strong white noise, or in a smooth field, what was left is hardly noise.
    undecided *= max(belief, 0.01) * max(1 - white.mean() / _over_rings(floor.power), 0)
    # And what was taken may be texture, as far as a step in one colour alone speaks for that.
    suspicion = np.clip((step - 0.04) / growth, 0, 1) * (1 - readings.signs.colourful)
    undecided += suspicion * (noise - white[..., None]).clip(0)
    coloured = 1 - white.mean() / (_over_rings(noise) + 1e-30)
    margin = 1 + _MARGIN * coloured * readings.signs.colourful + _PATCHY_MARGIN * patchiness
    margin += _MARGIN_BY_STEP * coloured * np.clip(step, 0, 0.5 + readings.signs.speckled)
    return Colouring(
        np.square(colours) @ total_power(powers),
        None if is_white else Spectrum.of(colours, powers, slices),
        np.square(colours) @ list(map(_over_rings, undecided)),
        float(margin if noise.any() else 1),
    )


def _codec_traces(rings: np.ndarray) -> tuple[float, float]:
    """How patchy the frames' noise is, and from 0 to 1 whether it lingers from frame to frame.

    What frames share is the scene, unless a codec has been at work. That keeps fresh noise in some
    blocks, and repeats that of others. Moving detail is patchy too, but is far from white.
    """
    flat, following = rings[:, 0, 1]
    step = np.clip(following[4:].sum() / flat[4:].sum() - 1.1, 0, 0.4)
    repeated = 1 - flat[4:].sum() / (0.005 * rings[0, 0, 0, 4:].sum())
    whiteness = np.clip(2 * flat[4] / flat[2] - 0.4, 0, 1)
    return float(step * whiteness), float(max(step / 0.4, repeated))


def _over_rings(powers: np.ndarray) -> float:
    """The mean of powers whose last axis is the rings, without the slope."""
    return float(np.mean(powers[..., 1:] @ _SIZES[1:]) / _SIZES[1:].sum())


def _trust(bins: Bins, loudness: np.ndarray) -> np.ndarray:
    """A bin counts if its floor is noise, and is loud enough for its spectrum to matter."""
    floor = bins.floor
    signs = (
        np.log(floor.power),
        floor.texture / floor.power,
        2 * np.log1p(bins.coarseness(loudness)),
    )
    shares = bins.sizes / (0.3**2 + np.square(signs).sum(axis=0)) ** 2 * loudness / (loudness + 0.3)
    return shares / shares.sum()


def _tier_powers(
    coefficients: np.ndarray, bins: Bins, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The flat blocks' (C, K) principal colours, and their powers: (tiers, K, layers, 64)."""

    def spread_over_blocks(tiers: list[np.ndarray]) -> np.ndarray:
        weights = np.zeros((2, 2, coefficients.shape[-1]), np.float32)
        for some, own, share in zip(bins.members, tiers, shares / shares.sum(), strict=True):
            weights[..., some] = own * share
        return weights

    weights, colours = spread_over_blocks(bins.tiers), np.ones((1, 1))
    if len(coefficients) > 1:
        detail = coefficients[:, 0, (FREQUENCY > 1) & (FREQUENCY < 8)]
        detail = (detail * np.sqrt(weights.sum(axis=(0, 1)))).reshape(len(detail), -1)
        colours = np.linalg.eigh((detail @ detail.T).astype(float))[1][:, ::-1]
    power = np.square(np.tensordot(colours.T.astype(np.float32), coefficients, 1))
    if len(coefficients) > 1:
        activity = _activity(power)
        weights = spread_over_blocks([tier_weights(activity[:, some]) for some in bins.members])
    tiers = np.zeros((2, *power.shape[:3]))
    for half, chosen in zip(HALVES, weights.swapaxes(0, 1), strict=True):
        tiers[..., half] = np.moveaxis(power @ chosen.T, -1, 0)[..., half]
    # Noise favours no direction by much; the lines of a pattern do.
    medians = np.stack([np.median(tiers[..., ring], axis=-1) for ring in _MEMBERS], axis=-1)
    return colours, np.minimum(tiers, _MOST_ORIENTED * medians[..., _RING])


def _activity(power: np.ndarray) -> np.ndarray:
    """How busy each half of each block is, (2, N). Most of a scene is in the first colour."""
    power = (power[0] + power.mean(axis=0)).sum(axis=0)
    body = (FREQUENCY > 1) & (_RING < 5)
    energy = power[body].sum(axis=0)
    usual = power.compress(energy <= np.median(energy), axis=1).mean(axis=1) + 1e-20
    return (HALVES * body / (usual + 0.1 * usual[body].mean())).astype(np.float32) @ power


def _unevenness(rings: np.ndarray) -> float:
    """The step that noise makes. It does so in every colour, and texture mostly in the first."""
    if rings.shape[1] == 1:
        return 0.0
    flat, following = rings[:, 1:, :, _BODY].sum(axis=(1, 2)) @ _SIZES[_BODY]
    step = np.clip(1.5 * (following / flat - 1), 0, CAMERA_UNEVEN)
    return step * colourfulness(rings[0, :, 0, 1:3].sum(axis=1))


def _believed(
    floor: Floor, error: np.ndarray, scene: float, blocks: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The (K, layers, rings) power of the noise, its white part, and the belief in the rest.

    `scene` is the picture's variance over that of the floor, and `blocks` how many were seen.
    """
    # Colours and layers have the same noise, as a rule; the weakest hold the least of the scene.
    measured, error = _among_many(floor.noise, error)
    power = _among_many(floor.power, error)[0]
    finest = measured[..., -1]
    common = np.median(finest[min(1, len(finest) - 1) :, -1])
    white = common + beyond(finest - common, 2.5 * np.hypot(error[..., -1], 0.04 * common))
    # Smooth ground and clouds are as even as noise, but they keep growing towards low frequencies.
    rings = np.transpose([measured[0, 0, 1:3], power[0, 0, 1:3]]) - white[0, 0]
    coarse, finer = np.maximum(rings, 0.05 * white[0, 0] + 1e-30)
    steepness = min(coarse / finer)
    steepest = _STEEPEST * max(scene / 10, 1) ** 0.3
    belief = float(np.clip(1 - np.log(steepness / steepest) / np.log(1.4), 0, 1))
    # A few blocks of a strong scene need not include a flat one.
    belief /= 1 + (min(scene, 100) / (2 * blocks)) ** 4
    excess = belief * _excess(measured, error, white[..., None])
    least = np.interp(steepness, (1.2, 2), _LEAST_COLOURING)
    excess *= standing_out(_over_rings(excess), least * white.mean())

    # What is left to the scene does not end at the last ring, but goes on fading.
    left = power - excess
    falls = beyond((left[..., 3:5] - left[..., 4:]).clip(0), 2 * floor.chance[..., 3:5])
    fading = np.minimum(falls[..., 1] / (falls[..., 0] + 1e-30), 0.5)
    faded = falls[..., 1] * fading / (1 - fading) + _LEAK * left[..., 1]
    ceiling = beyond((left[..., -1] + floor.chance[..., -1] - faded).clip(0), 0.5 * faded)
    white = np.minimum(white, ceiling if np.ptp(white) else ceiling.max())
    noise = white[..., None] + excess
    # Some noise is weaker in coarse detail: that of a sharpened picture, or of tomography.
    noise -= beyond((noise - power).clip(0), 4 * np.hypot(floor.chance, 0.04 * noise))
    return noise, np.minimum(white, noise.min(axis=-1)), belief


def _among_many(noise: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of many colours, the few that stand out are the scene, and all the rest measure the noise."""
    if (weight := min((len(noise) - 4) / 4, 1)) <= 0:
        return noise, error
    common, joint = np.median(noise, axis=0), np.median(error, axis=0) * np.sqrt(2 / len(noise))
    return noise + weight * (common - noise), error + weight * (joint - error)


def _excess(noise: np.ndarray, error: np.ndarray, white: np.ndarray) -> np.ndarray:
    """What each ring's noise has beyond the white part."""
    excess = beyond((noise - white).clip(0), _SIGNIFICANT * np.hypot(error, 0.04 * white))
    if excess.shape[1] == 2:
        # What is the same in both slices is the likelier to be the scene.
        shared = (excess[:, 0] - excess[:, 1]).clip(0)
        excess[:, 0] = excess[:, 1] + beyond(shared, 3 * error[:, 0])
    excess[..., -1] = 0
    # Where texture hides a ring, that has at least the noise of the next finer one.
    excess[..., 1:] = np.maximum.accumulate(excess[..., :0:-1], axis=-1)[..., ::-1]
    return excess


def _spectral_powers(powers: np.ndarray) -> np.ndarray:
    """The spectrum, as in `Spectrum`, of noise that gives a block's cosines (K, 64) `powers`."""
    # The scene's shading hides the noise in a block's mean and slope, so those follow on.
    powers = powers + 1e-30
    second, third = (powers[:, _MEMBERS[ring]].mean(axis=1) for ring in (1, 2))
    growth = np.clip(second / third, 1, 4)
    slope = np.clip(powers[:, FREQUENCY == 1].mean(axis=1), second, second * growth)
    powers[:, FREQUENCY == 1] = slope[:, None]
    powers[:, 0] = slope * np.sqrt(growth)
    powers = powers.reshape(-1, SIDE, SIDE)
    # A block's edges spread each frequency over several cosines; Richardson-Lucy takes that back.
    spectrum, leak = np.pad(powers, [(0, 0), (0, 1), (0, 1)], "edge"), _leakage()
    back = leak / leak.sum(axis=0)
    for _ in range(4):
        spectrum *= back.T @ (powers / (leak @ spectrum @ leak.T)) @ back
    return spectrum


@cache
def _leakage() -> np.ndarray:
    """(8, STEPS + 1): the share that each frequency has in the power of each cosine."""
    leak = np.square(np.abs(np.fft.rfft(cosines(), 2 * STEPS)))
    leak[:, 1:-1] *= 2
    return leak / leak.sum(axis=1, keepdims=True)
