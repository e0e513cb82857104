"""He and Siu's upscaler as published and by default, beside bicubic interpolation.

    python benchmarks/gpr_variants.py FOLDER [--scales 2 3 4] [--time]

FOLDER holds PNG images, such as Set5. Prints mean PSNR and MSSIM of the luma, or with --time the
CPU seconds per output megapixel on one thread.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from pictures import load, print_row

import pixelfit as pf
from pixelfit.observation.sampling import Sampling
from pixelfit.report import degrade, scores


def bicubic(small: np.ndarray, scale: int) -> np.ndarray:
    large = Sampling.of(small.shape[:2], (scale, scale)).interpolate(np.moveaxis(small, -1, 0))
    return np.moveaxis(np.rint(large).clip(0, 255), 0, -1)


gpr = partial(pf.upscale, method="gpr", sampling="bicubic", noise=0, workers=1)
VARIANTS = {
    "Bicubic": bicubic,
    "As published": partial(gpr, method=pf.GPR.published()),
    "As published, with back-projection": partial(
        gpr, method=pf.GPR.published(back_projection=True)
    ),
    "Default, with fitted hyperparameters": partial(gpr, method=pf.GPR(fit_hyperparameters=True)),
    'Default, `effort="fast"`': partial(gpr, effort="fast"),
    "Default": gpr,
    'Default, `effort="best"`': partial(gpr, effort="best"),
}


def luma(image: np.ndarray, border: int) -> np.ndarray:
    """BT.601 luma without the border, as super-resolution papers score it."""
    return 16 + image[border:-border, border:-border] @ np.array([65.481, 128.553, 24.966]) / 255


def measure(upscale, images: list[np.ndarray], scale: int, timed: bool) -> str:
    quality, seconds, pixels = [], 0.0, 0
    for image in images:
        truth, small = degrade.reduced(image, scale)
        small = np.rint(small).clip(0, 255).astype(np.uint8)
        start = time.process_time()
        result = upscale(small, scale)
        seconds, pixels = seconds + time.process_time() - start, pixels + result[..., 0].size
        pair = luma(result, scale), luma(truth, scale)
        quality.append((scores.psnr(*pair), scores.mssim(*pair)))
    if timed:
        return f"{seconds / pixels * 1e6:.2f}"
    return "{:.2f} / {:.4f}".format(*np.mean(quality, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scales", type=int, nargs="+", default=[2, 3, 4])
    parser.add_argument("--time", action="store_true")
    options = parser.parse_args()
    images = load(options.folder, "RGB")
    print_row(["Variant", *(f"x{scale}" for scale in options.scales)], heading=True)
    for name, upscale in VARIANTS.items():
        upscale(images[0][:32, :32], 2)  # compiles
        cells = (measure(upscale, images, scale, options.time) for scale in options.scales)
        print_row([name, *cells])


if __name__ == "__main__":
    main()
