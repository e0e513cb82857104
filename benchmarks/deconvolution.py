"""Deconvolving a wide-field stack beside Richardson-Lucy: error against time, and peak memory.

python benchmarks/deconvolution.py [--shape 64 512 512] [--workers 1] [--most-steps 640]

The stack is generated: beads, filaments and hollow nuclei, under a PSF as deep as the stack, with
photon noise. Each run has a process of its own. Richardson-Lucy takes twice as many steps each
time, until its error rises. RedLionfish takes part if it is installed.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pictures import print_row
from scipy import fft, ndimage, signal

import pixelfit as pf

SPACING = (0.2, 0.1, 0.1)
BACKGROUND, BRIGHTEST = 20, 2000  # photons


def specimen(shape: tuple[int, ...]) -> np.ndarray:
    random, dye = np.random.default_rng(0), np.zeros(shape, np.float32)
    count, last = max(np.prod(shape) // 2**17, 2), np.array(shape) - 1
    for _ in range(count):
        place, heading = random.uniform(0.2, 0.8, 3) * last, random.normal(size=3)
        headings = (heading + np.cumsum(random.normal(0, 0.06, (400, 3)), axis=0)) * (0.15, 1, 1)
        path = place + np.cumsum(0.5 * headings / np.linalg.norm(headings, axis=1)[:, None], axis=0)
        np.add.at(dye, tuple(np.rint(path[((path >= 0) & (path <= last)).all(1)]).astype(int).T), 3)
    dye[*np.rint(random.uniform(0.1, 0.9, (3 * count, 3)) * last).astype(int).T] += 30
    axes = np.ix_(*(np.arange(n, dtype=np.float32) for n in shape))
    for centre in random.uniform(0.3, 0.7, (count // 8 + 1, 3)) * last:
        squares = [((a - c) / r) ** 2 for a, c, r in zip(axes, centre, (6, 18, 18), strict=True)]
        dye += 0.3 * (np.abs(np.sqrt(sum(squares)) - 1) < 0.1)
    return ndimage.gaussian_filter(dye, 0.9)


def make(folder: Path, shape: tuple[int, ...]) -> None:
    psf = pf.Optics(1.2, 520).psf(SPACING, (shape[0] // 2, *shape[1:])).astype(np.float32)
    truth = specimen(shape)
    light = np.maximum(signal.fftconvolve(truth, psf, "same"), 0)
    gain = BRIGHTEST / light.max()
    seen = np.random.default_rng(1).poisson(gain * light + BACKGROUND).astype(np.float32)
    np.savez(folder / "stack.npz", truth=gain * truth + BACKGROUND, seen=seen, psf=psf)


def restored(name: str, setting: str | int, seen: np.ndarray, psf: np.ndarray, workers: int):
    if name == "input":
        return seen
    if name == "pixelfit":
        return pf.deblur(seen, psf, effort=setting, spacing=SPACING, workers=workers)
    if name == "pixelfit in chunks":
        import dask.array as da

        chunks = da.from_array(seen, (-1, 256, 256))
        return pf.deblur(chunks, psf, effort=setting, spacing=SPACING).compute(num_workers=workers)
    with fft.set_workers(workers):
        if name == "scikit-image":
            from skimage.restoration import richardson_lucy

            return richardson_lucy(seen, psf, setting, clip=False)
        from RedLionfishDeconv import doRLDeconvolutionFromNpArrays

        return doRLDeconvolutionFromNpArrays(seen, psf, niter=setting, method="cpu")


def measure(folder: Path, name: str, setting: str | int, workers: int) -> tuple[float, ...]:
    """Error, seconds, CPU seconds and the peak of memory in GiB."""
    with np.load(folder / "stack.npz") as stack:
        seen, psf = stack["seen"], stack["psf"]
        if name.startswith("pixelfit"):  # loads the compiled kernels
            pf.deblur(seen[:8, :32, :32], 1, effort=setting)
        start, used = time.perf_counter(), time.process_time()
        result = restored(name, setting, seen, psf, workers)
        times = time.perf_counter() - start, time.process_time() - used
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        error = np.sqrt(np.mean(np.square(result - stack["truth"], dtype=float)))
    return error, *times, peak / (2**30 if sys.platform == "darwin" else 2**20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=[64, 512, 512])
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--most-steps", type=int, default=640)
    options = parser.parse_args()
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as folder, pool:

        def row(name: str, setting: str | int) -> float:
            figures = pool.submit(measure, Path(folder), name, setting, options.workers).result()
            print_row([name, setting, *(f"{figure:.3g}" for figure in figures)])
            return figures[0]

        pool.submit(make, Path(folder), tuple(options.shape)).result()
        print_row(["Method", "Effort or steps", "RMS error", "s", "CPU s", "GiB"], heading=True)
        row("input", "")
        for effort in ("fast", "balanced"):
            row("pixelfit", effort)
        row("pixelfit in chunks", "fast")
        for peer in ["scikit-image"] + ["RedLionfish"] * bool(find_spec("RedLionfishDeconv")):
            steps, best = 5, np.inf
            while steps <= options.most_steps and (error := row(peer, steps)) < best:
                steps, best = 2 * steps, error


if __name__ == "__main__":
    main()
