"""The tags that any TIFF may have: resolution, descriptions, the profile, XMP and EXIF."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ... import units
from ...raster import Raster
from .. import _exif, _xmp

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

_DESCRIPTION, _SOFTWARE, _XMP, _IPTC, _ICC = 270, 305, 700, 33723, 34675
_TEXT = (269, _DESCRIPTION, 271, 272, 285, _SOFTWARE, 306, 315, 316, 33432)
_DIRECTORIES = (_exif.CAMERA, _exif.GPS)
_ASCII, _LONG, _UNDEFINED = 2, 4, 7


def read(raster: Raster, tiff: "TiffFile", page: "TiffPage", is_described: bool) -> Raster:
    """`is_described` says that the description belongs to a dialect, which writes its own."""
    texts = {code: raw(tiff, page, code).rstrip(b"\0") for code in _TEXT if code in page.tags}
    if is_described or page.shaped_description == page.description:
        texts.pop(_DESCRIPTION, None)
    if texts.get(_SOFTWARE) == b"tifffile.py":
        del texts[_SOFTWARE]
    blocks = {"icc": _ICC, "xmp": _XMP, "tiff_iptc": _IPTC}
    metadata = {name: raw(tiff, page, code) for name, code in blocks.items() if code in page.tags}
    if texts or any(code in page.tags for code in _DIRECTORIES):
        metadata["exif"] = _as_exif(tiff, page, texts)
    fractions = [page.tags.valueof(c, (1, 1)) for c in (_exif.X_RESOLUTION, _exif.Y_RESOLUTION)]
    measured = _exif.X_RESOLUTION in page.tags
    return replace(
        raster,
        spacing=units.spacing_of(*(part[0] / part[1] if part[1] else 0 for part in fractions)),
        unit=_exif.RESOLUTION_UNITS.get(page.resolutionunit) if measured else None,
        metadata={**raster.metadata, **metadata},
    )


def raw(tiff: "TiffFile", page: "TiffPage", code: int) -> bytes:
    """A tag's bytes, which tifffile would decode and strip."""
    tag = page.tags[code]
    tiff.filehandle.seek(tag.valueoffset)
    return tiff.filehandle.read(tag.valuebytecount)


def _as_exif(tiff: "TiffFile", page: "TiffPage", texts: dict[int, bytes]) -> bytes:
    from PIL.Image import Exif

    exif = Exif()
    exif.update(texts)
    if directories := [code for code in _DIRECTORIES if code in page.tags]:
        whole = Exif()
        whole.bigtiff, whole.endian = tiff.is_bigtiff, tiff.byteorder
        with Path(tiff.filehandle.path).open("rb") as file:
            whole.load_from_fp(file, page.offset)
            for code in directories:
                exif[code] = _exif.as_bytes(whole.get_ifd(code))
                exif[code].pop(_exif.INTEROPERABILITY, None)
    return _exif.serialised(exif)


def options(raster: Raster) -> dict[str, Any]:
    metadata, extra = raster.metadata, list[tuple[Any, ...]]()
    chosen: dict[str, Any] = {
        "iccprofile": metadata.get("icc"),
        "extratags": extra,
        "software": False,
    }
    for code, block in ((_XMP, _xmp.updated(raster)), (_IPTC, metadata.get("tiff_iptc"))):
        if block:
            extra.append((code, _UNDEFINED, len(block), block, True))
    exif = _exif.parse(metadata["exif"]) if metadata.get("exif") else {}
    for code in _TEXT:
        if isinstance(text := exif.get(code), str):
            if name := {_DESCRIPTION: "description", _SOFTWARE: "software"}.get(code):
                chosen[name] = text.encode("latin-1")
            else:
                extra.append((code, _ASCII, 0, text.encode("latin-1"), True))
    # tifffile will not write these pointers, so `finish` renames stand-ins that sort beside them.
    extra += [(code - 1, _LONG, 1, 0, True) for code in _DIRECTORIES if code in exif]
    return chosen | _resolution(raster)


def _resolution(raster: Raster) -> dict[str, Any]:
    if raster.transform is not None or not {*"XY"} <= raster.spacing.keys():
        return {}
    unit = "inch" if raster.unit == "inch" or raster.format == "PNG" else "cm"
    if (physical := units.density(raster, unit)) and max(physical) < 2**32:
        return {"resolution": physical, "resolutionunit": 2 if unit == "inch" else 3}
    return {"resolution": (1 / raster.spacing["X"], 1 / raster.spacing["Y"]), "resolutionunit": 1}


def finish(path: Path, raster: Raster) -> None:
    """Append the camera's and the GPS directory to a file written with `options`."""
    if not raster.metadata.get("exif"):
        return
    from PIL.TiffImagePlugin import ImageFileDirectory_v2
    from tifffile import TiffFile

    exif = _exif.parse(_exif.updated_exif(raster))
    with TiffFile(path) as tiff:
        big, found = tiff.is_bigtiff, tiff.pages.first.tags
        entries = {code: found[code - 1] for code in _DIRECTORIES if code - 1 in found}
    with path.open("rb+") as file:
        for code, entry in entries.items():
            header = b"II+\0\x08\0\0\0" + bytes(8) if big else b"II*\0" + bytes(4)
            directory = ImageFileDirectory_v2(header, group=code)
            directory.update(_exif.as_bytes(exif.get_ifd(code)))
            directory.pop(_exif.INTEROPERABILITY, None)
            end = file.seek(0, os.SEEK_END)
            start = file.seek(end + end % 2)
            file.write(directory.tobytes(start))
            file.seek(entry.offset)
            file.write(code.to_bytes(2, "little") + (16 if big else _LONG).to_bytes(2, "little"))
            file.seek(entry.valueoffset)
            file.write(start.to_bytes(8 if big else 4, "little"))
