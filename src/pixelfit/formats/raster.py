"""Pixels with their axes, geometry and metadata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

Transform = tuple[float, float, float, float, float, float]


class Move(NamedTuple):
    """Along one axis, new pixel i is centred at `first + i * step`, counted in old pixels."""

    step: float = 1.0
    first: float = 0.0

    @property
    def edge(self) -> float:
        """How far the outer edge of the first pixel moves."""
        return self.first + (1 - self.step) / 2


class Storage(NamedTuple):
    """A file's packing of its values: `value = stored * slope + intercept`."""

    dtype: np.dtype
    slope: float = 1.0
    intercept: float = 0.0
    blank: float | None = None  # the stored value of a gap


@dataclass(frozen=True, eq=False)
class Raster:
    """An image as `read` gives it and `write` takes it. Every task accepts and returns one.

    Attributes
    ----------
    pixels : a NumPy or Dask array in the data's own units, masked where it is `nodata`
    axes : a letter for each axis, out of T (time), Z, C (channels), Y and X
    colour : what the first channels mean; None for grey, or for bands that are just data
    alpha : how the last channel holds opacity; None if it does not
    nodata : the value that marks a gap
    spacing : the distance between samples along Z, Y and X, where known, in `unit`
    transform : (a, b, c, d, e, f), which puts the pixel corner (column, row) on the map at
        x = a * column + b * row + c and y = d * column + e * row + f
    crs : the map's coordinate system, as "EPSG:32632"; None if it has no such code
    storage : how the file packed its values into integers, if it did
    format, metadata : the format that was read, and its headers
    history : the tasks that were applied since
    """

    pixels: Any
    axes: str = ""
    colour: Literal["rgb", "cmyk"] | None = None
    alpha: Literal["straight", "premultiplied"] | None = None
    nodata: float | None = None
    spacing: Mapping[str, float] = field(default_factory=dict)
    unit: str | None = None
    transform: Transform | None = None
    crs: str | None = None
    storage: Storage | None = None
    format: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, repr=False)
    history: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not hasattr(self.pixels, "dtype"):
            object.__setattr__(self, "pixels", np.asarray(self.pixels))
        shape, dtype = self.pixels.shape, self.pixels.dtype
        if dtype.kind not in "iuf" or 0 in shape:
            raise ValueError(f"an image holds integers or floats, not {dtype} of shape {shape}")
        if not self.axes:
            object.__setattr__(self, "axes", guess_axes(shape))
        letters = set(self.axes)
        if not len(shape) == len(self.axes) == len(letters) or not {*"YX"} <= letters <= {*"TZCYX"}:
            raise ValueError(
                f"axes must give each of the {len(shape)} axes its own letter out of TZCYX, "
                f"with Y and X among them, not {self.axes!r}"
            )

    @classmethod
    def picture(cls, pixels: Any, **fields: Any) -> "Raster":
        """Take 2, 3 or 4 entries on the last of three axes for grey-alpha, RGB or RGBA."""
        raster = cls(pixels, **fields)
        channels = raster.sizes["C"] if raster.axes == "YXC" else 1
        colour: Literal["rgb"] | None = "rgb" if channels in (3, 4) else None
        return replace(raster, colour=colour, alpha="straight" if channels in (2, 4) else None)

    @classmethod
    def georeferenced(
        cls, pixels: Any, transform: Sequence[float], crs: str | int | None = None, **fields: Any
    ) -> "Raster":
        """A map from an array, its `transform` and an EPSG code. NaN marks gaps among floats."""
        a, b, c, d, e, f = map(float, tuple(transform)[:6])
        code = None if crs is None else str(crs).strip().upper().removeprefix("EPSG:")
        if code is not None and not (code.isdecimal() and 1024 <= int(code) < 32767):
            raise ValueError(f"crs must be an EPSG code such as EPSG:32632, not {crs!r}")
        raster = cls(pixels, **fields)
        return replace(
            raster,
            nodata=fields.get("nodata", np.nan if raster.dtype.kind == "f" else None),
            spacing={"Y": float(np.hypot(b, e)), "X": float(np.hypot(a, d))},
            transform=(a, b, c, d, e, f),
            crs=None if code is None else f"EPSG:{code}",
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape

    @property
    def dtype(self) -> np.dtype:
        return self.pixels.dtype

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each of T, Z, C, Y and X; 1 for an axis that is absent."""
        return dict.fromkeys("TZCYX", 1) | dict(zip(self.axes, self.shape, strict=True))

    @property
    def spatial_axes(self) -> str:
        return "".join(axis for axis in self.axes if axis in "ZYX")

    @property
    def steps(self) -> tuple[float, ...]:
        """The signed step along each spatial axis: negative where map coordinates fall."""
        steps = {axis: self.spacing.get(axis, 1.0) for axis in self.spatial_axes}
        if self.transform is not None:
            steps["X"] *= -1 if self.transform[0] < 0 else 1
            steps["Y"] *= -1 if self.transform[4] < 0 else 1
        return tuple(steps.values())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pixels, dtype, copy=copy)

    def arranged(self, axes: str) -> Any:
        """A view of the pixels with these axes. Only axes of length 1 are added or dropped."""
        if lost := [axis for axis in self.axes if axis not in axes and self.sizes[axis] > 1]:
            raise ValueError(
                f"an image with axes {self.axes} does not fit {axes}: {lost[0]} is lost"
            )
        pixels = self.pixels[tuple(slice(None) if axis in axes else 0 for axis in self.axes)]
        kept = [axis for axis in self.axes if axis in axes]
        pixels = pixels.transpose([kept.index(axis) for axis in axes if axis in kept])
        return pixels[tuple(slice(None) if axis in kept else None for axis in axes)]

    def squeezed(self) -> "Raster":
        """Without the T, Z and C axes that have length 1."""
        axes = "".join(axis for axis in self.axes if axis in "YX" or self.sizes[axis] > 1)
        return self if axes == self.axes else replace(self, pixels=self.arranged(axes), axes=axes)

    def with_axes(self, axes: str) -> "Raster":
        """The same pixels with their axes named anew, such as "TYX" for a plain stack of frames."""
        axes = axes.upper()
        if axes.find("C") == self.axes.find("C"):
            return replace(self, axes=axes)
        return replace(self, axes=axes, colour=None, alpha=None)

    def derived(self, pixels: Any, axes: str | None = None) -> "Raster":
        """Another quantity on the same grid, such as a slope or an error, with NaN in its gaps."""
        nodata = np.nan if pixels.dtype.kind == "f" and self.transform is not None else None
        return replace(
            self,
            pixels=pixels,
            axes=axes or self.axes,
            colour=None,
            alpha=None,
            nodata=nodata,
            storage=None,
            metadata={**self.metadata, "icc": None, "derived": True},
        )

    def resampled(self, pixels: Any, moves: Mapping[str, Move]) -> "Raster":
        """The scene on another grid, with its geometry. `registry.resampled` adds the headers."""
        moves = {axis: moves.get(axis, Move()) for axis in "TZYX"}
        spacing = {axis: step * moves[axis].step for axis, step in self.spacing.items()}
        result = replace(self, pixels=pixels, spacing=spacing)
        if all(move == Move() for move in moves.values()):
            return result
        if self.transform is not None:
            (a, b, c, d, e, f), x, y = self.transform, moves["X"], moves["Y"]
            c, f = c + a * x.edge + b * y.edge, f + d * x.edge + e * y.edge
            result = replace(
                result, transform=(a * x.step, b * y.step, c, d * x.step, e * y.step, f)
            )
        return result


def guess_axes(shape: tuple[int, ...]) -> str:
    """The axes of a bare array: as for the tasks, a last axis of at most 4 holds channels."""
    if not 2 <= len(shape) <= 5:
        raise ValueError(f"an image has 2 to 5 axes, and this array has shape {shape}")
    if len(shape) > 2 and shape[-1] <= 4:
        return "TZYXC"[-len(shape) :]
    return "TZCYX" if len(shape) == 5 else "TZYX"[-len(shape) :]
