"""Kernel regression beside the results of Takeda, Farsiu and Milanfar's toolbox.

    python benchmarks/published_kernel.py FOLDER [--time]

FOLDER holds the toolbox's images, the degraded inputs behind its figures, and toolbox_oracle.npz.
"""

import argparse
import timeit
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import pixelfit as pf
from pixelfit.methods.base import Method
from pixelfit.methods.kernel.fit import Field, Window, fit
from pixelfit.methods.kernel.steering import steer
from pixelfit.observation.model import Observation
from pixelfit.observation.noise import Noise
from pixelfit.observation.sampling import Sampling

SETTINGS = (
    "pilot_bandwidth",
    "pilot_window",
    "gradient_window",
    "adaptation",
    "bandwidth",
    "window",
)


def published(*values: float, passes: int = 1) -> pf.Steering:
    named = dict(zip(SETTINGS, values, strict=True))
    return pf.Steering(**named, damping=1, passes=passes, toolbox=True)


def restore(method: Method, image: np.ndarray, scale: int = 1, noise: float = 0) -> np.ndarray:
    """Call a method on values from 0 to 255: the published constants depend on that scale."""
    values = image.astype(np.float32)[None, None]
    known = ~np.isnan(values)
    observation = Observation(
        values=np.nan_to_num(values),
        known=None if known.all() else known,
        operator=Sampling.of(values.shape[1:], (1, scale, scale), "decimate"),
        noise=Noise.white(noise, 1),
    )
    return method.fit([observation], "balanced")(observation)[0, 0]


def rmse(estimate: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((estimate[: len(truth), : truth.shape[1]] - truth) ** 2)))


def examples(folder: Path, timed: bool) -> None:
    def read(name: str) -> np.ndarray:
        return np.array(Image.open(folder / f"{name}.png").convert("L"), float)

    lena, pepper, blocky = read("lena"), read("pepper"), read("pepper_jpeg_q10")
    small, sparse = lena[::3, ::3], np.where(read("lena_mask_keep15") > 0, lena, np.nan)
    grainy = np.load(folder / "lena_noisy_sigma25.npy")
    rows = [
        (
            "x3, steering",
            7.4920,
            lena,
            restore(published(0.5, 5, 3, 0.05, 0.75, 7), small, scale=3),
            partial(pf.upscale, small, 3, sampling="decimate", noise=0, method="steering"),
        ),
        (
            "85% missing, classic",
            9.5770,
            lena,
            restore(pf.Classic(bandwidth=2.3, window=15, toolbox=True), sparse),
            partial(pf.fill, sparse, method="classic"),
        ),
        (
            "85% missing, steering",
            8.1247,
            lena,
            restore(published(2.3, 15, 9, 0.1, 2.3, 15), sparse),
            partial(pf.fill, sparse, method="steering"),
        ),
        (
            "noise 25, steering",
            6.6426,
            lena,
            restore(published(0.5, 5, 11, 0.5, 2.4, 21, passes=12), grainy, noise=25),
            partial(pf.denoise, grainy, noise=25, method="steering"),
        ),
        (
            "JPEG quality 10, steering",
            8.5765,
            pepper,
            restore(published(0.5, 5, 9, 0.5, 2.4, 11, passes=3), blocky, noise=10),
            partial(pf.denoise, blocky, method="steering"),
        ),
    ]
    print("| RMSE | Reference | Published settings | No settings |" + timed * " Seconds |")
    print("| --- " * (4 + timed) + "|")
    for name, reference, truth, result, default in rows:
        cells = [
            name,
            *(f"{x:.4f}" for x in (reference, rmse(result, truth), rmse(default(), truth))),
        ]
        if timed:
            cells.append(
                f"{min(timeit.repeat(partial(default, workers=1), number=1, repeat=3)):.3f}"
            )
        print("|", " | ".join(cells), "|")


def impulses(folder: Path) -> None:
    truth = np.array(Image.open(folder / "lena_crop_120.png").convert("L"), float)
    image, inner = np.load(folder / "lena_crop_saltpepper20.npy"), np.s_[5:-5, 5:-5]
    for method, reference in ((pf.Classic(l1_steps=30), 8.294), (pf.Steering(l1_steps=30), 7.534)):
        error = rmse(restore(method, image, noise=1)[inner], truth[inner])
        print(f"20% impulses, {type(method).__name__} L1: {error:.3f} (toolbox {reference})")


def oracle_pairs(oracle: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Each stored output's key, and the same quantity from pixelfit."""

    def window(group: str, order: int, ridge: float) -> Window:
        width, radius = float(oracle[f"{group}_h"]), int(oracle[f"{group}_ksize"]) // 2
        return Window((width, width), (radius, radius), order, toolbox_ridge=ridge)

    def outputs(key: str, field: Field, shape: Window, scale: int = 1) -> Iterator:
        places = [np.zeros(1), *(np.arange(n * scale) / scale for n in oracle["image"].shape)]
        terms = fit(field, shape, min(shape.order, 1), places).coefficients[:, 0, 0]
        return zip((f"{key}_{part}" for part in ("z", "d1", "d2")), terms, strict=False)

    def steered(group: str, field: Field, pilot: Window) -> Field:
        radius = int(oracle[f"{group}_wsize"]) // 2
        constants = (float(oracle[f"{group}_{name}"]) for name in ("lambda", "alpha"))
        matrices, scale = steer(fit(field, pilot, 1).coefficients[1:], (radius, radius), *constants)
        mask = np.ones_like(field.values) if field.weights is None else field.weights
        return Field(field.values, scale * mask, matrices * mask)

    image, mask = (oracle[key].astype(np.float32)[None, None] for key in ("image", "mask"))
    regular, gappy = Field(image), Field(image, mask)
    sparse_window = window("irregular", 2, 1e-5)
    steering = steered("steering", regular, window("classic", 2, 0))
    irregular = steered("irregular", gappy, sparse_window)
    for key, field in (("steering_C", steering), ("irregular_C", irregular)):
        yield key, np.moveaxis(field.matrices[:, :, 0], (0, 1), (2, 3))
    for order in (0, 2):
        for scale in (1, 3):
            classic_window = window("classic", order, 0)
            yield from outputs(f"classic{order}_r{scale}", regular, classic_window, scale)
            steering_window = window("steering", order, order and 1e-7)
            yield from outputs(f"steering{order}_r{scale}", steering, steering_window, scale)
    yield from outputs("irregular_classic2", gappy, sparse_window)
    yield from outputs("irregular_steering2", irregular, sparse_window)
    yield from outputs(
        "irregular_steering0", irregular, replace(sparse_window, order=0, toolbox_ridge=0)
    )
    keys = (
        "classic_h",
        "classic_ksize",
        "iterated_wsize",
        "iterated_alpha",
        "iterated_h",
        "iterated_ksize",
    )
    values = (int(oracle[key]) if key.endswith("size") else float(oracle[key]) for key in keys)
    method = published(*values, passes=int(oracle["iterated_passes"]))
    yield "iterated_z", restore(method, oracle["image"], noise=25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time", action="store_true", help="time the calls with no settings")
    arguments = parser.parse_args()
    examples(arguments.folder, arguments.time)
    print()
    impulses(arguments.folder)
    oracle = dict(np.load(arguments.folder / "toolbox_oracle.npz"))
    print("\n| Toolbox output | RMS difference | Largest |\n| --- | --- | --- |")
    for key, ours in oracle_pairs(oracle):
        print(f"| {key} | {rmse(ours, oracle[key]):.1e} | {np.abs(ours - oracle[key]).max():.1e} |")


if __name__ == "__main__":
    main()
