"""Finding and changing an attribute wherever a classic or an enhanced data set keeps it."""

from collections.abc import Callable
from typing import Any

import numpy as np

SHARED, PER_FRAME = "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"
_DETECTORS = "DetectorInformationSequence"  # where nuclear medicine keeps its geometry


def frame_count(dataset: Any) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def holders(dataset: Any, keyword: str) -> list[Any]:
    """The data set itself, and the items of its detectors and groups, that have this attribute."""
    groups = [group for name in (SHARED, PER_FRAME) for group in dataset.get(name) or ()]
    parts = [dataset, *(dataset.get(_DETECTORS) or ()), *_macros(groups)]
    return [part for part in parts if part.get(keyword) is not None]


def frame_holders(dataset: Any, keyword: str) -> list[Any]:
    """For each frame, the item with its own value of this attribute; nothing unless all have."""
    parts = [p for p in _macros(dataset.get(PER_FRAME) or ()) if p.get(keyword) is not None]
    return parts if len(parts) == frame_count(dataset) else []


def _macros(groups: Any) -> list[Any]:
    macros = (macro for group in groups for macro in group if macro.VR == "SQ")
    return [item for macro in macros if not macro.is_private for item in macro.value]


def numbers(dataset: Any, keyword: str) -> np.ndarray:
    """The attribute's values, with a row for each holder."""
    return np.array([part.get(keyword) for part in holders(dataset, keyword)], float)


def words(part: Any, keyword: str) -> list[str]:
    return np.atleast_1d(part.get(keyword) or []).tolist()


def change(dataset: Any, keyword: str, function: Callable[[np.ndarray], Any]) -> None:
    for part in holders(dataset, keyword):
        put(part, keyword, function(np.array(part.get(keyword), float)))


def put(part: Any, keyword: str, values: Any) -> None:
    """Set an attribute to numbers, in the form that its value representation asks for."""
    from pydicom.datadict import dictionary_VR

    kind, values = dictionary_VR(keyword), np.ravel(values)
    if kind == "DS":  # at most 16 characters
        values = [f"{value:.10g}" for value in values]
    else:
        values = (values if kind in ("FD", "FL") else np.floor(values + 0.5).astype(int)).tolist()
    part.add_new(keyword, kind, values[0] if len(values) == 1 else values)
