"""Steering kernel regression beyond its published examples, each time beside a simpler way.

    python benchmarks/kernel_tasks.py

The inputs are generated, or bundled with scikit-image.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import ndimage
from skimage import data, restoration, transform

import pixelfit as pf

Comparison = tuple[str, np.ndarray, np.ndarray, str, np.ndarray]


def comparisons() -> Iterator[Comparison]:
    """The case, its truth, the steering result, and the name and result of the other way."""
    random, photo = np.random.default_rng(0), data.camera().astype(float)
    denoise, fill = (
        partial(pf.denoise, noise=20, method="steering"),
        partial(pf.fill, method="steering"),
    )

    small = transform.downscale_local_mean(photo, 2)
    larger = pf.upscale(small, 2, sampling="area", noise=0, method="steering")
    spline = transform.rescale(small, 2, order=3, mode="symmetric")
    yield "x2 of an area reduction", photo, larger, "cubic spline", spline

    psf = ndimage.gaussian_filter(np.pad([[1.0]], 6), 1.6)
    blurred = random.normal(ndimage.convolve(photo, psf), 2)
    wide = np.pad(blurred, 20, "symmetric")
    filtered = (restoration.wiener(wide, psf, b, clip=False) for b in np.logspace(-4, 0, 9))
    wiener = max((f[20:-20, 20:-20] for f in filtered), key=partial(psnr, photo))
    sharp = pf.deblur(blurred, psf, noise=2, method="steering")
    yield "Gaussian blur 1.6, noise 2", photo, sharp, "best Wiener filter", wiener

    pan = np.stack([ndimage.shift(photo, (-1.3 * t, -2.6 * t))[60:220, 150:310] for t in range(8)])
    field = ndimage.gaussian_filter(random.normal(size=(32, 96, 96)), 3)
    volume = 128 + 80 * np.tanh(3 * field / field.std())
    for name, truth, time_axis in (("panning clip", pan, 0), ("volume", volume, None)):
        noisy = random.normal(truth, 20)
        sparse = np.where(random.random(truth.shape) < 0.7, np.nan, truth)
        for case, task, given in (("noise 20", denoise, noisy), ("70% missing", fill, sparse)):
            planes = np.stack([task(plane) for plane in given])
            yield (
                f"{name}, {case}",
                truth,
                task(given, time_axis=time_axis),
                "plane by plane",
                planes,
            )


def psnr(truth: np.ndarray, estimate: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.mean((estimate - truth) ** 2)))


if __name__ == "__main__":
    print("| Case | Steering, dB | Compared with | dB |\n| --- | --- | --- | --- |")
    for case, truth, ours, other, theirs in comparisons():
        print(f"| {case} | {psnr(truth, ours):.2f} | {other} | {psnr(truth, theirs):.2f} |")
