"""Finding impulses, hot pixels and cosmic-ray hits."""

import numpy as np


def find_outliers(values: np.ndarray, known: np.ndarray, temporal: bool) -> np.ndarray:
    """True at the known (C, Z, Y, X) values that their neighbours cannot explain."""
    from scipy.ndimage import median_filter

    residual = np.abs(values - median_filter(values, (1, 1, 3, 3), mode="mirror"))
    return known & (residual > 8 * median_filter(residual, (1, 1, 7, 7), mode="mirror"))
