"""The blur of an image, from a few of its windows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...observation.blur import Blur
from ...observation.psf import widths
from ...runtime.filters import dilated, gaussian_blur
from .blind import blur_from_edges
from .measured import MAD_TO_STD
from .stars import psf_from_stars

_STARS_DOUBT = 0.1  # the share of its effect that such an estimate typically gets wrong
_FULL_WIDTH = 2.355  # of a Gaussian at half maximum, in standard deviations


class Window(NamedTuple):
    """(Z, Y, X) float32 brightness, and where it is neither a gap nor clipped."""

    values: np.ndarray
    usable: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, known: np.ndarray | None) -> "Window":
        """From (C, Z, Y, X) values with a smooth guess in their gaps."""
        brightest = values == values.max(axis=(1, 2, 3), keepdims=True)
        # A few lamps break the blur's rules; a white page behind its print does not.
        share = brightest.mean(axis=(1, 2, 3), keepdims=True)
        clipped = brightest & (share < 0.2) & (share > 1.5 / values[0].size)
        usable = ~clipped if known is None else known & ~clipped
        return cls(values.mean(axis=0), np.asarray(usable.all(axis=0)))


class Found(NamedTuple):
    blur: Blur
    note: str


def from_stars(windows: Sequence[Window], temporal: bool) -> Found | None:
    if temporal:
        windows = [_slice(each, len(each.values) // 2) for each in windows]
    found = psf_from_stars([w.values for w in windows], [w.usable for w in windows])
    if found is None:
        return None
    psf, count = found
    note = f"took the psf from {count} stars or beads; it is {_size(psf)} pixels wide"
    return Found(Blur(psf, _STARS_DOUBT), note)


def from_edges(windows: Sequence[Window]) -> Found:
    """The blur within a plane. The sharpest part decides, not a soft background."""
    planes = [_slice(each, z) for each in windows for z in range(len(each.values))]
    values, usable = max(planes, key=_sharpness)
    steady = len(windows[0].values) > 1  # no one shake is shared by all slices or frames
    usable = ~dilated(~usable[0], (1, 1))
    kernel, cause, doubt = blur_from_edges(
        values[0], usable, _white_noise(values[0], usable), steady
    )
    note = f"found {cause} {_size(kernel)} pixels wide" if cause else "found no blur to undo"
    return Found(Blur(kernel[None].astype(float), doubt), note)


def _slice(window: Window, z: int) -> Window:
    return Window(window.values[z : z + 1], window.usable[z : z + 1])


def _sharpness(plane: Window) -> float:
    smooth = gaussian_blur(plane.values, (1.0, 1.0))
    return float(np.sum(np.abs(smooth - gaussian_blur(smooth, (2.0, 2.0))) * plane.usable))


def _white_noise(plane: np.ndarray, usable: np.ndarray) -> float:
    """From the finest detail, where a blur leaves nothing else."""
    finest = np.diff(np.diff(plane, 2, axis=0), 2, axis=1)[usable[1:-1, 1:-1]]
    return MAD_TO_STD * float(np.median(np.abs(finest))) / 6 if finest.size else 0.0


def _size(psf: np.ndarray) -> str:
    sizes = _FULL_WIDTH * widths(psf.squeeze(0) if psf.ndim > 2 and len(psf) == 1 else psf)
    return " x ".join(f"{size:.1f}" for size in sizes)
