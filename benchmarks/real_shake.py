"""Deblurring real camera shake with nothing told, beside peers that are told the true PSF.

    python benchmarks/real_shake.py FOLDER

FOLDER holds Levin et al.'s photographs as .npz files, each with `shaken`, `truth` and `kernel` (as
they measured it, so turned by half a turn), on 0 to 255. A blind result may lie beside the truth,
so all are scored as Levin et al. do: at their best shift, without a border of 15 pixels.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, which would count as CPU time

import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from pictures import print_row
from scipy import ndimage
from skimage import restoration

import pixelfit as pf
from pixelfit.report.scores import psnr


def aligned_psnr(result: np.ndarray, truth: np.ndarray) -> float:
    def score(shift: np.ndarray) -> float:
        moved = ndimage.shift(result.clip(0, 255), shift, order=1)
        return psnr(moved[15:-15, 15:-15], truth[15:-15, 15:-15])

    best = np.zeros(2)
    for step in (2, 2, 1, 0.5, 0.25):
        best = max(
            (best + step * np.array(way) for way in product((-1, 0, 1), repeat=2)), key=score
        )
    return score(best)


def mirrored(deconvolve, knob, image, psf):
    return deconvolve(np.pad(image, 32, "symmetric"), psf, knob, clip=False)[32:-32, 32:-32]


# Each method's variants; the one that scores best counts.
METHODS = {
    "the input": [lambda image, psf: image],
    "pixelfit, blind": [lambda image, psf: pf.deblur(image, workers=1)],
    "pixelfit, told the PSF": [partial(pf.deblur, workers=1)],
    "scikit-image Wiener, told the PSF": [
        partial(mirrored, restoration.wiener, knob) for knob in (3e-3, 1e-2, 3e-2)
    ],
    "scikit-image Richardson-Lucy, told the PSF": [
        partial(mirrored, restoration.richardson_lucy, knob) for knob in (10, 20, 40)
    ],
}


def measure(method, shots: list[dict]) -> tuple[float, float]:
    pairs = [(shot["shaken"] * 1.0, np.flip(shot["kernel"])) for shot in shots]
    method(*pairs[0])  # compiles
    start = time.process_time()
    results = [method(*pair) for pair in pairs]
    seconds = (time.process_time() - start) / sum(image.size for image, _ in pairs) * 1e6
    scores = map(aligned_psnr, results, (shot["truth"] for shot in shots))
    return float(np.mean(list(scores))), seconds


def main(folder: str) -> None:
    shots = [dict(np.load(path)) for path in sorted(Path(folder).glob("*.npz"))]
    print_row(["Method", "PSNR, dB", "CPU seconds a megapixel"], heading=True)
    for name, variants in METHODS.items():
        score, seconds = max(measure(variant, shots) for variant in variants)
        print_row([name, f"{score:.2f}", f"{seconds:.3g}"])


if __name__ == "__main__":
    main(*sys.argv[1:])
