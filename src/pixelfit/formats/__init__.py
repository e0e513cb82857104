"""Files in and out, with their axes, geometry and metadata."""

from .files import check_writable, read, write
from .images.dicom.folder import read_series
from .raster import Raster

__all__ = ["Raster", "check_writable", "read", "read_series", "write"]
