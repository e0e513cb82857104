"""The single-frame files of a DICOM series as one volume, and back."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...raster import Move, Raster
from . import frames, geometry, pixels
from .attributes import PER_FRAME, frame_count, words

# Files are slices of one volume only if they agree in these.
_SHARED = (
    *("SeriesInstanceUID", "SOPClassUID", "FrameOfReferenceUID", "Rows", "Columns"),
    *("PhotometricInterpretation", "BitsAllocated", "ComplexImageComponent"),
)
GE_COMPONENT = (0x0043, 0x102F)  # magnitude, phase, real or imaginary
_IN_TIME = ("TemporalPositionIdentifier", "EchoNumbers", "AcquisitionNumber", "InstanceNumber")
_log = logging.getLogger("pixelfit")


class Slice(NamedTuple):
    name: str  # of its file, without the ending
    header: Any


def grouped(headers: Mapping[Path, Any]) -> list[list[list[Path]]]:
    """The files of each image, by time and then by position. One that is no slice is alone."""
    alike: dict[Any, list[list[Path]]] = defaultdict(list)
    images = []
    for path, header in headers.items():
        if not _is_slice(header):
            images.append([[path]])
            continue
        key = (*(str(header.get(name)) for name in _SHARED), *words(header, "ImageType"))
        groups = alike[*key, str(header.get(GE_COMPONENT))]
        group = next((g for g in groups if _parallel(headers[g[0]], header)), None)
        groups.append([path]) if group is None else group.append(path)
    for groups in alike.values():
        for group in groups:
            images += _ordered({path: headers[path] for path in group})
    return sorted(images)


def _is_slice(header: Any) -> bool:
    wanted = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2}
    try:
        placed = all(np.array(header.get(n), float).size == size for n, size in wanted.items())
        return placed and frame_count(header) == 1 and PER_FRAME not in header
    except Exception:  # a damaged header, which reading the file will report
        return False


def _parallel(first: Any, second: Any) -> bool:
    names = ("ImageOrientationPatient", "PixelSpacing")
    return all(np.allclose(first.get(n), second.get(n), rtol=0, atol=1e-3) for n in names)


def _ordered(headers: Mapping[Path, Any]) -> list[list[list[Path]]]:
    """One image if every position comes equally often; else one for each pass over them."""
    paths = sorted(headers, key=lambda path: [float(headers[path].get(n) or 0) for n in _IN_TIME])
    positions = np.array([headers[path].ImagePositionPatient for path in paths], float)
    numbers = geometry.passes(positions, geometry.normal(headers[paths[0]]))
    volumes = [[paths[number] for number in volume] for volume in numbers]
    return [volumes] if len(volumes[-1]) == len(volumes[0]) else [[volume] for volume in volumes]


def stacked(slices: Sequence[tuple[str, Raster]], depth: int) -> Raster:
    """The volume, or the volumes in time, of these slices. Each has its file's name."""
    parts = [part for _, part in slices]
    first, planes = parts[0], [part.arranged("YXC") for part in parts]
    if len({part.storage for part in parts}) > 1:
        whole = pixels.joined(planes, "ZYXC")
    else:
        whole = replace(first, pixels=pixels.stacked(planes), axes="ZYXC", metadata={})
    series = tuple(Slice(name, part.metadata["dicom"]) for name, part in slices)
    positions, spacing = _positions(series[:depth]), dict(first.spacing)
    if depth > 1:
        spacing["Z"] = float(np.median(np.linalg.norm(np.diff(positions, axis=0), axis=1)))
        if not geometry.even_step(positions):
            _log.warning(
                "the slices from %s on are unevenly spaced; is one missing?", series[0].name
            )
    return replace(
        whole,
        pixels=whole.pixels.reshape(-1, depth, *planes[0].shape),
        axes="TZYXC",
        spacing=spacing,
        unit=first.unit,
        format=first.format,
        metadata={**first.metadata, **whole.metadata, **described(series, depth)},
    ).squeezed()


def described(series: Sequence[Slice], depth: int) -> dict[str, Any]:
    first = series[0].header
    affine = geometry.affine(first, _positions(series[:depth]))
    return {"series": tuple(series), "dicom": first, "affine": affine}


def _positions(series: Sequence[Slice]) -> np.ndarray:
    return np.array([part.header.ImagePositionPatient for part in series], float)


def followed(series: Sequence[Slice], depth: int, move: Move) -> list[Slice]:
    """Copies of the slices for a new grid along Z. If there are more, they are numbered anew."""
    if move == Move():
        return deepcopy(list(series))
    old = [part.header for part in series]
    volumes = (old[start : start + depth] for start in range(0, len(old), depth))
    headers = [header for volume in volumes for header in frames.follow_series(volume, move)]
    for number, header in enumerate(headers, 1):
        header.InstanceNumber = number
        for name in {"ImageIndex", "InStackPositionNumber"} & {*header.dir()}:
            count = len(headers) if name == "ImageIndex" else len(headers) * depth // len(old)
            setattr(header, name, (number - 1) % count + 1)
    stem, digits = series[0].name, max(len(str(len(headers))), 4)
    return [Slice(f"{stem}-{h.InstanceNumber:0{digits}}", h) for h in headers]


def slices_of(raster: Raster) -> Iterator[tuple[str, Raster]]:
    """Each slice as an image of its own, with the name for its file."""
    series, volumes = raster.metadata["series"], raster.arranged("TZYXC")
    if len(series) != (count := raster.sizes["T"] * raster.sizes["Z"]):
        raise ValueError(f"the image has {count} slices, and its series describes {len(series)}")
    for (name, header), index in zip(series, np.ndindex(volumes.shape[:2]), strict=True):
        metadata = {**raster.metadata, "series": None, "dicom": header}
        yield name, replace(raster, pixels=volumes[index], axes="YXC", metadata=metadata).squeezed()
