"""Gaussian processes: exact regression, He and Siu's upscaler, and surfaces through points."""
