"""Progress through the chunks of a long job, with the time that is left."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from .messages import on_terminal, say

# In a log, lines come this far apart at first, then ever more seldom.
_PAUSE_SECONDS = 5


@contextmanager
def meter(label: str, done: int, total: int, quiet: bool) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each chunk: it moves a bar, or in a log writes lines."""
    if quiet:
        yield lambda: None
    elif on_terminal():
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        with Progress(console=console, transient=True, speed_estimate_period=600) as bar:
            task = bar.add_task(label, total=total, completed=done)
            yield lambda: bar.advance(task)
    else:
        yield _Lines(label, done, total)


class _Lines:
    def __init__(self, label: str, done: int, total: int) -> None:
        self.label, self.before, self.done, self.total = label, done, done, total
        self.start, self.due = time.monotonic(), float(_PAUSE_SECONDS)

    def __call__(self) -> None:
        self.done += 1
        elapsed = time.monotonic() - self.start
        if elapsed >= self.due and self.done < self.total:
            self.due = 1.2 * elapsed + _PAUSE_SECONDS
            left = timedelta(
                seconds=round(elapsed * (self.total - self.done) / (self.done - self.before))
            )
            say(f"{self.label}: {self.done:,} of {self.total:,} chunks, about {left} left")
