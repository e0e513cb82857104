"""Which pages of a TIFF file make up its image, and what their axes are."""

import math
import struct
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPageSeries

_TRUNCATED = "it is truncated or damaged"


def main_series(tiff: "TiffFile") -> "TiffPageSeries":
    """The file's one image, apart from thumbnails, overviews and masks; checked to be whole."""
    from tifffile import TiffPageSeries

    _check_chain(tiff)
    found = [s for s in tiff.series if not (s.keyframe.is_reduced or s.keyframe.is_mask)]
    series, *others = found or tiff.series
    if others:
        # Pages that were appended one by one each count as an image of their own.
        alike = all(len(s) == 1 and s.keyframe.hash == series.keyframe.hash for s in found)
        if series.kind == "ome" or not alike:
            raise ValueError(f"it holds {len(found)} separate images; save each to its own file")
        page = series.keyframe
        pages, shape = [s.keyframe for s in found], (len(found), *page.shape)
        series = TiffPageSeries(pages, shape, page.dtype, "I" + page.axes)
    # tifffile settles for fewer planes when a description promises more than there are.
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    if promised > math.prod(series.shape) // (
        series.keyframe.imagelength * series.keyframe.imagewidth
    ):
        raise ValueError(_TRUNCATED)
    _check_pixels(series)
    return series


def _check_chain(tiff: "TiffFile") -> None:
    """The last page that could be found must say that it is the last."""
    if not len(tiff.pages):
        raise ValueError(_TRUNCATED)
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0]:
        raise ValueError(_TRUNCATED)


def _check_pixels(series: "TiffPageSeries") -> None:
    first = series.keyframe
    if len(first.dataoffsets) < math.prod(first.chunked):
        raise ValueError(f"its header claims {first.shape}, more than the file holds")
    if series.dataoffset is not None:
        if series.dataoffset + series.nbytes > first.parent.filehandle.size:
            raise ValueError(_TRUNCATED)
        return
    for page in series:
        if page is None:
            raise ValueError("some of its planes are missing, or in files that are not beside it")
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends, default=0) > page.parent.filehandle.size:
            raise ValueError(_TRUNCATED)


def named_axes(series: "TiffPageSeries", pixels: Any) -> tuple[Any, dict[str, str]]:
    """The pixels without idle axes, and for each of our axis letters the file's own."""
    shape, axes = series.shape, series.axes
    if not {*"YX"} <= {*axes}:
        raise ValueError(f"its axes are {axes}, and an image needs Y and X")
    kept = [
        (axis, size) for axis, size in zip(axes, shape, strict=True) if size > 1 or axis in "YX"
    ]
    theirs = [axis for axis, _ in kept]
    ours = ["C" if axis == "S" else axis for axis in theirs]
    free = [axis for axis in "ZTC" if axis not in ours]
    for index in reversed(range(len(ours))):
        if ours[index] not in "TZCYX" and free:
            ours[index] = free.pop(0)
    if len({*ours} & {*"TZCYX"}) < len(ours):
        raise ValueError(f"its axes are {axes}; the limit is time, depth and one set of channels")
    return pixels.reshape([size for _, size in kept]), dict(zip(ours, theirs, strict=True))
