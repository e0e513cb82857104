"""The one plane of an image, a volume or a video that a report shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..formats import Raster
from ..runtime.tiles import Region
from ..tasks.containers.alpha import visible_colour
from .planes import as_plane


@dataclass(frozen=True, eq=False)
class Section:
    pixels: Any  # (Y, X, C), perhaps masked or lazy
    notes: list[str]

    @classmethod
    def of(cls, raster: Raster) -> "Section":
        """The middle plane of the middle frame. Transparent pixels are gaps."""
        pixels = Raster(visible_colour(raster), raster.axes).arranged("TZYXC")
        frames, planes, _, _, channels = pixels.shape
        notes = [
            f"Shown: {name} {count // 2} of 0 to {count - 1}."
            for name, count in (("frame", frames), ("plane", planes))
            if count > 1
        ]
        if channels == 2:
            notes.append("Channel 0 is magenta and channel 1 green.")
        elif channels > 2 and raster.colour != "rgb":
            notes.append("Channels 0, 1 and 2 are red, green and blue.")
        return cls(pixels[frames // 2, planes // 2], notes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape

    def plane(self, window: Region) -> np.ndarray:
        part = self.pixels[window]
        return as_plane(part.compute() if hasattr(part, "compute") else part)
