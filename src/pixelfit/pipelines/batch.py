"""Run a task on many files, so that one bad file does not stop the rest."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ..runtime.machine import available_workers
from ..runtime.progress import reporting
from ..runtime.threads import parallel_map, threads
from .routes import batch_routes
from .task import FileTask, Route

# Restores one file, or says what is wrong with it and returns False.
Attempt = Callable[[FileTask, Route], bool]

_log = logging.getLogger("pixelfit")
_SMALL = 2**21  # bytes: files up to this size take one core each, side by side
_NAMED = 10


def restore_all(
    task: FileTask, inputs: list[Path], folders: Route, ending: str | None, attempt: Attempt
) -> None:
    routes = batch_routes(inputs, folders, ending, list(task.request.paths.values()))
    if task.scheduler or task.resume:  # work in chunks goes file by file
        routes = [part for route in routes for part in route.parts]
    for folder in replace(folders, draws=None).targets:
        folder.mkdir(parents=True, exist_ok=True)
    failed = []
    with reporting(task.request.progress) as report:
        each = replace(task, request=replace(task.request, progress=False))
        for count, (route, done) in enumerate(_attempts(each, routes, attempt), 1):
            failed += [] if done else [str(route.source)]
            if report:
                report(count / len(routes))
    kind = "files or series" if any(route.slices for route in routes) else "files"
    summary = f"{len(routes) - len(failed)} of {len(routes)} {kind} written to {folders.output}"
    if failed:
        more = f" and {len(failed) - _NAMED} more" if len(failed) > _NAMED else ""
        raise ValueError(f"{summary}; failed: {', '.join(failed[:_NAMED])}{more}")
    _log.info("%s", summary)


def _attempts(
    task: FileTask, routes: list[Route], attempt: Attempt
) -> Iterator[tuple[Route, bool]]:
    workers = task.request.workers or available_workers()
    # The first goes alone, to load libraries and kernels once.
    small = {route: None for route in routes[1:] if _is_small(task, route)}
    if len(small) < workers:
        small = {}
    yield from ((route, attempt(task, route)) for route in routes if route not in small)
    serial = replace(task, request=replace(task.request, workers=1))
    with threads(workers):
        yield from parallel_map(lambda route: (route, attempt(serial, route)), small)


def _is_small(task: FileTask, route: Route) -> bool:
    in_memory = task.scheduler is None and not task.resume and route.report is None
    is_one_file = route.source.is_file() and not route.slices
    return in_memory and is_one_file and route.source.stat().st_size <= _SMALL
