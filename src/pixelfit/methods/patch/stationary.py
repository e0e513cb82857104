"""The stationary part of the prior: a Matérn covariance fitted to the image, and steered."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ...observation.model import Observation
from ...runtime.filters import bell, separable
from ...runtime.simd import aligned_zeros
from ..gp.covariance import correlation, distances
from ..gp.likelihood import whiten
from .canvas import Shape

_CLUSTERS, _POINTS = 64, 20
_ANGLES, _ELONGATIONS = 16, 4
_LENGTHS, _NUGGETS = (3.0, 6.0, 12.0, 32.0), (1e-4, 3e-3, 0.03, 0.2, 1.5)


@dataclass(frozen=True)
class Stationary:
    smoothness: float = 0.5
    length: float = 12.0
    nugget: float = 1e-4  # as a share of `step_variance`
    step_variance: float = 1.0  # half the mean square difference between adjacent pixels

    @classmethod
    def fit(cls, samples: Sequence[Observation]) -> "Stationary":
        """Maximise the likelihood of small clusters of known pixels, each with its own contrast."""
        clusters = [found for sample in samples for found in _clusters(sample, len(samples))]
        if not clusters:
            return cls()
        points, values = map(np.array, zip(*clusters, strict=True))
        apart, steps = distances(points, points), (values[:, 1:] - values[:, :1])[..., None]

        lags, places = np.unique(apart, return_inverse=True)

        @cache
        def smooth(smoothness: float, length: float) -> np.ndarray:
            # Differences from the first pixel do not depend on the unknown local mean.
            full = cls(smoothness, length, 0).covariance(lags)[places.reshape(apart.shape)]
            return full[:, 1:, 1:] - full[:, :1, 1:] - full[:, 1:, :1] + full[:, :1, :1]

        @cache
        def score(*candidate: float) -> tuple[float, ...]:
            covariance = smooth(*candidate[:2]) + candidate[2] * (1 + np.eye(_POINTS - 1))
            pivots, white = whiten(covariance, steps)
            contrasts = np.sqrt(np.mean(white[..., 0] ** 2, axis=1))
            likelihood = -np.log(pivots).mean() - np.log(contrasts).mean()
            return (likelihood, *candidate, float(contrasts.mean() ** 2))

        fits = []
        for smoothness in (0.5, 1.5, 2.5):
            best = score(smoothness, 12.0, 0.03)
            best = max(score(smoothness, best[2], nugget) for nugget in _NUGGETS)
            best = max(score(smoothness, length, best[3]) for length in _LENGTHS)
            fits.append(best)
        _, smoothness, length, *_ = max(fits)
        return cls(*max(score(smoothness, length, nugget) for nugget in _NUGGETS)[1:])

    def covariance(self, distance: np.ndarray) -> np.ndarray:
        step = 1 - correlation(1 / self.length, self.smoothness)
        smooth = correlation(distance / self.length, self.smoothness) / step
        return self.step_variance * (smooth + self.nugget * (distance == 0))


def _clusters(sample: Observation, samples: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Positions and values of the known pixels nearest to a few random known ones."""
    values = sample.values[0]
    known = np.ones(values.shape, bool) if sample.known is None else sample.known[0]
    places = np.flatnonzero(known)
    if len(places) < _POINTS:
        return []
    radius = int(np.sqrt(_POINTS * known.size / len(places))) + 1
    clusters = []
    for place in np.random.default_rng(0).choice(places, -(-_CLUSTERS // samples)):
        z, y, x = np.unravel_index(place, known.shape)
        top, left = max(y - radius, 0), max(x - radius, 0)
        box = known[z, top : y + radius + 1, left : x + radius + 1]
        points = np.argwhere(box) + np.array([top, left])
        points = points[np.argsort(np.square(points - (y, x)).sum(1), kind="stable")[:_POINTS]]
        seen = values[z, points[:, 0], points[:, 1]].astype(float)
        if len(seen) == _POINTS and np.ptp(seen) > 0:
            clusters.append((points.astype(float), seen))
    return clusters


@lru_cache(maxsize=12)
def steered_priors(
    prior: Stationary,
    patch: Shape,
    spacing: tuple[float, ...],
    elongation: float,
    channels: tuple[tuple[float, ...], ...],
    side: int,
) -> np.ndarray:
    """A patch's covariance for each of `steering_choices`; `channels` is that between channels."""
    dz, dy, dx = np.ix_(*(np.arange(1 - n, n) * s for n, s in zip(patch, spacing, strict=True)))
    angle = np.pi * np.arange(_ANGLES).reshape(-1, 1, 1, 1) / _ANGLES
    stretch = elongation ** np.linspace(0, 1, _ELONGATIONS).reshape(-1, 1, 1, 1, 1)
    across, along = dy * np.sin(angle) + dx * np.cos(angle), dy * np.cos(angle) - dx * np.sin(angle)
    lags = prior.covariance(np.sqrt(dz**2 + across**2 * stretch + along**2 / stretch))
    lags = lags.reshape(_ANGLES * _ELONGATIONS, -1)
    # Positions in the table of lags subtract as the pixels do.
    table = np.arange(lags.shape[1]).reshape([2 * n - 1 for n in patch])
    place = table[*map(slice, patch)].ravel()
    spatial = lags[:, place[:, None] - place + lags.shape[1] // 2]
    # A long range is mostly a constant, which would use up the digits of float32.
    spatial -= spatial.mean(axis=1, keepdims=True)
    spatial -= spatial.mean(axis=2, keepdims=True)
    spatial += 4 * spatial[:, :1, :1]
    priors, size = aligned_zeros(len(lags), side, side), len(channels) * len(place)
    priors[:, :size, :size] = np.kron(np.array(channels)[None], spatial)
    return priors


def steering_choices(image: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Which prior suits each (z, y, x) centre, by the direction and coherence of the gradients."""
    if not len(centres):
        return np.zeros(0, np.int64)
    edged = np.pad(image, ((0, 0), (1, 1), (1, 1)), "edge")
    down, right = edged[:, 2:, 1:-1] - edged[:, :-2, 1:-1], edged[:, 1:-1, 2:] - edged[:, 1:-1, :-2]
    # Centres lie on a grid, so few rows and columns of the blurred products are needed.
    (rows, y), (columns, x) = (np.unique(at, return_inverse=True) for at in centres.T[1:])
    pooling = [bell(n, 2.0, at) for n, at in zip(image.shape[1:], (rows, columns), strict=True)]
    pairs = (right, right), (right, down), (down, down)
    xx, xy, yy = (separable(a * b, pooling)[centres[:, 0], y, x] for a, b in pairs)
    angle = np.rint(np.arctan2(2 * xy, xx - yy) / (2 * np.pi) * _ANGLES) % _ANGLES
    coherence = np.hypot(2 * xy, xx - yy) / (xx + yy + 1e-20)
    elongation = np.rint(np.sqrt(np.minimum(coherence, 1)) * (_ELONGATIONS - 0.6))
    return (elongation * _ANGLES + angle).astype(np.int64)
