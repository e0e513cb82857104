"""The marginal likelihood of residuals r under a covariance A that includes the noise.

Leading axes hold independent groups. An A that is not positive definite raises `LinAlgError`.
"""

import numpy as np


def whiten(covariance: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The diagonal of A's Cholesky factor L, and L^-1 times the (..., n, k) columns."""
    size, extra = columns.shape[-2:]
    groups = np.broadcast_shapes(covariance.shape[:-2], columns.shape[:-2])
    # NumPy has no triangular solve, but the factor of a bordered matrix contains one.
    bordered = np.zeros((*groups, size + extra, size + extra))
    bordered[..., :size, :size] = covariance
    bordered[..., size:, :size] = columns.mT
    bordered[..., size:, size:] = 1e300 * np.eye(extra)
    factor = np.linalg.cholesky(bordered)
    return np.diagonal(factor, 0, -2, -1)[..., :size], factor[..., size:, :size].mT


def log_density(pivots: np.ndarray, whitened: np.ndarray) -> float:
    """log p(r), from the diagonal of L and L^-1 r. Each entry is one r_i given those before it."""
    return float(-np.sum(0.5 * whitened**2 + np.log(pivots) + 0.5 * np.log(2 * np.pi)))


def sensitivity(inverse: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """d log p / dA, from A^-1 and A^-1 r. Its sum against dA/dθ is the gradient in θ."""
    return 0.5 * (weights[..., :, None] * weights[..., None, :] - inverse)
