"""Run a task from file to file in chunks."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from dask.array.utils import meta_from_array

import pixelfit

from ..formats.raster import Raster
from ..formats.stream.files import check_holds, check_output_free, open_raster, writing
from ..formats.stream.result import Result
from ..formats.stream.stores import names_store
from ..formats.stream.workspace import fingerprint, workspace
from ..formats.tasking import moves_of, outline, task_keywords
from ..runtime.nodata import with_nodata
from ..tasks import checks
from ..tasks.chunk_graph import staged
from ..tasks.chunk_runner import runner_for
from .messages import announce_compiling
from .staging import Staging


def stream(
    task: str,
    source: Path,
    output: Path,
    *,
    mask: Path | None = None,
    std: Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    resume: bool = False,
    workers: int | None = None,
    quiet: bool = False,
    axes: str | None = None,
    **keywords: Any,
) -> None:
    if mask is not None:
        keywords["missing"] = mask
    beside = {name: value for name, value in keywords.items() if isinstance(value, Path)}
    outputs = [output] if std is None else [output, std]
    _check_apart([source, *beside.values()], outputs)
    for path in outputs:
        check_output_free(path, overwrite)
    job = _description(task, source, keywords | {"axes": axes, "std": std is not None})
    resumable = resume or names_store(output)

    with ExitStack() as stack:
        folder = stack.enter_context(
            workspace(output, job, resume=resume, overwrite=overwrite, resumable=resumable)
        )
        runner = stack.enter_context(runner_for(scheduler, checks.workers(workers)))
        runner.check_shared([folder, *(path.resolve() for path in (source, *beside.values()))])
        staging = Staging(runner, folder, quiet)
        image = open_raster(source, staging.restage)
        image = image if axes is None else image.with_axes(axes)
        for name, path in beside.items():
            keywords[name] = open_raster(path, staging.restage)
        if isinstance(psf := keywords.get("psf"), Raster):
            keywords["psf"] = replace(psf, pixels=psf.pixels.compute())

        gaps = _may_keep_gaps(task, image, keywords)
        _check_formats(outline(image, keywords), gaps, output, std)
        announce_compiling()
        with staged(staging):
            restored = getattr(pixelfit, task)(image, return_std=std is not None, **keywords)
        headers = [restored] if std is None else list(restored)
        if gaps and image.nodata is None and image.dtype.kind != "f":  # its gaps were in a mask
            headers[0] = replace(headers[0], nodata=np.iinfo(image.dtype).min)
        saved = staging.save("restoring", [with_nodata(h.pixels, h.nodata) for h in headers])
        placing: dict[str, Any] = {
            name: keywords[name] for name in ("scale", "sampling") if name in keywords
        }
        moves = moves_of(image, task_keywords(image, placing))
        for path, header, pieces in zip(outputs, headers, saved, strict=True):
            result = Result(header, moves, pieces)
            stack.enter_context(writing(path, result, staging, folder, overwrite))


def _may_keep_gaps(task: str, image: Raster, keywords: dict[str, Any]) -> bool:
    limited = keywords.get("holes_only") or keywords.get("max_distance") is not None
    return bool(task != "fill" or limited) and np.ma.isMaskedArray(meta_from_array(image.pixels))


def _check_formats(planned: Raster, gaps: bool, output: Path, std: Path | None) -> None:
    check_holds(output, planned, gaps)
    if std is not None:
        check_holds(std, planned.derived(np.broadcast_to(np.float32(0), planned.shape)), False)


def _check_apart(inputs: list[Path], outputs: list[Path]) -> None:
    """Stores are folders, so replacing one could take other data with it."""
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise ValueError(f"{outputs[0]} is named twice; give each output its own name")
    for output in outputs:
        for other in (*inputs, *outputs):
            a, b = output.resolve(), other.resolve()
            if a in b.parents or b in a.parents:
                raise ValueError(f"{output} and {other} lie one inside the other; keep them apart")


def _description(task: str, source: Path, settings: dict[str, Any]) -> dict[str, str]:
    """Everything that the result depends on, under the names that the user knows."""
    options = {
        "--" + {"missing": "mask"}.get(name, name).replace("_", "-"): (
            fingerprint(value) if isinstance(value, Path) else repr(value)
        )
        for name, value in settings.items()
    }
    own = {"pixelfit's version": pixelfit.__version__, "the task": task}
    return own | {"the input": fingerprint(source)} | options
