"""The point-spread function as stars or beads show it: many small sources of one shape."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...runtime.filters import dilated, gaussian_blur
from .measured import MAD_TO_STD, without_noise

_BRIGHT = 12.0  # times the scatter of the background
_FEWEST, _MOST = 3, 150
_WIDEST = (40, 14, 14)  # full widths at half maximum along Z, Y and X: larger things are objects
_SAME_SIZE = 1.3
_MISFIT = 0.17  # of a star's light, beyond its noise
_AGREEING = 0.4  # the share of the sources that must have the common shape


@dataclass(frozen=True, eq=False)
class _Source:
    field: np.ndarray  # (Z, Y, X), without its background
    place: np.ndarray
    widths: np.ndarray  # full, at half maximum
    scatter: float

    @property
    def size(self) -> float:
        return float(np.sqrt(self.widths[1:].prod()))

    def cutout(self, radius: np.ndarray) -> np.ndarray:
        """Centred to a fraction of a pixel, and NaN beyond the field."""
        sides = 2 * radius + 1
        start, stop = self.place - radius - 3, self.place + radius + 4
        first = np.maximum(np.floor(start).astype(int), 0)
        part = self.field[*map(slice, first, np.ceil(stop).astype(int))]
        deep = np.array(self.field.shape) > 1
        corner = (self.place - radius - first)[deep]
        shifted = ndimage.affine_transform(
            part.reshape(np.array(part.shape)[deep]).astype(float),
            np.ones(deep.sum()), corner, tuple(sides[deep]), cval=np.nan,
        )  # fmt: skip
        return shifted.reshape(sides)


def psf_from_stars(
    fields: Sequence[np.ndarray], usable: Sequence[np.ndarray]
) -> tuple[np.ndarray, int] | None:
    """The (Z, Y, X) shape that the fields' bright sources share, and how many have it."""
    found = [_sources(*pair, _MOST // len(fields) + 1) for pair in zip(fields, usable, strict=True)]
    sources, others = [s for each, _ in found for s in each], sum(count for _, count in found)
    if len(sources) < _FEWEST:
        return None
    # Galaxies, pairs and clumps are wider than a point, and nothing is narrower.
    size = np.percentile([source.size for source in sources], 35)
    stars = [s for s in sources if size / _SAME_SIZE < s.size < size * _SAME_SIZE]
    needed = max(_AGREEING * (len(sources) + others), _FEWEST)
    if len(stars) < needed:
        return None
    widths = np.median([star.widths for star in stars], axis=0)
    radius = np.minimum(np.ceil(3 * widths), (np.array(stars[0].field.shape) - 1) // 2).astype(int)
    cutouts = np.array([star.cutout(radius) for star in stars])
    offsets = np.ix_(*(np.arange(-r, r + 1) / w for r, w in zip(radius, widths, strict=True)))
    distance = np.sqrt(sum(np.square(offset) for offset in offsets))
    shapes, noise = _normalised(cutouts, distance, np.array([star.scatter for star in stars]))
    # Pixels are too coarse to show a narrow star's finest detail alike wherever it falls.
    core = gaussian_blur(shapes.filled(0), 0.7 * (radius > 0))
    core = np.ma.MaskedArray(core, shapes.mask)[:, distance <= 1.2]
    typical = np.ma.median(core, axis=0)
    misfit = np.square(core - typical).mean(axis=1) - 0.5 * noise**2
    alike = (misfit < _MISFIT**2 * np.square(typical).mean()).filled(False)
    if alike.sum() < needed:
        return None
    mean, error = _mean_without_neighbours(shapes[alike], noise[alike])
    return without_noise(mean, error), int(alike.sum())


def _sources(field: np.ndarray, usable: np.ndarray, most: int) -> tuple[list[_Source], int]:
    """The brightest peaks that are small and whole, and the number of those that are too wide."""
    deep = np.array(field.shape) > 1
    field = field - _background(field)
    smooth = gaussian_blur(field, (0.8, 0.8, 0.8))
    spread, scatter = (MAD_TO_STD * float(np.median(np.abs(each))) for each in (smooth, field))
    peaks = (smooth == dilated(smooth, (2, 2, 2))) & ~dilated(~usable, (3, 3, 3))
    places = np.argwhere(peaks & (smooth > max(_BRIGHT * spread, 1e-3 * smooth.max())))
    places = places[np.argsort(-smooth[*places.T], kind="stable")[:most]]
    sources, wide = [], 0
    for place in places:
        first = np.maximum(place - _WIDEST, 0)
        part = field[*map(slice, first, place + _WIDEST + 1)]
        labels, _ = ndimage.label(part > 0.5 * field[*place])
        half = labels == labels[*(place - first)]
        inside = np.argwhere(half)
        extent = np.ptp(inside, axis=0) + 1
        if np.any(extent > _WIDEST):
            wide += 1
            continue
        at_border = (inside.min(axis=0) + first == 0) | (
            inside.max(axis=0) + first + 1 == field.shape
        )
        # The slopes below half maximum hold most of what is known of the centre.
        light = np.maximum(part - 0.15 * field[*place], 0) * dilated(half, (2, 2, 2))
        is_hot_pixel = light.max() > 0.8 * light.sum()
        if not (is_hot_pixel or np.any(at_border & deep)):
            places_lit, weights = np.argwhere(light), light[light > 0]
            centre = np.average(places_lit, 0, weights)
            # A Gaussian cut off at this height has a full width of 3.3 such deviations.
            widths = 3.3 * np.sqrt(np.average(np.square(places_lit - centre), 0, weights))
            sources.append(_Source(field, first + centre, np.maximum(widths, 1), scatter))
    return sources, wide


def _background(field: np.ndarray) -> np.ndarray:
    """The median of the surroundings, all slices together."""
    step = _WIDEST[1] // 2
    coarse = ndimage.median_filter(np.median(field[:, ::step, ::step], axis=0), 7, mode="mirror")
    plane = coarse.repeat(step, 0).repeat(step, 1)[: field.shape[1], : field.shape[2]]
    return gaussian_blur(plane[None], (step, step))


def _normalised(
    cutouts: np.ndarray, distance: np.ndarray, scatter: np.ndarray
) -> tuple[np.ma.MaskedArray, np.ndarray]:
    """Each star without its own sky and with unit light in its core, and its noise then."""
    shapes, each = np.ma.masked_invalid(cutouts), (slice(None), None, None, None)
    rim = distance >= min(2.7, 0.9 * distance.max())
    shapes = shapes - np.ma.median(shapes[:, rim], axis=1).filled(0)[each]
    light = np.maximum(shapes[:, distance <= 0.8].sum(axis=1).filled(0), 1e-12)
    return shapes / light[each], scatter / light


def _mean_without_neighbours(
    shapes: np.ma.MaskedArray, noise: np.ndarray
) -> tuple[np.ndarray, float]:
    """The weighted mean of the pixels that agree with the median, and its noise."""
    typical, noise = np.ma.median(shapes, axis=0), noise.reshape(-1, 1, 1, 1)
    noise = np.hypot(noise, 1e-3 * typical.max())  # or one bright star would count alone
    agrees = (np.abs(shapes - typical) < 3 * noise + 0.3 * np.abs(typical)).filled(False)
    weights = agrees / np.square(noise)
    mean = (weights * shapes.filled(0)).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-30)
    return mean, float(np.sum(noise**-2.0) ** -0.5)
