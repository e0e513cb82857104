"""One pool of threads a call, shared by every layer through `parallel_map`."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class _State(threading.local):
    pool: ThreadPoolExecutor | None = None
    workers = 1
    stopped = threading.Event()  # never set: threads of a pool get their own


_state = _State()


@contextmanager
def threads(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Let `parallel_map` use this many threads. An exception, such as Ctrl-C, stops them all."""
    stopped, before = threading.Event(), (_state.pool, _state.workers)
    pool = ThreadPoolExecutor(workers, "pixelfit", setattr, (_state, "stopped", stopped))
    _state.pool, _state.workers = pool if workers > 1 else None, workers
    try:
        yield pool
    finally:
        _state.pool, _state.workers = before
        stopped.set()
        pool.shutdown(cancel_futures=True)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` in order, so that sums do not depend on the number of threads.

    Inside one of the pool's threads it runs serially. Keep items short: Ctrl-C is noticed
    between them.
    """
    pool, items = _state.pool, list(items)
    if pool is None or len(items) == 1:
        for item in items:
            if _state.stopped.is_set():
                raise CancelledError
            yield function(item)
        return
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > 2 * _state.workers:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def parallel_run(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """`parallel_map` for functions that write their results themselves."""
    for _ in parallel_map(function, items):
        pass
