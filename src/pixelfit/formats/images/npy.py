"""NumPy's .npy: an array and nothing else."""

from pathlib import Path

import numpy as np

from ...runtime.nodata import with_nodata
from ..raster import Raster
from ..registry import Format, check_claim
from ..values import native


def read(path: Path) -> Raster:
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)  # fails if the file is too short
    check_claim(mapped.shape, mapped.dtype)
    raster = Raster(
        np.array(mapped, np.uint8) if mapped.dtype == bool else native(np.array(mapped))
    )
    rgb = raster.axes[-1] == "C" and raster.sizes["C"] == 3
    return Raster(raster.pixels, colour="rgb" if rgb else None)


def write(path: Path, raster: Raster) -> None:
    with path.open("wb") as file:
        np.save(file, with_nodata(raster.pixels, None))


FORMAT = Format("NumPy", (".npy",), rb"\x93NUMPY", read, write)
