"""Arrays that need no unwrapping: NumPy's or Dask's, masked or not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..request import PerAxis, Request

# Gives the result or its draws on a bare array, then the standard error if that is asked for.
Restore = Callable[[Any, Request], list[Any]]


@dataclass(eq=False)
class Container:
    pixels: Any  # a bare array of what can be seen, masked in the gaps
    request: Request  # as it reads for that array

    @property
    def spacing(self) -> PerAxis | None:
        """The distance between samples along each spatial axis, in the image's own units."""
        return self.request.spacing

    def restored(self, restore: Restore) -> list[Any]:
        return restore(self.pixels, self.request)


def keeps_flux(request: Request, per_pixel: bool) -> bool | None:
    """As asked; or else if amounts within a pixel are enlarged."""
    implied = per_pixel and request.task in ("upscale", "fuse") and not request.classes
    return True if request.keep_flux is None and implied else request.keep_flux
