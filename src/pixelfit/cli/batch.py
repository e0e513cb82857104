"""Run a task on one file or on many, so that one bad file does not stop the rest."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial
from pathlib import Path

from typer import BadParameter

from ..runtime.machine import available_workers
from ..runtime.threads import parallel_map, threads
from .destinations import Route, batch_routes, is_batch, single_route
from .messages import about, describe, hush, on_terminal, say
from .single import Order, restore

_SMALL = 2**21  # bytes: files up to this size take one core each, side by side
_NAMED = 10


def run(order: Order, inputs: list[Path], places: Route, ending: str | None) -> None:
    """`places` has the names given for the results: files, or for a batch, folders."""
    if order.quiet:
        hush()
    companions = [value for value in order.keywords.values() if isinstance(value, Path)]
    companions += [order.mask] if order.mask else []
    order = replace(order, progress=on_terminal() and not order.quiet)
    if not is_batch(inputs, places.output):
        if ending is not None:
            raise BadParameter(
                "it is for a folder; a file's name gives its format", param_hint="--format"
            )
        restore(order, single_route(places, companions))
        return
    routes = batch_routes(inputs, places, ending, companions)
    for folder in places.targets:
        folder.mkdir(parents=True, exist_ok=True)
    failed = [str(route.source) for route, done in _outcomes(order, routes) if not done]
    summary = f"{len(routes) - len(failed)} of {len(routes)} files written to {places.output}"
    if failed:
        more = f" and {len(failed) - _NAMED} more" if len(failed) > _NAMED else ""
        raise ValueError(f"{summary}; failed: {', '.join(failed[:_NAMED])}{more}")
    if not order.quiet:
        say(summary)


def _outcomes(order: Order, routes: list[Route]) -> Iterator[tuple[Route, bool]]:
    from ..tasks.execute import progress_callback

    with progress_callback(order.progress) as report:
        for done, outcome in enumerate(_attempts(replace(order, progress=False), routes), 1):
            if report:
                report(done / len(routes))
            yield outcome


def _attempts(order: Order, routes: list[Route]) -> Iterator[tuple[Route, bool]]:
    workers = order.workers or available_workers()
    # The first goes alone, to load libraries and kernels once.
    small = {route: None for route in routes[1:] if _is_small(order, route)}
    if len(small) < workers:
        small = {}
    yield from (_attempt(order, route) for route in routes if route not in small)
    with threads(workers):
        yield from parallel_map(partial(_attempt, replace(order, workers=1)), small)


def _is_small(order: Order, route: Route) -> bool:
    in_memory = order.scheduler is None and not order.resume and route.report is None
    return in_memory and route.source.is_file() and route.source.stat().st_size <= _SMALL


def _attempt(order: Order, route: Route) -> tuple[Route, bool]:
    try:
        with about(route.source.name):
            restore(order, route)
    except CancelledError:
        raise
    except Exception as error:
        line = describe(error)
        say(
            f"pixelfit: {line}"
            if route.source.name in line
            else f"pixelfit: {route.source}: {line}"
        )
        return route, False
    return route, True
