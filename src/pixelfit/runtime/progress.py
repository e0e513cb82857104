"""How far a long job has come: a bar on a terminal, or lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

Progress = Callable[[float], object]  # is given the share done

_log = logging.getLogger("pixelfit")
# In a log, lines come this far apart at first, then ever more seldom.
_PAUSE_SECONDS = 5


def is_watched() -> bool:
    """Whether someone at a terminal is reading pixelfit's notes."""
    return sys.stderr.isatty() and _log.isEnabledFor(logging.INFO)


@contextmanager
def reporting(progress: bool | Progress, label: str = "Restoring") -> Iterator[Progress | None]:
    """The user's callback; for True, one that draws a bar on standard error."""
    if progress is not True:
        yield progress or None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, speed_estimate_period=600) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)


@contextmanager
def meter(label: str, before: int, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each chunk. So many were done `before`."""
    start, due, done = time.monotonic(), float(_PAUSE_SECONDS), before

    def advance() -> None:
        nonlocal due, done
        done, elapsed = done + 1, time.monotonic() - start
        if bar:
            bar(done / total)
        elif elapsed >= due and done < total:
            due = 1.2 * elapsed + _PAUSE_SECONDS
            left = timedelta(seconds=round(elapsed * (total - done) / (done - before)))
            _log.info(f"{label}: {done:,} of {total:,} chunks, about {left} left")

    with reporting(is_watched(), label) as bar:
        yield advance


@cache
def announce_compiling() -> None:
    """Explain the wait if kernels are about to be compiled. This imports Numba."""
    from .compile import on_first_compile

    note = "compiling for this machine; later runs skip this"
    on_first_compile(lambda: _log.getChild("compiler").info(note))
