"""The settings of the Gaussian-process upscaler, which `GPR` explains."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

_CHOICES = {
    "selection": ("detail", "grid"),
    "stages": ("both", "interpolation", "deblurring"),
    "prior_mean": ("neighbours", "window", "zero"),
    "colour": ("guided", "luma", "separate"),
    "deblurs_residual": (True, False),
    "fit_hyperparameters": (True, False),
    "back_projection": (True, False),
    "window_grows": (True, False),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    window: int = 10
    overlap: int | None = None
    samples: int = 32
    selection: Literal["detail", "grid"] = "detail"
    stages: Literal["both", "interpolation", "deblurring"] = "both"
    prior_mean: Literal["neighbours", "window", "zero"] = "neighbours"
    deblurs_residual: bool = True
    fit_hyperparameters: bool = False
    length: float = 0.45
    noise: float = 0.045
    back_projection: bool = True
    step: float = 1.5
    window_grows: bool = False
    colour: Literal["guided", "luma", "separate"] = "guided"

    def __post_init__(self) -> None:
        for name, allowed in _CHOICES.items():
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {value!r}")
        self._check_range("window", Integral, 2, 64)
        if self.overlap is not None:
            self._check_range("overlap", Integral, 0, self.window - 1)
        self._check_range("samples", Integral, 1, 1024)
        self._check_range("length", Real, 0.001, 100)
        self._check_range("noise", Real, 0.001, 100)
        self._check_range("step", Real, 1.2, np.inf)

    def _check_range(self, name: str, kind: type, low: float, high: float) -> None:
        value: Any = getattr(self, name)
        if not (issubclass(type(value), kind) and low <= value <= high):
            number = "a whole number" if kind is Integral else "a number"
            raise ValueError(f"{name} must be {number} from {low:g} to {high:g}, not {value!r}")
