"""The time of every task, method and effort, with no other settings, on all cores.

    python benchmarks/speed.py FOLDER [--rows "fill patch"] [--columns colour] [--side 1000]

FOLDER holds colour PNG images. Each column changes one thing from a grey result of side x side
pixels through the API. Cells are seconds for each million output values, or as the heading says.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from pictures import load, mosaic, print_row
from scipy.ndimage import gaussian_filter

import pixelfit as pf
from pixelfit.report import degrade

METHODS = {
    "upscale": ("patch", "steering", "classic", "gpr"),
    "denoise": ("patch", "steering", "classic"),
    "fill": ("patch", "steering", "classic"),
    "deblur": ("patch", "steering"),
}
SPOIL = {
    "upscale": lambda truth: degrade.reduced(truth, 2)[1],
    "denoise": partial(degrade.noisy, sigma=15),
    "fill": partial(degrade.punctured, share=0.8),
    "deblur": lambda truth: degrade.noisy(gaussian_filter(truth, 1.5, axes=(0, 1)), 2),
}
ARGUMENTS = {"upscale": {"scale": 2}, "deblur": {"psf": 1.5}}
COMMAND = Path(sys.executable).with_name("pixelfit")


def seconds(call) -> float:
    """The shortest run; quick calls get several."""
    times = []
    while len(times) < 5 and sum(times) < 0.5:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def through_api(task, truth, gaps=False, **options) -> float:
    image = SPOIL[task](truth).astype(np.float32)
    if gaps:  # for fill they replace the random ones
        image = degrade.holed(truth if task == "fill" else image, 12, 48).astype(np.float32)
    call = partial(getattr(pf, task), **ARGUMENTS.get(task, {}), **options)
    call(image[:64, :64])  # compiles
    return seconds(partial(call, image)) / truth.size * 1e6


def through_command(task, truths, environment=None, **options) -> float:
    """Seconds for one process that restores a file for each truth."""
    with tempfile.TemporaryDirectory() as folder:
        for number, truth in enumerate(truths):
            pf.write(Path(folder, f"{number}.tif"), SPOIL[task](truth).astype(np.float32))
        words = [f"--{k}={value}" for k, value in (ARGUMENTS.get(task, {}) | options).items()]
        command = [COMMAND, task, folder, "-o", Path(folder, "out"), "--quiet", *words]
        start = time.perf_counter()
        subprocess.run(command, check=True, env=os.environ | (environment or {}))
        return time.perf_counter() - start


def first_call(task, truth, **options) -> float:
    with tempfile.TemporaryDirectory() as empty:
        return through_command(task, [truth], {"NUMBA_CACHE_DIR": empty}, **options)


def columns(images: list[np.ndarray], side: int) -> dict:
    colour, large = (mosaic(images, side * m, side * n) * 1.0 for m, n in ((1, 1), (3, 4)))
    grey, large = colour.mean(axis=2), large.mean(axis=2)
    corners = np.random.default_rng(0).integers(side - 64, size=(200, 2))
    small = [grey[y : y + 64, x : x + 64] for y, x in corners]
    return {
        f"{grey.size / 1e6:.2g} MP": partial(through_api, truth=grey),
        f"{large.size / 1e6:.2g} MP": partial(through_api, truth=large),
        "colour": partial(through_api, truth=colour),
        "holes": partial(through_api, truth=grey, gaps=True),
        "std": partial(through_api, truth=grey, return_std=True),
        "64 x 64, ms": lambda task, **options: through_api(task, small[0], **options) * 4.096,
        "command, s": partial(through_command, truths=[grey]),
        "200 small files, s": partial(through_command, truths=small),
        "first call, s": partial(first_call, truth=small[0]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", nargs="+", default=[""], help="parts of their names")
    parser.add_argument("--columns", nargs="+", default=[""], help="parts of their headings")
    parser.add_argument("--side", type=int, default=1000)
    arguments = parser.parse_args()
    every = columns(load(arguments.folder, "RGB"), arguments.side)
    chosen = {name: every[name] for name in every if any(c in name for c in arguments.columns)}
    print_row(["Case", *chosen], heading=True)
    for task, methods in METHODS.items():
        for method, effort in product(methods, ("fast", "balanced", "best")):
            name = f"{task} {method} {effort}"
            if any(part in name for part in arguments.rows):
                # Effort does not change which kernels are compiled.
                cells = (
                    ""
                    if heading.startswith("first") and effort != "balanced"
                    else f"{measure(task, method=method, effort=effort):.3g}"
                    for heading, measure in chosen.items()
                )
                print_row([name, *cells])


if __name__ == "__main__":
    main()
