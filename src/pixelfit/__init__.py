"""Upscale, denoise, fill and deblur images, volumes, video and scattered samples by regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .formats import Raster as Raster
    from .formats import read as read
    from .formats import read_series as read_series
    from .formats import write as write
    from .geo.gridding import grid as grid
    from .geo.terrain import hillshade as hillshade
    from .geo.terrain import slope as slope
    from .methods.gp.exact import GaussianProcess as GaussianProcess
    from .methods.gp.upscaler import GPR as GPR
    from .methods.kernel.settings import Classic as Classic
    from .methods.kernel.settings import Steering as Steering
    from .methods.patch.method import Patch as Patch
    from .observation.noise import NoiseModel as NoiseModel
    from .observation.optics import Optics as Optics
    from .report.explain import explain as explain
    from .tasks.derivatives import derivatives as derivatives
    from .tasks.frames import interpolate_frames as interpolate_frames
    from .tasks.restore import deblur as deblur
    from .tasks.restore import denoise as denoise
    from .tasks.restore import estimate_noise as estimate_noise
    from .tasks.restore import estimate_psf as estimate_psf
    from .tasks.restore import fill as fill
    from .tasks.restore import upscale as upscale
    from .tasks.surface import fit_surface as fit_surface
    from .tasks.views import demosaic as demosaic
    from .tasks.views import fuse as fuse

__version__ = "0.1.0"

# Loaded on first use, so that `pixelfit --help` need not wait for NumPy and Numba.
_HOMES = {
    "Classic": "methods.kernel.settings",
    "GPR": "methods.gp.upscaler",
    "GaussianProcess": "methods.gp.exact",
    "NoiseModel": "observation.noise",
    "Optics": "observation.optics",
    "Patch": "methods.patch.method",
    "Raster": "formats",
    "Steering": "methods.kernel.settings",
    "deblur": "tasks.restore",
    "demosaic": "tasks.views",
    "denoise": "tasks.restore",
    "derivatives": "tasks.derivatives",
    "estimate_noise": "tasks.restore",
    "estimate_psf": "tasks.restore",
    "explain": "report.explain",
    "fill": "tasks.restore",
    "fit_surface": "tasks.surface",
    "fuse": "tasks.views",
    "grid": "geo.gridding",
    "hillshade": "geo.terrain",
    "interpolate_frames": "tasks.frames",
    "read": "formats",
    "read_series": "formats",
    "slope": "geo.terrain",
    "upscale": "tasks.restore",
    "write": "formats",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pixelfit' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
