"""The time of each further kind of input and option, on one thread, at two sizes.

    python benchmarks/speed_features.py [--rows video fuse] [--sides 128 512] [--effort fast]

Cells are CPU seconds for each million pixels of the result.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from pictures import print_row
from scipy import ndimage
from skimage import color, data

import pixelfit as pf


def halved(image: np.ndarray) -> np.ndarray:
    *leading, height, width = image.shape
    return image.reshape(*leading, height // 2, 2, width // 2, 2).mean(axis=(-3, -1))


def cases(side: int) -> dict[str, Callable[..., object]]:
    """Calls whose results all have side x side pixels, in each of 8 frames for video."""
    random, margins = np.random.default_rng(0), [(0, side), (0, side), (0, 0)]
    colour = np.pad(data.coffee(), margins, "symmetric")[:side, :side].astype(np.float32)
    grey = color.rgb2gray(colour)
    noisy, grain = (
        random.normal(grey, 10),
        ndimage.gaussian_filter(random.normal(0, 30, grey.shape), 1),
    )
    blurred = random.normal(ndimage.gaussian_filter(grey, 1.5), 1)
    pan = np.array([ndimage.shift(grey, (0.7 * z, 1.3 * z), mode="nearest") for z in range(8)])
    frames, holed = random.normal(halved(pan), 3), grey.copy()
    holed[3 * side // 8 : 5 * side // 8, 3 * side // 8 : 5 * side // 8] = np.nan
    bayer = np.choose(np.add(*np.indices(grey.shape) % 2), np.moveaxis(colour, -1, 0))
    return {
        "denoise, white noise": partial(pf.denoise, noisy),
        "denoise, photon noise": partial(pf.denoise, random.poisson(grey / 10)),
        "denoise, correlated noise": partial(pf.denoise, grey + grain),
        "denoise, colour": partial(pf.denoise, random.normal(colour, 10)),
        "denoise, robust": partial(pf.denoise, noisy, robust=True),
        "denoise, std": partial(pf.denoise, noisy, return_std=True),
        "denoise, one draw": partial(pf.denoise, noisy, draws=1),
        "upscale, area means": partial(pf.upscale, halved(grey), 2),
        "upscale, point samples": partial(pf.upscale, grey[::2, ::2], 2, sampling="point"),
        "upscale, classes": partial(pf.upscale, halved(grey).astype(int) // 40, 2, classes=True),
        "upscale, guide": partial(pf.upscale, halved(colour[..., 0]), 2, guide=grey),
        "fill, wide hole": partial(pf.fill, holed),
        "deblur, psf given": partial(pf.deblur, blurred, 1.5),
        "deblur, psf estimated": partial(pf.deblur, blurred),
        "demosaic": partial(pf.demosaic, bayer, "RGGB"),
        "fuse 8 frames x2": partial(pf.fuse, frames, 2),
        "video, denoise": partial(pf.denoise, random.normal(pan, 10), time_axis=0),
        "video, upscale": partial(pf.upscale, frames, 2, time_axis=0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", default=[""], help="parts of their names")
    parser.add_argument("--sides", nargs="+", type=int, default=[128, 512], help="even numbers")
    parser.add_argument("--effort", default="balanced")
    arguments = parser.parse_args()
    sizes = {side: cases(side) for side in arguments.sides}
    print_row(["Case", *(f"{side} x {side}" for side in sizes)], heading=True)
    for name, first in sizes[min(sizes)].items():
        if any(part in name for part in arguments.rows):
            first(effort=arguments.effort, workers=1)  # compiles
            cells = []
            for side, calls in sizes.items():
                start = time.process_time()
                calls[name](effort=arguments.effort, workers=1)
                pixels = side**2 * (8 if name.startswith("video") else 1)
                cells.append(f"{(time.process_time() - start) / pixels * 1e6:.3g}")
            print_row([name, *cells])


if __name__ == "__main__":
    main()
