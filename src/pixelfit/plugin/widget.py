"""The widget of a task: choose a layer, preview what is on the screen, then run in a thread."""

import logging
from concurrent.futures import CancelledError
from threading import Event
from typing import Any, ClassVar

import napari
from magicgui.widgets import Container, LineEdit, ProgressBar, PushButton, TextEdit, create_widget
from napari.layers import Image, Labels, Layer
from superqt.utils import create_worker, ensure_main_thread

import pixelfit

from ..runtime.tiles import Region
from . import layers
from .form import fields_for, value_of

_log = logging.getLogger("pixelfit")


class TaskWidget(Container):
    task: ClassVar[str]

    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer, self._cancelled = viewer, Event()
        self._previews: list[Layer] = []
        self._fields = fields_for(getattr(pixelfit, self.task))
        choices = {"choices": lambda _: [a for a in viewer.layers if isinstance(a, Image | Labels)]}
        self._layer: Any = create_widget(annotation=Layer, name="layer", options=choices)
        self._axes = LineEdit(name="axes", tooltip="A letter for each axis, out of T, Z, C, Y, X")
        self._buttons: list[Any] = [PushButton(name=name) for name in ("preview", "run", "cancel")]
        self._bar = ProgressBar(name="progress", value=0, max=100)
        self._notes = TextEdit(name="notes")
        self._notes.read_only, self._notes.max_height = True, 110
        inputs = [self._layer, self._axes, *self._fields]
        super().__init__(widgets=[*inputs, *self._buttons, self._bar, self._notes])
        actions = (lambda: self._start(True), lambda: self._start(False), self._cancelled.set)
        for button, action in zip(self._buttons, actions, strict=True):
            button.clicked.connect(action)
        self._layer.changed.connect(self._suggest_axes)
        self._suggest_axes()
        self._set_running(False)

    def _suggest_axes(self) -> None:
        self._axes.value = "" if self._layer.value is None else layers.axes_of(self._layer.value)

    def _set_running(self, running: bool) -> None:
        for button in self._buttons:
            button.enabled = running == (button.name == "cancel")

    def _start(self, preview: bool) -> None:
        self._notes.value, self._bar.value = "", 0
        if (layer := self._layer.value) is None:
            self._say("Open an image first.")
            return
        region = tuple(slice(0, n) for n in layers.full_size(layer).shape[: layer.ndim])
        keywords = {field.name: value_of(field) for field in self._fields}
        if preview:
            region, keywords["effort"] = layers.visible(layer, self._viewer), "fast"
        self._cancelled.clear()
        self._set_running(True)
        connections: dict[str, Any] = {
            "returned": lambda results: self._show(results, preview),
            "errored": lambda error: self._say(str(error) or "Cancelled."),
            "finished": lambda: self._set_running(False),
        }
        work: tuple = (self._restore, layer, self._axes.value, region, keywords)
        create_worker(*work, _connect=connections, _start_thread=True)

    def _restore(
        self, layer: Layer, axes: str, region: Region, keywords: dict[str, Any]
    ) -> list[layers.LayerData]:
        """In a worker thread. Notes, such as the estimated noise, go to the widget."""
        image = layers.raster_of(layer, axes, region)
        for name, value in keywords.items():
            if isinstance(value, Layer):
                keywords[name] = layers.beside(value, layer, axes, region)
        listener, level = logging.Handler(), _log.level
        vars(listener)["emit"] = lambda record: self._say(record.getMessage())
        _log.addHandler(listener)
        _log.setLevel(logging.INFO)
        try:
            outcome = getattr(pixelfit, self.task)(image, progress=self._advance, **keywords)
        finally:
            _log.removeHandler(listener)
            _log.setLevel(level)
        result, *std = outcome if keywords["return_std"] else [outcome]
        named = [(each, self.task) for each in (result if isinstance(result, list) else [result])]
        named += [(each, f"{self.task} error") for each in std]
        return [
            layers.placed_on(r, f"{layer.name} {word}", layer, axes, region) for r, word in named
        ]

    def _advance(self, share: float) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        ensure_main_thread(setattr)(self._bar, "value", round(100 * share))

    @ensure_main_thread
    def _say(self, note: str) -> None:
        self._notes.value = f"{self._notes.value}\n{note}".strip()

    def _show(self, results: list[layers.LayerData], preview: bool) -> None:
        for old in self._previews:
            if old in self._viewer.layers:
                self._viewer.layers.remove(old)
        added, source = [], self._layer.value
        for pixels, options, kind in results:
            is_error = options["name"].endswith(" error")
            options |= {"name": options["name"] + " preview" * preview, "visible": not is_error}
            if kind == "image" and isinstance(source, Image) and not options["rgb"]:
                look = {"colormap": source.colormap, "contrast_limits": source.contrast_limits}
                options |= {"colormap": "magma"} if is_error else look
            added.append(self._viewer.add_layer(Layer.create(pixels, options, kind)))
        self._previews = added if preview else []


class Denoise(TaskWidget):
    task = "denoise"


class Upscale(TaskWidget):
    task = "upscale"


class Fill(TaskWidget):
    task = "fill"


class Deblur(TaskWidget):
    task = "deblur"


class Fuse(TaskWidget):
    task = "fuse"


class Demosaic(TaskWidget):
    task = "demosaic"
