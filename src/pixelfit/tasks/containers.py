"""Let the tasks take arrays that carry their own axes and geometry."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

Arguments = ParamSpec("Arguments")


def accepts_containers(task: Callable[Arguments, Any]) -> Callable[Arguments, Any]:
    """Hand a `Raster` or an xarray `DataArray` the task, with its other arguments by name."""
    signature = inspect.signature(task)

    @wraps(task)
    def dispatch(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        named = dict(signature.bind(*args, **kwargs).arguments)
        named |= named.pop("options", {})
        image = named.pop("image")
        if hasattr(image, "apply_task"):
            return image.apply_task(dispatch, **named)
        if "xarray" in sys.modules and isinstance(image, sys.modules["xarray"].DataArray):
            from .labelled import apply_to_data_array

            return apply_to_data_array(dispatch, image, **named)
        return task(*args, **kwargs)

    return dispatch
