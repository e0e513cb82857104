"""The page of an ordinary task, where no truth is known."""

import numpy as np

from ..formats import Raster
from ..observation.sampling import Kind, Sampling
from .display import ColourScale, DisplayRange, channel_rms
from .page import Map, Page
from .planes import describe_window, through_canonical, window_at
from .section import Section

_SIZE = 1024  # pixels a side, which keeps the page near 10 MB at most


def task_page(
    title: str, source: Raster, result: Raster, std: Raster | None, kind: Kind, keep_flux: bool
) -> Page:
    """The input, the result, their difference and the uncertainty, at the result's resolution."""
    before, after = Section.of(source), Section.of(result)
    scales = np.divide(after.shape[:2], before.shape[:2])
    whole = Sampling.of((1, *before.shape[:2]), (1, *scales.tolist()), kind)
    region = (slice(0, 1), *window_at(before.shape, max(int(_SIZE / scales.max()), 1)))
    sampling, window = whole.crop(region), whole.span(region)[1:]
    given, restored = before.plane(region[1:]), after.plane(window)
    if keep_flux:
        given = given * (source.pixels.size / result.pixels.size)
    blocks = given[np.ix_(*(axis.nearest for axis in sampling.axes[1:]))]
    plain = through_canonical(given, sampling.interpolate)

    shown = DisplayRange.of(restored, np.dtype(float) if keep_flux else result.dtype)
    pictures = {"input": shown.picture(blocks), "result": shown.picture(restored)}
    if not sampling.is_identity:
        pictures["bicubic"] = shown.picture(np.where(np.isnan(blocks), np.nan, plain))
        name, change = "Added: result less bicubic", restored - plain
    elif (np.isnan(given) & ~np.isnan(restored)).any():
        name = "Added: result less a smooth fill"
        change = restored - np.where(np.isnan(given), plain, given)
    else:
        name, change = "Removed: input less result", given - restored
    change = change.mean(axis=2)
    maps = [Map(name, ColourScale.of_differences(change), {"result": change})]
    if std is not None:
        sizes = channel_rms(Section.of(std).plane(window)[..., : restored.shape[2]])
        maps.append(Map("Uncertainty", ColourScale.of_sizes(sizes), {"result": sizes}))
    notes = [*after.notes, *describe_window(window, after.shape), f"Display range: {shown}."]
    return Page(title, notes, pictures, "result", maps)
