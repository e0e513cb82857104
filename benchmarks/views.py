"""Bursts, mosaics and guides beside drizzle, colour-demosaicing and detail injection.

    python benchmarks/views.py [FOLDER] [--tasks fuse mosaic guide] [--picture FILE]

FOLDER holds colour PNG images; by default, some of scikit-image's samples serve. Times are CPU
seconds for a megapixel of the result, on one thread. drizzle is told the true offsets and gets the
drop size that scores best; pixelfit finds the offsets and the noise itself.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, which would count as CPU time

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from pictures import load, print_row
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

import pixelfit as pf

FRAMES, SIGMA, RIM = 8, 4, 16
SHIFTS = np.vstack([[0, 0], np.random.default_rng(0).uniform(-6, 6, (FRAMES - 1, 2))])


def binned(image, scale):
    rows, columns, *rest = image.shape
    return image.reshape(rows // scale, scale, columns // scale, scale, *rest).mean(axis=(1, 3))


def enlarged(image, scale):
    factors = (scale, scale, 1)[: image.ndim]
    return ndimage.zoom(image, factors, order=3, mode="reflect", grid_mode=True)


def burst(colour):
    truth = colour.mean(axis=-1)
    moved = [ndimage.shift(truth, -shift, order=5, mode="mirror") for shift in SHIFTS]
    frames = np.random.default_rng(1).normal([binned(each, 2) for each in moved], SIGMA)
    return (frames.astype(np.float32),), truth


def drizzled(frames, drop):
    from drizzle.resample import Drizzle

    total = Drizzle(out_shape=tuple(np.multiply(2, frames.shape[1:])), fillval=0, disable_ctx=True)
    y, x = 2 * np.indices(frames.shape[1:]) + 0.5
    for frame, (down, across) in zip(frames, SHIFTS, strict=True):
        total.add_image(frame, 1.0, np.dstack([x + across, y + down]), pixfrac=drop)
    return total.out_img


def mosaic(colour):
    raw = colour[..., 1].copy()
    raw[::2, ::2], raw[1::2, 1::2] = colour[::2, ::2, 0], colour[1::2, 1::2, 2]
    return (raw,), colour


def by_peer(raw, name):
    import colour_demosaicing

    return getattr(colour_demosaicing, f"demosaicing_CFA_Bayer_{name}")(raw, "RGGB")


def bands_and_pan(colour):
    return (binned(colour, 4), colour.mean(axis=-1)), colour


def injected(bands, pan):
    """The panchromatic band's detail, times a gain that is fitted to each band."""
    coarse = binned(pan, 4)
    fine = [each - ndimage.gaussian_filter(each, 1, axes=(0, 1)) for each in (bands, coarse)]
    gains = np.tensordot(fine[1], fine[0]) / np.square(fine[1]).sum()
    return enlarged(bands, 4) + (pan - enlarged(coarse, 4))[..., None] * gains


def ours(call):
    efforts = ("fast", "balanced", "best")
    return {f"pixelfit {each}": [partial(call, effort=each, workers=1)] for each in efforts}


def sharpened(bands, pan, **options):
    return pf.upscale(bands, guide=pan, sampling="area", noise=0, **options)


# For each task: its title, how the views are made, and each contender's candidate settings.
TASKS = {
    "fuse": (
        f"{FRAMES} frames with noise {SIGMA}, x2",
        burst,
        {
            "one frame, cubic": [lambda frames: enlarged(frames[0], 2)],
            "drizzle": [partial(drizzled, drop=drop) for drop in (0.3, 0.5, 0.7, 1.0)],
        }
        | ours(partial(pf.fuse, scale=2)),
    ),
    "mosaic": (
        "Bayer mosaic",
        mosaic,
        {name: [partial(by_peer, name=name)] for name in ("Malvar2004", "Menon2007")}
        | ours(partial(pf.demosaic, pattern="RGGB", noise=0)),
    ),
    "guide": (
        "Colour x4 under its grey",
        bands_and_pan,
        {"detail injection": [injected]} | ours(sharpened),
    ),
}


def scored(call, cases):
    """The mean PSNR without the rim, and the seconds for a megapixel."""
    call(*cases[0][0])
    start = time.process_time()
    results = [call(*views) for views, _ in cases]
    seconds = (time.process_time() - start) / sum(np.prod(t.shape[:2]) for _, t in cases) * 1e6
    pairs = zip(results, cases, strict=True)
    errors = [(result.clip(0, 255) - truth)[RIM:-RIM, RIM:-RIM] for result, (_, truth) in pairs]
    return np.mean([10 * np.log10(255**2 / np.mean(error**2)) for error in errors]), seconds


def draw(path):
    """For each task: a view, the usual method's result, pixelfit's, and the truth."""
    colour, side = 1.0 * data.astronaut(), 96
    places = {"fuse": (336, 120), "mosaic": (340, 250), "guide": (330, 120)}
    titles = {"fuse": "one of 8 frames", "mosaic": "mosaic", "guide": "coarse colour"}
    page = Image.new("RGB", (4 * (2 * side + 4) - 4, 3 * (2 * side + 20)), "white")
    for row, (task, (_, spoil, contenders)) in enumerate(TASKS.items()):
        (views, truth), (top, left) = spoil(colour), places[task]
        view = views[0][0] if task == "fuse" else views[0]
        step, peer = len(truth) // len(view), list(contenders)[-4]
        panels = {titles[task]: view.repeat(step, 0).repeat(step, 1)}
        panels[peer] = contenders[peer][len(contenders[peer]) // 3](*views)
        panels |= {"pixelfit": contenders["pixelfit balanced"][0](*views), "truth": truth}
        for column, (title, panel) in enumerate(panels.items()):
            part = panel[top : top + side, left : left + side].round().clip(0, 255).astype(np.uint8)
            x, y = column * (2 * side + 4), row * (2 * side + 20)
            page.paste(Image.fromarray(part.repeat(2, 0).repeat(2, 1)), (x, y + 18))
            ImageDraw.Draw(page).text((x + 2, y + 2), title, "black", font_size=13)
    page.save(path, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--tasks", nargs="*", choices=TASKS, default=list(TASKS))
    parser.add_argument("--picture", type=Path)
    given = parser.parse_args()
    samples = data.astronaut(), data.coffee(), data.stereo_motorcycle()[0]
    images = load(given.folder, "RGB") if given.folder else [s[100:356, 150:406] for s in samples]
    images = [1.0 * image[: len(image) // 4 * 4, : image.shape[1] // 4 * 4] for image in images]
    for title, spoil, contenders in map(TASKS.get, given.tasks):
        cases = list(map(spoil, images))
        print_row([title, "dB", "seconds"], heading=True)
        for name, candidates in contenders.items():
            decibels, seconds = max(scored(call, cases) for call in candidates)
            print_row([name, f"{decibels:.2f}", f"{seconds:.2f}"])
        print()
    if given.picture:
        draw(given.picture)


if __name__ == "__main__":
    main()
