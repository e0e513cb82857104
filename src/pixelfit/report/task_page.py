"""The page of an ordinary task, where no truth is known."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..formats import Raster
from ..observation.sampling import Sampling
from ..runtime.tiles import Region
from ..tasks.request import Request
from .display import ColourScale, DisplayRange
from .page import Map, Page
from .planes import describe_window, through_canonical
from .section import Section, View, gaps_in

_SIDE, _MOST_VALUES = 1024, 3 * 1024**2  # of the window, which keeps the page under about 20 MB


def task_page(
    title: str,
    request: Request,
    source: Raster,
    result: Raster,
    std: Raster | None,
    view: View = View(),  # noqa: B008
    notes: Sequence[str] = (),
    psf: np.ndarray | None = None,
) -> Page:
    """The input, the result, their difference and the uncertainty, at the result's resolution.

    `view.at` counts the input's pixels.
    """
    filled = gaps_in(source) & ~gaps_in(result) if request.task == "fill" else None
    before, at = Section.of(source, view.at, filled), view.at
    if at is not None and len(at) == 3:
        at = (int((at[0] + 0.5) * result.sizes["Z"] / source.sizes["Z"]), *at[1:])
    after = Section.of(result, at, filled)
    scales = np.divide(after.shape[:2], before.shape[:2])
    size = view.size or min(_SIDE, int((_MOST_VALUES / after.shape[2]) ** 0.5))
    region = (slice(0, 1), *before.window(max(int(size / scales.max()), 1), at))
    whole = Sampling.of((1, *before.shape[:2]), (1, *scales.tolist()), request.sampling)
    sampling, window = whole.crop(region), whole.span(region)[1:]
    given, restored = before.plane(region[1:]), after.plane(window)
    if request.keep_flux:
        given = given * (source.pixels.size / result.pixels.size)
    if given.shape[2] != restored.shape[2]:  # a colour mosaic
        given = given[..., :1].repeat(restored.shape[2], axis=2)

    pictures = {"input": given[np.ix_(*(a.nearest for a in sampling.axes[1:]))], "result": restored}
    plain = through_canonical(given, sampling.interpolate)
    if not sampling.is_identity:
        pictures["bicubic"] = np.where(np.isnan(pictures["input"]), np.nan, plain)
        name, change = "Added to bicubic", restored - plain
    elif filled is not None:
        name, change = "Added to a smooth fill", restored - np.where(np.isnan(given), plain, given)
    else:
        name, change = "Removed", given - restored
    maps = [Map(name, ColourScale.of_differences(change), {"result": change})]
    if std is not None:
        sizes = Section.of(std, at, filled).plane(window)[..., : restored.shape[2]]
        maps.append(Map("Uncertainty", ColourScale.of_sizes(sizes), {"result": sizes}))
    dtype = np.dtype(float) if request.keep_flux else result.dtype
    shown = DisplayRange.of(restored, dtype, result.colour == "rgb")
    notes = [f"Done: {request.summary}.", *notes, *_count(filled, after, window), *after.notes]
    return Page(
        title=title,
        notes=[*notes, *describe_window(window, after.shape), *shown.notes],
        pictures=pictures,
        result="result",
        shown=shown,
        maps=maps,
        corner=tuple(part.start for part in window),
        unit=result.value_unit,
        filled=None if after.marked is None else after.marked[window],
        stills=after.overview(window, result) | _psf_still(psf),
    )


def _count(filled: np.ndarray | None, section: Section, window: Region) -> list[str]:
    if filled is None or section.marked is None:
        return []
    gaps = sum(ndimage.label(volume)[1] for volume in filled)
    here = ndimage.label(section.marked[window])[1]
    return [f"Filled: {filled.sum():,} pixels. Gaps: {gaps:,} in all, {here:,} in this view."]


def _psf_still(psf: np.ndarray | None) -> dict:
    if psf is None:
        return {}
    summed = np.sqrt(np.maximum(np.sum(psf, axis=tuple(range(psf.ndim - 2))), 0))
    shown = DisplayRange(np.zeros(1), np.full(1, summed.max()))
    sides = " x ".join(map(str, psf.shape))
    return {f"The PSF, {sides} pixels, on a square-root scale": shown.picture(summed)}
