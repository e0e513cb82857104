"""The one owner of Numba's compile options."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import is_jitted
from numpy.typing import DTypeLike

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Everything but the flags that would break tests for NaN and infinity.
    "fastmath": {"contract", "reassoc", "nsz", "arcp", "afn"},
    "no_cfunc_wrapper": True,
}
_FOUNDATIONS = ("compile", "intrinsics", "shuffles", "simd", "target")
_INTERNAL: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True}


class _ForgivingCache(FunctionCache):
    """A file that is damaged, or cannot be written, costs a compilation and nothing more."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):
            super().save_overload(*entry)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial loop that Python calls, and keep it on disk."""
    # Numba watches only the kernel's own file, so the name in its cache must stand for the others.
    files = {str(Path(__file__).with_name(f"{name}.py")) for name in _FOUNDATIONS}
    function.__qualname__ += f"_{sum(map(_checksum, _with_helpers(function, files))):x}"
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _ForgivingCache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a step that only compiled code calls. It counts no references, so cannot allocate."""
    return numba.njit(**_INTERNAL, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `helper` of a few lines, merged into each caller."""
    return numba.njit(forceinline=True, **_INTERNAL, **_OPTIONS)(function)


def plain(array: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
    """A writable array in C order: kernels would compile anew for any other kind."""
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.writeable else array.copy()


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
