"""The executor for arrays in memory: tiles on threads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.grids import Grid, Index, region_at
from ..runtime.progress import Progress
from ..runtime.threads import parallel_map
from ..runtime.tiles import cuts
from .layout import Layout
from .source import Source, with_channels


@dataclass(frozen=True)
class _PerTile:
    """Values that are made when asked for, so that few are held at a time."""

    grid: Grid
    at: Callable[[Index], Any]

    @property
    def indices(self) -> list[Index]:
        return list(np.ndindex(*map(len, self.grid)))


@dataclass(frozen=True)
class Tiles:
    layout: Layout  # results lie in memory in the order of the user's axes

    def grid(self, source: Source, reach: Sequence[int] = (0, 0, 0, 0), growth: float = 1) -> Grid:
        """It depends on the shape alone, so that threads cannot change a bit."""
        shape, channels = np.array(source.extent[1:]), source.pixels.shape[1]
        least, most = (640**2, 1024**2) if shape[0] == 1 else (1024**2, 2048**2)
        volume = np.clip(shape.prod() * growth / 4, least, most) / max(channels / 4, 1)
        # Margins are restored twice. They are least when each side is the same number of reaches.
        reaches, counts = shape / np.clip(reach[1:], 1, shape), np.ones(3, int)
        while counts.prod() * volume < shape.prod() * growth and max(reaches / counts) > 10:
            counts[np.argmax(reaches / counts)] += 1
        return cuts(source.extent, (1, *(-(-shape // counts)).tolist()))

    def windows(self, source: Source, grid: Grid, after: Any = None) -> _PerTile:
        return self.each(source.crop, grid)

    def each(self, function: Callable[..., Any], grid: Grid, *arguments: Any) -> _PerTile:
        def at(index: Index) -> Any:
            own = (a.at(index) if isinstance(a, _PerTile) else a for a in arguments)
            return function(region_at(grid, index), *own)

        return _PerTile(grid, at)

    def once(self, function: Callable[..., Any], *arguments: Any) -> Any:
        values = (
            list(parallel_map(a.at, a.indices)) if isinstance(a, _PerTile) else a for a in arguments
        )
        return function(*values)

    def assemble(
        self, parts: _PerTile, grid: Grid, like: Sequence[Any], progress: Progress | None = None
    ) -> list[np.ndarray]:
        wholes, indices = [self._blank(each, grid) for each in like], parts.indices
        for done, blocks in enumerate(parallel_map(parts.at, indices)):
            for whole, block in zip(wholes, blocks, strict=True):
                whole[with_channels(region_at(grid, indices[done]))] = block
            if progress:
                progress((done + 1) / len(indices))
        return wholes

    def kept(self, array: Any) -> Any:
        return array

    def fetch(self, *values: Any) -> tuple:
        return values

    def nested(self) -> "Tiles":
        return self

    def _blank(self, like: np.ndarray, grid: Grid) -> np.ndarray:
        batch, *volume = (parts[-1].stop for parts in grid)
        shape = self.layout.original_shape((batch, like.shape[1], *volume))
        data, mask = (self.layout.canonical(np.zeros(shape, kind)) for kind in (like.dtype, bool))
        if isinstance(like, np.ma.MaskedArray):
            return np.ma.MaskedArray(data, mask, fill_value=like.fill_value)
        return data
