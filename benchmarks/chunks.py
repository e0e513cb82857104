"""The cost of working in chunks, and from it an estimate for a terapixel on 1,000 cores.

python benchmarks/chunks.py [--effort balanced] [--sides 128 256 512 1024] [--size 2048]
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import dask.array as da
import numpy as np
from skimage import data

import pixelfit as pf
from pixelfit.tasks.checks import method

MEGAPIXELS, CORES = 1e6, 1000


@dataclass
class Metered:
    """A method that adds up the pixels that it restores, and the time that its fit takes."""

    inner: object = field(default_factory=partial(method, "patch"))
    pixels: int = 0
    fitting: float = 0.0

    def reach(self, outline):
        return self.inner.reach(outline)

    def fit(self, samples, effort):
        start = time.process_time()
        restorer = self.inner.fit(samples, effort)
        self.fitting += time.process_time() - start

        def restore(observation):
            self.pixels += np.prod(observation.shape)
            return restorer(observation)

        return restore


def cases(size: int) -> dict[str, tuple[Callable, np.ndarray]]:
    """Each task, and an input for which it gives `size` x `size` pixels."""
    pictures = [[data.camera(), data.moon()], [data.brick(), data.gravel()]]
    truth = np.tile(np.block(pictures), (-(-size // 1024),) * 2)[:size, :size].astype(np.float32)
    random = np.random.default_rng(0)
    halved = truth.reshape(size // 2, 2, size // 2, 2).mean(axis=(1, 3))
    noisy = truth + 25 * random.standard_normal(truth.shape, np.float32)
    punctured = np.where(random.random(truth.shape) < 0.8, np.float32(np.nan), truth)
    return {
        "upscale x2": (partial(pf.upscale, scale=2, noise=0), halved),
        "denoise": (partial(pf.denoise, noise=25), noisy),
        "fill, 80% missing": (partial(pf.fill, noise=0), punctured),
    }


def measure(task: Callable, image: np.ndarray, chunk: int) -> tuple[int, float, float]:
    """The side of an output chunk, the share restored twice, and CPU seconds a megapixel."""
    metered = Metered()
    lazy = task(da.from_array(image, chunk), method=metered)
    start = time.process_time()
    lazy.compute(scheduler="sync")
    seconds = time.process_time() - start - metered.fitting
    across = lazy.numblocks[0]
    # Outer chunks have a margin on one side only; in a large image nearly all have both.
    margins = (np.sqrt(metered.pixels / lazy.size) - 1) * across / max(across - 1, 1)
    growth = (1 + margins) ** 2
    return lazy.chunksize[0], growth - 1, 1e6 * seconds / metered.pixels * growth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", default="balanced")
    parser.add_argument("--sides", nargs="+", type=int, default=[128, 256, 512, 1024])
    parser.add_argument("--size", type=int, default=2048, help="at least twice the largest side")
    arguments = parser.parse_args()
    columns = ["Task", "Output chunk", "Overlap adds", "CPU seconds a megapixel"]
    columns.append("Estimate: a terapixel on 1,000 cores")
    print("| " + " | ".join(columns) + " |\n" + "| --- " * len(columns) + "|")
    for name, (call, image) in cases(arguments.size).items():
        task = partial(call, effort=arguments.effort)
        task(image[:128, :128], workers=1)  # compiles
        for wanted in arguments.sides:
            side, overhead, cost = measure(task, image, wanted * len(image) // arguments.size)
            minutes = cost * MEGAPIXELS / CORES / 60
            print(
                f"| {name} | {side} | {overhead:.0%} | {cost:.2f} | {minutes:.0f} min |", flush=True
            )


if __name__ == "__main__":
    main()
