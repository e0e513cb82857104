"""How much of the guide's detail each channel has: overall, by kind of surface, and nearby.

Gains are fitted to the finest detail that the samples show, with the guide observed as they were.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...observation.model import Observation
from ...runtime.filters import gaussian_blur

_TELLING = 3  # principal components of the guide that tell pixels apart
_KINDS = 4  # and of the samples, that tell surfaces apart
_NEARBY, _FIRMNESS = 2.0, 0.3  # a local gain's window, and the typical windows' worth that holds it


class Detail:
    """The finest detail of one observation's samples, and of images observed like them."""

    def __init__(self, observation: Observation) -> None:
        assert observation.guide is not None
        self.observation, self.guide = observation, observation.guide
        # Samples that are enlarged must speak for finer detail still; gaps and noise hide coarser.
        self.sigmas = (1.5, 1.5) if observation.is_direct else (0.6, 0.6)
        self.usable = np.asarray(observation.measured.all(axis=0, keepdims=True))
        self._support = gaussian_blur(self.usable.astype(np.float32), self.sigmas) + np.float32(
            1e-9
        )

    def of(self, samples: np.ndarray) -> np.ndarray:
        mean = gaussian_blur(samples * self.usable, self.sigmas) / self._support
        return (samples - mean) * self.usable

    def seen(self, image: np.ndarray) -> np.ndarray:
        return self.of(self.observation.predicted(image))

    @property
    def halves(self) -> np.ndarray:
        """A coarse chequerboard: what is fitted on one colour is tested on the other."""
        y, x = (4 * np.arange(length) // length for length in self.usable.shape[2:])
        return np.broadcast_to((y[:, None] + x) % 2 == 0, self.usable.shape)


@dataclass(frozen=True, eq=False)
class Gains:
    telling: np.ndarray  # (components, G), the strongest first
    overall: np.ndarray  # (C, G + 2): on the guide's channels, and on its slopes for a small shift
    kinds: np.ndarray  # (kinds, C + 1): from a sample and 1 to its whitened components
    by_kind: np.ndarray  # (C, terms)
    typical: float  # the mean square of the detail in the guide's strongest component

    @classmethod
    def fit(cls, samples: Sequence[Observation]) -> "Gains":
        details = [Detail(sample) for sample in samples]
        seen = _columns([each.seen(each.guide) for each in details])
        telling = np.linalg.eigh(seen @ seen.T)[1].T[::-1][:_TELLING]
        used = max(sum(int(each.usable.sum()) for each in details), 1)
        typical = float(np.square(telling[0] @ seen).sum() / used + 1e-6)
        gains = cls(telling, np.zeros(0), _whitening(samples), np.zeros(0), typical)
        halves = _columns([each.halves for each in details])[0] > 0
        design = _columns([each.seen(gains._terms(each.guide)) for each in details])
        target = _columns([each.of(each.observation.values) for each in details])
        overall = _validated(design, target, halves, 1e-4)
        overall *= _simplifies(overall @ design, target)[:, None]
        kinds = _columns([gains._by_kind(_smoothed(s.values)) for s in samples])
        by_kind = _validated(kinds * (telling[0] @ seen), target - overall @ design, halves, 1e-2)
        return replace(gains, overall=overall, by_kind=by_kind)

    def components(self, guide: np.ndarray) -> np.ndarray:
        return _mixed(self.telling, guide)

    def explained(self, guide: np.ndarray) -> np.ndarray:
        """The part of the scene that the overall gains take from the guide."""
        return _mixed(self.overall, self._terms(guide))

    def further(self, observation: Observation, left: np.ndarray, rough: np.ndarray) -> np.ndarray:
        """Each pixel's further gain on the strongest component.

        `left` is what the overall gains leave of the samples, and `rough` is like the result.
        """
        detail = Detail(observation)
        seen = detail.seen(self.components(detail.guide)[:1])
        of_kind = _mixed(self.by_kind, self._by_kind(_smoothed(observation.values)))
        window = [_NEARBY * (2 if observation.is_direct else 1)] * 2
        own, power = detail.of(left), gaussian_blur(seen * seen, window)
        pull = gaussian_blur((own - of_kind * seen) * seen, window)
        nearby = pull / (power + np.float32(_FIRMNESS * self.typical))
        # Where the samples are plain, the guide's texture is not theirs.
        most = np.sqrt(
            gaussian_blur(own * own, (1, 1))
            / (gaussian_blur(seen * seen, (1, 1)) + np.float32(1e-3 * self.typical))
        )
        sampling = observation.sampling
        gain = sampling.interpolate(nearby) + _mixed(self.by_kind, self._by_kind(rough))
        return (
            gain if observation.is_direct else gain.clip(-(most := sampling.replicate(most)), most)
        )

    def _terms(self, guide: np.ndarray) -> np.ndarray:
        edged = np.pad(self.components(guide)[:1], [(0, 0), (0, 0), (1, 1), (1, 1)], "edge")
        down, across = edged[..., 2:, 1:-1], edged[..., 1:-1, 2:]
        return np.concatenate([guide, down - edged[..., :-2, 1:-1], across - edged[..., 1:-1, :-2]])

    def _by_kind(self, values: np.ndarray) -> np.ndarray:
        """The terms of a quadratic in the values' components, which are kept from growing large."""
        one = np.ones_like(values[:1])
        parts = np.concatenate(
            [one, np.tanh(_mixed(self.kinds, np.concatenate([values, one])) / 2)]
        )
        return np.concatenate([parts[i:] * parts[i] for i in range(len(parts))])


def _smoothed(values: np.ndarray) -> np.ndarray:
    """So that a sample's kind does not give away the detail that is to be explained."""
    return gaussian_blur(values, (0.7, 0.7))


def _whitening(samples: Sequence[Observation]) -> np.ndarray:
    values = _columns([sample.values for sample in samples])
    mean = values.mean(axis=1, keepdims=True)
    energies, directions = np.linalg.eigh((values - mean) @ (values - mean).T / values.shape[1])
    matrix = (directions / np.sqrt(np.abs(energies) + 1e-4 * energies[-1] + 1e-6)).T[::-1][:_KINDS]
    return np.hstack([matrix, -matrix @ mean])


def _validated(
    design: np.ndarray, target: np.ndarray, half: np.ndarray, ridge: float
) -> np.ndarray:
    """Least-squares gains for each channel, shrunk to what one half predicts of the other."""

    def solved(gram: np.ndarray, pull: np.ndarray) -> np.ndarray:
        return np.linalg.solve(gram + np.diag(ridge * gram.diagonal() + 1e-3), pull)

    grams = [design[:, part] @ design[:, part].T for part in (half, ~half)]
    pulls = [design[:, part] @ target[:, part].T for part in (half, ~half)]
    crossed = list(map(solved, grams[::-1], pulls[::-1]))
    met = sum((gains * pull).sum(axis=0) for gains, pull in zip(crossed, pulls, strict=True))
    claimed = sum((g * (gram @ g)).sum(axis=0) for g, gram in zip(crossed, grams, strict=True))
    share = np.clip(met / (claimed + 1e-20), 0, 1)
    return (solved(grams[0] + grams[1], pulls[0] + pulls[1]) * share).T


def _simplifies(explained: np.ndarray, detail: np.ndarray) -> np.ndarray:
    """Whether each channel's detail is sparser, beyond chance, with the explained part taken off.

    Least squares alone would copy a photograph's texture into a depth map that shares its edges.
    """
    change = np.sqrt(np.abs(detail - explained)) - np.sqrt(np.abs(detail))
    return change.sum(axis=1) < -5 * np.sqrt(np.square(change).sum(axis=1))


def _columns(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.reshape(len(array), -1) for array in arrays], axis=1, dtype=float)


def _mixed(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.einsum("ab,b...->a...", matrix.astype(np.float32), values)
