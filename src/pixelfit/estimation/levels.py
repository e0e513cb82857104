"""How a frame's gain and sky differ from those of the frame that it is registered to."""

from dataclasses import dataclass

import numpy as np

from ..motion.registration import despiked
from ..runtime.filters import gaussian_blur

_BLOCK = 8  # pixels: sums over so many depend little on seeing, aliasing and noise
_UNEVEN = 0.02  # the share of a bright block that may differ all the same


@dataclass(frozen=True, eq=False)
class Level:
    """`frame = gain * reference + sky`, where the sky is a plane over the reference's grid."""

    gain: np.ndarray  # (C,)
    sky: np.ndarray  # (C, 3): its slopes along Y and X, and its height at pixel (0, 0)

    @classmethod
    def same(cls, channels: int) -> "Level":
        return cls(np.ones(channels), np.zeros((channels, 3)))

    @classmethod
    def fit(cls, blocks: np.ndarray, noise_ratio: np.ndarray, unchanged: np.ndarray) -> "Level":
        """From `block_means`. `noise_ratio` is the frame's noise over the reference's, by channel.

        The gain is `unchanged` unless the blocks show otherwise.
        """
        fits = list(map(_line, blocks, noise_ratio, unchanged))
        return cls(np.array([gain for gain, _ in fits]), np.array([sky for _, sky in fits]))

    def undone(self, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(C, Y, X) values of the frame at these places of the reference, in its level."""
        down, across, height = self.sky.T.astype(np.float32)[..., None, None]
        sky = down * places[0] + across * places[1] + height
        return (values - sky) / self.gain.astype(np.float32)[:, None, None]


def block_means(
    reference: np.ndarray, frame: np.ndarray, known: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """(C, 4, blocks): the means of both (C, Y, X) images, and of y and x; NaN if little is known.

    What is a spike in only one of the images is left out of both.
    """
    spikes = [np.abs(each - despiked(each)).mean(axis=0) for each in (reference, frame)]
    spikes = [gaussian_blur(each / (each.mean() + 1e-9), (0.7, 0.7)) for each in spikes]
    known = known & (np.maximum(*spikes) < 3 + 5 * np.minimum(*spikes))

    def sums(values: np.ndarray) -> np.ndarray:
        for axis in (-2, -1):
            values = np.add.reduceat(values, range(0, values.shape[axis], _BLOCK), axis, float)
        return values.reshape(*values.shape[:-2], -1)

    counts = sums(known)
    counts[counts < counts.max() / 3] = 0
    means = [sums(each * known) for each in (reference, frame, *places)]
    return np.stack(np.broadcast_arrays(*means), axis=1) / np.where(counts > 0, counts, np.nan)


def _line(blocks: np.ndarray, noise_ratio: float, unchanged: float) -> tuple[float, np.ndarray]:
    """A robust Deming regression, which allows for the noise of both frames, beside a plane."""
    mine, theirs, *places = blocks[:, np.isfinite(blocks).all(axis=0)]
    if len(mine) < 8:
        offset = np.median(theirs - unchanged * mine) if len(mine) else 0.0
        return unchanged, np.array([0, 0, offset])
    centre = np.mean(places, axis=1)
    plane = np.vstack([places - centre[:, None], np.ones(len(mine))]).T
    gain = (np.ptp(np.quantile(theirs, [0.1, 0.9])) + 1e-9) / (
        np.ptp(np.quantile(mine, [0.1, 0.9])) + 1e-9
    )
    residual = theirs - gain * mine - np.median(theirs - gain * mine)
    contrast, leeway = np.abs(theirs - np.median(theirs)), 0.5
    for _ in range(8):
        leeway = max(leeway / 2, _UNEVEN)
        variance = 2.2 * np.median(residual**2) + (leeway * contrast) ** 2 + 1e-9
        roots = 1 / np.sqrt(variance) / (1 + residual**2 / (9 * variance))
        pair = np.stack([mine, theirs], axis=1)
        skies = np.linalg.lstsq(plane * roots[:, None], pair * roots[:, None], rcond=None)[0]
        left = pair - plane @ skies
        gain = _gain((left * roots[:, None] ** 2).T @ left, noise_ratio**2, unchanged, len(mine))
        residual = left[:, 1] - gain * left[:, 0]
    down, across, height = skies[:, 1] - gain * skies[:, 0]
    return gain, np.array([down, across, height - centre @ [down, across]])


def _gain(moments: np.ndarray, ratio: float, unchanged: float, count: int) -> float:
    (xx, xy), (_, yy) = moments
    if xy**2 <= 25 / (count + 25) * xx * yy or xy <= 0:  # the frames share nothing beyond chance
        return unchanged
    excess = yy - ratio * xx
    change = np.log(
        (excess + np.sqrt(excess**2 + 4 * ratio * xy**2)) / (2 * xy) / unchanged + 1e-30
    )
    # The sum of its sampling variance and of what a wrong ratio of the noises would do.
    unshared = max(xx * yy / xy**2 - 1, 0)
    doubt = 4 * unshared / count + (unshared / 8) ** 2
    return float(unchanged * np.exp(change * max(1 - doubt / (change**2 + 1e-30), 0)))
