"""Which gaps a fill leaves alone, for Dask arrays."""

from functools import partial
from itertools import product
from math import hypot, prod
from typing import Any

import dask.array as da
import numpy as np
from scipy import ndimage, sparse

from ..runtime.grids import Grid, lengths_of
from ..runtime.tiles import Region, grown, within
from .chunk_graph import each_chunk, once, windows
from .chunk_plan import mapped, plain_grid, source_windows, without_channels
from .footprint import too_far
from .request import Request
from .source import Source

# The most pixels of one distance transform, which takes about 40 bytes for each.
_WIDEST_WINDOW = 2**26
_MASK = np.empty((0,) * 5, bool)


def left_empty_lazily(
    request: Request, source: Source, holes_only: bool, max_distance: float | None
) -> da.Array | None:
    leave = _open_to_border(source) if holes_only else None
    diagonal = hypot(*np.multiply(source.extent[1:], request.spacing))
    if max_distance is None or max_distance >= diagonal:
        return leave
    return _far_from_data(source, request.spacing, max_distance, leave)


def _far_from_data(
    source: Source, spacing: tuple[float, ...], distance: float, also: da.Array | None
) -> da.Array:
    reach = [int(distance / step) for step in spacing]
    cores = plain_grid(source, [min(margin, 32) for margin in reach])
    window = partial(grown, reach=(0, *reach), shape=source.extent)
    wide = mapped(cores, window)
    if prod(map(max, lengths_of(wide[2:]))) > _WIDEST_WINDOW:
        raise ValueError(
            f"max_distance={distance:g} reaches too far for work in chunks (the limit is about "
            "3,000 pixels in an image and 130 in a volume); give a smaller one, or none"
        )
    measure = partial(_far_in_chunk, window, spacing, distance)
    other = None if also is None else windows(also, cores)
    return each_chunk("far", measure, cores, other, *source_windows(source, wide, None), like=_MASK)


def _far_in_chunk(
    window: Any, spacing: tuple[float, ...], distance: float, region: Region, also: Any, *parts: Any
) -> np.ndarray:
    core = without_channels(region)
    inner = within(core, window(core))[1:]
    far = [
        too_far(gaps, spacing, distance)[inner] if gaps[inner].any() else gaps[inner]
        for gaps in ~Source(*parts).known()[0]
    ]
    return np.stack(far)[None] | (False if also is None else also)


def _open_to_border(source: Source) -> da.Array:
    """Label each chunk's gaps, join the labels across chunk edges, then label again and look up."""
    grid = plain_grid(source)
    rims = each_chunk("rims", _rims, grid, *source_windows(source, grid, None))
    outside = once("outside", partial(_outside_labels, grid), rims)
    parts = source_windows(source, grid, outside)
    return each_chunk("collar", _collar, grid, outside, *parts, like=_MASK)


def _labels(*parts: Any) -> np.ndarray:
    """A number from 1 for each gap that is connected within its plane; 0 for data."""
    in_plane = np.zeros((3,) * 5, bool)
    in_plane[1, 1, 1] = ndimage.generate_binary_structure(2, 1)
    labels, count = ndimage.label(~Source(*parts).known(), in_plane)
    return labels.astype(np.min_scalar_type(count))


def _rims(_region: Region, *parts: Any) -> list[np.ndarray]:
    """The labels along the top, bottom, left and right of a chunk."""
    labels = _labels(*parts)
    return [labels.take(end, axis).ravel() for axis in (3, 4) for end in (0, -1)]


def _outside_labels(grid: Grid, rims: list[list[np.ndarray]]) -> dict[tuple[int, ...], np.ndarray]:
    """For the corner of each chunk, those of its labels that lead to the image's border."""
    counts = [len(parts) for parts in grid]
    present = [np.setdiff1d(np.concatenate(sides), 0) for sides in rims]
    first = np.cumsum([1, *map(len, present)])  # node 0 is the border

    def nodes(chunk: int, labels: np.ndarray) -> np.ndarray:
        return first[chunk] + np.searchsorted(present[chunk], labels)

    links = [np.zeros((2, 1), int)]
    for chunk, index in enumerate(np.ndindex(*counts)):
        for axis, stride in ((3, counts[4]), (4, 1)):
            for end, step in enumerate((-1, 1)):
                side = 2 * (axis - 3)
                own = rims[chunk][side + end]
                if not 0 <= index[axis] + step < counts[axis]:
                    ends = nodes(chunk, np.unique(own[own > 0]))
                    links.append(np.stack([ends, 0 * ends]))
                elif step == 1:
                    facing = rims[chunk + stride][side]
                    both = (own > 0) & (facing > 0)
                    pairs = [nodes(chunk, own[both]), nodes(chunk + stride, facing[both])]
                    links.append(np.unique(pairs, axis=1))
    edges = np.concatenate(links, axis=1)
    graph = sparse.coo_array((np.ones(edges.shape[1], bool), tuple(edges)), (first[-1],) * 2)
    component = sparse.csgraph.connected_components(graph, directed=False)[1]
    corners = product(*([part.start for part in parts] for parts in grid))
    return {
        corner: labels[component[nodes(chunk, labels)] == component[0]]
        for chunk, (corner, labels) in enumerate(zip(corners, present, strict=True))
    }


def _collar(region: Region, outside: dict, *parts: Any) -> np.ndarray:
    return np.isin(_labels(*parts), outside[tuple(part.start for part in region)])
