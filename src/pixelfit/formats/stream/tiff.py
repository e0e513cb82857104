"""TIFF and BigTIFF, a few tiles or strips at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import zarr

from ...runtime.nodata import representable, with_gaps
from ...runtime.tiles import Region
from ..images import tiff as headers
from ..images.tiff import geo
from ..raster import Raster
from ..registry import check_claim
from .blocks import Mapped, Restage, chunked, lazy_pixels
from .result import RUN_BYTES, Result, Work, write_contiguous

_TILE = 256
# Uncompressed planes up to this width are left in strips, which every reader takes.
_WIDEST_STRIP = 4096


@dataclass(frozen=True)
class _Segments:
    """The tiles or strips of one series, which any process can decode."""

    path: Path
    modified: int  # tells the cache a new file from an old one of the same name
    number: int | None  # of the series; None for the main one
    absent: float  # the value of the tiles that a sparse file leaves out

    def __getattr__(self, name: str) -> Any:
        if name not in ("shape", "dtype", "chunks"):
            raise AttributeError(name)
        return getattr(_opened(self), name)

    def __getitem__(self, region: Region) -> Any:
        return _opened(self)[region]


@lru_cache(maxsize=4)
def _opened(segments: _Segments) -> zarr.Array:
    tiff = tifffile.TiffFile(segments.path)
    series = headers.main_series(tiff) if segments.number is None else tiff.series[segments.number]
    # With one worker, all threads' tiles would be decoded in turn on Zarr's event loop.
    store = series.aszarr(level=0, fillvalue=segments.absent, maxworkers=2)
    return zarr.open_array(store, mode="r")


def open_raster(path: Path, restage: Restage) -> Raster:
    def decode(path: Path, series: Any) -> Any:
        tiff, page = series.parent, series.keyframe
        if series.dataoffset is not None and page.parent is tiff:
            stored = series.dtype.newbyteorder(tiff.byteorder)
            array: Any = Mapped(path, series.dataoffset, series.shape, stored)
        else:
            check_claim(page.chunks, series.dtype)
            number = tiff.series.index(series) if page.is_mask else None
            array = _Segments(path, path.stat().st_mtime_ns, number, _absent(series))
        return lazy_pixels(array, series.axes, path, "TIFF", restage)

    with tifffile.TiffFile(path) as tiff:
        return headers.raster_of(path, tiff, decode)


def _absent(series: Any) -> Any:
    nodata = geo.nodata_of(geo.header_of(series.keyframe.parent, series.keyframe))
    value = representable(nodata, series.dtype) if series.dtype.kind != "b" else None
    return 0 if value is None else value.item()


def write(path: Path, result: Result, work: Work) -> None:
    raster, sizes = result.header, result.header.sizes
    _, options = headers.layout(raster, path)
    tiled = not options.get("imagej") and (options.get("compression") or sizes["X"] > _WIDEST_STRIP)
    samples = sizes["C"] if options.get("planarconfig") == "contig" else 1
    pixel_bytes = samples * raster.dtype.itemsize
    if tiled:
        run = {"Y": _TILE, "X": _TILE * max(RUN_BYTES // (_TILE**2 * pixel_bytes), 1)}
    else:
        run = {"Y": max(RUN_BYTES // (sizes["X"] * pixel_bytes), 1), "X": sizes["X"]}
    pixels = chunked(result.pieces, [(run | {"C": samples}).get(axis, 1) for axis in raster.axes])
    stored, options = headers.layout(replace(raster, pixels=with_gaps(pixels, raster.nodata)), path)

    stacks = stored.ndim - 2 - (samples > 1)
    stored = stored.rechunk({stacks: run["Y"]})  # the rows may have been turned over
    options |= {"shape": stored.shape, "dtype": stored.dtype}
    blocks = work.in_order(_computed(stored), stored.npartitions)
    if tiled:
        padded = stored.nbytes * prod(1 + _TILE / sizes[axis] for axis in "YX")
        options["bigtiff"] = padded > 2**32 - 2**26
        tiles = _tiles(blocks, stacks)
        tifffile.imwrite(path, tiles, tile=(_TILE, _TILE), buffersize=RUN_BYTES, **options)
    else:
        options |= {"compression": None, "predictor": None}
        placed: Any = tifffile.imwrite(path, returnoffset=True, **options)
        write_contiguous(
            path, placed[0], (block.astype(f"<{block.dtype.str[1:]}") for block in blocks)
        )
    headers.finish(path, raster)


def _computed(array: Any) -> Iterator[np.ndarray]:
    for index in np.ndindex(array.numblocks):
        yield array.blocks[index].compute(scheduler="sync")


def _tiles(runs: Iterator[np.ndarray], stacks: int) -> Iterator[np.ndarray]:
    for run in runs:
        rows = run[(0,) * stacks]
        yield from (rows[:, start : start + _TILE] for start in range(0, rows.shape[1], _TILE))
