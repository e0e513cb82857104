"""A task as the user asked for it, through any door: a function, the command or a plugin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike, DTypeLike

from ..execution.layout import AxisChoice
from ..methods.base import Effort, Method
from ..observation.noise import NoiseModel
from ..observation.sampling import Kind
from ..runtime.progress import Progress

MethodChoice = Literal["patch", "steering", "classic", "gpr"] | Method
NoiseChoice = Literal["auto", "rician"] | ArrayLike | NoiseModel
BoundsChoice = Literal["auto"] | Sequence[ArrayLike | None] | None
PerAxis = float | Sequence[float]

MOST_DRAWS = 10_000
FROM_GUIDE: PerAxis = ()  # the scale that brings an image to its guide's pixels

# These say how the work is done or how the array lies, so a file's history leaves them out.
_MANNER = ("task", "channel_axis", "time_axis", "spacing", "return_std", "workers", "progress")


@dataclass(frozen=True, eq=False)
class Request:
    """Not yet checked. An image that goes with the input may be an array, a container or a path."""

    task: Literal["upscale", "denoise", "fill", "deblur", "demosaic", "fuse"]
    scale: PerAxis = 1
    sampling: Kind = "auto"
    keep_flux: bool | None = None  # None leaves it to the unit of the values
    robust: bool = False
    missing: Any = None
    holes_only: bool = False
    max_distance: float | None = None
    texture: bool = False
    psf: Any = None
    pattern: str | None = None  # of a Bayer mosaic; None: as the image says
    guide: Any = None
    method: MethodChoice = "patch"
    effort: Effort = "balanced"
    noise: Any = "auto"
    bounds: BoundsChoice = "auto"
    dtype: DTypeLike | None = None
    classes: bool | None = None  # None: as the image says
    channel_axis: AxisChoice = "auto"
    time_axis: AxisChoice = "auto"
    spacing: PerAxis | None = None
    draws: int | None = None
    seed: int = 0
    return_std: bool = False
    workers: int | None = None
    progress: bool | Progress = False

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that the result's values depend on, given the input."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in _MANNER}

    @property
    def summary(self) -> str:
        """For a file's history: the task, and its plain settings that are not the defaults."""
        defaults = Request(self.task).settings
        changed = [
            f"{name}={value}"
            for name, value in self.settings.items()
            if isinstance(value, str | int | float | tuple) and value != defaults[name]
        ]
        return " ".join(["pixelfit", self.task, *changed])

    @property
    def closes_gaps(self) -> bool:
        return self.task == "fill" and not self.holes_only and self.max_distance is None

    @property
    def paths(self) -> dict[str, Path]:
        return {name: value for name, value in self.settings.items() if isinstance(value, Path)}

    def split(self, results: list[Any]) -> tuple[list[Any], list[Any]]:
        """The result or its draws, and a list that holds the standard error if it was asked for."""
        count = len(results) - bool(self.return_std)
        return results[:count], results[count:]

    def returned(self, results: list[Any]) -> Any:
        """What a public function gives back."""
        pictures, std = self.split(results)
        result = pictures[0] if self.draws is None else pictures
        return (result, *std) if std else result

    def loaded(self, read: Callable[[Path], Any]) -> "Request":
        return replace(self, **{name: read(path) for name, path in self.paths.items()})
