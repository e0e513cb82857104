"""The one owner of Numba's compile options."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted
from numpy.typing import DTypeLike

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Everything but the flags that would break tests for NaN and infinity.
    "fastmath": {"contract", "reassoc", "nsz", "arcp", "afn"},
    "no_cfunc_wrapper": True,
}
_INTERNAL: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True}
INLINE: Any = _OPTIONS | _INTERNAL | {"forceinline": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial loop that Python calls, and keep it on disk."""
    # Numba watches only the kernel's own file, so the name in its cache must stand for the others.
    files = {__file__, str(Path(__file__).with_name("simd.py"))}
    function.__qualname__ += f"_{sum(map(_checksum, _with_helpers(function, files))):x}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a step that only compiled code calls. It counts no references, so cannot allocate."""
    return numba.njit(**_INTERNAL, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `helper` of a few lines, merged into each caller."""
    return numba.njit(**INLINE)(function)


def plain(array: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
    """A writable array in C order: kernels would compile anew for any other kind."""
    return np.require(array, dtype, ("C", "W"))


def _with_helpers(function: Callable[..., Any], files: set[str]) -> set[str]:
    """Add the function's file to `files`, and those of all compiled code that it might call."""
    files.add(function.__code__.co_filename)
    for value in list(function.__globals__.values()):
        if is_jitted(value) and value.py_func.__code__.co_filename not in files:
            _with_helpers(value.py_func, files)
    return files


@cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes())


def on_first_compile(notify: Callable[[], object]) -> None:
    """Call `notify` once, when a kernel that is not in the cache starts to compile."""
    pending = [notify]

    class Listener(event.Listener):
        def on_start(self, event: object) -> None:
            while pending:
                pending.pop()()

        def on_end(self, event: object) -> None:
            pass

    event.register("numba:compile", Listener())
