"""What a DICOM header draws or counts in pixels: overlays, shutters, collimators and regions."""

from functools import partial
from typing import Any

import numpy as np

from ...raster import Move
from .attributes import change, frame_count

_OVERLAYS = range(0x6000, 0x6020, 2)
_ROWS, _COLUMNS, _FRAMES, _ORIGIN, _FIRST_FRAME = 0x10, 0x11, 0x15, 0x50, 0x51
_BITS, _BIT_POSITION, _AREA, _DATA = 0x100, 0x102, 0x1301, 0x3000
_OUTLINES = ("Shutter", "Collimator", "ExposureControlSensingRegion")
_FRAME_NUMBERS = ("RepresentativeFrameNumber", "FrameNumbersOfInterest", "RWavePointer")
_MARKS = (
    *("ReferencePixel{}0", "DopplerSampleVolume{}Position"),
    *("TMLinePosition{}0", "TMLinePosition{}1"),
)


def free_overlays(dataset: Any) -> None:
    """Old files keep an overlay in spare bits of the pixels. Give it data of its own."""
    for group in _OVERLAYS:
        embedded = (group, _BIT_POSITION) in dataset and (group, _DATA) not in dataset
        if embedded and dataset[group, _BITS].value == dataset.BitsAllocated == 16:
            bits = np.frombuffer(dataset.PixelData, "<u2") >> dataset[group, _BIT_POSITION].value
            dataset[group, _BITS].value, dataset[group, _BIT_POSITION].value = 1, 0
            dataset.add_new((group, _DATA), "OW", packed_bits(bits & 1))


def packed_bits(bits: np.ndarray) -> bytes:
    data = np.packbits(bits.ravel(), bitorder="little").tobytes()
    return data + bytes(len(data) % 2)


def follow(dataset: Any, frame: Move, y: Move, x: Move) -> None:
    """`dataset` has its new number of frames already."""
    for group in _OVERLAYS:
        if dataset.get((group, _DATA)) is not None and dataset[group, _DATA].value:
            _follow_overlay(dataset, group, frame, y, x)
    for name in _OUTLINES:
        _follow_outline(dataset, name, y, x)
    for name in (*_FRAME_NUMBERS, "StartTrim", "StopTrim"):
        change(dataset, name, partial(_centre, frame))
    change(dataset, "MaskSubPixelShift", lambda shift: shift / (y.step, x.step))
    for name, move in (("Row", y), ("Column", x)):  # the tiles of a microscope slide
        change(dataset, f"TotalPixelMatrix{name}s", partial(_length, move))
        change(dataset, f"{name}PositionInTotalImagePixelMatrix", partial(_first, move))
    for region in dataset.get("SequenceOfUltrasoundRegions") or ():
        _follow_region(region, "X", x)
        _follow_region(region, "Y", y)


def _centre(move: Move, old: Any) -> Any:
    """A pixel's new number. Here and below, pixels count from 1."""
    return (old - 1 - move.first) / move.step + 1


def _first(move: Move, old: Any) -> Any:
    """The first new pixel whose centre lies in an old one."""
    return np.maximum(np.ceil(_centre(move, old - 0.5) + 1e-6), np.where(old < 1, -np.inf, 1))


def _last(move: Move, old: Any) -> Any:
    return _first(move, old + 1) - 1


def _length(move: Move, old: Any) -> Any:
    return old / move.step


def _follow_outline(dataset: Any, name: str, y: Move, x: Move) -> None:
    def points(pairs: np.ndarray) -> np.ndarray:
        return np.c_[_centre(y, pairs[::2]), _centre(x, pairs[1::2])]

    change(dataset, f"{name}LeftVerticalEdge", partial(_first, x))
    change(dataset, f"{name}RightVerticalEdge", partial(_last, x))
    change(dataset, f"{name}UpperHorizontalEdge", partial(_first, y))
    change(dataset, f"{name}LowerHorizontalEdge", partial(_last, y))
    change(dataset, f"CenterOfCircular{name}", points)
    change(dataset, f"RadiusOfCircular{name}", partial(_length, x))  # counted along a row
    change(dataset, f"VerticesOfThePolygonal{name}", points)


def _follow_overlay(dataset: Any, group: int, frame: Move, y: Move, x: Move) -> None:
    def value(element: int, default: Any) -> Any:
        return (dataset[group, element].value if (group, element) in dataset else None) or default

    shape = [int(value(element, 1)) for element in (_FRAMES, _ROWS, _COLUMNS)]
    data = np.frombuffer(dataset[group, _DATA].value, np.uint8)
    bits = np.unpackbits(data, count=np.prod(shape), bitorder="little").reshape(shape)
    # An overlay that names no frame lies on all of them.
    framed = (group, _FRAMES) in dataset or (group, _FIRST_FRAME) in dataset
    moves, origin = (frame if framed else Move(), y, x), []
    for axis, old in enumerate((int(value(_FIRST_FRAME, 1)), *value(_ORIGIN, (1, 1)))):
        move = moves[axis]
        first, last = int(_first(move, old)), int(_last(move, old + shape[axis] - 1))
        last = max(min(last, frame_count(dataset)), first) if axis == 0 else last
        nearest = np.floor(move.first + move.step * np.arange(first - 1, last) + 0.5) - (old - 1)
        bits = bits.take(nearest.astype(int), axis, mode="clip")
        origin.append(first)
    dataset.add_new((group, _ROWS), "US", bits.shape[1])
    dataset.add_new((group, _COLUMNS), "US", bits.shape[2])
    dataset.add_new((group, _ORIGIN), "SS", origin[1:])
    dataset.add_new((group, _DATA), "OW", packed_bits(bits))
    if framed:
        dataset.add_new((group, _FRAMES), "IS", bits.shape[0])
        dataset.add_new((group, _FIRST_FRAME), "US", origin[0])
    if value(_AREA, None):
        dataset[group, _AREA].value = int(bits.sum())


def _follow_region(region: Any, axis: str, move: Move) -> None:
    """An ultrasound region's bounds, which count from 0, and its calibration."""
    change(region, f"RegionLocationMin{axis}0", lambda old: _first(move, old + 1) - 1)
    change(region, f"RegionLocationMax{axis}1", lambda old: _last(move, old + 1) - 1)
    change(region, f"PhysicalDelta{axis}", lambda delta: delta * move.step)
    for name in _MARKS:
        change(region, name.format(axis), partial(_length, move))
