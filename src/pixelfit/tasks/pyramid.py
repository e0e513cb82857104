"""Wide holes are filled from coarse to fine, across tiles, for every method."""

from dataclasses import dataclass, replace

import numpy as np

from ..observation.gaps import near
from ..observation.noise import NoiseModel
from ..observation.sampling import Sampling
from ..runtime.tiles import Region, grown, within
from .job import Job, Observer, Restored
from .request import Request
from .source import Source, Units


def halved_extent(extent: tuple[int, ...]) -> tuple[int, ...]:
    return (extent[0], *((length + 1) // 2 for length in extent[1:]))


def halve(block: Source, units: Units) -> np.ndarray:
    """Normalised means of 2 x 2 (x 2) pixels, from an even corner; NaN where unknown."""
    known = block.known()
    values = units.normalise(block.pixels, known)
    count, full = known.astype(np.float32), 1
    for axis in (2, 3, 4):
        if known.shape[axis] > 1:
            first = np.arange(0, known.shape[axis], 2)
            second = np.minimum(first + 1, known.shape[axis] - 1)
            values, count = (a.take(first, axis) + a.take(second, axis) for a in (values, count))
            full *= 2
    # A partly known cell's mean lies off its centre, so it serves only where no full one is near.
    usable = (count == full) | ((count > 0) & ~near(count == full, 1))
    return np.where(usable, values / np.maximum(count, 1), np.float32(np.nan))


def coarser_request(request: Request) -> Request:
    extent = halved_extent(request.extent)
    return replace(
        request, extent=extent, dtype=np.dtype(np.float32), sampling=Sampling.of(extent[1:])
    )


def coarser(job: Job) -> Job:
    """The job that fills what `halve` makes of this job's input."""
    request, units = coarser_request(job.observer.request), job.observer.units
    unchanged = Units(0 * units.offset, np.ones_like(units.scale))
    exact = NoiseModel.white(np.zeros(len(units.scale)))
    return Job(Observer(request, unchanged, exact), job.restorer, job.errors)


def backdrop(coarse: Restored) -> np.ndarray:
    """What the finer level needs: the filled channels, then their standard errors if any."""
    return coarse.pixels if coarse.std is None else np.concatenate([coarse.pixels, coarse.std], 1)


@dataclass(frozen=True)
class Enlargement:
    """How to get one window's backdrop from the filled coarser level."""

    window: Region
    extent: tuple[int, ...]  # of the finer level

    @property
    def coarse_window(self) -> Region:
        halves = (slice(part.start // 2, (part.stop + 1) // 2) for part in self.window[1:])
        return grown((self.window[0], *halves), (0, 2, 2, 2), halved_extent(self.extent))

    def __call__(self, coarse: np.ndarray) -> np.ndarray:
        """The backdrop, from the five-axis pixels of `coarse_window`."""
        scales = tuple(2 if length > 1 else 1 for length in self.extent[1:])
        doubling, region = (
            Sampling.of(halved_extent(self.extent)[1:], scales),
            self.coarse_window[1:],
        )
        enlarged = doubling.crop(region).interpolate(coarse[0])
        return enlarged[(slice(None), *within(self.window[1:], doubling.span(region)))]
