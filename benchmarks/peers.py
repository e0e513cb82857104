"""pixelfit beside its peers, in quality and time, on one thread.

    python benchmarks/peers.py FOLDER [--tasks denoise fill] [--plot FILE]

FOLDER holds PNG images, which are used in grey. Every method is told the noise, the blur and the
sampling. A peer with a knob gets the setting that scores best. bm3d runs if it is installed.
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
from pictures import load, print_row
from PIL import Image
from scipy import ndimage
from skimage import restoration

import pixelfit as pf
from pixelfit.report import degrade
from pixelfit.report.scores import psnr

SIGMA, BLUR = 25, 1.6
PSF = ndimage.gaussian_filter(np.pad([[1.0]], 6), BLUR)


def bytes_of(image):
    return np.nan_to_num(image).round().clip(0, 255).astype(np.uint8)


def resized(image, kernel):
    return np.array(
        Image.fromarray(image).resize(np.multiply(image.shape[::-1], 2).tolist(), kernel)
    )


def inpainted(image, flag):
    return cv2.inpaint(bytes_of(image), np.isnan(image).astype(np.uint8), 3, flag)


def on_mirrored(deconvolve, image, knob):
    return deconvolve(np.pad(image, 32, "symmetric"), PSF, knob, clip=False)[32:-32, 32:-32]


def by_bm3d(image):
    import bm3d

    profile = bm3d.BM3DProfile()
    profile.num_threads = 1
    return bm3d.bm3d(image, SIGMA, profile)


def knobs(function, name, *values):
    return [partial(function, **{name: value}) for value in values]


def ours(task, *methods, **options):
    call = partial(task, workers=1, **options)
    efforts = {f"pixelfit {e}": [partial(call, effort=e)] for e in ("fast", "balanced", "best")}
    return efforts | {f"pixelfit {method}": [partial(call, method=method)] for method in methods}


# For each task: its title, how the truth is spoilt, and each contender's candidate settings.
TASKS = {
    "upscale": (
        "Upscale x2",
        lambda truth, seed: degrade.reduced(truth, 2)[1].round(),
        ours(pf.upscale, "gpr", "steering", "classic", scale=2, sampling="bicubic", noise=0)
        | {
            "Pillow bicubic": [partial(resized, kernel=Image.BICUBIC)],
            "Pillow Lanczos": [partial(resized, kernel=Image.LANCZOS)],
            "SciPy quintic spline": [
                partial(ndimage.zoom, zoom=2, order=5, mode="reflect", grid_mode=True)
            ],
        },
    ),
    "denoise": (
        f"Denoise, sigma {SIGMA}",
        lambda truth, seed: degrade.noisy(truth, SIGMA, seed),
        ours(pf.denoise, "steering", "classic", noise=SIGMA)
        | ({"bm3d": [by_bm3d]} if find_spec("bm3d") else {})
        | {
            "OpenCV non-local means": knobs(
                lambda image, h: cv2.fastNlMeansDenoising(bytes_of(image), h=h), "h", 20, 22, 25
            ),
            "scikit-image non-local means": knobs(
                partial(restoration.denoise_nl_means, patch_size=5, patch_distance=6, sigma=SIGMA),
                *("h", 12, 15, 20),
            ),
            "scikit-image total variation": knobs(
                restoration.denoise_tv_chambolle, "weight", 15, 20, 25
            ),
        },
    ),
    "fill": (
        "Fill, 80% missing",
        lambda truth, seed: degrade.punctured(truth, 0.8, seed),
        ours(pf.fill, "steering", "classic")
        | {
            "scikit-image biharmonic": [
                lambda image: restoration.inpaint_biharmonic(np.nan_to_num(image), np.isnan(image))
            ],
            "OpenCV Telea": [partial(inpainted, flag=cv2.INPAINT_TELEA)],
            "OpenCV Navier-Stokes": [partial(inpainted, flag=cv2.INPAINT_NS)],
        },
    ),
    "deblur": (
        f"Deblur, Gaussian {BLUR}, sigma 2",
        lambda truth, seed: degrade.noisy(ndimage.convolve(truth, PSF), 2, seed),
        ours(pf.deblur, "steering", psf=PSF, noise=2)
        | {
            "scikit-image Wiener": knobs(
                partial(on_mirrored, restoration.wiener), "knob", 0.001, 0.003, 0.01
            ),
            "scikit-image Richardson-Lucy": knobs(
                partial(on_mirrored, restoration.richardson_lucy), "knob", 15, 30, 60
            ),
        },
    ),
}


def measure(restore, inputs, truths) -> tuple[float, float]:
    """The mean PSNR, and CPU seconds a megapixel."""
    restore(inputs[0][:64, :64].copy())  # loads or compiles
    start = time.process_time()
    results = list(map(restore, inputs))
    seconds = time.process_time() - start
    scores = [psnr(np.clip(result, 0, 255), t) for result, t in zip(results, truths, strict=True)]
    return np.mean(scores), 1e6 * seconds / sum(truth.size for truth in truths)


def plot(outcomes: dict, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((11, 4 * -(-len(outcomes) // 2)), 100, layout="constrained")
    for number, (title, points) in enumerate(outcomes.items(), 1):
        axes = figure.add_subplot(-(-len(outcomes) // 2), 2, number, title=title, xscale="log")
        axes.plot(*np.array(list(points.values()))[:3, ::-1].T, color="C0")
        for name, (score, seconds) in points.items():
            colour = "C0" if name.startswith("pixelfit") else "C3"
            axes.plot(seconds, score, "o", color=colour)
            label = name.removeprefix("pixelfit ")
            axes.annotate(label, (seconds, score), (0, 5), textcoords="offset points", ha="center")
        axes.set(xlabel="CPU seconds a megapixel", ylabel="PSNR, dB")
        axes.margins(0.2, 0.1)
    figure.savefig(path, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    images = load(arguments.folder, "L")
    truths = [image[: len(image) // 2 * 2, : image.shape[1] // 2 * 2] * 1.0 for image in images]
    print_row(["Task", "Method", "PSNR, dB", "CPU seconds a megapixel"], heading=True)
    outcomes = {}
    for title, spoil, contenders in map(TASKS.get, arguments.tasks):
        inputs = [spoil(truth, seed).astype(np.float32) for seed, truth in enumerate(truths)]
        outcomes[title] = {}
        for name, candidates in contenders.items():
            score, seconds = max(measure(restore, inputs, truths) for restore in candidates)
            print_row(["" if outcomes[title] else title, name, f"{score:.2f}", f"{seconds:.3g}"])
            outcomes[title][name] = score, seconds
    if arguments.plot:
        plot(outcomes, arguments.plot)


if __name__ == "__main__":
    main()
