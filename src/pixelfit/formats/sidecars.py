"""The files in which GIS programs keep an image's place, gaps and packing, beside the image."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from .atomic import replacing
from .raster import Raster, Transform

_log = logging.getLogger("pixelfit")
_ROLES = {
    "Scale": "scale",
    "Offset": "offset",
    "UnitType": "unittype",
    "Description": "description",
}
_LEGENDS = ("CategoryNames", "GDALRasterAttributeTable")
_COUNTS = ("count", "histogram")  # columns of a legend that count the old pixels
# The terms of a rational camera model in the order of its TIFF tag, as .RPB and _RPC.TXT name them.
_CAMERA = (
    *("errBias|ERR_BIAS", "errRand|ERR_RAND", "lineOffset|LINE_OFF", "sampOffset|SAMP_OFF"),
    *("latOffset|LAT_OFF", "longOffset|LONG_OFF", "heightOffset|HEIGHT_OFF"),
    *(f"{name}_?Scale" for name in ("line", "samp", "lat", "long", "height")),
    *(rf"{a}_?{b}_?Coef(?:F_\d+)?" for a in ("line", "samp") for b in ("Num", "Den")),
)
_CAMERA_TERMS = 92
_IMAGES = (".tif", ".tiff", ".jpg", ".jpeg", ".jp2", ".png", ".bmp", ".gif", ".ntf")


@dataclass(frozen=True)
class Sidecars:
    """As in GDAL, all this overrides the image's own header, except for `world` and `camera`."""

    world: Transform | None = None
    camera: tuple[float, ...] = ()
    mask: Path | None = None  # a TIFF that is 0 in the gaps
    transform: Transform | None = None
    system: str | None = None  # a code or WKT
    control_points: tuple[float, ...] = ()  # column, row, 0, x, y and z of each
    nodata: dict[int, float] = field(default_factory=dict)  # by band, from 0
    notes: tuple[Element, ...] = ()  # as GDAL keeps them inside a TIFF
    palette: np.ndarray | None = None
    legend: tuple[Element, ...] = ()

    @property
    def matter(self) -> bool:
        """Whether they hold more than the statistics that a viewer leaves behind."""
        packs = any(note.get("role") == "scale" for note in self.notes)
        return any((self.world, self.transform, self.mask, self.nodata, self.legend, packs))


def beside(path: Path) -> Sidecars | None:
    found = Sidecars()
    readers = {
        _world_names(path): _with_world,
        _camera_names(path): _with_camera,
        (path.name + ".msk",): lambda found, file: replace(found, mask=file),
        (path.name + ".aux.xml",): _with_auxiliary,
    }
    present = [(file, read) for names, read in readers.items() if (file := _first(path, *names))]
    for file, read in present:
        try:
            found = read(found, file)
        except (ValueError, KeyError, ElementTree.ParseError) as error:
            raise ValueError(f"{file.name} beside it is damaged ({error})") from error
    return found if present else None


def _world_names(path: Path) -> tuple[str, ...]:
    ending = path.suffix.lower()
    return tuple(path.stem + end for end in (f"{ending[:2]}{ending[-1:]}w", f"{ending}w", ".wld"))


def _camera_names(path: Path) -> tuple[str, ...]:
    return path.stem + ".rpb", path.stem + "_rpc.txt"


def _first(path: Path, *names: str) -> Path | None:
    """The first of these files that exists, whichever case its ending has."""
    stem = path.stem
    endings = [name.removeprefix(stem) for name in names]
    cased = (form for e in endings for form in (e, e.upper(), _upper_after(e, path.suffix)))
    return next(filter(Path.is_file, (path.with_name(stem + ending) for ending in cased)), None)


def _upper_after(ending: str, suffix: str) -> str:
    return suffix + ending.removeprefix(suffix).upper()


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def _with_world(found: Sidecars, file: Path) -> Sidecars:
    """A world file places the first pixel's centre. A .prj file may go with it."""
    a, d, b, e, x, y = map(float, _text(file).replace(",", ".").split()[:6])
    projection = _first(file, file.stem + ".prj")
    world = (a, b, x - (a + b) / 2, d, e, y - (d + e) / 2)
    return replace(found, world=world, system=_text(projection) if projection else None)


def _with_camera(found: Sidecars, file: Path) -> Sidecars:
    text, terms = _text(file), list[float]()
    for name in _CAMERA:
        values = re.findall(rf"\b(?:{name})\s*[=:]\s*(\([^)]*|[^\s;]+)", text, re.IGNORECASE)
        numbers = [float(number) for value in values for number in value.lstrip("(").split(",")]
        terms += numbers or ([-1.0] if name.startswith("err") else [])
    if len(terms) != _CAMERA_TERMS:
        raise ValueError("it lacks terms of the camera model")
    return replace(found, camera=tuple(terms))


def _with_auxiliary(found: Sidecars, file: Path) -> Sidecars:
    root = ElementTree.fromstring(_text(file) or "<PAMDataset/>")
    if text := root.findtext("GeoTransform"):
        c, a, b, f, d, e = map(float, text.split(","))
        found = replace(found, transform=(a, b, c, d, e, f))
    points = root.findall("GCPList/GCP")
    terms = ("Pixel", "Line", "", "X", "Y", "Z")
    system = (
        root.findtext("SRS")
        or next((entry.get("Projection") for entry in root.findall("GCPList")), None)
        or root.findtext("Metadata/GeodataXform/SpatialReference/WKT")
    )
    bands = {int(band.attrib["band"]) - 1: band for band in root.findall("PAMRasterBand")}
    first = bands.get(0, Element(""))
    colours = [[int(e.get(f"c{n}", 0)) for n in (1, 2, 3)] for e in first.findall("ColorTable/*")]
    return replace(
        found,
        system=system or found.system,
        control_points=tuple(float(point.get(term, 0)) for point in points for term in terms),
        nodata={n: float(v) for n, band in bands.items() if (v := band.findtext("NoDataValue"))},
        notes=(
            *_notes(root, {}),
            *(i for n in bands for i in _notes(bands[n], {"sample": f"{n}"})),
        ),
        palette=np.array(colours, np.uint16) * np.uint16(257) if colours else None,
        legend=tuple(_uncounted(part) for part in first if part.tag in _LEGENDS),
    )


def _notes(parent: Element, place: dict[str, str]) -> Iterator[Element]:
    entries = [
        ({"name": entry.attrib["key"]}, entry.text)
        for group in parent.findall("Metadata")
        if not group.get("domain")
        for entry in group.findall("MDI")
    ]
    given = {role: parent.findtext(tag) for tag, role in _ROLES.items()}
    if given["scale"] or given["offset"]:  # they override as a pair
        given |= {"scale": given["scale"] or "1", "offset": given["offset"] or "0"}
    entries += [({"name": r.upper(), "role": r}, text) for r, text in given.items() if text]
    for attributes, text in entries:
        item = Element("Item", attributes | place)
        item.text = escape(text or "", quote=False)  # GDAL escapes twice inside a TIFF
        yield item


def _uncounted(legend: Element) -> Element:
    fields = legend.findall("FieldDefn")
    kept = [(column.findtext("Name") or "").lower() not in _COUNTS for column in fields]
    for row in legend.findall("Row"):
        row[:] = [cell for cell, keep in zip(row, kept, strict=False) if keep]
    for number, (column, keep) in enumerate(zip(fields, kept, strict=True)):
        column.set("index", str(sum(kept[:number])))
        if not keep:
            legend.remove(column)
    return legend


@contextmanager
def writing(path: Path, raster: Raster, in_full: bool, overwrite: bool) -> Iterator[None]:
    """Write the sidecars of `path` on entry, and put them in place of the old ones on exit.

    `in_full` is for a picture, which cannot hold a place, gaps or a packing itself.
    """
    auxiliary, texts = _auxiliary(raster, in_full), {}
    if auxiliary.findall("*/*") or auxiliary.findall("SRS"):
        texts[path.name + ".aux.xml"] = ElementTree.tostring(auxiliary, "unicode")
    if in_full and raster.transform:
        a, b, c, d, e, f = raster.transform
        terms = (a, d, b, e, c + (a + b) / 2, f + (d + e) / 2)
        texts[_world_names(path)[0]] = "".join(f"{float(term)!r}\n" for term in terms)
    earlier = [file for file in _left_by(path) if file.name.lower() not in map(str.lower, texts)]
    with ExitStack() as drafts:
        for name, text in texts.items():
            target = _first(path, name) or path.with_name(name)
            draft = drafts.enter_context(replacing(target, overwrite))
            draft.write_text(text, encoding="utf-8")
        yield
    # Readers would apply what an earlier file of this name left behind to the new one.
    for stale in earlier:
        if overwrite:
            stale.unlink(missing_ok=True)
        else:
            _log.warning("%s belongs to an earlier %s; delete it", stale.name, path.name)


def _left_by(path: Path) -> list[Path]:
    """The sidecars that belong to a file of this name, and to no other image."""
    names = [path.name + ending for ending in (".aux.xml", ".msk", ".ovr")]
    namesakes = (_first(path, path.stem + end) for end in _IMAGES if end != path.suffix.lower())
    if path.exists() and not any(namesakes):
        names += [*_world_names(path), *_camera_names(path)]
    return [found for name in names if (found := _first(path, name))]


def _auxiliary(raster: Raster, in_full: bool) -> Element:
    root, count = Element("PAMDataset"), raster.sizes["C"]
    if in_full and (system := raster.wkt or raster.crs):
        SubElement(root, "SRS").text = system
    for number in range(count if in_full else 1):
        band = SubElement(root, "PAMRasterBand", band=str(number + 1))
        if in_full and raster.nodata is not None:
            SubElement(band, "NoDataValue").text = repr(float(raster.nodata))
        if in_full and (storage := raster.storage):
            for tag, values in (("Offset", storage.intercept), ("Scale", storage.slope)):
                SubElement(band, tag).text = repr(float(np.broadcast_to(values, count)[number]))
        if raster.classes and number == 0:
            band.extend(raster.metadata.get("legend", ()))
    return root
