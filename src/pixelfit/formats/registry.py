"""What a format provides. Each module under `images/` defines one `FORMAT`, and is found here."""

import math
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.machine import memory_size
from .raster import Move, Raster

DEFLATE_RATIO = 1032  # the most that zlib can compress


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    signature: bytes  # a pattern for the first bytes of a file
    read: Callable[[Path], Raster]
    write: Callable[[Path, Raster], None]
    # Says what an image has that the format cannot hold, from its header alone.
    objection: Callable[[Raster], str | None] = lambda raster: None
    # Gives the entries of `metadata` that change when the pixels move.
    follow: Callable[[Raster, Mapping[str, Move]], dict[str, Any]] | None = None
    marks_gaps: bool = False  # among integers; any format that holds floats holds NaN
    needs: tuple[str, str] | None = None  # a module, and the extra that brings it

    @property
    def is_picture(self) -> bool:
        """Whether it holds only colours and grey levels, with neither floats nor gaps."""
        return not self.marks_gaps and bool(self.objection(Raster(np.zeros((1, 1), np.float32))))


@cache
def formats() -> dict[str, Format]:
    package = import_module(".images", __package__)
    names = [module.name for module in pkgutil.iter_modules(package.__path__)]
    modules = [import_module(f".{name}", package.__name__) for name in names if name[0] != "_"]
    return {module.FORMAT.name: module.FORMAT for module in modules}


def resampled(raster: Raster, pixels: Any, moves: Mapping[str, Move]) -> Raster:
    """The same scene on another grid, with the geometry and the format's headers to match."""
    result, format = raster.resampled(pixels, moves), formats().get(raster.format or "")
    moves = {axis: moves.get(axis, Move()) for axis in "TZYX"}
    if all(move == Move() for move in moves.values()):
        return result
    if dataset := raster.metadata.get("cf"):  # which NetCDF and Zarr share
        return replace(
            result, metadata={**raster.metadata, "cf": dataset.moved(raster.axes, moves)}
        )
    if format is None or format.follow is None:
        return result
    return replace(result, metadata={**raster.metadata, **format.follow(raster, moves)})


def suffix_of(path: Path) -> str:
    """The longest ending of the name that belongs to a format, such as ".nii.gz"; else ""."""
    known = (suffix for format in formats().values() for suffix in format.suffixes)
    return max((s for s in known if path.name.lower().endswith(s)), key=len, default="")


def named_format(path: Path) -> Format | None:
    suffix = suffix_of(path)
    return next((format for format in formats().values() if suffix in format.suffixes), None)


@contextmanager
def blaming(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into one `ValueError` that names the file."""
    try:
        yield
    except Exception as error:
        reason = " ".join(str(error).split()) or type(error).__name__
        raise ValueError(f"{path} cannot be read as {kind}: {reason}") from error


def check_claim(shape: tuple[int, ...], dtype: Any, room: float = math.inf) -> None:
    """Refuse, before decoding, a header that claims more than `room` bytes or than memory holds."""
    needed = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    claim = f"its header claims {' x '.join(map(str, shape))} values"
    if needed > room:
        raise ValueError(f"{claim}, more than the file holds: it is truncated or damaged")
    if needed > memory_size():
        raise ValueError(f"{claim}, or {needed / 2**30:,.0f} GiB: more than this machine's memory")


def room_in(path: Path) -> int:
    """The most bytes that a plain or gzipped file can hold."""
    return path.stat().st_size * (DEFLATE_RATIO if path.suffix.lower() == ".gz" else 1)
