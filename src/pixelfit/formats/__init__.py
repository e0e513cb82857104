"""Files in and out, with their axes, geometry and metadata."""

from .files import check_writable, read, write
from .raster import Raster

__all__ = ["Raster", "check_writable", "read", "write"]
