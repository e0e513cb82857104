"""One HTML file that needs nothing else: a slider, maps that pan and zoom with it, and a table."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from string import Template

import numpy as np
from PIL import Image

from .display import ColourScale


@dataclass(frozen=True)
class Map:
    """A 2-D quantity, for each of the pictures that have it."""

    title: str
    scale: ColourScale
    values: dict[str, np.ndarray]


@dataclass(frozen=True)
class Page:
    title: str
    notes: Sequence[str]
    pictures: dict[str, Image.Image]  # the first opens on the slider's left
    result: str  # the picture that opens on its right
    maps: Sequence[Map]
    table: Sequence[Sequence[str]] = field(
        default=()
    )  # headings, then rows led by a picture's name

    def html(self) -> bytes:
        assets = files(__package__) / "assets"
        template, style, script = (
            (assets / f"viewer.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
        )
        data = {
            "size": self.pictures[self.result].size,
            "result": self.result,
            "pictures": [[name, _data_url(picture)] for name, picture in self.pictures.items()],
            "maps": [
                {name: _data_url(part.scale.picture(v)) for name, v in part.values.items()}
                for part in self.maps
            ],
        }
        text = Template(template).substitute(
            title=escape(self.title),
            notes=escape(" ".join(self.notes)),
            maps="".join(map(_figure, self.maps)),
            table=_table(self.table),
            data=json.dumps(data).replace("<", "\\u003c"),
            style=style,
            script=script,
        )
        return text.encode("utf-8", "replace")  # a file's name need not be valid Unicode


def _data_url(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _figure(part: Map) -> str:
    title, colours = escape(part.title), ", ".join(part.scale.colours)
    ticks = "".join(f"<span>{tick}</span>" for tick in part.scale.ticks)
    return (
        f'<figure class="map"><figcaption>{title}</figcaption>'
        f'<div class="view" tabindex="0"><img alt="{title}"><p>None for this picture</p></div>'
        f'<div class="bar" style="background: linear-gradient(to right, {colours})"></div>'
        f'<div class="ticks">{ticks}</div></figure>'
    )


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
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
