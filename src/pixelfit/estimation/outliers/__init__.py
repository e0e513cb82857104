"""Samples that the noise model cannot explain."""
