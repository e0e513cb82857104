"""What comes with a photograph, such as a gain map or a second view, and what an output loses."""

from typing import NamedTuple

from ..raster import Raster

_NAME_COLOURS = ("PNG", "AVIF", "HEIC")  # by the codes of ITU-T H.273
_NO_PROFILE = ("BMP", "GIF", "PNM")
_LIKE_SRGB = ((1, 2), (1, 2, 6, 13))  # primaries and transfer functions; 2 is unspecified


class Attached(NamedTuple):
    """A layer that is stretched over the picture, so that it serves at any size."""

    name: str
    jpeg: bytes | None = None  # None if it cannot be written again
    kind: int = 0  # its attributes in the index of a multi-picture JPEG


def kept_layers(raster: Raster) -> list[Attached]:
    """Those that a JPEG takes along. After `fill` they would still show what was painted out."""
    filled = any(step.startswith("pixelfit fill") for step in raster.history)
    if filled or raster.metadata.get("derived"):
        return []
    return [layer for layer in raster.metadata.get("attached", ()) if layer.jpeg]


def kept_views(raster: Raster) -> list[Raster]:
    """The further views of a stereo photograph that went through the same tasks."""
    views = () if raster.metadata.get("derived") else raster.metadata.get("views", ())
    return [view for view in views if (view.history, view.shape) == (raster.history, raster.shape)]


def lost(raster: Raster, format: str) -> list[str]:
    """The names of what came with the image, and a file of this format will not have."""
    metadata, is_jpeg = raster.metadata, format == "JPEG"
    if metadata.get("derived"):
        return []
    kept = kept_layers(raster) if is_jpeg else []
    names = [layer.name for layer in metadata.get("attached", ()) if layer not in kept]
    if len(metadata.get("views", ())) > len(kept_views(raster) if is_jpeg else ()):
        names.append("other views")
    codes = zip(metadata.get("cicp") or (), _LIKE_SRGB, strict=False)
    if metadata.get("icc"):
        names += ["colour profile"] * (format in _NO_PROFILE)
    elif format not in _NAME_COLOURS and any(code not in usual for code, usual in codes):
        names.append("HDR or wide-gamut colour space")
    return list(dict.fromkeys(names))
