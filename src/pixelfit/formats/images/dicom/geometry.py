"""Where a DICOM image's pixels lie in the patient, and how that follows a new grid in the plane."""

from itertools import zip_longest
from typing import Any

import numpy as np

from ... import units
from ...raster import Move, Raster
from .attributes import change, frame_holders, holders, numbers, put

# Each kind of position, and the attribute that gives the directions of its rows and columns.
POSITIONS = {
    "ImagePositionPatient": "ImageOrientationPatient",
    "ImagePositionVolume": "ImageOrientationVolume",
}
_SPACINGS = (
    *("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"),
    *("ImagePlanePixelSpacing", "ObjectPixelSpacingInCenterOfBeam", "ReconstructionPixelSpacing"),
)
# What tells the frames of a nuclear medicine image apart, if not depth.
_NOT_DEPTH = (
    *("EnergyWindowVector", "DetectorVector", "PhaseVector", "RotationVector"),
    *("RRIntervalVector", "TimeSlotVector", "AngularViewVector", "TimeSliceVector"),
)
_RT_DIRECTIONS = (1, 0, 0, 0, -1, 0)  # on the receptor, y points up
_SAME_PLACE = 0.01  # mm
_TO_RAS = np.diag([-1, -1, 1, 1])


def even_step(places: np.ndarray) -> float | None:
    """The distance between places, if they are evenly spaced along a line."""
    steps = np.diff(places, axis=0)
    step = float(np.linalg.norm(steps[0]))
    return step if step and np.allclose(steps, steps[0], rtol=0, atol=0.05 * step) else None


def normal(dataset: Any) -> np.ndarray | None:
    directions = numbers(dataset, "ImageOrientationPatient")
    return np.cross(*directions[0].reshape(2, 3)) if len(directions) else None


def passes(positions: np.ndarray, across: Any) -> list[list[int]]:
    """The numbers of slices, in order along `across`: each position's first, then its second..."""
    depths, places = positions @ across, list[list[int]]()
    for number in np.argsort(depths).tolist():
        if not places or depths[number] - depths[places[-1][0]] > _SAME_PLACE:
            places.append([])
        places[-1].append(number)
    visits = zip_longest(*map(sorted, places))
    return [[number for number in visit if number is not None] for visit in visits]


def frame_grid(dataset: Any) -> np.ndarray | None:
    """The frames' numbers by time and depth, if they are even volumes but not simply in order."""
    directions = numbers(dataset, "ImageOrientationPatient")
    if len(frame_holders(dataset, "ImagePositionPatient")) < 2 or not _all_parallel(directions):
        return None
    positions = frame_positions(dataset)
    volumes = passes(positions, normal(dataset))
    if even_step(positions) or not 1 < len(volumes[0]) == len(volumes[-1]):
        return None
    return np.array(volumes) if even_step(positions[volumes[0]]) else None


def _all_parallel(directions: np.ndarray) -> bool:
    return bool(len(directions)) and bool(np.ptp(directions, axis=0).max() < 1e-3)


def _slice_step(dataset: Any) -> float | None:
    """The distance between frames, if they are evenly spaced slices."""
    places = numbers(dataset, "ImagePositionPatient")
    if (grid := frame_grid(dataset)) is not None:
        return even_step(frame_positions(dataset)[grid[0]])
    if dataset.get("GridFrameOffsetVector") is not None:
        places = np.array(dataset.GridFrameOffsetVector, float).reshape(-1, 1)
    if len(places) < 2:
        stated = [*numbers(dataset, "SpacingBetweenSlices"), 0]
        return abs(float(stated[0])) or None
    return even_step(places)


def frame_axis(dataset: Any) -> str:
    timed = any(name in dataset for name in ("FrameTime", "FrameTimeVector", "CineRate"))
    varied = any(np.unique(numbers(dataset, name)).size > 1 for name in _NOT_DEPTH)
    placed = len(holders(dataset, "ImagePositionPatient")) > 1
    return "T" if timed or varied or (placed and not _slice_step(dataset)) else "Z"


def _pixel_sizes(dataset: Any) -> list[np.ndarray]:
    """Along Y and X: one pair, or one for each frame."""
    stated = ([pair for pair in numbers(dataset, name) if np.all(pair > 0)] for name in _SPACINGS)
    return next(filter(None, stated), [])


def spacing(dataset: Any) -> dict[str, float]:
    if not (sizes := _pixel_sizes(dataset)):
        return {}
    depth = _slice_step(dataset)
    return dict(zip("YX", sizes[0].tolist(), strict=True)) | ({"Z": depth} if depth else {})


def frame_positions(dataset: Any) -> np.ndarray:
    """The first pixel of the frames in the patient: of all, of the first two, or of the first."""
    if own := frame_holders(dataset, "ImagePositionPatient"):
        return np.array([part.ImagePositionPatient for part in own], float)
    first, across = numbers(dataset, "ImagePositionPatient")[:1], normal(dataset)
    if not len(first) or across is None:
        return first
    offsets = numbers(dataset, "GridFrameOffsetVector").ravel()
    if not len(offsets):
        offsets = np.array([0, *numbers(dataset, "SpacingBetweenSlices")[:1]])
    return first + np.outer(offsets - offsets[0], across)


def affine(dataset: Any, positions: np.ndarray) -> np.ndarray | None:
    """From (column, row, slice) to RAS millimetres, if slices at `positions` form a grid."""
    directions, sizes = numbers(dataset, "ImageOrientationPatient"), _pixel_sizes(dataset)
    if not (_all_parallel(directions) and sizes and len(positions)):
        return None
    if len(positions) == 1:
        step = np.cross(*directions[0].reshape(2, 3)) * [*numbers(dataset, "SliceThickness"), 1][0]
    elif even_step(positions):
        step = (positions[-1] - positions[0]) / (len(positions) - 1)
    else:
        return None
    matrix = np.eye(4)
    matrix[:3] = np.c_[directions[0].reshape(2, 3).T * sizes[0][::-1], step, positions[0]]
    return _TO_RAS @ matrix


def describe(dataset: Any, raster: Raster) -> None:
    """Give a new data set the raster's spacing."""
    if raster.sizes["T"] > 1:
        dataset.FrameTime = None
    printed = raster.unit == "inch" or raster.format in ("PNG", "BMP")  # paper measures nothing
    if not printed and (gain := units.factor(raster.unit, "mm")):
        if {*"YX"} <= raster.spacing.keys():
            put(dataset, "PixelSpacing", [raster.spacing[axis] * gain for axis in "YX"])
        if "Z" in raster.spacing:
            put(dataset, "SpacingBetweenSlices", raster.spacing["Z"] * gain)


def follow(dataset: Any, y: Move, x: Move) -> None:
    if sizes := _pixel_sizes(dataset):
        shifts = [size[::-1] * (x.first, y.first) for size in sizes]
        for position, orientation in POSITIONS.items():
            _shift(dataset, position, numbers(dataset, orientation), shifts)
    for size in numbers(dataset, "ImagePlanePixelSpacing"):
        directions = np.array([dataset.get("RTImageOrientation") or _RT_DIRECTIONS], float)
        _shift(dataset, "RTImagePosition", directions, [size[::-1] * (x.first, y.first)])
    for name in _SPACINGS:
        change(dataset, name, lambda size: size * (y.step, x.step))
    if x.step != y.step and (dataset.get("PixelAspectRatio") or not sizes):
        down, across = np.array(dataset.get("PixelAspectRatio") or (1, 1), float) * (y.step, x.step)
        put(dataset, "PixelAspectRatio", [10_000 * down / across, 10_000])


def _shift(dataset: Any, keyword: str, directions: np.ndarray, shifts: list[np.ndarray]) -> None:
    """Move each position along its own rows and columns, or along those that all share."""
    for number, part in enumerate(holders(dataset, keyword) if len(directions) else ()):
        axes = directions[min(number, len(directions) - 1)].reshape(2, 3)
        offset, old = (
            shifts[min(number, len(shifts) - 1)] @ axes,
            np.array(part.get(keyword), float),
        )
        put(part, keyword, old + offset[: len(old)])
