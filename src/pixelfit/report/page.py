"""One HTML file that needs nothing else. It holds the values themselves, and paints them."""

import base64
import io
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from PIL import Image

from .display import ColourScale, DisplayRange

_SCRIPTS = ("layers.js", "navigation.js", "choices.js")
_PICTURE_BITS, _MAP_BITS = 20, 10  # significant ones: the rest would only swell the page
_MOST_EDGES = 100_000  # of an outline; more would hide the picture


@dataclass(frozen=True)
class Map:
    """A quantity on (Y, X, C) planes, for each of the pictures that have it."""

    title: str
    scale: ColourScale
    values: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Page:
    title: str
    notes: Sequence[str]
    pictures: dict[str, np.ndarray]  # (Y, X, C); the first opens on the slider's left
    result: str  # the picture that opens on its right
    shown: DisplayRange
    maps: Sequence[Map]
    table: Sequence[Sequence[str]] = ()  # headings, then rows led by a picture's name
    corner: tuple[int, ...] = (0, 0)  # the row and column of the first pixel
    unit: str | None = None
    filled: np.ndarray | None = None  # (Y, X): the pixels to outline
    stills: Mapping[str, Image.Image] = field(default_factory=dict)  # by their captions

    def html(self) -> bytes:
        def asset(name: str) -> str:
            return (files(__package__) / "assets" / name).read_text("utf-8")

        text = Template(asset("viewer.html")).substitute(
            title=escape(self.title),
            notes=escape(" ".join(self.notes)),
            maps="".join(map(_figure, self.maps)),
            table=_table(self.table),
            stills="".join(_still(*pair) for pair in self.stills.items()),
            outline="" if self.filled is None else _outline(self.filled),
            data=json.dumps(self._data()).replace("<", "\\u003c"),
            style=asset("viewer.css"),
            script="\n".join(map(asset, _SCRIPTS)),
        )
        return text.encode("utf-8", "replace")  # a file's name need not be valid Unicode

    def _data(self) -> dict[str, Any]:
        layers = [
            {"name": name, "method": name, **_packed(plane, _PICTURE_BITS, self.shown.low)}
            for name, plane in self.pictures.items()
        ] + [
            {"name": f"{part.title}: {name}", "method": name, "map": number}
            | _packed(plane, _MAP_BITS, 0 * self.shown.low)
            for number, part in enumerate(self.maps)
            for name, plane in part.values.items()
        ]
        return {
            "size": self.pictures[self.result].shape[1::-1],
            "corner": self.corner,
            "result": self.result,
            "given": [name for name in ("input", "truth") if name in self.pictures],
            "unit": self.unit or "in the data's units",
            "channels": self.shown.names,
            "tints": self.shown.tints.tolist(),
            "ranges": np.transpose([self.shown.low, self.shown.high]).tolist(),
            "layers": layers,
            "maps": [
                {
                    "title": part.title,
                    "limits": np.transpose([part.scale.low, part.scale.high]).tolist(),
                    "colours": [list(bytes.fromhex(colour[1:])) for colour in part.scale.colours],
                }
                for part in self.maps
            ],
        }


def _packed(plane: np.ndarray, bits: int, offsets: np.ndarray) -> dict[str, Any]:
    """Each channel as `offset + unit * float32`, with bytes of like weight together, deflated."""
    channels = np.moveaxis(plane, 2, 0).reshape(plane.shape[2], -1)
    known = np.nan_to_num(channels)
    whole = np.array_equal(known, np.rint(known))
    offsets = np.rint(offsets) if whole else offsets
    fractions, powers = np.frexp(channels - offsets[:, None])
    tops = np.minimum(powers.max(axis=1), 1023)
    rounded = np.ldexp(np.rint(np.ldexp(fractions, bits)), powers - bits - tops[:, None])
    shuffled = rounded.astype("<f4").reshape(-1, 1).view(np.uint8).T.tobytes()
    return {
        "offsets": offsets.tolist(),
        "units": np.ldexp(1.0, tops).tolist(),
        "extremes": np.transpose([known.min(axis=1), known.max(axis=1)]).tolist(),
        "values": base64.b64encode(zlib.compress(shuffled, 3)).decode(),
    }


def _outline(mask: np.ndarray) -> str:
    """An SVG path along the pixel edges that part the mask from the rest."""
    across, down = (np.argwhere(np.diff(mask, 1, axis, False, False)) for axis in (0, 1))
    if len(across) + len(down) > _MOST_EDGES:
        return ""
    lines = (("h", across.tolist()), ("v", down.tolist()))
    return "".join(f"M{x} {y}{way}1" for way, edges in lines for y, x in edges)


def _figure(part: Map) -> str:
    colours = ", ".join(part.scale.colours)
    return (
        '<figure class="map"><figcaption><span></span><button>Enlarge</button></figcaption>'
        f'<div class="view" tabindex="0"><canvas role="img" aria-label="{escape(part.title)}">'
        "</canvas><p>None for this picture</p></div>"
        f'<div class="bar" style="background: linear-gradient(to right, {colours})"></div>'
        f'<div class="ticks">{"<span></span>" * 3}</div><p class="notes"></p></figure>'
    )


def _still(caption: str, picture: Image.Image) -> str:
    buffer, caption = io.BytesIO(), escape(caption)
    picture.save(buffer, "PNG", compress_level=3)
    address = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
    return f'<figure><figcaption>{caption}</figcaption><img alt="" src="{address}"></figure>'


def _table(table: Sequence[Sequence[str]]) -> str:
    if not table:
        return ""
    head = "".join(f"<th>{escape(heading)}</th>" for heading in table[0])
    body = "".join(
        f"<tr><th><button>{escape(name)}</button></th>"
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for name, *cells in table[1:]
    )
    return f'<table id="scores"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
