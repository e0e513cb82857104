"""Standard errors and draws for any method, learned by rehearsing where the answer is known."""

from .draws import Draws
from .model import ErrorModel, calibrate

__all__ = ["Draws", "ErrorModel", "calibrate"]
