"""OME-TIFF: the XML is kept, and its account of the pixels brought up to date."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ... import units
from ...raster import Microscope, Move, Raster

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_TYPES = {"float32": "float", "float64": "double"}
_IMMERSIONS = {"Oil": 1.515, "Water": 1.333, "WaterDipping": 1.333, "Glycerol": 1.47, "Air": 1.0}


def read(raster: Raster, xml: str) -> Raster:
    root, pixels = _parse(xml)
    sizes = {
        axis: (float(size), units.standard(pixels.get(f"PhysicalSize{axis}Unit", "µm")))
        for axis in "XYZ"
        if float(size := pixels.get(f"PhysicalSize{axis}", 0)) > 0
    }
    metadata = {**raster.metadata, "ome": xml}
    raster = replace(raster, metadata=metadata, microscope=_microscope(root, pixels))
    if not sizes:
        return raster
    unit = next(iter(sizes.values()))[1]
    spacing = {axis: size * (units.factor(own, unit) or 1) for axis, (size, own) in sizes.items()}
    return replace(raster, spacing=spacing, unit=unit)


def _microscope(root: "Element", pixels: "Element") -> Microscope | None:
    used = next((e.attrib for e in root.findall("{*}Image/{*}ObjectiveSettings")), {})
    objectives = [e.attrib for e in root.findall("{*}Instrument/{*}Objective")]
    named = [objective for objective in objectives if objective.get("ID") == used.get("ID")]
    objective = next(iter(named or (objectives if len(objectives) == 1 else ())), {})
    channels = [e.attrib for e in pixels.findall("{*}Channel")]
    modes = [channel["AcquisitionMode"] for channel in channels if "AcquisitionMode" in channel]
    found = Microscope(
        na=_positive(objective.get("LensNA")),
        immersion=_positive(used.get("RefractiveIndex"))
        or _IMMERSIONS.get(objective.get("Immersion", "")),
        confocal=any("Confocal" in mode for mode in modes) if {*modes} - {"Other"} else None,
        emission=_wavelengths(channels, "EmissionWavelength"),
        excitation=_wavelengths(channels, "ExcitationWavelength"),
    )
    return None if found == Microscope() else found


def _wavelengths(channels: list[dict[str, str]], name: str) -> tuple[float | None, ...]:
    nanometres: list[float | None] = []
    for channel in channels:
        length, gain = _positive(channel.get(name)), units.factor(channel.get(f"{name}Unit"), "nm")
        nanometres += [length and length * (gain or 1)] * int(channel.get("SamplesPerPixel", 1))
    return tuple(nanometres) if any(nanometres) else ()


def _positive(text: str | None) -> float | None:
    return float(text) if text and float(text) > 0 else None


def follow(xml: str, moves: Mapping[str, Move]) -> str:
    """Drop what was drawn on the old pixels, and shorten the time between frames."""
    root, pixels = _parse(xml)
    for parent in (root, *root.findall("{*}Image")):
        _remove(parent, "ROI", "ROIRef")
    if interval := pixels.get("TimeIncrement"):
        pixels.set("TimeIncrement", repr(float(interval) * moves["T"].step))
    return _text(root)


def can_hold(raster: Raster) -> bool:
    return raster.dtype.name not in ("int64", "uint64", "float16")


def options(raster: Raster, axes: str) -> dict[str, Any]:
    sizes, xml = raster.sizes, raster.metadata.get("ome")
    root, pixels = _parse(xml) if xml else (None, None)
    alike = pixels is not None and int(pixels.get("SizeC", 1)) == sizes["C"]
    if root is None or pixels is None or not alike or _shares_pages(pixels) != ("S" in axes):
        metadata = {"axes": axes, **_physical_sizes(raster, {})}
        return {"ome": True, "description": None, "metadata": metadata}
    stack = [axis for axis in reversed(axes) if axis in "TZC"]
    order = "XY" + "".join(stack + [axis for axis in "CZT" if axis not in stack])
    if any(int(pixels.get(f"Size{axis}", 1)) != sizes[axis] for axis in "TZ"):
        _remove(pixels, "Plane")
    pixels.attrib |= {f"Size{axis}": str(size) for axis, size in sizes.items()}
    pixels.attrib |= _physical_sizes(raster, pixels.attrib)
    if pixels.get("Type") != (kind := _TYPES.get(raster.dtype.name, raster.dtype.name)):
        pixels.attrib.pop("SignificantBits", None)
    pixels.attrib |= {"Type": kind, "DimensionOrder": order, "BigEndian": "false"}
    root.attrib.pop("UUID", None)
    _remove(pixels, "TiffData")
    planes = sizes["T"] * sizes["Z"] * (1 if "S" in axes else sizes["C"])
    tag = pixels.tag.removesuffix("Pixels") + "TiffData"
    data = pixels.makeelement(tag, {"IFD": "0", "PlaneCount": str(planes)})
    pixels.insert(len(pixels.findall("{*}Channel")), data)
    return {"description": _text(root).encode(), "metadata": None}


def _physical_sizes(raster: Raster, old: Mapping[str, str]) -> dict[str, str]:
    """Each voxel side, in the unit that it had before."""
    sizes: dict[str, str] = {}
    length = units.factor(raster.unit, "µm") is not None
    for axis, step in raster.spacing.items():
        name = f"PhysicalSize{axis}"
        if name in old:
            unit = old.get(f"{name}Unit", "µm")
        elif length:
            unit = "in" if raster.unit == "inch" else str(units.standard(raster.unit))
        else:
            unit = "pixel"
        sizes |= {
            name: repr(float(step * (units.factor(raster.unit, unit) or 1))),
            f"{name}Unit": unit,
        }
    return sizes


def _shares_pages(pixels: "Element") -> bool:
    return any(int(c.get("SamplesPerPixel", 1)) > 1 for c in pixels.findall("{*}Channel"))


def _parse(xml: str) -> tuple["Element", "Element"]:
    from xml.etree import ElementTree

    root = ElementTree.fromstring(xml)
    return root, root.findall("{*}Image/{*}Pixels")[0]


def _remove(parent: "Element", *names: str) -> None:
    parent[:] = [child for child in parent if child.tag.rpartition("}")[2] not in names]


def _text(root: "Element") -> str:
    """Readers look for a bare `OME` element, so its namespace is made the default one."""
    from xml.etree import ElementTree

    namespace, brace, _ = root.tag.rpartition("}")
    for element in root.iter():
        element.tag = element.tag.removeprefix(namespace + brace)
    if brace:
        root.set("xmlns", namespace[1:])
    return '<?xml version="1.0" encoding="UTF-8"?>' + ElementTree.tostring(root, "unicode")
