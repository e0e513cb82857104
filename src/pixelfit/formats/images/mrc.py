"""MRC and CCP4 maps, from electron microscopy. Lengths are in ångströms."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.nodata import with_nodata
from .. import units
from ..raster import Move, Raster
from ..registry import Format, check_claim, room_in
from ..values import native

_HEADER = 1024
_STACK_OF_IMAGES, _STACK_OF_VOLUMES = 0, 401  # space groups
_IMOD, _IMOD_STAMP = slice(152, 160), 1146047817  # then flags, whose lowest bit means signed bytes
_KEPT = (
    "nxstart",
    "nystart",
    "nzstart",
    "cellb",
    "mapc",
    "mapr",
    "maps",
    "origin",
    "label",
    "nlabl",
)
_STARTS, _ORDER = _KEPT[:3], _KEPT[4:7]
_SYMMETRY = (b"CCP4", b"MRCO")  # the kinds of extended header that do not describe the pixels


def read(path: Path) -> Raster:
    import mrcfile

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of stamps that older programs leave out
        with mrcfile.open(path, permissive=True, header_only=True) as file:
            header = file.header.copy()
        shape = mrcfile.utils.data_shape_from_header(header)
        dtype = mrcfile.utils.data_dtype_from_header(header)
        check_claim(shape, dtype, room_in(path) - _HEADER - int(header.nsymbt))
        with mrcfile.open(path, permissive=True) as file:
            pixels, extended = file.data, file.extended_header
    if pixels is None:
        raise ValueError("it is truncated or damaged")
    stamp, flags = np.frombuffer(header.tobytes()[_IMOD], header.mode.dtype)
    if pixels.dtype == np.int8 and stamp == _IMOD_STAMP and not flags & 1:
        pixels = pixels.view(np.uint8)
    axes = "TYX" if pixels.ndim == 3 and header.ispg == _STACK_OF_IMAGES else "TZYX"[-pixels.ndim :]
    voxel = _voxel_size(header)
    spacing = {
        a: voxel[name] for a, name in _cell_axes(header).items() if voxel[name] and a in axes
    }
    placed = any(header.origin.item()) or any(header[start] for start in _STARTS)
    return Raster(
        native(pixels).copy(),
        axes,
        spacing=spacing,
        unit="Å" if spacing else None,
        metadata={"mrc": header, "mrc_extended": extended, "placed": placed},
    )


def _cell_axes(header: Any) -> dict[str, str]:
    """The axis of the cell along which each of the columns, rows and sections run."""
    order = [int(header[name]) - 1 for name in _ORDER]
    names = ["xyz"[number] for number in order] if sorted(order) == [0, 1, 2] else "xyz"
    return dict(zip("XYZ", names, strict=True))


def _voxel_size(header: Any) -> dict[str, float]:
    return {
        name: float(header.cella[name]) / count if (count := int(header[f"m{name}"])) > 0 else 0.0
        for name in "xyz"
    }


def write(path: Path, raster: Raster) -> None:
    import mrcfile

    sizes, old = raster.sizes, raster.metadata.get("mrc")
    axes = "".join(axis for axis in "TZ" if sizes[axis] > 1) + "YX"
    pixels = native(with_nodata(raster.arranged(axes), None))
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with mrcfile.new(path, compression=compression) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # that NaN spoils the statistics
        file.set_data(pixels.astype(np.float32) if pixels.dtype == np.float64 else pixels)
        if axes == "TYX":
            file.set_image_stack()
        if old is not None:
            _carry_over(old, raster.metadata["mrc_extended"], file)
        gain = units.factor(raster.unit, "Å") or 0
        voxel = _voxel_size(old) if old is not None else dict.fromkeys("xyz", 0.0)
        names = _cell_axes(file.header)
        voxel |= {names[axis]: step * gain for axis, step in raster.spacing.items()}
        file.voxel_size = tuple(voxel.values())
        for line in raster.history[: len(file.header.label) - int(file.header.nlabl)]:
            file.header.label[file.header.nlabl] = line.encode("ascii", "replace")
            file.header.nlabl += 1


def _carry_over(old: Any, extended: np.ndarray | None, file: Any) -> None:
    header = file.header
    for name in _KEPT:
        header[name] = old[name]
    if sorted(int(old[name]) for name in _ORDER) != [1, 2, 3]:
        header.mapc, header.mapr, header.maps = 1, 2, 3
    header.nlabl = np.clip(old.nlabl, 0, len(old.label))
    header.mx, header.my = max(old.mx, 1), max(old.my, 1)
    if file.is_volume() and _STACK_OF_IMAGES < old.ispg < _STACK_OF_VOLUMES:
        header.ispg, header.mz = old.ispg, max(old.mz, 1)
    if extended is not None and extended.size:
        file.set_extended_header(extended)
        header.exttyp = old.exttyp
        header.extra2 = old.extra2.tobytes()[:20].ljust(old.extra2.nbytes, b"\0")  # its layout


def follow(raster: Raster, moves: Mapping[str, Move]) -> dict[str, Any]:
    """The first voxel lies at the origin if there is one, and else at the start indices."""
    old, voxel = raster.metadata["mrc"], _voxel_size(raster.metadata["mrc"])
    header, names = old.copy(), _cell_axes(old)
    by_index = not any(old.origin.item())
    starts = {
        axis: (int(old[start]) + by_index * moves[axis].first) / moves[axis].step
        for axis, start in zip("XYZ", _STARTS, strict=True)
    }
    needs_origin = by_index and any(abs(start - round(start)) > 1e-6 for start in starts.values())
    for (axis, name), start in zip(names.items(), _STARTS, strict=True):
        move = moves[axis]
        header[start] = 0 if needs_origin else round(starts[axis])
        if needs_origin or not by_index:
            header.origin[name] += (by_index * int(old[start]) + move.first) * voxel[name]
        header[f"m{name}"] = round(int(old[f"m{name}"]) / move.step)
        header.cella[name] = voxel[name] * move.step * int(header[f"m{name}"])
    holds_symmetry = old.exttyp.item() in _SYMMETRY or old.ispg > 1
    return {"mrc": header} | ({} if holds_symmetry else {"mrc_extended": None})


def objection(raster: Raster) -> str | None:
    if raster.sizes["C"] > 1:
        return f"{raster.sizes['C']} channels"
    if raster.dtype.kind != "f" and raster.dtype.itemsize > 2:
        return f"{raster.dtype.name} values"
    return None


FORMAT = Format(
    "MRC",
    (".mrc", ".mrcs", ".map", ".ccp4", ".rec", ".st", ".ali", ".mrc.gz", ".map.gz"),
    rb".{208}MAP[ \0]|.{64}(?:[\1-\3]\0\0\0){3}",  # older files have only the order of the axes
    read,
    write,
    objection,
    follow,
    needs=("mrcfile", "mrc"),
)
