"""Pixels with their axes, geometry and metadata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from ..runtime.nodata import blockwise, specimen, with_gaps

Transform = tuple[float, float, float, float, float, float]


class Move(NamedTuple):
    """Along one axis, new pixel i is centred at `first + i * step`, counted in old pixels."""

    step: float = 1.0
    first: float = 0.0

    @property
    def edge(self) -> float:
        """How far the outer edge of the first pixel moves."""
        return self.first + (1 - self.step) / 2

    def then(self, move: "Move") -> "Move":
        return Move(self.step * move.step, self.first + self.step * move.first)

    def positions(self, old_length: int) -> np.ndarray:
        """The centres of the new pixels."""
        return self.first + self.step * np.arange(round(old_length / self.step))

    def nearest(self, old_length: int) -> np.ndarray:
        """The old pixel that each new one lies in."""
        return np.clip(np.floor(self.positions(old_length) + 0.5).astype(int), 0, old_length - 1)


def moved_transform(transform: Sequence[float], x: Move, y: Move) -> Transform:
    a, b, c, d, e, f = map(float, tuple(transform)[:6])
    c, f = c + a * x.edge + b * y.edge, f + d * x.edge + e * y.edge
    return a * x.step, b * y.step, c, d * x.step, e * y.step, f


class Storage(NamedTuple):
    """A file's packing of its values: `value = stored * slope + intercept`.

    Where the bands of a map differ, the slope and the intercept are arrays with an entry for each.
    """

    dtype: np.dtype
    slope: Any = 1.0
    intercept: Any = 0.0
    blank: float | None = None  # the stored value of a gap


class Microscope(NamedTuple):
    """What a file says of the optics. Wavelengths are in nanometres, one for each channel."""

    na: float | None = None
    immersion: float | None = None  # the refractive index
    confocal: bool | None = None
    emission: tuple[float | None, ...] = ()
    excitation: tuple[float | None, ...] = ()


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
    moved : how the present grid lies on the one that was read
    wkt : the map's coordinate system in full, where the file spells it out
    value_unit : the unit of the values, such as "K" or "Jy/pixel"
    per_pixel : whether each value is an amount within its pixel, so that `upscale` keeps sums
    std : the standard error of each pixel, where the file holds one
    classes : whether the values are the codes of classes
    palette : for each code a row of red, green and blue, from 0 to 65535
    mosaic : for raw colour data, the colours of the first two pixels of the first two rows: "RGGB"
    microscope : the objective and the wavelengths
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
    wkt: str | None = field(default=None, repr=False)
    value_unit: str | None = None
    per_pixel: bool = False
    std: Any = field(default=None, repr=False)
    classes: bool = False
    palette: np.ndarray | None = field(default=None, repr=False)
    mosaic: str | None = None
    microscope: Microscope | None = None
    moved: Mapping[str, Move] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not hasattr(self.pixels, "dtype"):
            object.__setattr__(self, "pixels", np.asarray(self.pixels))
        shape, dtype = self.pixels.shape, self.pixels.dtype
        if dtype.kind not in "iuf" or 0 in shape:
            raise ValueError(f"an image holds integers or floats, not {dtype} of shape {shape}")
        if self.std is not None and self.std.shape != shape:  # they were those of other pixels
            object.__setattr__(self, "std", None)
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
        if axes == self.axes:
            return self
        std = None if self.std is None else Raster(self.std, self.axes).arranged(axes)
        return replace(self, pixels=self.arranged(axes), axes=axes, std=std)

    def with_axes(self, axes: str) -> "Raster":
        """The same pixels with their axes named anew, such as "TYX" for a plain stack of frames."""
        axes = axes.upper()
        if axes.find("C") == self.axes.find("C"):
            return replace(self, axes=axes)
        return replace(self, axes=axes, colour=None, alpha=None)

    def as_picture(self) -> "Raster":
        """No longer classes: RGB in place of a palette's codes, and transparent in the gaps."""
        if self.palette is None or not self.classes:
            return replace(self, classes=False)
        plane, tables = self.squeezed(), (self.palette.T >> 8).astype(np.uint8)
        codes = blockwise(np.ma.getdata, plane.pixels)
        layers = [blockwise(partial(table.take, mode="clip"), codes) for table in tables]
        masked = with_gaps(plane.pixels, self.nodata)
        if has_gaps := np.ma.isMaskedArray(specimen(masked)):
            layers.append(~blockwise(np.ma.getmaskarray, masked) * np.uint8(255))
        return replace(
            self,
            pixels=np.stack(layers, axis=-1),
            axes=plane.axes + "C",
            colour="rgb",
            alpha="straight" if has_gaps else None,
            nodata=None,
            classes=False,
            palette=None,
        )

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
            value_unit=None,
            per_pixel=False,
            std=None,
            classes=False,
            palette=None,
            mosaic=None,
        )

    def error_map(self, std: Any) -> "Raster":
        """The standard errors of this image's pixels, as an image of their own."""
        errors = self.derived(std)
        metadata = {**errors.metadata, "derived": "standard_error"}
        return replace(errors, value_unit=self.value_unit, metadata=metadata)

    def resampled(self, pixels: Any, moves: Mapping[str, Move]) -> "Raster":
        """The scene on another grid, with its geometry. `registry.resampled` adds the headers."""
        moves = {axis: moves.get(axis, Move()) for axis in "TZYX"}
        spacing = {axis: step * moves[axis].step for axis, step in self.spacing.items()}
        result = replace(self, pixels=pixels, spacing=spacing)
        if all(move == Move() for move in moves.values()):
            return result
        moved = {axis: self.moved.get(axis, Move()).then(move) for axis, move in moves.items()}
        result = replace(result, moved=moved)
        result = replace(result, mosaic=None)
        if self.transform is not None:
            transform = moved_transform(self.transform, moves["X"], moves["Y"])
            result = replace(result, transform=transform)
        return result


def guess_axes(shape: tuple[int, ...]) -> str:
    """The axes of a bare array: as for the tasks, a last axis of at most 4 holds channels."""
    if not 2 <= len(shape) <= 5:
        raise ValueError(f"an image has 2 to 5 axes, and this array has shape {shape}")
    if len(shape) > 2 and shape[-1] <= 4:
        return "TZYXC"[-len(shape) :]
    return "TZCYX" if len(shape) == 5 else "TZYX"[-len(shape) :]
