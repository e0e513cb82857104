"""NumPy's .npy, a block at a time."""

from itertools import product
from math import prod
from pathlib import Path

import numpy as np

from ...runtime.grids import regular_grid
from ...runtime.nodata import with_gaps, with_nodata
from ..raster import Raster, guess_axes
from .blocks import Mapped, Restage, lazy_pixels
from .result import RUN_BYTES, Result, Work, write_contiguous


def open_raster(path: Path, restage: Restage) -> Raster:
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)  # fails if the file is too short
    order = "C" if mapped.flags.c_contiguous else "F"
    array, axes = (
        Mapped(path, mapped.offset, mapped.shape, mapped.dtype, order),
        guess_axes(mapped.shape),
    )
    rgb = axes[-1] == "C" and mapped.shape[-1] == 3
    pixels = lazy_pixels(array, axes, path, "NumPy", restage)
    return Raster(pixels, axes, colour="rgb" if rgb else None, format="NumPy")


def write(path: Path, result: Result, work: Work) -> None:
    header = result.header
    offset = np.lib.format.open_memmap(path, "w+", header.dtype, header.shape).offset
    sides, room = [], RUN_BYTES // header.dtype.itemsize
    for length in reversed(header.shape):
        sides.append(min(length, max(room, 1)))
        room //= length
    grid = regular_grid(header.shape, sides[::-1])
    regions = work.in_order(product(*grid), prod(map(len, grid)))
    runs = (with_gaps(result.pieces[region], header.nodata) for region in regions)
    write_contiguous(path, offset, (with_nodata(run, None) for run in runs))
