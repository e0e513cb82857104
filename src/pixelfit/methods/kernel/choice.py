"""Settings chosen from the data: from its density, its noise and the scale."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...observation.model import Observation
from ...observation.samples import CROP, crops, gap_density
from ...runtime.threads import parallel_map
from ..base import Effort
from . import stages, tracks
from .fit import Field, fit
from .risk import Probe
from .tuning import Tuning, steps

_CROPS = {"fast": 3, "balanced": 6, "best": 16}
_MOST_PASSES = {"fast": 4, "balanced": 12, "best": 24}
_NUDGE = 0.05  # of the noise: small enough to measure a derivative, large enough for float32
_L1_STEPS = 12


def for_filling(samples: Sequence[Observation], steered: bool, effort: Effort) -> Tuning:
    """A bandwidth that follows the distance between known samples."""
    first = samples[0]
    distance = _cell(first) * gap_density(samples) ** (-1 / len(steps(first)))
    shared: dict[str, Any] = {
        # Unpenalised, a polynomial carries noise and texture into the gaps, magnified.
        "ridge": min(_roughness(samples, distance) / 5, 0.02) + min(first.noise.level / 100, 0.3),
        "l1_steps": _L1_STEPS // 2 if first.robust else 0,
    }
    round_width = 0.55 * distance**1.3
    if not steered:
        return Tuning(False, round_width, **shared)
    return Tuning(
        True,
        0.87 * distance,
        pilot_bandwidth=round_width,
        gradient_window=2 * round(1.7 * distance + 1.5) + 1,
        damping=5.0,
        adaptation=0.1,
        passes=2 if effort == "best" and distance > 1.5 else 1,
        **shared,
    )


def for_enlarging(sample: Observation, steered: bool) -> Tuning:
    if not steered:
        return Tuning(False, 0.7, 5, ridge=0.1)
    bandwidth = 0.75 if sample.sampling.kind == "decimate" else 0.9
    return Tuning(
        True, bandwidth, 7, pilot_bandwidth=0.6, gradient_window=7, damping=10.0, adaptation=0.1
    )


def for_deblurring(sample: Observation, effort: Effort) -> Tuning:
    tuning, passes = _smoothing(sample, effort), _MOST_PASSES[effort] // 2 + 2
    return replace(tuning, window=min(tuning.window or 13, 13), gradient_window=5, passes=passes)


def for_impulses(steered: bool) -> Tuning:
    """The published settings of the L1 fit, whose risk the noise's variance cannot predict."""
    if not steered:
        return Tuning(False, 1.5, 9, l1_steps=_L1_STEPS)
    return Tuning(True, 1.75, 9, pilot_bandwidth=1.5, gradient_window=9, l1_steps=_L1_STEPS)


class Denoising(NamedTuple):
    tuning: Tuning
    strength: np.ndarray  # (C, 1, 1, 1): the share of the fit's change that is applied
    risk: float

    @classmethod
    def in_full(cls, tuning: Tuning) -> "Denoising":
        return cls(tuning, np.ones((1, 1, 1, 1), np.float32), 0.0)


def for_denoising(
    samples: Sequence[Observation], filling: Tuning, effort: Effort, given: dict[str, Any]
) -> Denoising:
    """The bandwidth and number of passes, unless `given`, that have the least estimated error."""
    first = samples[0]
    tuning = _smoothing(first, effort) if filling.steered else Tuning(False, 1.2)
    # A classic fit with a given bandwidth stays the plain linear filter that was asked for.
    guarded = not given.get("toolbox") and (tuning.steered or "bandwidth" not in given)
    tuning = replace(tuning, guarded=guarded, l1_steps=_L1_STEPS // 4 if first.robust else 0)
    tuning = replace(tuning, **given)
    fixed = "passes" in given or not tuning.steered
    # Motion would carry most pixels out of a small crop, so a clip gets fewer and larger ones.
    merged = 3 if first.temporal else 1
    parts = crops(samples, _CROPS[effort] // merged, merged**2 * CROP)
    if not parts or (fixed and "bandwidth" in given):
        return Denoising.in_full(tuning)
    trials = list(parallel_map(lambda n: _Trial(parts[n], n, filling), range(len(parts))))

    def attempt(factor: float) -> Denoising:
        return _best_pass(trials, replace(tuning, bandwidth=tuning.bandwidth * factor), fixed)

    best = attempt(1)
    if "bandwidth" in given:
        return best
    # Passes largely stand in for width, so less effort tries another only if they run out.
    ratios = [1.3] if fixed or effort != "fast" or best.tuning.passes == tuning.passes else []
    ratios += [1 / 1.3] if fixed or effort == "best" or best.tuning.passes == 1 else []
    for ratio in ratios:
        for power in range(1, 3 if tuning.steered else 6):
            candidate = attempt(ratio**power)
            if candidate.risk >= best.risk:
                break
            best = candidate
    return best


def _smoothing(sample: Observation, effort: Effort) -> Tuning:
    """Close to the published settings at their noise of 25; lighter noise wants more local ones."""
    noise = max(sample.noise.level, 1e-3)
    widening = max(min((10 / noise) ** 0.25, 1.3), 1.25 if effort == "fast" else 1)
    shared: dict[str, Any] = {"adaptation": 0.5, "passes": _MOST_PASSES[effort]}
    if len(steps(sample)) == 3:
        cell = _cell(sample)
        return Tuning(True, 2.1 * cell * widening, 2 * round(4 * cell) + 1, **shared)
    window = 13 if effort == "fast" or sample.temporal else 15 if noise < 12 else 21
    pooling = 2 * min(max(round(1.2 + noise / 6.5), 2), 5) + 1
    return Tuning(True, 2.65 * widening, window, gradient_window=pooling, **shared)


class _Trial:
    """A crop and a twin with slightly different noise, both with their gaps filled."""

    def __init__(self, crop: Observation, seed: int, filling: Tuning) -> None:
        self.probe, self.motion = Probe.of(crop, seed), tracks.follow(crop)
        self.known = np.float32(1) if crop.known is None else crop.known
        twins = (crop, replace(crop, values=crop.values + _NUDGE * self.probe.white))
        self.twins = [
            replace(twin, values=stages.filled(twin, filling, self.motion), known=None)
            for twin in twins
        ]

    def passes(self, tuning: Tuning) -> Iterator[np.ndarray]:
        """By pass and channel: the change's energy, and its covariance with the noise."""
        values, nudged = (twin.values for twin in self.twins)
        runs = (stages.denoising_passes(twin, tuning, self.motion) for twin in self.twins)
        for result, twin in zip(*runs, strict=True):
            change = (values - result) * self.known
            response = (nudged - twin - change) * self.probe.coloured / _NUDGE
            yield np.stack([change**2, response]).sum(axis=(2, 3, 4), dtype=float)


def _best_pass(trials: Sequence[_Trial], tuning: Tuning, last_only: bool) -> Denoising:
    runs, best = [trial.passes(tuning) for trial in trials], None
    for number in range(1, tuning.passes + 1):
        energy, covariance = np.sum(list(parallel_map(next, runs)), axis=0)
        # The error of values - strength * change, less that of the values themselves.
        strength = np.clip(covariance / (energy + 1e-30), 0, 1)
        risk = float(np.sum(strength**2 * energy - 2 * strength * covariance))
        if best is not None and risk >= best.risk and not last_only:
            break
        shares = strength.astype(np.float32).reshape(-1, 1, 1, 1)
        best = Denoising(replace(tuning, passes=number), shares, risk)
    assert best is not None
    return best


def _cell(sample: Observation) -> float:
    """The side of a cube as large as one sample, in units of the finest spacing.

    Past three times that spacing kernels hardly reach the next slice, so more does not count.
    """
    spacing = np.minimum(steps(sample), 3)
    return float(spacing.prod() ** (1 / len(spacing)))


def _roughness(samples: Sequence[Observation], distance: float) -> float:
    """What a local quadratic leaves unexplained, over what its slope explains."""
    unexplained, explained = 0.0, 1e-20
    for crop in crops(samples, 2):
        weights, window = stages.sample_weights(crop), Tuning(False, distance).main(crop)
        value, *slopes = fit(Field(crop.values, weights), window, 1).coefficients
        known = True if crop.known is None else crop.known
        unexplained += np.square(value - crop.values).sum(where=known)
        explained += np.square(slopes).sum(where=known) * distance**2
    return float(unexplained / explained)
