"""Describing new slices and frames, within one data set or across those of a series."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from ...raster import Move
from . import geometry
from .attributes import PER_FRAME, change, frame_count, frame_holders, holders, numbers, put

_COUNTS = ("NumberOfSlices", "ImagesInAcquisition")


def follow_depth(dataset: Any, move: Move) -> None:
    """Each new frame takes the attributes of the nearest old one, and a place of its own."""
    positions, grid = geometry.frame_positions(dataset), geometry.frame_grid(dataset)
    grid = np.arange(frame_count(dataset))[None] if grid is None else grid
    (volumes, depth), own = grid.shape, {n: frame_holders(dataset, n) for n in geometry.POSITIONS}
    places, nearest = _new_slices(depth, move)
    if groups := dataset.get(PER_FRAME):
        setattr(dataset, PER_FRAME, [deepcopy(groups[n]) for n in grid[:, nearest].flat])
    dataset.NumberOfFrames = volumes * len(places)
    for name, old in own.items():
        new = frame_holders(dataset, name)
        for number, volume in enumerate(grid if old else ()):
            start = number * len(places)
            _place([old[n] for n in volume], new[start : start + len(places)], name, places)
    if not own["ImagePositionPatient"] and len(positions) > 1:
        change(dataset, "ImagePositionPatient", lambda _: _at(positions, places[:1]))
    _follow_vectors(dataset, depth, places, nearest)
    _follow_sizes(dataset, move)
    _renumber_frames(dataset, len(places))


def follow_series(slices: Sequence[Any], move: Move) -> list[Any]:
    """The same for one volume whose slices each have a data set."""
    places, nearest = _new_slices(len(slices), move)
    result = [deepcopy(slices[n]) for n in nearest]
    for name in ("ImagePositionPatient", "SliceLocation"):
        _place(slices, result, name, places)
    for dataset in result:
        _follow_sizes(dataset, move)
    return result


def follow_time(dataset: Any, move: Move) -> None:
    if any(name in dataset for name in (PER_FRAME, "FrameTimeVector", "DetectorVector")):
        raise ValueError("frames cannot be added to a DICOM file that describes each one apart")
    change(dataset, "FrameTime", lambda time: time * move.step)
    for name in ("CineRate", "RecommendedDisplayFrameRate"):
        change(dataset, name, lambda rate: rate / move.step)
    dataset.NumberOfFrames = round((frame_count(dataset) - 1) / move.step) + 1


def _new_slices(count: int, move: Move) -> tuple[np.ndarray, np.ndarray]:
    """Where the new slices lie, counted in old ones, and the old one that is nearest to each."""
    places = move.first + move.step * np.arange(round(count / move.step))
    return places, np.clip(np.rint(places), 0, count - 1).astype(int)


def _at(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Rows of `values` along straight lines between them, and beyond the ends."""
    values = values.reshape(len(values), -1)
    below = np.clip(np.floor(places), 0, len(values) - 2).astype(int)
    return values[below] + (places - below)[:, None] * (values[below + 1] - values[below])


def _place(old: Sequence[Any], new: Sequence[Any], keyword: str, places: np.ndarray) -> None:
    if all(part.get(keyword) is not None for part in old):
        values = _at(np.array([part.get(keyword) for part in old], float), places)
        for part, value in zip(new, values, strict=True):
            put(part, keyword, value)


def _follow_vectors(dataset: Any, count: int, places: np.ndarray, nearest: np.ndarray) -> None:
    """The attributes that list a value for each frame."""
    for element in list(dataset):
        if not element.keyword.endswith("Vector") or count != element.VM:
            continue
        if element.keyword == "SliceVector":
            element.value = list(range(1, len(places) + 1))
        elif element.keyword in ("GridFrameOffsetVector", "SliceLocationVector"):
            values = _at(np.array(element.value, float), places)
            relative = element.keyword == "GridFrameOffsetVector"
            put(dataset, element.keyword, values - values[0] if relative else values)
        else:
            element.value = [element.value[n] for n in nearest]


def _follow_sizes(dataset: Any, move: Move) -> None:
    for name in ("SpacingBetweenSlices", "SliceThickness"):
        change(dataset, name, lambda size: size * move.step)
    for name in _COUNTS:
        change(dataset, name, lambda count: count / move.step)


def _renumber_frames(dataset: Any, depth: int) -> None:
    pointers = [d.get("DimensionIndexPointer") for d in dataset.get("DimensionIndexSequence") or ()]
    along = [p in ("InStackPositionNumber", *geometry.POSITIONS) for p in pointers]
    for number, part in enumerate(holders(dataset, "InStackPositionNumber")):
        part.InStackPositionNumber = number % depth + 1
    indices = numbers(dataset, "DimensionIndexValues")
    for number, part in enumerate(holders(dataset, "DimensionIndexValues") if along else ()):
        put(part, "DimensionIndexValues", np.where(along, number % depth + 1, indices[number]))
