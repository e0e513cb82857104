"""NetCDF, a block at a time."""

from pathlib import Path

from ...runtime.extras import require
from ..images import netcdf
from ..raster import Raster
from .blocks import Restage, loader
from .result import Result, Work

require("netCDF4", "netcdf")


def open_raster(path: Path, restage: Restage) -> Raster:
    return netcdf.read(path, loader(path, "NetCDF", restage))


def write(path: Path, result: Result, work: Work) -> None:
    netcdf.write_blocks(path, result.header, result.pieces, work.in_order)
