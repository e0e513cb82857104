"""Kernels check no bounds, so the Python that calls them checks what they trust."""

import numpy as np


def check_shape(array: np.ndarray, *lengths: int | None) -> None:
    """The array must have these lengths; None stands for any."""
    if array.shape == lengths:
        return
    fits = (wanted in (None, found) for wanted, found in zip(lengths, array.shape, strict=False))
    if array.ndim != len(lengths) or not all(fits):
        raise ValueError(f"a kernel needs the shape {lengths}, and was given {array.shape}")


def check_indices(indices: np.ndarray, stop: int, start: int = 0) -> None:
    """Every index must lie in range(start, stop)."""
    if indices.size and not start <= indices.min() <= indices.max() < stop:
        found = f"{indices.min()} to {indices.max()}"
        raise ValueError(
            f"a kernel needs indices from {start} to {stop - 1}, and was given {found}"
        )
