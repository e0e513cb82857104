"""The public settings of the two kernel methods."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import ceil, inf
from numbers import Integral, Real
from typing import Any, ClassVar

from ...observation.model import Observation
from ..base import Effort, Outline, Restorer
from .restorer import KernelRestorer, fits_directly
from .tracks import FRAMES

# The least and the greatest value of each numeric setting.
_RANGES = {
    "bandwidth": (0.1, 30),
    "window": (3, 201),
    "order": (0, 2),
    "ridge": (0, 1e6),
    "l1_steps": (0, 1000),
    "pilot_bandwidth": (0.1, 30),
    "pilot_window": (3, 201),
    "gradient_window": (3, 51),
    "damping": (1e-3, 1e6),
    "adaptation": (0, 1),
    "passes": (1, 1000),
}
_WHOLE = ("window", "order", "l1_steps", "passes")


@dataclass(frozen=True, kw_only=True)
class _KernelSettings:
    bandwidth: float | None = None
    window: int | None = None
    order: int | None = None
    ridge: float | None = None
    l1_steps: int | None = None
    toolbox: bool = False

    _steered: ClassVar[bool]

    def __post_init__(self) -> None:
        for name, value in self._given().items():
            if name in _RANGES:
                _check(name, value)

    def reach(self, outline: Outline) -> tuple[int, int, int]:
        if not self._steered and not fits_directly(outline.operator):
            raise ValueError('the classic method cannot deblur; use method="steering" or "patch"')
        # Repeated passes reach further in principle, but with next to no weight.
        margin = max(24, 2 * (self.window or 0), ceil(8 * (self.bandwidth or 0)))
        return outline.margins((3 * FRAMES if outline.temporal else margin // 2, margin, margin))

    def fit(self, samples: Sequence[Observation], effort: Effort) -> Restorer:
        return KernelRestorer.fit(samples, effort, self._steered, self._given())

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Classic(_KernelSettings):
    """A local polynomial under a round Gaussian kernel. What is left None is chosen from the data.

    Parameters
    ----------
    bandwidth : the Gaussian's standard deviation h, in input pixels; wider is smoother
    window : the odd side k of the window
    order : of the polynomial: 0, 1 or 2
    ridge : a penalty on slope and curvature; a large one approaches order 0
    l1_steps : reweightings towards the L1 fit, which ignores impulses; 0 is least squares
    toolbox : follow the conventions of the authors' toolbox, to reproduce its results

    >>> import numpy as np, pixelfit as pf
    >>> pf.upscale(np.eye(9), 2, method=pf.Classic(bandwidth=0.8, order=1)).shape
    (18, 18)
    """

    _steered: ClassVar[bool] = False


@dataclass(frozen=True, kw_only=True)
class Steering(_KernelSettings):
    """As `Classic`, with each sample's kernel stretched along the local edge.

    Parameters
    ----------
    bandwidth, window, order, ridge, l1_steps, toolbox : see `Classic`
    pilot_bandwidth, pilot_window : of the classic fit that gives the first gradients
    gradient_window : the odd side W of the window over which gradients are pooled
    damping : lambda; larger keeps kernels rounder
    adaptation : alpha; larger shrinks kernels in texture and widens them in flat regions
    passes : how often to steer and fit, when denoising, filling or deblurring

    >>> import numpy as np, pixelfit as pf
    >>> pf.denoise(np.eye(9), noise=0.1, method=pf.Steering(bandwidth=2.4, passes=3)).shape
    (9, 9)
    """

    pilot_bandwidth: float | None = None
    pilot_window: int | None = None
    gradient_window: int | None = None
    damping: float | None = None
    adaptation: float | None = None
    passes: int | None = None

    _steered: ClassVar[bool] = True


def _check(name: str, value: Any) -> None:
    (least, most), whole, odd = _RANGES[name], name.endswith(_WHOLE), name.endswith("window")
    number = float(value) if isinstance(value, Integral if whole else Real) else inf
    if not least <= number <= most or (odd and number % 2 == 0):
        kind = "an odd number" if odd else "a whole number" if whole else "a number"
        raise ValueError(
            f"{name} must be {kind} from {least:g} to {most:g}, or None, not {value!r}"
        )
