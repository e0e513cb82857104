"""The one place where an image that carries axes, gaps, opacity or geometry is unwrapped."""

import sys
from typing import Any

from ...formats.raster import Raster
from ..request import Request
from .bare import Container


def unwrap(image: Any, request: Request) -> Container:
    if isinstance(image, Raster):
        from .raster import RasterContainer

        return RasterContainer(image, request)
    if "xarray" in sys.modules and isinstance(image, sys.modules["xarray"].DataArray):
        from .labelled import LabelledContainer

        return LabelledContainer(image, request)
    return Container(image, request)
