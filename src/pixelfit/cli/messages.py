"""What the command says besides its results: single lines on standard error."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_current = threading.local()


def say(line: str) -> None:
    # File names and headers may hold anything, and a terminal obeys control characters.
    printable = "".join(c if c.isprintable() else " " for c in line)
    sys.stderr.write(printable + "\n")


def describe(error: BaseException) -> str:
    """One line for any error."""
    if isinstance(error, MemoryError):
        return "out of memory; TIFF, .npy and Zarr files can be restored in chunks"
    if isinstance(error, OSError) and error.strerror:
        reason = error.strerror[0].lower() + error.strerror[1:]
        return f"{error.filename}: {reason}" if error.filename else reason
    text = " ".join(str(error).split())
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return text
    return f"unexpected {type(error).__name__}: {text} (PIXELFIT_DEBUG=1 shows where)"


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        subject = getattr(_current, "subject", None)
        say(f"{subject}: {record.getMessage()}" if subject else record.getMessage())


@contextmanager
def showing_notes() -> Iterator[None]:
    """Print the library's notes, and keep other libraries' logs off the screen."""
    ours, root = logging.getLogger("pixelfit"), logging.getLogger()
    notes, silence, level = _Notes(), logging.NullHandler(), ours.level
    ours.addHandler(notes)
    ours.setLevel(logging.INFO)
    root.addHandler(silence)
    try:
        yield
    finally:
        ours.removeHandler(notes)
        ours.setLevel(level)
        root.removeHandler(silence)


def hush() -> None:
    """From here on, print only warnings and errors."""
    logging.getLogger("pixelfit").setLevel(logging.WARNING)


@contextmanager
def about(subject: str | None) -> Iterator[None]:
    """Start this thread's notes with the name of the file that it works on."""
    _current.subject = subject
    try:
        yield
    finally:
        _current.subject = None


@cache
def announce_compiling() -> None:
    """Explain the wait if kernels are about to be compiled. This imports Numba."""
    from ..runtime.compile import on_first_compile

    def announce() -> None:
        if logging.getLogger("pixelfit").isEnabledFor(logging.INFO):
            say("compiling for this machine; later runs skip this")

    on_first_compile(announce)


def on_terminal() -> bool:
    return sys.stderr.isatty()
