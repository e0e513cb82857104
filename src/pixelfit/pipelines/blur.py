"""The point-spread function of a run, as a file of its own."""

from contextlib import ExitStack

import numpy as np

from ..formats import Raster, check_writable
from ..formats.files import writing
from ..observation.blur import Blur
from .task import FileTask, Route


def check_psf_file(route: Route) -> None:
    if route.save_psf:
        check_writable(route.save_psf, Raster(np.zeros((1, 1), np.float32)), False)


def save_psf(drafts: ExitStack, task: FileTask, route: Route, blur: Blur, image: Raster) -> None:
    """It has the image's pixel size, and lands when `drafts` closes."""
    if route.save_psf:
        axes = image.spatial_axes
        pixels = blur.psf.reshape(blur.psf.shape[-len(axes) :]).astype(np.float32)
        psf = Raster(pixels, axes, spacing=image.spacing, unit=image.unit)
        drafts.enter_context(writing(route.save_psf, psf, task.overwrite))
