"""How one channel's noise follows the signal."""

import numpy as np

from ...observation.model import SPREAD
from ...observation.noise import Curve
from .floor import LEAST, beyond, standing_out
from .readings import Bins, Readings

_STEP = 0.04  # between the log variances that are weighed
_RARE = 0.03  # the odds of a sharper change than usual
_MIMICRY = 0.001  # the odds of a bin whose texture passes for noise
_STRAYS = 0.4  # of the bins, if the noise is white
_IMPOSSIBLE = 1e-6
# The usual change of the log variance from bin to bin, and with each `SPREAD` of brightness.
_WANDER, _BEND = 0.08, 0.3


def fit_curve(readings: Readings, saturated: bool) -> Curve:
    """The noise's variance against the signal, but for a factor that depends on its spectrum."""
    bins = Bins.of(readings)
    if np.median(bins.floor.power) < 4 * LEAST:
        return Curve.constant(0)
    # White noise comes straight from a sensor. What has coloured it may have bent its curve too.
    freedom = np.clip(2.5 * readings.colouring, 0.15, 1)
    # Photons raise the variance as the light grows, and clipping lowers it as the room shrinks.
    slack = 1e-3 * np.ptp(readings.means) + 1e-20
    light = (bins.signals - readings.means.min()).clip(0) + slack
    room = (readings.means.max() - bins.signals).clip(0) + slack
    rises, falls = np.diff(np.log(light)).clip(0), np.diff(np.log(room)).clip(max=0) * saturated
    widths = _WANDER + _BEND * np.abs(np.diff(bins.signals)) / SPREAD
    variances, errors = _smoothed(bins, np.transpose([rises, falls, widths]), freedom)
    return _simplest(bins.signals, variances, errors, round(_STRAYS * (1 - freedom) * len(errors)))


def _smoothed(bins: Bins, links: np.ndarray, freedom: float) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's variance and its relative error, given all bins: a hidden Markov chain.

    A bin full of texture only sets a ceiling, and takes its value from its neighbours.
    """
    power = np.maximum(bins.floor.power, 1e-7 * bins.floor.power.max())
    logs = np.arange(np.log(power.min() / 8), np.log(power.max() * 2), _STEP)
    evidence = _evidence(np.exp(logs), bins, power)
    changes = np.arange(1 - len(logs), len(logs)) * _STEP
    steps = [_odds_of(changes, link, freedom) for link in links]
    belief = evidence.copy()
    for way in (slice(None), slice(None, None, -1)):
        message = np.ones(len(logs))
        for seen, step, onward in zip(evidence[way], steps[way], belief[way][1:], strict=False):
            message = np.convolve(step[way], message * seen, "valid")
            message /= message.max()
            onward *= message
    belief /= belief.sum(axis=1, keepdims=True)
    mean = belief @ logs
    return np.exp(mean), np.sqrt(np.sum(belief * np.square(logs - mean[:, None]), axis=1) + 1e-3)


def _evidence(variances: np.ndarray, bins: Bins, power: np.ndarray) -> np.ndarray:
    """How well each of these variances explains each bin."""
    most = bins.floor.noise[:, None]
    least = most - bins.hidden_texture[:, None]
    errors = np.hypot(bins.floor.error, 0.04 * power)[:, None]
    misses = (variances - variances.clip(least, most)) / errors
    # Texture can pass for noise, but nothing makes a block flatter than its noise.
    above = np.maximum(variances / power[:, None] - 1, 0) / 0.3
    fit = np.exp(-np.square(misses) / 2) + np.where(misses < 0, _MIMICRY, _IMPOSSIBLE)
    return fit * (np.exp(-np.square(above) / 2) + _IMPOSSIBLE)


def _odds_of(changes: np.ndarray, link: np.ndarray, freedom: float) -> np.ndarray:
    """Of a change in log variance to the next bin: none, that of photons, or up to speckle's."""
    rise, fall, widest = link
    misses = np.abs(
        [changes - changes.clip(*ends) for ends in ((0, 0), (rise, rise), (fall, 2 * rise))]
    )
    odds = np.exp(-misses / (np.array([freedom, 1.5])[:, None, None] * widest + _STEP / 2))
    usual, rare = (odds / (odds.sum(axis=-1, keepdims=True) + 1e-9)).sum(axis=1)
    return usual + _RARE * rare + _IMPOSSIBLE


def _simplest(signals: np.ndarray, variances: np.ndarray, errors: np.ndarray, strays: int) -> Curve:
    """A constant, plus as much of a rising line and of bends as stands out from the errors.

    So many `strays` may lie somewhat above the line, from texture that looks just like noise.
    """
    errors = np.minimum(errors, 0.25) * variances
    weights = errors**-2
    for _ in range(1 + 4 * bool(strays)):
        mean, centre, slope = _trend(signals, variances, weights)
        line = mean + slope * (signals - centre)
        misses = (variances - line) / errors
        suspect = misses.clip(0) * np.clip(2.5 - variances / line.clip(LEAST), 0, 1)
        # Only brighter bins that are back on the line show that a bin strays from it.
        on_line = np.clip(2 - misses, 0, 1) * np.minimum(0.1 * variances / errors, 1) ** 2
        suspect *= np.clip(np.cumsum(on_line[::-1])[::-1] - on_line - 0.5, 0, 1)
        suspect[np.argsort(suspect)[: len(suspect) - strays]] = 0
        weights = (1 + np.square(suspect / 1.5)) ** -2 / errors**2
    misfit = np.sqrt(np.mean(np.square(variances - line) * weights))
    bent = min(2 * float(standing_out(misfit, 1.6)), 1)
    if not ((bent and np.ptp(signals)) or slope):
        return Curve.constant(mean)
    if not bent:
        # The line runs on below the darkest bin, but never down to "exact".
        ends = np.array([variances.min() / 3, max(line.max(), variances.min())])
        return Curve(centre + (ends - mean) / slope, ends)
    signals, distinct = np.unique(signals, return_index=True)
    variances = np.maximum(line + bent * (variances - line), variances / 2)[distinct]
    # One more knot sets the way on: rising as the line does, if the top has kept up with it.
    span, onward = np.ptp(signals) / 8, slope * np.clip(2 * variances[-1] / line.max() - 1, 0, 1)
    return Curve(
        np.r_[signals, signals[-1] + span], np.r_[variances, variances[-1] + onward * span]
    )


def _trend(
    signals: np.ndarray, variances: np.ndarray, weights: np.ndarray
) -> tuple[float, float, float]:
    """The mean variance, the mean signal, and as much of a rising slope as stands out."""
    mean, centre = (float(np.average(part, weights=weights)) for part in (variances, signals))
    breadth = weights @ np.square(signals - centre)
    if breadth * mean < 1e-6:
        return mean, centre, 0.0
    slope = max(weights @ ((signals - centre) * variances) / breadth, 0)
    return mean, centre, float(beyond(slope, 3.5 / np.sqrt(breadth)))
