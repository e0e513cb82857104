"""What the steps of a task ask of the machinery that runs them.

Regions and grids are over (B, Z, Y, X), and hold every channel. A lazy executor's results stand
for values to come, so the steps only hand them back to it.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ..runtime.grids import Grid
from ..runtime.progress import Progress
from .source import Source

PerRegion = Any  # one value for each region of a grid


class Executor(Protocol):
    def grid(self, source: Source, reach: Sequence[int] = (0, 0, 0, 0), growth: float = 1) -> Grid:
        """Regions for work with margins of `reach`, that makes `growth` pixels of each."""

    def windows(self, source: Source, grid: Grid, after: Any = None) -> PerRegion:
        """The source's part in each region, read afresh and only once `after` is there."""

    def each(self, function: Callable[..., Any], grid: Grid, *arguments: Any) -> PerRegion:
        """`function(region, *arguments)`. Of a `PerRegion` it gets that region's value."""

    def once(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(*arguments)`. Of a `PerRegion` it gets all values, in C order."""

    def assemble(
        self, parts: PerRegion, grid: Grid, like: Sequence[Any], progress: Progress | None = None
    ) -> list[Any]:
        """Arrays, from each region's list of blocks. `like` shows their kinds and channels."""

    def kept(self, array: Any) -> Any:
        """Mark an array that several passes use."""

    def fetch(self, *values: Any) -> tuple:
        """Compute sources, or results of `once`, now."""

    def nested(self) -> "Executor":
        """The executor for use inside `once`."""
