"""Denoising real shots with nothing told, beside peers that are given their best setting.

    python benchmarks/real_noise.py FOLDER... [--side 256] [--skip bm3d]

Each FOLDER is one set, and holds pairs named NAME_noisy.* and NAME_truth.*, with 8 bits a sample.
A peer's knob is a multiple of each shot's true noise, and the multiple that is best for the whole
set counts. "Blind" is the noise that scikit-image estimates. bm3d runs if it is installed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, which would count as CPU time

import argparse
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from pictures import print_row
from PIL import Image
from scipy import ndimage
from skimage import restoration

import pixelfit as pf


def middle(path, side):
    image = Image.open(path)
    pixels = np.array(image if image.mode == "L" else image.convert("RGB"))
    top, left = (max(length - side, 0) // 2 for length in pixels.shape[:2])
    return np.ascontiguousarray(pixels[top : top + side, left : left + side])


def rms(values):
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def psnr(result, truth):
    return 20 * np.log10(255 / rms(np.clip(result, 0, 255) - truth.astype(float)))


def channel_axis(shot):
    return -1 if shot.ndim == 3 else None


def blind_sigma(shot):
    return restoration.estimate_sigma(shot, average_sigmas=True, channel_axis=channel_axis(shot))


def by_bm3d(shot, sigma):
    import bm3d

    np.trapz = np.trapezoid  # noqa: NPY201  bm3d 4.0 still calls it
    profile = bm3d.BM3DProfile()
    profile.num_threads = 1
    return (bm3d.bm3d_rgb if shot.ndim == 3 else bm3d.bm3d)(1.0 * shot, sigma, profile)


def by_opencv(shot, sigma):
    if shot.ndim == 3:
        return cv2.fastNlMeansDenoisingColored(shot, None, sigma, sigma)
    return cv2.fastNlMeansDenoising(shot, None, sigma)


def by_variation(shot, sigma):
    return restoration.denoise_tv_chambolle(1.0 * shot, sigma, channel_axis=channel_axis(shot))


def told(denoise, *multiples):
    return [lambda shot, sigma, k=k: denoise(shot, k * sigma) for k in multiples]


def ours(effort, shot, _sigma):
    return pf.denoise(shot, effort=effort, workers=1)


def blurred(width, shot, _sigma):
    return ndimage.gaussian_filter(1.0 * shot, width, axes=(0, 1))


# Each contender's candidate settings: functions of a shot and of its true noise.
CONTENDERS = {
    "none": [lambda shot, _: shot],
    "pixelfit fast": [partial(ours, "fast")],
    "pixelfit balanced": [partial(ours, "balanced")],
    "bm3d, blind": [lambda shot, _: by_bm3d(shot, blind_sigma(shot))],
    "bm3d, best setting": told(by_bm3d, 1.25, 2.5),
    "OpenCV non-local means, best setting": told(by_opencv, 0.7, 1, 1.5),
    "scikit-image total variation, best setting": told(by_variation, 0.7, 1.4, 2.8),
    "Gaussian blur, best setting": [partial(blurred, width) for width in (0.7, 1, 1.4, 2, 2.8)],
}


def scored(denoise, pairs):
    """The mean PSNR, and the CPU seconds a megapixel."""
    start = time.process_time()
    results = [denoise(shot, rms(shot - truth.astype(float))) for shot, truth in pairs]
    seconds = time.process_time() - start
    score = np.mean(
        [psnr(result, truth) for result, (_, truth) in zip(results, pairs, strict=True)]
    )
    return score, seconds * 1e6 / sum(np.prod(shot.shape[:2]) for shot, _ in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--side", type=int, default=512, help="of the middle part that is used")
    parser.add_argument("--skip", nargs="*", default=[], help="contenders whose names hold these")
    options = parser.parse_args()
    skipped = options.skip + ([] if find_spec("bm3d") else ["bm3d"])
    sets = []
    for folder in options.folders:
        shots = sorted(folder.glob("*_noisy.*"))
        if not shots:
            parser.error(f"{folder} holds no file named NAME_noisy.*")
        paths = [(path, path.with_name(path.name.replace("_noisy", "_truth"))) for path in shots]
        sets.append([[middle(path, options.side) for path in pair] for pair in paths])

    cv2.setNumThreads(1)
    for effort in ("fast", "balanced"):  # compile first
        ours(effort, sets[0][0][0], None)
    names = [f"{folder.name}, dB" for folder in options.folders]
    print_row(["Method", *names, "CPU seconds a megapixel"], heading=True)
    for name, settings in CONTENDERS.items():
        if not any(word in name for word in skipped):
            scores, costs = np.transpose(
                [max(scored(s, pairs) for s in settings) for pairs in sets]
            )
            print_row([name, *(f"{score:.2f}" for score in scores), f"{costs.mean():.3g}"])


if __name__ == "__main__":
    main()
