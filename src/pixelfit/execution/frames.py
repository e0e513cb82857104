"""The frames of a burst: where each lies, in what level, and its samples under any region."""

from dataclasses import dataclass, replace

import numpy as np

from ..estimation.levels import Level, block_means
from ..estimation.outliers.across_frames import Stack
from ..motion.registration import Placement, Pyramid, lie_within, read_at, register
from ..motion.warping import spline
from ..observation.gaps import smooth_guess
from ..observation.model import Observation
from ..observation.mosaic import colour_mask, interpolated, pattern_of
from ..observation.noise import NoiseModel
from ..runtime.tiles import Region, split
from .job import Observer
from .plan import Plan
from .source import Source
from .survey import survey
from .tiles import Tiles

_RIM = 6  # pixels that a spline or a mosaic's colours need round a window
_FAINT = 1.0  # normalised noise
_LEVEL_WINDOWS, _LEVEL_SIDE = 16, 256


@dataclass(frozen=True, eq=False)
class Frame:
    source: Source
    observer: Observer  # in the frame's own normalised units
    placement: Placement
    level: Level  # against the first frame, each in its own normalised units
    noise_factor: float = 1.0

    @classmethod
    def alone(cls, plan: Plan, source: Source) -> "Frame":
        observer = Observer.fit(plan, survey(Tiles(plan.layout), source))
        return cls(source, observer, Placement(np.eye(3)), Level.same(source.pixels.shape[1]))

    @property
    def is_mosaic(self) -> bool:
        return self.source.missing is not None

    def with_noise_times(self, factor: float) -> "Frame":
        """A model that was far off, or that found no noise, has nothing to say of its kind."""
        model = self.observer.noise
        if model is None:
            return self
        if model.std.all() and factor > 0.6:
            return replace(self, noise_factor=self.noise_factor * factor)
        level = np.where(model.std > 0, model.margin * model.std, _FAINT)
        white = NoiseModel.white(self.noise_factor * factor * level)
        return replace(self, observer=replace(self.observer, noise=white), noise_factor=1.0)

    def pyramid(self) -> Pyramid:
        known = self.source.ordinary()[0]
        values = self.observer.units.normalise(self.source.pixels[0], known)
        if not known.all():
            values = smooth_guess(values, known)
        return Pyramid(values[:, 0].mean(axis=0), known[:, 0].any(axis=0))

    def matched(self, first: "Frame", pyramid: Pyramid, start: np.ndarray | None) -> "Frame | None":
        """This frame, registered and levelled to the first; None if it shows something else."""
        if not self.source.known().any():
            return None
        if (placement := register(pyramid, self.pyramid(), start)) is None:
            return None
        placed, blocks, ratios = replace(self, placement=placement), list[np.ndarray](), []
        for window in scattered(split(pyramid.shape, [_LEVEL_SIDE] * 2)):
            if len(blocks) < _LEVEL_WINDOWS and (theirs := placed.under(window)) is not None:
                mine = first.under(window)
                assert mine is not None
                both = np.asarray(mine.known.any(axis=(0, 1)) & theirs.known.any(axis=(0, 1)))
                images = mine.resampled[:, 0], theirs.resampled[:, 0]
                blocks.append(block_means(*images, both, _places(window)))
                noises = [each.std.mean(axis=(1, 2, 3)) + 1e-3 for each in (theirs, mine)]
                ratios.append(noises[0] / noises[1])
        if not blocks:
            return None
        unchanged = (first.observer.units.scale / self.observer.units.scale).ravel()
        level = Level.fit(np.concatenate(blocks, axis=2), np.median(ratios, axis=0), unchanged)
        return replace(placed, level=level)

    def observe(self, box: Region) -> Observation:
        return self.observer.observe(self.source.crop((slice(0, 1), slice(0, 1), *box)))

    def reaches(self, region: Region) -> bool:
        """Whether it overlaps a (Y, X) region of the first frame."""
        return bool(lie_within(self.placement(_places(region)), self.source.extent[2:]).any())

    def under(self, region: Region) -> Stack | None:
        """The frame's samples for a (Y, X) region of the first; None if it has none there."""
        grid, shape = _places(region), self.source.extent[2:]
        places = self.placement(grid)
        if not (inside := lie_within(places, shape)).any():
            return None
        nearest = np.floor(places + np.float32(0.5))
        box = tuple(
            slice(max(int(at.min()) - _RIM, 0), min(int(at.max()) + _RIM + 1, length))
            for at, length in zip(nearest, shape, strict=True)
        )
        observation = self.observe(box)
        corner = np.array([side.start for side in box], np.float32)[:, None, None]
        values, sides = observation.values, observation.values.shape[2:]
        y, x = (nearest - corner).astype(np.intp)
        index = y.clip(0, sides[0] - 1) * sides[1] + x.clip(0, sides[1] - 1)
        # In a turned frame, two neighbours may have the same nearest sample. It counts once.
        taken = np.where(inside, index, -1)
        inside[1:] &= taken[1:] != taken[:-1]
        inside[:, 1:] &= taken[:, 1:] != taken[:, :-1]

        def picked(array: np.ndarray) -> np.ndarray:
            if array[0].size == 1:
                return np.broadcast_to(array[:, 0], (len(values), *index.shape))
            return array.reshape(len(array), -1).take(index, axis=1)

        if pattern := pattern_of(observation.known):
            values = interpolated(values, colour_mask(pattern, sides))
        resampled = read_at(spline(values[:, 0]), places - corner)
        gain = self.level.gain.astype(np.float32)[:, None, None]
        return Stack(
            samples=self.level.undone(picked(observation.values), grid)[:, None],
            known=(picked(observation.measured) & inside)[:, None],
            std=(picked(observation.noise.std) * (self.noise_factor / gain))[:, None],
            offsets=self._offsets(grid, places, nearest)[None] * inside,
            resampled=self.level.undone(resampled, grid)[:, None],
        )

    def _offsets(self, grid: np.ndarray, places: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """From the first frame's pixels to where this one's nearest lie among them."""
        matrix = self.placement.matrix
        inverse = np.linalg.inv(matrix[:2, :2] / matrix[2, 2]).astype(np.float32)
        offsets = np.einsum("ab,byx->ayx", inverse, nearest - places)
        if self.placement.flow is not None or np.abs(matrix[2, :2]).max() > 1e-12:
            offsets += np.einsum("ab,byx->ayx", inverse, nearest - self.placement(grid + offsets))
        return offsets


def scattered(regions: list[Region]) -> list[Region]:
    """In an order of which any first few are spread all over, from near the middle on."""
    turns = np.arange(len(regions)) * 0.6180339887 + 0.45
    return [regions[rank] for rank in np.argsort(np.argsort(turns % 1))]


def _places(region: Region) -> np.ndarray:
    return np.mgrid[region].astype(np.float32)
