"""The plain answers to each task, on planes, against which the methods are judged."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import fft, ndimage

from ..observation.sampling import Axis, Sampling
from ..runtime.filters import Banded, gaussian_blur, separable
from .nedi import nedi
from .planes import through_canonical

Baseline = Callable[[np.ndarray], np.ndarray]


def baselines(task: str, sampling: Sampling, blur: float | None = None) -> dict[str, Baseline]:
    """By name. Each fills gaps smoothly before it starts."""
    operators: dict[str, Baseline]
    if task == "upscale":
        operators = {"bicubic": sampling.interpolate, "Lanczos": partial(_lanczos, sampling)}
        if sampling.scales in ((1, 2, 2), (1, 4, 4)):
            operators["NEDI"] = partial(_edge_directed, sampling)
    elif task == "denoise":
        operators = {
            "Gaussian blur": lambda values: gaussian_blur(values, (1.0, 1.0)),
            "median": lambda values: ndimage.median_filter(values, (1, 1, 3, 3)),
        }
    elif blur is not None:
        return {
            "Wiener": partial(through_canonical, operator=partial(_wiener, blur)),
            "Richardson-Lucy": partial(_richardson_lucy, blur),
        }
    else:
        return {"local mean": smoothly_filled, "nearest": _nearest}
    return {name: partial(through_canonical, operator=op) for name, op in operators.items()}


def smoothly_filled(plane: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(plane), through_canonical(plane, lambda values: values), plane)


def _wiener(sigma: float, values: np.ndarray) -> np.ndarray:
    """With a penalty on curvature that suits noise of about 1% of the range."""
    y, x = np.ix_(*(np.pi * np.arange(n) / n for n in values.shape[2:]))
    gain, curvature = np.exp(-0.5 * sigma**2 * (y**2 + x**2)), 4 - 2 * np.cos(y) - 2 * np.cos(x)
    cosines = fft.dctn(values, axes=(2, 3)) * gain / (gain**2 + 0.01 * curvature**2)
    return fft.idctn(cosines, axes=(2, 3))


def _richardson_lucy(sigma: float, plane: np.ndarray, steps: int = 20) -> np.ndarray:
    blur = partial(ndimage.gaussian_filter, sigma=sigma, axes=(0, 1))
    black = min(np.nanmin(plane), 0)
    estimate = light = np.maximum(smoothly_filled(plane) - black, np.finfo(float).tiny)
    for _ in range(steps):
        estimate = estimate * blur(light / blur(estimate))
    return estimate + black


def _nearest(plane: np.ndarray) -> np.ndarray:
    channels = np.moveaxis(np.atleast_3d(plane), 2, 0)
    nearest = partial(ndimage.distance_transform_edt, return_distances=False, return_indices=True)
    return np.dstack([c[tuple(nearest(np.isnan(c)))] for c in channels]).reshape(plane.shape)


def _lanczos(sampling: Sampling, values: np.ndarray) -> np.ndarray:
    def matrix(axis: Axis) -> Banded:
        taps = np.floor(axis.positions).astype(int)[:, None] + np.arange(-2, 4)
        distance = taps - axis.positions[:, None]
        weights = np.sinc(distance) * np.sinc(distance / 3)
        return Banded.from_taps(taps, weights / weights.sum(axis=1, keepdims=True), axis.observed)

    return separable(values, [matrix(axis) for axis in sampling.axes[1:]])


def _edge_directed(sampling: Sampling, values: np.ndarray) -> np.ndarray:
    channels = list(values[:, 0].astype(float))
    for _ in range(int(sampling.scales[1]) // 2):
        channels = [nedi(channel) for channel in channels]
    # NEDI puts its first sample on the first pixel, which is right only for decimated input.
    origin = [axis.origin for axis in sampling.axes[1:]]
    return np.array([ndimage.shift(c, origin, mode="nearest") for c in channels])[:, None]
