"""Where a DICOM image's pixels lie in the patient, in classic and in enhanced data sets."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from ... import units
from ...raster import Move, Raster

_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")


def holders(dataset: Any, keyword: str) -> list[Any]:
    """The data set itself, and the items of its functional groups, that have this attribute."""
    groups = [group for name in _GROUPS for group in dataset.get(name) or ()]
    macros = (
        macro for group in groups for macro in group if macro.VR == "SQ" and not macro.is_private
    )
    items = [item for macro in macros for item in macro.value]
    return [part for part in (dataset, *items) if part.get(keyword) is not None]


def _values(dataset: Any, keyword: str) -> np.ndarray:
    return np.array([part.get(keyword) for part in holders(dataset, keyword)], float)


def _slice_step(dataset: Any) -> float | None:
    """The distance between frames, if they are evenly spaced slices."""
    places = _values(dataset, "ImagePositionPatient")
    if "GridFrameOffsetVector" in dataset:
        places = np.array(dataset.GridFrameOffsetVector, float).reshape(-1, 1)
    if len(places) < 2:
        stated = [*_values(dataset, "SpacingBetweenSlices"), 0]
        return abs(float(stated[0])) or None
    steps = np.diff(places, axis=0)
    step = float(np.linalg.norm(steps[0]))
    return step if step and np.allclose(steps, steps[0], rtol=0, atol=0.05 * step) else None


def frame_axis(dataset: Any) -> str:
    timed = any(name in dataset for name in ("FrameTime", "FrameTimeVector", "CineRate"))
    placed = len(holders(dataset, "ImagePositionPatient")) > 1
    return "T" if timed or (placed and not _slice_step(dataset)) else "Z"


def spacing(dataset: Any) -> dict[str, float]:
    plane = [pair for name in _SPACINGS for pair in _values(dataset, name) if np.all(pair > 0)]
    if not plane:
        return {}
    depth = _slice_step(dataset)
    return dict(zip("YX", plane[0].tolist(), strict=True)) | ({"Z": depth} if depth else {})


def describe(dataset: Any, raster: Raster) -> None:
    """Give a new data set the raster's spacing."""
    if raster.sizes["T"] > 1:
        dataset.FrameTime = None
    printed = raster.unit == "inch" or raster.format == "PNG"  # a size on paper measures nothing
    if not printed and (gain := units.factor(raster.unit, "mm")):
        if {*"YX"} <= raster.spacing.keys():
            dataset.PixelSpacing = _decimals(raster.spacing[axis] * gain for axis in "YX")
        if "Z" in raster.spacing:
            dataset.SpacingBetweenSlices = _decimals([raster.spacing["Z"] * gain])


def follow(raster: Raster, moves: Mapping[str, Move]) -> dict[str, Any]:
    dataset, (z, y, x) = deepcopy(raster.metadata["dicom"]), (moves[axis] for axis in "ZYX")
    if z != Move():
        _follow_depth(dataset, z, raster.sizes["Z"])
    if moves["T"] != Move():
        _follow_time(dataset, moves["T"])
    directions = _values(dataset, "ImageOrientationPatient").reshape(-1, 2, 3)
    if len(directions) and raster.spacing:
        shift = np.array([x.first * raster.spacing["X"], y.first * raster.spacing["Y"]])
        for number, part in enumerate(holders(dataset, "ImagePositionPatient")):
            offset = shift @ directions[min(number, len(directions) - 1)]
            part.ImagePositionPatient = _decimals(
                np.array(part.ImagePositionPatient, float) + offset
            )
    for name in _SPACINGS:
        for part in holders(dataset, name):
            setattr(part, name, _decimals(np.array(part.get(name), float) * (y.step, x.step)))
    if dataset.get("PixelAspectRatio") and x.step != y.step:
        down, across = np.array(dataset.PixelAspectRatio, float) * (y.step, x.step)
        dataset.PixelAspectRatio = [round(10_000 * down / across), 10_000]
    for region in dataset.get("SequenceOfUltrasoundRegions") or ():
        _follow_region(region, "X", x)
        _follow_region(region, "Y", y)
    del dataset[0x60000000:0x61000000]  # overlays and shutters are drawn on the old pixels
    del dataset[0x00181600:0x00181625]
    return {"dicom": dataset}


def _follow_depth(dataset: Any, move: Move, count: int) -> None:
    """Each new frame takes the attributes of the nearest old one, and a place of its own."""
    places = move.first + move.step * np.arange(round(count / move.step))
    positions = _values(dataset, "ImagePositionPatient")
    if groups := dataset.get("PerFrameFunctionalGroupsSequence"):
        nearest = np.clip(np.rint(places), 0, count - 1).astype(int)
        dataset.PerFrameFunctionalGroupsSequence = [deepcopy(groups[n]) for n in nearest]
    if len(positions) == count:
        step = (positions[-1] - positions[0]) / (count - 1)
        for part, place in zip(holders(dataset, "ImagePositionPatient"), places, strict=True):
            part.ImagePositionPatient = _decimals(positions[0] + place * step)
    elif (offsets := dataset.get("GridFrameOffsetVector")) and len(positions):
        step = (float(offsets[-1]) - float(offsets[0])) / (count - 1)
        normal = np.cross(*_values(dataset, "ImageOrientationPatient").reshape(2, 3))
        dataset.ImagePositionPatient = _decimals(positions[0] + move.first * step * normal)
        dataset.GridFrameOffsetVector = _decimals((places - move.first) * step)
    for name in ("SpacingBetweenSlices", "SliceThickness"):
        for part in holders(dataset, name):
            setattr(part, name, _decimals([float(part.get(name)) * move.step]))
    for part in holders(dataset, "InStackPositionNumber"):
        part.pop("DimensionIndexValues", None)
    for number, part in enumerate(holders(dataset, "InStackPositionNumber"), 1):
        part.InStackPositionNumber = number


def _follow_time(dataset: Any, move: Move) -> None:
    if "PerFrameFunctionalGroupsSequence" in dataset or "FrameTimeVector" in dataset:
        raise ValueError("frames cannot be added to a DICOM file that describes each one apart")
    if dataset.get("FrameTime"):
        dataset.FrameTime = _decimals([dataset.FrameTime * move.step])
    for name in ("CineRate", "RecommendedDisplayFrameRate"):
        if dataset.get(name):
            setattr(dataset, name, round(dataset.get(name) / move.step))


def _follow_region(region: Any, axis: str, move: Move) -> None:
    """An ultrasound region's bounds and calibration."""
    first, last = f"RegionLocationMin{axis}0", f"RegionLocationMax{axis}1"
    region[first].value = round(region[first].value / move.step)
    region[last].value = round((region[last].value + 1) / move.step) - 1
    region[f"PhysicalDelta{axis}"].value *= move.step
    if (reference := f"ReferencePixel{axis}0") in region:
        region[reference].value = round(region[reference].value / move.step)


def _decimals(values: Iterable[float]) -> list[str]:
    """A decimal string has at most 16 characters."""
    return [f"{value:.10g}" for value in values]
