"""A field for each parameter of a public function."""

import inspect
from ast import literal_eval
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, LineEdit, create_widget
from napari.layers import Image, Labels

# The layer or the widget supplies these.
_SUPPLIED = ("channel_axis", "time_axis", "spacing", "workers", "progress")
_LAYERS = {"missing": Labels, "guide": Image}
_STARTS = {"scale": 2, "return_std": True}


def fields_for(task: Callable[..., Any]) -> list[Any]:
    _image, *parameters = inspect.signature(task).parameters.values()
    return [_field(each) for each in parameters if each.name not in _SUPPLIED]


def value_of(field: Any) -> Any:
    """Text is read as a Python value, such as `2`, `(1, 2, 2)` or `None`, or else as a word."""
    if not isinstance(field, LineEdit):
        return field.value
    try:
        return literal_eval(field.value.strip())
    except (ValueError, SyntaxError):
        return field.value.strip()


def _field(parameter: inspect.Parameter) -> Any:
    name, hint = parameter.name, parameter.annotation
    start = _STARTS.get(name, parameter.default)
    if name in _LAYERS:
        return create_widget(annotation=_LAYERS[name], name=name, options={"nullable": True})
    if hint is bool:
        return CheckBox(value=bool(start), name=name)
    literals = [part for part in (hint, *get_args(hint)) if get_origin(part) is Literal]
    words = [word for part in literals for word in get_args(part)]
    if len(words) > 2 and start in words:
        return ComboBox(value=start, choices=words, name=name)
    return LineEdit(value="" if start is parameter.empty else str(start), name=name)
