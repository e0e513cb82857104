"""The one plane of an image, a volume or a video that a report shows, and the window in it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from ..formats import Raster
from ..runtime.nodata import gaps_of, is_lazy
from ..runtime.tiles import Region
from ..tasks.containers.alpha import visible_colour
from .display import DisplayRange
from .planes import as_plane, window_at

_OVERVIEW = 400  # pixels along the longer side, at most
_FILLED, _WINDOW = (255, 212, 0, 255), (255, 60, 60, 255)


class View(NamedTuple):
    """What the user asked to see."""

    at: tuple[int, ...] | None = None  # ROW,COL or PLANE,ROW,COL
    size: int | None = None


def gaps_in(raster: Raster) -> np.ndarray:
    """(T, Z, Y, X): True where any channel has a gap."""
    return np.asarray(gaps_of(_canonical(raster)).any(axis=-1))


@dataclass(frozen=True, eq=False)
class Section:
    pixels: Any  # (Y, X, C), perhaps masked or lazy
    notes: list[str]
    marked: np.ndarray | None = None  # (Y, X): the pixels that matter most

    @classmethod
    def of(
        cls, raster: Raster, at: tuple[int, ...] | None = None, marked: np.ndarray | None = None
    ) -> "Section":
        """The plane that `at` names, or the one with most `marked` pixels, or the middle one."""
        pixels = _canonical(raster)
        frames, planes = counts = pixels.shape[:2]
        index = [frames // 2, planes // 2]
        if marked is not None and marked.any():
            index = list(map(int, np.unravel_index(marked.sum(axis=(2, 3)).argmax(), counts)))
        if at is not None and len(at) == 3:
            if not 0 <= at[0] < counts[planes > 1]:
                raise ValueError(
                    f"--at: planes run from 0 to {counts[planes > 1] - 1}, not {at[0]}"
                )
            index[planes > 1] = at[0]
        places = zip(("frame", "plane"), index, counts, strict=True)
        notes = [
            f"Shown: {name} {i} of 0 to {count - 1}." for name, i, count in places if count > 1
        ]
        return cls(pixels[*index], notes, None if marked is None else marked[*index])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape

    def plane(self, window: Region) -> np.ndarray:
        part = self.pixels[window]
        return as_plane(part.compute() if is_lazy(part) else part)

    def window(self, size: int, at: tuple[int, ...] | None) -> Region:
        """Around `at`, or else where most is marked, or else where the picture has contrast."""
        if at is not None or size >= max(self.shape[:2]):
            return window_at(self.shape, size, None if at is None else (at[-2], at[-1]))
        step, small = self._reduced()
        if self.marked is not None and self.marked.any():
            interest = self._marked_blocks(step)
        else:
            interest = np.nan_to_num(np.abs(np.diff(small, axis=1, prepend=np.nan))).sum(axis=2)
        interest = ndimage.gaussian_filter(interest, size / step / 4, mode="constant")
        if interest[len(interest) // 2, interest.shape[1] // 2] >= 0.8 * interest.max():
            return window_at(self.shape, size)
        row, column = np.unravel_index(interest.argmax(), interest.shape)
        return window_at(self.shape, size, (step * int(row), step * int(column)))

    def overview(self, window: Region, raster: Raster) -> dict[str, Image.Image]:
        """The whole plane under its caption, if the window leaves any of it out."""
        if self.pixels[window].shape == self.shape:
            return {}
        step, small = self._reduced()
        shown = DisplayRange.of(small, raster.dtype, raster.colour == "rgb")
        pixels = np.array(shown.picture(small).convert("RGBA"))
        caption = "Overview: the window is red"
        if self.marked is not None:
            pixels[self._marked_blocks(step) > 0] = _FILLED
            caption += ", and what was filled yellow"
        picture, (rows, columns) = Image.fromarray(pixels), window
        corners = columns.start, rows.start, columns.stop - 1, rows.stop - 1
        ImageDraw.Draw(picture).rectangle([n // step for n in corners], None, _WINDOW, 2)
        return {caption: picture}

    def _reduced(self) -> tuple[int, np.ndarray]:
        step = -(-max(self.shape[:2]) // _OVERVIEW)
        return step, self.plane(np.s_[::step, ::step])

    def _marked_blocks(self, step: int) -> np.ndarray:
        counts: Any = self.marked
        for axis in (0, 1):
            counts = np.add.reduceat(counts, range(0, self.shape[axis], step), axis, np.float32)
        return counts


def _canonical(raster: Raster) -> Any:
    """(T, Z, Y, X, C). Transparent pixels are gaps."""
    return Raster(visible_colour(raster), raster.axes).arranged("TZYXC")
