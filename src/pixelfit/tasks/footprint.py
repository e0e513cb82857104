"""Which gaps a fill leaves alone."""

from numbers import Real
from typing import Any

import numpy as np

from .request import Request
from .source import Source


def left_empty(request: Request, source: Source, holes_only: bool, max_distance: Any) -> Any:
    """True in the canonical gaps that touch the border or lie too far from data; None for none."""
    is_number = isinstance(max_distance, Real)
    if max_distance is not None and not (is_number and max_distance >= 0):
        raise ValueError(
            f"max_distance must be a number of pixels, 0 or more, not {max_distance!r}"
        )
    if not holes_only and max_distance is None:
        return None
    if source.is_lazy:
        from .chunked_footprint import left_empty_lazily

        return left_empty_lazily(request, source, holes_only, max_distance)
    from scipy import ndimage

    gaps = ~source.known()
    leave = np.zeros_like(gaps)
    for index in np.ndindex(gaps.shape[:2]):
        if holes_only:
            for plane, gap in enumerate(gaps[index]):
                leave[index][plane] = ~ndimage.binary_fill_holes(~gap)
        if max_distance is not None:
            leave[index] |= too_far(gaps[index], request.spacing, max_distance)
    return leave


def too_far(gaps: np.ndarray, spacing: tuple[float, ...], max_distance: float) -> np.ndarray:
    from scipy import ndimage

    return gaps if gaps.all() else ndimage.distance_transform_edt(gaps, spacing) > max_distance
