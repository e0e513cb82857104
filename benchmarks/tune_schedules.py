"""Tune the real-valued settings of one of the patch method's schedules.

    python benchmarks/tune_schedules.py noise --effort fast --trials 200

It starts from the values in `recipes.py`, and prints each better set in the form that stands there.
The whole-numbered settings decide the cost, so they are chosen by hand. The pictures are
scikit-image's samples, none of which the benchmarks score; half of them only check the outcome.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from skimage import color, data

import pixelfit as pf
from pixelfit.methods.patch.recipes import RECIPES
from pixelfit.methods.patch.schedule import Schedule
from pixelfit.report import degrade
from pixelfit.report.scores import psnr

NAMES = ("astronaut", "coffee", "chelsea", "rocket", "brick", "coins", "text", "grass")
# The size of a first step: as a share of the value for these two, and as it is for the others.
RELATIVE = {"strength": 0.3, "keep": 0.3}
ABSOLUTE = {"adaptivity": 0.05, "momentum": 0.08, "relax": 0.1, "response": 0.15}

Case = tuple[Callable[..., np.ndarray], np.ndarray]


def cases(field: str, truth: np.ndarray) -> list[Case]:
    """Calls that use the recipe's `field`, at several strengths of damage, with their answers."""
    if field == "noise":
        return [
            (partial(pf.denoise, degrade.noisy(truth, s), noise=s), truth) for s in (10, 25, 50)
        ]
    if field == "gaps":
        return [(partial(pf.fill, degrade.punctured(truth, share)), truth) for share in (0.5, 0.8)]
    if field == "detail":
        pairs = {scale: degrade.reduced(truth, scale) for scale in (2, 3)}
        enlarge = partial(pf.upscale, sampling="bicubic", noise=0)
        return [(partial(enlarge, small, scale), large) for scale, (large, small) in pairs.items()]
    shots = {s: degrade.noisy(degrade.blurred(truth, s), 2) for s in (1.0, 2.0)}
    return [(partial(pf.deblur, shot, s, noise=2), truth) for s, shot in shots.items()]


def picture(name: str, side: int) -> np.ndarray:
    pixels = getattr(data, name)()
    grey = 255 * color.rgb2gray(pixels) if pixels.ndim == 3 else pixels * 1.0
    top, left = (max((length - side) // 2, 0) for length in grey.shape)
    return grey[top : top + side, left : left + side]


def nudged(schedule: Schedule, size: float, random: np.random.Generator) -> dict:
    changes = {}
    for name, step in (RELATIVE | ABSOLUTE).items():
        old = np.array(getattr(schedule, name), float)
        move = size * step * random.standard_normal(old.shape)
        new = np.vectorize(lambda x: float(f"{x:.3g}"), [float])(
            old * np.exp(move) if name in RELATIVE else old + move
        )
        changes[name] = tuple(new.tolist()) if new.ndim else max(new.item(), 0.0)
    return changes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", choices=["noise", "gaps", "detail", "deblur"])
    parser.add_argument("--effort", choices=RECIPES, default="balanced")
    parser.add_argument("--index", type=int, default=0, help="of the schedule in its ensemble")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--side", type=int, default=160)
    arguments = parser.parse_args()
    recipe, random = RECIPES[arguments.effort], np.random.default_rng(0)
    ensemble, index = getattr(recipe, arguments.field), arguments.index
    tuning, checking = (
        [case for name in names for case in cases(arguments.field, picture(name, arguments.side))]
        for names in (NAMES[::2], NAMES[1::2])
    )

    def score(schedule: Schedule, chosen: list[Case]) -> float:
        schedules = (*ensemble[:index], schedule, *ensemble[index + 1 :])
        method = pf.Patch(replace(recipe, **{arguments.field: schedules}))
        return float(np.mean([psnr(call(method=method), truth) for call, truth in chosen]))

    best, size = ensemble[index], 1.0
    top = score(best, tuning)
    print(f"{top:.3f} dB ({score(best, checking):.3f} on the others) at the start", flush=True)
    for _ in range(arguments.trials):
        changes = nudged(best, size, random)
        better = (found := score(replace(best, **changes), tuning)) > top
        size *= 1.5 if better else 1.5**-0.25  # steady when one step in five succeeds
        if better:
            best, top = replace(best, **changes), found
            settings = ", ".join(f"{name}={value}" for name, value in changes.items())
            print(f"{top:.3f} dB ({score(best, checking):.3f}): {settings}", flush=True)


if __name__ == "__main__":
    main()
