"""NumPy's .npy: an array and nothing else."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from ...runtime.nodata import with_nodata
from ..raster import Raster
from ..registry import Format, check_claim
from ..values import native


def read(path: Path) -> Raster:
    with path.open("rb") as file:
        first = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    check_claim(shape, dtype, path.stat().st_size)
    pixels = np.load(path, allow_pickle=False)
    raster = Raster(pixels.view(np.uint8) if dtype.kind == "b" else native(pixels))
    return replace(raster, colour="rgb") if raster.sizes["C"] == shape[-1] == 3 else raster


def write(path: Path, raster: Raster) -> None:
    with path.open("wb") as file:
        np.save(file, with_nodata(raster.pixels, None))


FORMAT = Format("NumPy", (".npy",), rb"\x93NUMPY", read, write)
