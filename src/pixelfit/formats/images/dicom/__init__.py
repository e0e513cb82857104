"""DICOM: one file of one or many frames. A result is an uncompressed, derived instance."""

import hashlib
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...raster import Raster
from ...registry import Format
from .. import _photo
from . import geometry, pixels

_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"  # and .2, .3 and .4 for several frames
_REQUIRED_EVEN_IF_EMPTY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientOrientation"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
    *("SeriesNumber", "InstanceNumber"),
)


def read(path: Path) -> Raster:
    import pydicom

    dataset = pydicom.dcmread(path, force=True)  # old files have no preamble
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        syntax = (
            pydicom.uid.ImplicitVRLittleEndian if implicit else pydicom.uid.ExplicitVRLittleEndian
        )
        dataset.file_meta.TransferSyntaxUID = syntax
    raster = pixels.decode(dataset, geometry.frame_axis(dataset))
    header = pydicom.Dataset(
        {element.tag: element for element in dataset if element.tag.group != 0x7FE0}
    )
    metadata = {
        "dicom": header,
        "icc": dataset.get("ICCProfile"),
        "inverted": dataset.PhotometricInterpretation == "MONOCHROME1",
    }
    spacing = geometry.spacing(dataset)
    return replace(raster, spacing=spacing, unit="mm" if spacing else None, metadata=metadata)


def write(path: Path, raster: Raster) -> None:
    import pydicom

    inherited = raster.metadata.get("dicom")
    dataset = _secondary_capture(raster) if inherited is None else deepcopy(inherited)
    pixels.encode(dataset, raster)
    _mark_derived(dataset, raster)
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)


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


def _mark_derived(dataset: Any, raster: Raster) -> None:
    """New identifiers, computed so that the slices of a series, treated alike, stay one series."""
    import pydicom

    if "SOPInstanceUID" in dataset:
        source = pydicom.Dataset()
        source.ReferencedSOPClassUID = dataset.SOPClassUID
        source.ReferencedSOPInstanceUID = dataset.SOPInstanceUID
        dataset.SourceImageSequence = [source]
    series = [str(dataset.get("SeriesInstanceUID")), "pixelfit", *raster.history]
    content = [str(dataset.get("SOPInstanceUID")), hashlib.sha256(dataset.PixelData).hexdigest()]
    dataset.SeriesInstanceUID = pydicom.uid.generate_uid(entropy_srcs=series)
    dataset.SOPInstanceUID = pydicom.uid.generate_uid(entropy_srcs=series + content)
    kinds = np.atleast_1d(dataset.get("ImageType") or []).tolist()
    dataset.ImageType = ["DERIVED", "SECONDARY", *kinds[2:]]
    dataset.DerivationDescription = ("; ".join(raster.history) or "pixelfit")[:1024]


def objection(raster: Raster) -> str | None:
    sizes, own = raster.sizes, raster.format == "DICOM" and raster.storage
    if sizes["T"] > 1 and sizes["Z"] > 1:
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
    geometry.follow,
    marks_gaps=True,
    needs=("pydicom", "dicom"),
)
