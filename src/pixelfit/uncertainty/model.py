"""From rehearsals on a few windows to a standard error for every pixel of every tile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..observation.blur import Blur
from ..observation.model import SPREAD, Observation
from ..observation.noise import Noise
from ..runtime.threads import parallel_map
from .clues import WIDE, Evidence, local_mean
from .correlation import Correlation, Lesson
from .regression import Correction
from .rehearsal import Rehearsal, Restore, rehearse, rehearse_densely
from .smoothness import share_of_rehearsed

_MOST_PIXELS = 640 * 640
_BLOTCHES, _MOST_UNEVEN = 1.3, 0.4
_HANDOVER = 0.03  # the local share of known pixels about 6 pixels into a hole
_LOST_BY_HALVING = 0.19  # variance over squared slope; exact for white noise
_UNRELATED = 2 * SPREAD**2  # the error of any pixel as a guess at any other
_TRUST_ACROSS_SCALES = 0.8  # lost detail is only roughly like that of the octave below
_FEW_SAMPLES = 300  # about as many as a method that learns from its input can learn by heart


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """The standard error of a method's estimates, in normalised units."""

    measured: Correction
    gaps: Correction
    typical_slope: np.ndarray  # squared, (C, 1, 1, 1)
    correlation: Correlation | None = None  # only draws need it
    share: float = 1.0  # of the rehearsed variance, which is too large for smooth data

    def __call__(
        self,
        observation: Observation,
        estimate: np.ndarray,
        coarse_std: np.ndarray | None = None,
    ) -> np.ndarray:
        """`coarse_std` is this model's result for the half-size fill of wide holes, enlarged."""
        variance = np.zeros_like(estimate)
        if observation.is_direct:
            variance += _of_estimated_noise(observation.noise)
        if observation.is_exact and observation.known is None:
            return np.sqrt(variance)
        around = Evidence(observation, estimate)
        if not observation.is_exact:
            doubted, variance = variance, self.measured.variance(around.of_measured())
            if observation.is_direct:
                # No worse than the data: a rehearsal, whose spots are halved, may suggest that.
                variance = np.minimum(np.maximum(variance, around.at_spots), around.noise)
            else:
                variance += self.share * around.grain + _of_estimated_blur(observation, estimate)
                variance *= self.share
            variance += doubted + np.minimum(around.unrehearsed, _UNRELATED)
        if observation.known is not None:
            inside = self.gaps.variance(around.of_gaps(self.typical_slope))
            if coarse_std is not None:
                support = local_mean(observation.known, observation, WIDE)
                deep = np.square(coarse_std) + _LOST_BY_HALVING * self.typical_slope
                deep = np.minimum(deep, _UNRELATED)
                inside += (deep - inside) / (1 + np.square(support / _HANDOVER))
            variance = np.where(around.known, variance, np.maximum(variance, inside))
        return np.sqrt(variance)


def _of_estimated_noise(noise: Noise) -> np.ndarray | float:
    """What may be noise though it was left, and the blotches that come with uneven noise."""
    if noise.doubt is None:
        return 0.0
    uneven = min(noise.margin - 1, _MOST_UNEVEN) / noise.margin
    return np.square(noise.doubt) + np.square(_BLOTCHES * uneven) * noise.variance


def _of_estimated_blur(observation: Observation, estimate: np.ndarray) -> np.ndarray | float:
    """A blur that is somewhat wrong is undone too much or too little, by a share of its effect."""
    if (blur := Blur.within(observation.operator)) is None or not blur.doubt:
        return 0.0
    effect = estimate - blur.forward(blur.extend(estimate))
    return np.float32(blur.doubt**2) * local_mean(np.square(effect), observation, 1.5)


def calibrate(
    observations: Sequence[Observation], restore: Restore, for_draws: bool = False
) -> ErrorModel:
    """Rehearse the task on these windows; `restore` makes no more pixels than they would give."""
    first = observations[0]
    sizes = [float(np.prod(observation.sampling.shape)) for observation in observations]
    share = min(_MOST_PIXELS / sum(sizes), 1)
    outcomes = parallel_map(
        lambda i: rehearse(observations[i], restore, share * sizes[i]), range(len(sizes))
    )
    rehearsals = [(r, Evidence(r.observation, r.estimate)) for r in outcomes if r is not None]
    seen = [around for _, around in rehearsals] or [
        Evidence(first, first.sampling.interpolate(first.values))
    ]
    typical = np.mean([around.typical_slope() for around in seen], axis=0)
    measured, gaps = [], []
    for (observation, _, errors, scored), around in rehearsals:
        if observation.known is not None:
            gaps.append(around.of_gaps(typical).table(errors, scored & ~around.known))
            scored = scored & around.known
        if not observation.is_exact:
            measured.append(around.of_measured().table(errors, scored))
    trust = 1.0
    if not first.is_direct:
        evidence = sum(rehearsal.observation.values[0].size for rehearsal, _ in rehearsals)
        trust = _TRUST_ACROSS_SCALES * evidence / (evidence + _FEW_SAMPLES)
    model = ErrorModel(Correction.fit(measured, trust), Correction.fit(gaps), typical)
    share = share_of_rehearsed(observations)
    if not for_draws:
        return replace(model, share=share)

    def lesson(first: Rehearsal) -> Lesson:
        observation, estimate, errors, scored = (
            rehearse_densely(first, observations[0], restore) or first
        )
        return Lesson(observation, errors, model(observation, estimate) * scored)

    lessons = list(parallel_map(lesson, [rehearsal for rehearsal, _ in rehearsals]))
    return replace(model, share=share, correlation=Correlation.fit(lessons, observations[0]))
