"""Standard errors for any method, calibrated by rehearsing the task where the answer is known."""

from .model import ErrorModel, calibrate

__all__ = ["ErrorModel", "calibrate"]
