"""How often the truth lies inside the intervals that `return_std` gives.

python benchmarks/error_bars.py FOLDER [--methods patch steering] [--cases fill] [--size 256]
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

import pixelfit as pf
from pixelfit.report import degrade
from pixelfit.report.planes import window_at
from pixelfit.report.section import Section

# A case takes the truth and the options, and gives the errors and their standard errors.
Case = Callable[..., tuple[np.ndarray, np.ndarray]]


def upscaled(truth, scale, sigma=0, sampling="bicubic", **options):
    truth, small = degrade.reduced(truth, scale, sampling)
    result, std = pf.upscale(
        np.rint(degrade.noisy(small, sigma)), scale, sampling=sampling, **options
    )
    return result - truth, std


def denoised(truth, sigma, **options):
    result, std = pf.denoise(degrade.noisy(truth, sigma), **options)
    return result - truth, std


def filled(truth, spoil, sigma=0, **options):
    image = spoil(degrade.noisy(truth, sigma))
    result, std = pf.fill(image, noise=sigma or "auto", **options)
    return (result - truth)[np.isnan(image)], std[np.isnan(image)]


def deblurred(truth, width, sigma, **options):
    blurred = degrade.noisy(gaussian_filter(truth, width, axes=(0, 1)), sigma)
    result, std = pf.deblur(blurred, width, **options)
    return result - truth, std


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


def judge(errors: np.ndarray, std: np.ndarray) -> tuple[float, float]:
    """The share inside the 90% interval, and the nats a pixel gained on the best constant."""
    errors, std = errors[std > 0], std[std > 0]
    loss = np.mean(np.log(std) + (errors / std) ** 2 / 2)
    return np.mean(np.abs(errors) <= 1.645 * std), np.log(np.mean(errors**2)) / 2 + 0.5 - loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of 8-bit PNG images")
    parser.add_argument("--methods", nargs="+", default=["patch", "steering", "classic", "gpr"])
    parser.add_argument("--cases", nargs="+", default=[""], help="parts of their names")
    parser.add_argument("--size", type=int, default=256, help="of the middle part that is used")
    arguments = parser.parse_args()
    sections = [Section.of(pf.read(path)) for path in sorted(arguments.folder.glob("*.png"))]
    if not sections:
        parser.error(f"there are no PNG files in {arguments.folder}")
    truths = [section.plane(window_at(section.shape, arguments.size)) for section in sections]

    print("| Case | Method | Mean cover | Lowest | Highest | Nats gained |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for name, case in CASES.items():
        for method in arguments.methods:
            wanted = any(part in name for part in arguments.cases)
            if wanted and name.startswith(ABLE.get(method, "")):
                options = {"method": method, "return_std": True}
                cover, nats = np.transpose([judge(*case(truth, **options)) for truth in truths])
                shares = (f"{share:.1%}" for share in (cover.mean(), cover.min(), cover.max()))
                print(
                    f"| {name} | {method} | {' | '.join(shares)} | {nats.mean():.2f} |", flush=True
                )


if __name__ == "__main__":
    main()
