"""Gridding scattered samples: `fit_surface` beside SciPy, in error, time and peak memory.

    python benchmarks/scattered.py [--points 1000 100000 1000000] [--noise 0 0.05] [--side 500]

Samples of a generated terrain with a standard deviation of 1 are fitted and gridded to side x side,
on one thread. Each run has a process of its own; its peak memory includes Python and the imports.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from scipy.interpolate import RBFInterpolator, griddata

import pixelfit as pf


def terrain(places: np.ndarray) -> np.ndarray:
    """Waves in all directions, from 1 to 100 across the unit square, the short ones weaker."""
    random, cycles = np.random.default_rng(0), np.geomspace(1, 100, 60)
    amplitudes = np.sqrt(2 * cycles**-2.5 / np.sum(cycles**-2.5))
    heights = np.zeros(len(places))
    for count, amplitude in zip(cycles, amplitudes, strict=True):
        angle, phase = random.uniform(0, 2 * np.pi, 2)
        along = places[:, 0] * np.cos(angle) + places[:, 1] * np.sin(angle)
        heights += amplitude * np.sin(2 * np.pi * count * along + phase)
    return heights


def local_rbf(points, values, query, noise):
    """It is told the noise, and gets about the smoothing that is best on this terrain."""
    return RBFInterpolator(points, values, neighbors=32, smoothing=0.2 * noise**2)(query)


METHODS = {
    "`fit_surface`": lambda p, v, q, _: pf.fit_surface(p, v, workers=1)(q),
    "`RBFInterpolator`, 32 neighbours": local_rbf,
    "`griddata`, linear": lambda p, v, q, _: griddata(p, v, q, "linear"),
    "`griddata`, cubic": lambda p, v, q, _: griddata(p, v, q, "cubic"),
}


def run(name: str, count: int, noise: float, side: int) -> str:
    random = np.random.default_rng(1)
    points = random.random((count, 2))
    values = terrain(points) + random.normal(0, noise, count)
    # The grid keeps off the rim, where griddata gives nothing.
    query = 0.05 + 0.9 * np.indices((side, side)).reshape(2, -1).T / (side - 1)
    METHODS[name](points[:400], values[:400], query[:10], noise)  # loads the compiled code
    start = time.process_time()
    result = METHODS[name](points, values, query, noise)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    error = np.sqrt(np.nanmean((result - terrain(query)) ** 2))
    return f"{error:.3g} | {seconds:.2f} | {megabytes:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--noise", type=float, nargs="+", default=[0, 0.05])
    parser.add_argument("--side", type=int, default=500)
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print("| Points | Noise | Method | RMSE | CPU seconds | Peak MiB |\n" + "| --- " * 6 + "|")
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        pool.submit(run, next(iter(METHODS)), 400, 0, 2).result()  # compiling would raise the peak
        for count, noise, name in product(options.points, options.noise, METHODS):
            cells = pool.submit(run, name, count, noise, options.side).result()
            print(f"| {count:,} | {noise:g} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
