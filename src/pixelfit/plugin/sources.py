"""Layers from files, and samples to try the tasks on."""

from collections.abc import Callable
from importlib.resources import as_file, files
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..formats import Raster, read
from ..formats.registry import named_format
from ..report import degrade
from .layers import LayerData, layer_of, split_channels


def reader_for(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    if isinstance(path, list) or named_format(Path(path)) is None:
        return None
    return lambda path: split_channels(read(path), Path(path).name)


def noisy_portrait() -> list[LayerData]:
    """Part of NASA's public-domain portrait of Eileen Collins, with noise added."""
    with as_file(files("pixelfit.report") / "assets" / "astronaut.png") as path:
        pixels = np.rint(degrade.noisy(read(path).pixels, 25)).clip(0, 255).astype(np.uint8)
    return [layer_of(Raster.picture(pixels), "portrait")]


def dim_beads() -> list[LayerData]:
    """A generated stack of blurred beads, with a few photons in each voxel."""
    random, light = np.random.default_rng(0), np.zeros((24, 160, 160))
    light[tuple(random.integers(light.shape, size=(120, 3)).T)] = random.uniform(1e3, 4e3, 120)
    counts = random.poisson(2 + ndimage.gaussian_filter(light, 1.8)).astype(np.float32)
    return [layer_of(Raster(counts, "ZYX", spacing={"Z": 0.3, "Y": 0.1, "X": 0.1}), "beads")]
