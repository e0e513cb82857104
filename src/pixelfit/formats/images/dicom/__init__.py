"""DICOM: one file of one or many frames. A result is an uncompressed, derived instance."""

import hashlib
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...raster import Move, Raster, Storage
from ...registry import Format
from .. import _photo
from . import drawings, frames, geometry, pixels, samples, series
from .attributes import PER_FRAME, frame_count, holders, words

_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"  # and .2, .3 and .4 for several frames
_REQUIRED_EVEN_IF_EMPTY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientOrientation"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
    *("SeriesNumber", "InstanceNumber"),
)


def read(path: Path) -> Raster:
    dataset = load(path)
    axis, stored = geometry.frame_axis(dataset), samples.stored(dataset)
    if dataset.original_encoding[1] is False:
        dataset.walk(_to_little_endian)
    if not dataset.file_meta.TransferSyntaxUID.is_compressed:
        drawings.free_overlays(dataset)
    raster = pixels.decode(dataset, stored, axis)
    if (grid := geometry.frame_grid(dataset)) is not None:
        raster = replace(raster, pixels=raster.pixels[grid], axes="TZYXC")
    header = _without_pixels(dataset)
    metadata = {
        **raster.metadata,
        **_described(header),
        "icc": dataset.get("ICCProfile"),
        "inverted": dataset.PhotometricInterpretation == "MONOCHROME1",
    }
    if _is_magnitude(dataset):
        metadata["magnitude"] = True
    spacing = geometry.spacing(dataset)
    return replace(
        raster,
        spacing=spacing,
        unit="mm" if spacing else None,
        classes=dataset.get("SegmentationType") in ("BINARY", "LABELMAP"),
        metadata=metadata,
    )


def load(path: Path, header_only: bool = False) -> Any:
    import pydicom

    # Old files have no preamble.
    dataset = pydicom.dcmread(path, stop_before_pixels=header_only, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        syntax = (
            pydicom.uid.ImplicitVRLittleEndian if implicit else pydicom.uid.ExplicitVRLittleEndian
        )
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def is_image(header: Any) -> bool:
    """False for a report, a plan, an index and their like. A damaged image is still an image."""
    kind = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
    known = kind and kind.keyword and not any(w in kind.keyword for w in ("Image", "Dose"))
    return "Rows" in header or not known


def _to_little_endian(_: Any, element: Any) -> None:
    """pydicom converts numbers, but leaves the words of overlays and tables as they were."""
    if element.VR == "OW" and element.value:
        element.value = np.frombuffer(element.value, ">u2").astype("<u2").tobytes()


def _without_pixels(dataset: Any) -> Any:
    import pydicom

    return pydicom.Dataset({item.tag: item for item in dataset if item.tag.group != 0x7FE0})


def _described(header: Any) -> dict[str, Any]:
    positions, grid = geometry.frame_positions(header), geometry.frame_grid(header)
    is_volume = geometry.frame_axis(header) == "Z" or frame_count(header) == 1
    positions = positions if grid is None else positions[grid[0]]
    affine = geometry.affine(header, positions) if is_volume or grid is not None else None
    return {"dicom": header, "affine": affine}


def _is_magnitude(dataset: Any) -> bool:
    """Whether the file says that it is magnitude MR, with its noise as the scanner left it."""
    restored = re.search(r"pixelfit (?!fill)", dataset.get("DerivationDescription") or "")
    if dataset.get("Modality") != "MR" or restored:
        return False
    if parts := holders(dataset, "ComplexImageComponent"):
        return all(part.ComplexImageComponent == "MAGNITUDE" for part in parts)
    kinds = words(dataset, "ImageType")
    if str(dataset.get("Manufacturer")).startswith("GE") and series.GE_COMPONENT in dataset:
        return kinds[:1] == ["ORIGINAL"] and dataset[series.GE_COMPONENT].value in (0, b"\0\0")
    return any(kind in ("M", "MAG", "MAGNITUDE") or kind.startswith("M_") for kind in kinds[2:])


def write(path: Path, raster: Raster) -> None:
    import pydicom

    inherited = raster.metadata.get("dicom")
    dataset = _secondary_capture(raster) if inherited is None else deepcopy(inherited)
    _mark_derived(dataset, raster, pixels.encode(dataset, raster))
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)


def follow(raster: Raster, moves: Mapping[str, Move]) -> dict[str, Any]:
    t, z, y, x = (moves[axis] for axis in "TZYX")
    if old := raster.metadata.get("series"):
        if t != Move():
            raise ValueError("frames cannot be added in time to a DICOM series")
        new = series.followed(old, raster.sizes["Z"], z)
        for _, header in new:
            geometry.follow(header, y, x)
            drawings.follow(header, Move(), y, x)
        return series.described(new, raster.sizes["Z"] * len(new) // len(old))
    dataset = deepcopy(raster.metadata["dicom"])
    if z != Move():
        frames.follow_depth(dataset, z)
    if t != Move():
        frames.follow_time(dataset, t)
    geometry.follow(dataset, y, x)
    drawings.follow(dataset, t if z == Move() else z, y, x)
    return _described(dataset)


def _secondary_capture(raster: Raster) -> Any:
    import pydicom

    dataset: Any = pydicom.Dataset()
    dataset.update(dict.fromkeys(_REQUIRED_EVEN_IF_EMPTY, ""))
    kind = ".4" if raster.sizes["C"] == 3 else f".{raster.dtype.itemsize + 1}"
    dataset.SOPClassUID = _SECONDARY_CAPTURE + (kind if {*"TZ"} & {*raster.axes} else "")
    dataset.StudyInstanceUID = pydicom.uid.generate_uid()
    dataset.SeriesInstanceUID = pydicom.uid.generate_uid()
    dataset.Modality, dataset.ConversionType = "OT", "WSD"
    if raster.metadata.get("icc") and raster.sizes["C"] == 3:
        dataset.ICCProfile = raster.metadata["icc"]
    geometry.describe(dataset, raster)
    return dataset


def _mark_derived(dataset: Any, raster: Raster, data: bytes) -> None:
    """New identifiers, computed so that the slices of a series, treated alike, stay one series."""
    import pydicom

    if "SOPInstanceUID" in dataset:
        source = pydicom.Dataset()
        source.ReferencedSOPClassUID = dataset.SOPClassUID
        source.ReferencedSOPInstanceUID = dataset.SOPInstanceUID
        dataset.SourceImageSequence = [source]
    shared = [str(dataset.get("SeriesInstanceUID")), "pixelfit", *raster.history]
    content = [str(dataset.get(name)) for name in ("SOPInstanceUID", "InstanceNumber")]
    content.append(hashlib.sha256(data).hexdigest())
    dataset.SeriesInstanceUID = pydicom.uid.generate_uid(entropy_srcs=shared)
    dataset.SOPInstanceUID = pydicom.uid.generate_uid(entropy_srcs=shared + content)
    # Enhanced, nuclear medicine and PET images may only be primary.
    primary = PER_FRAME in dataset or dataset.get("Modality") in ("NM", "PT")
    kind = "PRIMARY" if primary else "SECONDARY"
    dataset.ImageType = ["DERIVED", kind, *words(dataset, "ImageType")[2:]]
    for part in holders(dataset, "FrameType"):
        part.FrameType = ["DERIVED", *words(part, "FrameType")[1:]]
    dataset.DerivationDescription = ("; ".join(raster.history) or "pixelfit")[:1024]


def objection(raster: Raster) -> str | None:
    sizes, own = raster.sizes, raster.format == "DICOM" and raster.storage
    if pixels.has_own_rescales(raster):
        own = Storage(np.dtype(np.int16))
    if raster.metadata.get("series"):
        return "a series in one file (a folder can)"
    header = raster.metadata.get("dicom")
    if sizes["T"] > 1 and sizes["Z"] > 1 and (not header or geometry.frame_grid(header) is None):
        return "time and depth together"
    pixel = np.broadcast_to(own.dtype.type(0) if own else raster.dtype.type(0), raster.shape)
    plane = pixel[tuple(slice(1) if axis in "TZ" else slice(None) for axis in raster.axes)]
    dtypes = ("uint8", "uint16", "int16", *((own.dtype.name,) if own else ()))
    return _photo.objection(replace(raster, pixels=plane), dtypes, 65535, has_alpha=False)


FORMAT = Format(
    "DICOM",
    (".dcm", ".dicom", ".ima"),
    rb".{128}DICM|[\x02\x08]\0[\0\x01\x05\x08]\0(?:[A-Z]{2}|.\0\0\0)",
    read,
    write,
    objection,
    follow,
    marks_gaps=True,
    needs=("pydicom", "dicom"),
)
