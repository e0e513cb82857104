"""A file's own standard errors: the task's noise map, which the result's errors then replace."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...formats.raster import Move, Raster
from ..request import Request


def informed(request: Request, raster: Raster) -> Request:
    """The request with the plane as its noise. `fill` takes none, so as to keep known pixels."""
    if raster.std is None:
        return request
    told = _is_auto(request.noise) and request.task != "fill"
    return replace(request, noise=raster.std if told else request.noise, return_std=True)


def completed(std: Any, raster: Raster, request: Request, moves: Mapping[str, Move]) -> Any:
    """The result's errors. A task that took the data for exact has left the plane's errors in."""
    noise = request.noise
    exact = _is_auto(noise) or (isinstance(noise, int | float) and noise == 0)
    if not exact:
        return std
    own = np.nan_to_num(raster.std)
    for axis, move in moves.items():
        own = np.take(own, move.nearest(raster.sizes[axis]), raster.axes.index(axis))
        own = own * move.step if request.keep_flux else own
    return np.hypot(std, own).astype(std.dtype)


def _is_auto(noise: Any) -> bool:
    return isinstance(noise, str) and noise == "auto"
