"""XMP, brought up to date with the pixels. It is edited as text, so that all else stays."""

import re
from collections.abc import Callable
from fractions import Fraction

from .. import units
from ..raster import Raster
from ._framing import Framing

# Pairs along X and Y that count pixels, or pixels to a unit.
_LENGTHS = (
    (b"exif:FocalPlaneXResolution", b"exif:FocalPlaneYResolution"),
    (b"GPano:CroppedAreaImageWidthPixels", b"GPano:CroppedAreaImageHeightPixels"),
    (b"GPano:FullPanoWidthPixels", b"GPano:FullPanoHeightPixels"),
    (b"GPano:CroppedAreaLeftPixels", b"GPano:CroppedAreaTopPixels"),
    (b"drone-dji:CalibratedFocalLength",) * 2,
)
_OPTICAL_CENTRE = (b"drone-dji:CalibratedOpticalCenterX", b"drone-dji:CalibratedOpticalCenterY")
# What speaks of data beside the picture: gain maps, depth maps, clips and overflow of the XMP.
_CLAIMS = rb"G?Container:Directory|hdrgm:\w+|G?Camera:(?:MotionPhoto|MicroVideo)\w*"
_CLAIMS += rb"|xmpNote:HasExtendedXMP"
_NUMBER = rb"(%b(?:\s*=\s*[\"']|>))([-+]?\d+(?:\.\d+|/0*[1-9]\d*)?)(?=[\"'<])"
_EMPTY = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"></rdf:RDF></x:xmpmeta>"""
_DIRECTORY = b"""<rdf:Description rdf:about=""
xmlns:Container="http://ns.google.com/photos/1.0/container/"
xmlns:Item="http://ns.google.com/photos/1.0/container/item/"
xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/"
hdrgm:Version="1.0"><Container:Directory><rdf:Seq>
<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary" Item:Mime="image/jpeg"/>
</rdf:li><rdf:li rdf:parseType="Resource">
<Container:Item Item:Semantic="GainMap" Item:Mime="image/jpeg" Item:Length="%d"/></rdf:li>
</rdf:Seq></Container:Directory></rdf:Description>"""


def updated(raster: Raster) -> bytes:
    """The image's XMP with its present geometry, and with no word of data beside the picture."""
    xmp, framing = raster.metadata.get("xmp") or b"", Framing.of(raster)
    xmp = re.sub(rb"<(%b)(?:\s[^>]*)?>.*?</\1>" % _CLAIMS, b"", xmp, flags=re.DOTALL)
    xmp = re.sub(rb"\s(?:%b)\s*=\s*(?:\"[^\"]*\"|'[^']*')" % _CLAIMS, b"", xmp)
    stated: dict[bytes, float] = {b"tiff:Orientation": 1}
    stated |= dict.fromkeys((b"tiff:ImageWidth", b"exif:PixelXDimension"), raster.sizes["X"])
    stated |= dict.fromkeys((b"tiff:ImageLength", b"exif:PixelYDimension"), raster.sizes["Y"])
    if not framing.is_unchanged:
        if dpi := units.density(raster, "inch"):
            stated |= {b"tiff:XResolution": dpi[0], b"tiff:YResolution": dpi[1]}
            stated[b"tiff:ResolutionUnit"] = 2
        for names in _LENGTHS:
            stated |= _followed(xmp, names, framing.lengths)
        stated |= _followed(xmp, _OPTICAL_CENTRE, framing.point)
    for name, value in stated.items():
        xmp = _with_number(xmp, name, value)
    return xmp


def with_gain_map(xmp: bytes, length: int) -> bytes:
    """The XMP of an Ultra HDR file, whose gain map of `length` bytes follows the picture."""
    before, end, after = (xmp if b"</rdf:RDF>" in xmp else _EMPTY).rpartition(b"</rdf:RDF>")
    return before + _DIRECTORY % length + end + after


def _followed(
    xmp: bytes, names: tuple[bytes, ...], follow: Callable[[float, float], tuple[float, float]]
) -> dict[bytes, float]:
    found = [re.search(_NUMBER % name, xmp) for name in names]
    values = [float(Fraction(match[2].decode())) for match in found if match]
    return dict(zip(names, follow(values[0], values[-1]), strict=True)) if values else {}


def _with_number(xmp: bytes, name: bytes, value: float) -> bytes:
    """A property's new value, spelled like its old one."""

    def respell(match: re.Match[bytes]) -> bytes:
        if b"/" in match[2]:
            return match[1] + b"%d/%d" % Fraction(value).limit_denominator(10**5).as_integer_ratio()
        return match[1] + (b"%f" % value if b"." in match[2] else b"%d" % round(value))

    return re.sub(_NUMBER % name, respell, xmp)
