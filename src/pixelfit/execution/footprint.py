"""Which gaps a fill leaves alone. SciPy is slow to import, and most fills leave none."""

from functools import partial
from itertools import product
from math import hypot, prod
from typing import Any

import numpy as np

from ..runtime.grids import Grid, lengths_of, mapped
from ..runtime.tiles import Region, grown, within
from .executor import Executor
from .plan import Plan
from .source import Source

# The most pixels of one chunk's distance transform, which takes about 40 bytes for each.
_WIDEST_WINDOW = 2**26


def left_empty(executor: Executor, plan: Plan, source: Source) -> Any:
    """True in the canonical gaps that touch the border or lie too far from data; None for none."""
    like = [np.empty(source.like.shape, bool)]
    leave = _open_to_border(executor, source, like) if plan.holes_only else None
    distance = plan.max_distance
    if distance is None or distance >= hypot(*np.multiply(source.extent[1:], plan.spacing)):
        return leave
    reach = [0, *(int(distance / step) for step in plan.spacing)]
    cores = executor.grid(source, [min(n, 32) for n in reach] if source.is_lazy else reach)
    wide = mapped(cores, partial(grown, reach=reach, shape=source.extent))
    if source.is_lazy and prod(map(max, lengths_of(wide))) > _WIDEST_WINDOW:
        raise ValueError(
            f"max_distance={distance:g} reaches too far for work in chunks (the limit is about "
            "3,000 pixels in an image and 130 in a volume); give a smaller one, or none"
        )
    also = None if leave is None else executor.windows(Source(leave), cores)
    far = executor.each(_far, cores, executor.windows(source, wide), plan.spacing, distance, also)
    return executor.assemble(far, cores, like)[0]


def _far(
    core: Region, block: Source, spacing: tuple[float, ...], distance: float, also: Source | None
) -> list[np.ndarray]:
    from scipy.ndimage import distance_transform_edt

    inner = within(core, block.region)[1:]
    far = [
        distance_transform_edt(gaps, spacing)[inner] > distance
        if gaps[inner].any() and not gaps.all()
        else gaps[inner]
        for gaps in ~block.known()[0]
    ]
    return [np.stack(far)[None] | (False if also is None else also.pixels)]


def _open_to_border(executor: Executor, source: Source, like: list[np.ndarray]) -> Any:
    """Label each region's gaps, join the labels across its edges, then label again and look up."""
    grid = executor.grid(source)
    rims = executor.each(_rims, grid, executor.windows(source, grid))
    outside = executor.once(partial(_outside_labels, grid), rims)
    collar = executor.each(_collar, grid, outside, executor.windows(source, grid, outside))
    return executor.assemble(collar, grid, like)[0]


def _labels(block: Source) -> np.ndarray:
    """A number from 1 for each gap that is connected within its plane; 0 for data."""
    from scipy import ndimage

    in_plane = np.zeros((3,) * 5, bool)
    in_plane[1, 1, 1] = ndimage.generate_binary_structure(2, 1)
    labels, count = ndimage.label(~block.known(), in_plane)
    return labels.astype(np.min_scalar_type(count))


def _rims(_region: Region, block: Source) -> list[np.ndarray]:
    """The labels along the top, bottom, left and right of a chunk."""
    labels = _labels(block)
    return [labels.take(end, axis).ravel() for axis in (3, 4) for end in (0, -1)]


def _outside_labels(grid: Grid, rims: list[list[np.ndarray]]) -> dict[tuple[int, ...], np.ndarray]:
    """For the corner of each chunk, those of its labels that lead to the image's border."""
    from scipy import sparse

    counts = [len(parts) for parts in grid]
    present = [np.setdiff1d(np.concatenate(sides), 0) for sides in rims]
    first = np.cumsum([1, *map(len, present)])  # node 0 is the border

    def nodes(chunk: int, labels: np.ndarray) -> np.ndarray:
        return first[chunk] + np.searchsorted(present[chunk], labels)

    links = [np.zeros((2, 1), int)]
    for chunk, index in enumerate(np.ndindex(*counts)):
        for axis, stride in ((2, counts[3]), (3, 1)):
            for end, step in enumerate((-1, 1)):
                side = 2 * (axis - 2)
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


def _collar(_region: Region, outside: dict, block: Source) -> list[np.ndarray]:
    return [np.isin(_labels(block), outside[block.corner])]
