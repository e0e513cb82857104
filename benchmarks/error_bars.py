"""How often the truth lies inside the intervals that `return_std` and `draws` give.

python benchmarks/error_bars.py FOLDER [--methods patch steering] [--cases fill] [--size 256]

A folder of NAME_noisy.png and NAME_truth.png is taken as real noise, and is denoised as it is.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

import pixelfit as pf
from pixelfit.report import degrade

DRAWS, BOXES = 24, (3, 15)
# From a picture to the truth, and the call that estimates it.
Case = Callable[[np.ndarray], tuple[np.ndarray, Callable]]


def upscaled(truth, scale, sigma=0, sampling="bicubic"):
    truth, small = degrade.reduced(truth, scale, sampling)
    small = np.rint(degrade.noisy(small, sigma))
    return truth, partial(pf.upscale, small, scale, sampling=sampling)


def denoised(truth, sigma):
    return truth, partial(pf.denoise, degrade.noisy(truth, sigma))


def filled(truth, spoil, sigma=0):
    return truth, partial(pf.fill, spoil(degrade.noisy(truth, sigma)), noise=sigma or "auto")


def deblurred(truth, width, sigma):
    blurred = degrade.noisy(ndimage.gaussian_filter(truth, width, axes=(0, 1)), sigma)
    return truth, partial(pf.deblur, blurred, width)


CASES: dict[str, Case] = {
    "upscale x2": partial(upscaled, scale=2),
    "upscale x4": partial(upscaled, scale=4),
    "upscale x3, decimated": partial(upscaled, scale=3, sampling="decimate"),
    "upscale x2, noise 10": partial(upscaled, scale=2, sigma=10),
    "denoise, noise 10": partial(denoised, sigma=10),
    "denoise, noise 25": partial(denoised, sigma=25),
    "denoise, noise 50": partial(denoised, sigma=50),
    "fill, 80% missing": partial(filled, spoil=partial(degrade.punctured, share=0.8)),
    "fill, 50% missing, noise 10": partial(
        filled, spoil=partial(degrade.punctured, share=0.5), sigma=10
    ),
    "fill, holes 8 wide": partial(filled, spoil=partial(degrade.holed, side=8, step=32)),
    "fill, holes 48 wide": partial(filled, spoil=partial(degrade.holed, side=48, step=128)),
    "deblur, sigma 1.6, noise 2": partial(deblurred, width=1.6, sigma=2),
}
ABLE = {"gpr": ("upscale",), "classic": ("upscale", "denoise", "fill")}


def features(truth: np.ndarray) -> list[np.ndarray]:
    """Masks of the truth's strongest peaks, steepest edges and finest stripes."""
    grey = truth.reshape(*truth.shape[:2], -1).mean(axis=2)
    blur = partial(ndimage.gaussian_filter, grey)
    yy, xx, yx = (blur(1.3, order) for order in ((2, 0), (0, 2), (1, 1)))
    roundness = yy * xx - yx**2
    peaks = roundness == ndimage.maximum_filter(roundness, 5)
    peaks &= roundness > np.quantile(roundness[peaks], 0.85)
    slope = np.hypot(blur(1, (1, 0)), blur(1, (0, 1)))
    fine, coarse = (
        np.sqrt(ndimage.gaussian_filter(band**2, 3)) for band in (grey - blur(1), blur(1) - blur(4))
    )
    return [peaks, *(each > np.quantile(each, 0.95) for each in (slope, fine / (coarse + 3)))]


def cover(errors: np.ndarray, std: np.ndarray) -> float:
    """The share inside the 90% interval, among what is not known exactly."""
    uncertain = std > 1e-3
    return np.mean((np.abs(errors) <= 1.645 * std)[uncertain]) if uncertain.any() else np.nan


def judge(truth: np.ndarray, call: Callable) -> list[float]:
    """Nats a pixel gained on the best constant; cover on all pixels, features and box means."""
    draws, std = call(draws=DRAWS, return_std=True)
    errors, drawn = call() - truth, np.array(draws) - truth
    e, s = errors[std > 0], std[std > 0]
    nats = np.log(np.mean(e**2)) / 2 + 0.5 - np.mean(np.log(s) + (e / s) ** 2 / 2)
    covers = [cover(errors[where], std[where]) for where in (..., *features(truth))]
    means = (ndimage.uniform_filter(drawn, side, axes=(1, 2)) for side in BOXES)
    return [nats, *covers, *(cover(m.mean(axis=0), m.std(axis=0, ddof=1)) for m in means)]


def middle(path: Path, size: int) -> np.ndarray:
    pixels = pf.read(path).pixels
    top, left = (max(length - size, 0) // 2 for length in pixels.shape[:2])
    return pixels[top : top + size, left : left + size]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of 8-bit PNG images")
    parser.add_argument("--methods", nargs="+", default=["patch"])
    parser.add_argument("--cases", nargs="+", default=[""], help="parts of their names")
    parser.add_argument("--size", type=int, default=256, help="of the middle part that is used")
    arguments = parser.parse_args()
    read, folder = partial(middle, size=arguments.size), arguments.folder
    if shots := sorted(folder.glob("*_noisy.*")):
        truths = [1.0 * read(p.with_name(p.name.replace("_noisy", "_truth"))) for p in shots]
        calls = [partial(pf.denoise, read(path), dtype="float32") for path in shots]
        trials = {f"denoise, {folder.name}": list(zip(truths, calls, strict=True))}
    elif truths := [1.0 * read(path) for path in sorted(folder.glob("*.png"))]:
        wanted = [name for name in CASES if any(part in name for part in arguments.cases)]
        trials = {name: list(map(CASES[name], truths)) for name in wanted}
    else:
        parser.error(f"there are no PNG files in {folder}")

    columns = ["Pixels", "Lowest", "Peaks", "Edges", "Stripes", *(f"{n} x {n}" for n in BOXES)]
    print(f"| Case | Method | {' | '.join(columns)} | Nats |\n| --- | --- |{' ---: |' * 8}")
    for name, pairs in trials.items():
        for method in (each for each in arguments.methods if name.startswith(ABLE.get(each, ""))):
            scores = [judge(truth, partial(call, method=method)) for truth, call in pairs]
            nats, pixels, *others = np.transpose(scores)
            shares = pixels.mean(), pixels.min(), *np.nanmean(others, axis=1)
            row = " | ".join(f"{share:.0%}" for share in shares)
            print(f"| {name} | {method} | {row} | {nats.mean():.2f} |", flush=True)


if __name__ == "__main__":
    main()
