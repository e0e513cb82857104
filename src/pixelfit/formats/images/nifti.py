"""NIfTI 1 and 2. The file's (i, j, k, t) are X, Y, Z and T: nibabel's array, transposed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.nodata import gaps_of
from .. import units
from ..raster import Move, Raster, Storage
from ..registry import Format, check_claim, room_in
from ..values import native, packed, storage_for, unpacked

_AXES = "XYZTC"
_UNITS = {1: "m", 2: "mm", 3: "µm"}
_LONGEST_IN_NIFTI_1 = 32767
_LABELS = (1002, 1003)  # the intents "label" and "neuroname"


def read(path: Path) -> Raster:
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    proxy, header = image.dataobj, image.header
    check_claim(proxy.shape, proxy.dtype, room_in(path))
    stored, axes = np.ascontiguousarray(proxy.get_unscaled().T), _AXES[: proxy.ndim][::-1]
    steps = zip("XYZ", header.get_zooms(), strict=False)
    fields: dict[str, Any] = {
        "spacing": {axis: float(step) for axis, step in steps if 0 < step < np.inf},
        "unit": _UNITS.get(int(header["xyzt_units"]) & 7),
        "classes": int(header["intent_code"]) in _LABELS,
        "metadata": {"nifti": header},
    }
    if names := stored.dtype.names:
        fields["alpha"] = "straight" if len(names) == 4 else None
        return Raster(stored[..., None].view(np.uint8), axes + "C", "rgb", **fields)
    if (proxy.slope, proxy.inter) == (1, 0):
        return Raster(native(stored), axes, **fields)
    storage = Storage(stored.dtype.newbyteorder("="), float(proxy.slope), float(proxy.inter))
    return Raster(unpacked(stored, storage), axes, storage=storage, **fields)


def write(path: Path, raster: Raster) -> None:
    import nibabel

    header = raster.metadata.get("nifti")
    stored, storage = _stored(raster, 2 if header is None else len(header.get_data_shape()))
    second = isinstance(header, nibabel.Nifti2Header) or max(stored.shape) > _LONGEST_IN_NIFTI_1
    kind = nibabel.Nifti2Image if second else nibabel.Nifti1Image
    if header is None:
        unit = raster.unit if raster.unit in _UNITS.values() else "mm"
        gain = units.factor(raster.unit, unit)
        steps = [raster.spacing[a] * (gain or 1) if a in raster.spacing else 1 for a in "XYZ"]
        image = kind(stored, np.diag([*steps, 1]), dtype=stored.dtype)
        if (affine := raster.metadata.get("affine")) is not None:  # from DICOM
            image.set_sform(affine, "scanner")
            image.set_qform(affine, "scanner", update_affine=False)
        if gain:
            image.header["xyzt_units"] = next(code for code in _UNITS if _UNITS[code] == unit)
    else:
        image = kind(stored, None, header, dtype=stored.dtype)
        if raster.metadata.get("derived"):
            image.header["cal_min"] = image.header["cal_max"] = 0
    labels = int(image.header["intent_code"]) in _LABELS
    if raster.classes != labels or raster.metadata.get("derived"):
        image.header.set_intent("label" if raster.classes else "none")
    image.header.set_slope_inter(storage.slope, storage.intercept)  # or nibabel picks its own
    image.to_filename(path)


def _stored(raster: Raster, least_axes: int) -> tuple[np.ndarray, Storage]:
    """The array in nibabel's order, and its packing."""
    coloured = raster.colour == "rgb" and raster.dtype == np.uint8 and raster.sizes["C"] <= 4
    used = [n for n, axis in enumerate(_AXES[: 4 if coloured else 5], 1) if raster.sizes[axis] > 1]
    axes = _AXES[: max([least_axes, *used])]
    if coloured:
        samples = np.ascontiguousarray(raster.arranged(axes + "C"))
        record = [(name, "u1") for name in "RGBA"[: raster.sizes["C"]]]
        return samples.view(record)[..., 0], Storage(samples.dtype)
    pixels = native(raster.arranged(axes))
    pixels = pixels.astype(np.float32) if pixels.dtype == np.float16 else pixels
    storage = storage_for(raster, pixels)
    if gaps_of(pixels).any():  # only NaN can mark a gap
        storage = Storage(pixels.dtype)
    return packed(pixels, storage._replace(blank=None)), storage


def follow(raster: Raster, moves: Mapping[str, Move]) -> dict[str, Any]:
    old = raster.metadata["nifti"]
    header, to_old = old.copy(), np.eye(4)
    for row, axis in enumerate("XYZ"):
        to_old[row, row], to_old[row, 3] = moves[axis]
    header["pixdim"][1:5] = old["pixdim"][1:5] * [moves[axis].step for axis in "XYZT"]
    if code := int(old["sform_code"]):
        header.set_sform(old.get_sform() @ to_old, code)
    if old["qform_code"]:  # the rotation stays, so only the origin is new
        origin = (old.get_qform() @ to_old)[:3, 3]
        header["qoffset_x"], header["qoffset_y"], header["qoffset_z"] = origin
    slices = old.get_dim_info()[2]
    if moves["XYZ"[2 if slices is None else slices]] != Move():
        for name in ("slice_code", "slice_start", "slice_end", "slice_duration"):
            header[name] = 0
    return {"nifti": header}


FORMAT = Format(
    "NIfTI",
    (".nii", ".nii.gz"),
    rb".{344}n\+1\0|.{4}n\+2\0",
    read,
    write,
    follow=follow,
    needs=("nibabel", "nifti"),
)
