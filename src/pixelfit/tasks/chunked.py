"""Run a job on Dask arrays, lazily, chunk by chunk."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ..runtime.tiles import Region
from .chunk_graph import each_chunk, once
from .chunk_plan import core_grid, mapped
from .chunk_task import chunk_inputs, restore_chunk
from .chunked_pyramid import coarse_fill
from .chunked_survey import computed_samples, samples_within_task
from .execute import fit_job
from .job import Job, Restored
from .request import Request
from .source import Source

__all__ = ["computed_samples", "run_chunks"]


def run_chunks(request: Request, source: Source, leave: Any) -> tuple[da.Array, da.Array | None]:
    """The five-axis result and its standard error. Nothing is computed yet."""
    job = once("fit", partial(_fit, request, source))
    coarse = coarse_fill(request, source, job) if request.fills else None
    cores = core_grid(request, source)
    inputs = chunk_inputs(request, source, cores, job, coarse, leave)
    restored = each_chunk("restore", restore_chunk, cores, job, *inputs)
    spans, empty = mapped(cores, request.span), (0,) * 5
    given = da.utils.meta_from_array(source.pixels)
    like = np.empty(empty, request.dtype)
    if np.ma.isMaskedArray(given):
        like = np.ma.MaskedArray(like)
    pixels = each_chunk("pixels", _pixels, spans, restored, like=like)
    if not request.return_std:
        return pixels, None
    return pixels, each_chunk("std", _std, spans, restored, like=np.empty(empty, request.std_dtype))


def _fit(request: Request, source: Source) -> Job:
    return fit_job(request, samples_within_task(source))


def _pixels(_span: Region, restored: Restored) -> np.ndarray:
    return restored.pixels


def _std(_span: Region, restored: Restored) -> np.ndarray | None:
    return restored.std
