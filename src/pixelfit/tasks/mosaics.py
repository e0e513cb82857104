"""Tasks on Bayer mosaics, as tasks on other arrays: four half-size planes, or colour with gaps."""

import logging
import sys
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..execution.job import Observer
from ..execution.source import Source
from ..execution.survey import survey
from ..formats.raster import Raster
from ..observation.mosaic import PATTERNS, colour_mask
from ..observation.noise import NoiseModel
from ..observation.sampling import Sampling
from ..runtime.nodata import is_lazy, specimen
from . import checks
from .containers import unwrap
from .containers.bare import Restore
from .planning import executor_for, prepare
from .request import Request

_log = logging.getLogger("pixelfit")
_KEEPING = ("denoise", "fill")  # these give a mosaic again


def pattern_in(image: Any, request: Request) -> str | None:
    """The mosaic that the request names, or else the one that the image declares."""
    declared = image.mosaic if isinstance(image, Raster) else None
    if (pattern := request.pattern or declared) is not None:
        return checks.choice("pattern", str(pattern).strip().upper(), PATTERNS)
    if request.task == "demosaic":
        raise ValueError(f"the image declares no mosaic; give its pattern: {', '.join(PATTERNS)}")
    return None


def restored(image: Any, request: Request, pattern: str, restore: Restore) -> list[Any]:
    if request.task in _KEEPING:
        keeping = _denoised if request.task == "denoise" else _by_planes
        return unwrap(image, request).restored(partial(keeping, restore, pattern))
    colour = in_colour(image)
    if not isinstance(colour, Raster):
        request = replace(request, channel_axis=-1)
    return unwrap(colour, request).restored(partial(_by_colours, restore, pattern))


def like_result(image: Raster, request: Request) -> Raster:
    """The image with the channels that its result will have."""
    gives_colour = pattern_in(image, request) and request.task not in _KEEPING
    return in_colour(image) if gives_colour else image


def in_colour(image: Any) -> Any:
    """The mosaic with each pixel three times, along a new last axis."""
    if isinstance(image, Raster):
        plain = image.squeezed()
        if "C" in plain.axes or not plain.axes.endswith("YX"):
            raise ValueError(
                f"a mosaic has one channel, and this image is {image.axes} of {image.shape}"
            )
        std = None if plain.std is None else _tripled(plain.std)
        changes = {"axes": plain.axes + "C", "colour": "rgb", "mosaic": None, "std": std}
        return replace(plain, pixels=_tripled(plain.pixels), **changes)  # type: ignore[arg-type]
    if "xarray" in sys.modules and isinstance(image, sys.modules["xarray"].DataArray):
        return image.expand_dims(band=["red", "green", "blue"], axis=-1)
    pixels = checks.real_array("raw", image)
    if pixels.ndim not in (2, 3) or (pixels.ndim == 3 and pixels.shape[-1] in (3, 4)):
        raise ValueError(f"a mosaic is (Y, X), or (frames, Y, X), not {pixels.shape}")
    return _tripled(pixels)


def as_gaps(colours: Any, request: Request, pattern: str) -> Request:
    """The request for a mosaic `in_colour`: what it lacks is missing, and its noise is known."""
    lacking = ~np.moveaxis(colour_mask(pattern, colours.shape[-3:-1])[:, 0], 0, -1)
    if min(lacking.shape[:2]) == 1:  # a colour that it lacks altogether is taken to be grey
        lacking[..., lacking.all(axis=(0, 1))] = False
    noise = request.noise
    if isinstance(noise, str) and noise == "auto":
        noise = estimated_noise(colours[..., 0], request, pattern)
    missing = np.broadcast_to(lacking, colours.shape)
    return replace(request, missing=missing, noise=_for_channels(noise, [0, 1, 2]), pattern=None)


def estimated_noise(raw: Any, request: Request, pattern: str) -> NoiseModel:
    """Of red, green and blue. Neighbours within a plane are not neighbours in the image."""
    from ..estimation.noise.mosaic import capped

    alone = Request("denoise", robust=request.robust, channel_axis=-1, time_axis=request.time_axis)
    plan, source = prepare(_planes(raw), alone, jointly=False)
    windows = survey(executor_for(plan, source), source)
    three = [pattern.index(colour) for colour in "RGB"]
    model = Observer.fit(
        plan, [replace(w, pixels=w.pixels[:, three]) for w in windows]
    ).noise_in_data_units
    assert model is not None
    model = NoiseModel(model.std, model.curves, field=model.field)
    planes = [
        np.where(w.ordinary(), np.ma.getdata(w.pixels), np.nan)[0].astype(float) for w in windows
    ]
    return capped(model, planes, _colours(pattern))


def _colours(pattern: str) -> list[int]:
    return ["RGB".index(letter) for letter in pattern]


def _denoised(restore: Restore, pattern: str, raw: Any, request: Request) -> list[Any]:
    """In colour, where the planes share their detail; then each pixel's own colour is kept."""
    if request.guide is not None:
        raise ValueError("a guide cannot steer a mosaic; demosaic it first")
    results = _demosaiced(restore, pattern, _tripled(raw), replace(request, channel_axis=-1))
    own, mosaics = [4 * colour + cell for cell, colour in enumerate(_colours(pattern))], []
    for colour in results:
        planes = _planes(colour.swapaxes(-1, -2).swapaxes(-2, -3)).swapaxes(-4, -3).swapaxes(-3, -2)
        mosaics.append(_interleaved(planes.reshape(*planes.shape[:-2], 12)[..., own], raw.shape))
    return mosaics


def _by_colours(restore: Restore, pattern: str, colours: Any, request: Request) -> list[Any]:
    if request.task == "demosaic":
        return _demosaiced(restore, pattern, colours, request)
    # A blur is undone with the noise still in; an enlargement starts from clean colours.
    noise, is_blurred = as_gaps(colours, request, pattern).noise, request.psf is not None
    first = Request(
        "demosaic",
        effort=request.effort,
        noise=0 if is_blurred else noise,
        dtype=np.result_type(colours.dtype, np.float32),
        channel_axis=request.channel_axis,
        time_axis=request.time_axis,
        return_std=request.return_std,
        workers=request.workers,
    )
    colour, *earlier = _demosaiced(restore, pattern, colours, first)
    dtype = colours.dtype if request.dtype is None else request.dtype
    second = replace(request, noise=noise if is_blurred else 0, dtype=dtype, pattern=None)
    results = restore(colour, second)
    if request.draws:  # each must carry the errors of both steps
        starts = _demosaiced(
            restore,
            pattern,
            colours,
            replace(first, draws=request.draws, seed=request.seed, return_std=False),
        )
        for number, start in enumerate(starts):
            own = replace(
                second, draws=1, seed=(request.seed + number + 1) % 2**64, return_std=False
            )
            results[number] = restore(start, own)[0]
    if earlier:
        scales = np.divide(results[-1].shape[-3:-1], colour.shape[-3:-1])
        std, axes = earlier[0], Sampling.of(colour.shape[-3:-1], tuple(scales)).axes
        std = std[..., axes[0].nearest, :, :][..., axes[1].nearest, :] / (
            scales.prod() if request.keep_flux else 1
        )
        results[-1] = np.hypot(results[-1], std.astype(results[-1].dtype))
    return results


def _demosaiced(restore: Restore, pattern: str, colours: Any, request: Request) -> list[Any]:
    filling = replace(as_gaps(colours, request, pattern), task="fill")
    if isinstance(request.noise, str):
        _log.info("estimated %s", filling.noise)
    results = restore(colours, filling)
    errors = [False] * (len(results) - request.return_std) + [True] * request.return_std
    return [_with_gaps_of(colours, *pair) for pair in zip(results, errors, strict=True)]


def _with_gaps_of(given: Any, result: Any, is_error: bool) -> Any:
    """Only `fill` closes gaps."""
    if is_lazy(result):
        blocks = sys.modules["dask.array"].asanyarray(given).rechunk(result.chunks)
        return blocks.map_blocks(_with_gaps_of, result, is_error, meta=specimen(result))
    if not (gaps := ~Source(given).known()).any():
        return result
    if np.ma.isMaskedArray(result):
        return np.ma.masked_where(gaps, result)
    return np.where(gaps, np.nan if result.dtype.kind == "f" else 0, result).astype(result.dtype)


def _by_planes(restore: Restore, pattern: str, raw: Any, request: Request) -> list[Any]:
    if request.guide is not None:
        raise ValueError("a guide cannot steer a mosaic; demosaic it first")
    missing, noise, distance = request.missing, request.noise, request.max_distance
    for_planes = replace(
        request,
        missing=None if missing is None else _planes(checks.real_array("missing", missing, "biuf")),
        noise=_planes(noise) if np.ndim(noise) >= 2 else _for_channels(noise, _colours(pattern)),
        max_distance=None if distance is None else distance / 2,
        channel_axis=-1,
        pattern=None,
    )
    return [_interleaved(planes, raw.shape) for planes in restore(_planes(raw), for_planes)]


def _for_channels(noise: Any, colours: list[int]) -> Any:
    """Noise that is given once, or for red, green and blue, for channels of these colours."""
    if (
        isinstance(noise, NoiseModel)
        and noise.channels in (1, 3)
        and noise.channels != len(colours)
    ):
        index = [colour % noise.channels for colour in colours]
        return NoiseModel(noise.std[index], noise.curves and tuple(noise.curves[i] for i in index))
    return np.asarray(noise)[colours] if np.shape(noise) == (3,) else noise


def _tripled(pixels: Any) -> Any:
    if np.ma.isMaskedArray(pixels) or is_lazy(pixels):
        return pixels[..., None][..., [0, 0, 0]]
    return np.broadcast_to(pixels[..., None], (*pixels.shape, 3))


def _planes(raw: Any) -> Any:
    """(..., Y / 2, X / 2, 4). An odd side is made even with the last line of the right colours."""
    *before, rows, columns = raw.shape
    if rows % 2:
        raw = raw[..., [*range(rows), max(rows - 2, 0)], :]
    if columns % 2:
        raw = raw[..., [*range(columns), max(columns - 2, 0)]]
    half = -(-rows // 2), -(-columns // 2)
    return raw.reshape(*before, half[0], 2, half[1], 2).swapaxes(-3, -2).reshape(*before, *half, 4)


def _interleaved(planes: Any, shape: tuple[int, ...]) -> Any:
    *before, rows, columns, _ = planes.shape
    cells = planes.reshape(*before, rows, columns, 2, 2).swapaxes(-3, -2)
    return cells.reshape(*before, 2 * rows, 2 * columns)[..., : shape[-2], : shape[-1]]
