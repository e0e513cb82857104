"""What the command says besides its results: single lines on standard error."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path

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


def attempted(source: Path, work: Callable[[], object]) -> bool:
    """Work on one file of many. Its notes start with its name, and its failure is one line."""
    _current.subject = source.name
    try:
        work()
    except CancelledError:
        raise
    except Exception as error:
        line = describe(error)
        say(f"pixelfit: {line}" if source.name in line else f"pixelfit: {source}: {line}")
        return False
    finally:
        _current.subject = None
    return True
