"""Believable content for wide holes, copied from their surroundings."""

from .synthesis import Synthesis

__all__ = ["Synthesis"]
