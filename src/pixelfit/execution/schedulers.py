"""Compute Dask arrays a batch of chunks at a time, here or on a cluster.

A batch bounds the graph that the scheduler holds, and the memory whatever order it works in.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import dask.array as da
import dask.threaded
from dask.callbacks import Callback

from ..runtime.extras import require
from ..runtime.grids import Index
from ..runtime.threads import threads
from ..runtime.tiles import sides_for, split

_log = logging.getLogger("pixelfit")
_CHUNKS_A_THREAD = 16
_CONNECT_SECONDS = 10


class Local:
    """Dask's own scheduler, on threads of this process."""

    def __init__(self, pool: ThreadPoolExecutor, count: int) -> None:
        self._pool, self.count = pool, count

    def check_shared(self, paths: list[Path]) -> None:
        """Threads see what their process sees."""

    def value(self, task: Any) -> Any:
        alone = len(task.dask.layers) == 1  # then it runs here, and has the pool to itself
        return task.compute(scheduler="sync" if alone else "threads", pool=self._pool)

    def run(self, batches: Iterable[tuple[dict, list]], done: Callable[[], object]) -> None:
        for graph, keys in batches:
            wanted = set(keys)
            with Callback(posttask=lambda key, *_, wanted=wanted: key in wanted and done()):
                dask.threaded.get(graph, keys, pool=self._pool)


class Cluster:
    """A running `dask scheduler` and its workers."""

    def __init__(self, client: Any) -> None:
        self.client = client

    @property
    def count(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    def check_shared(self, paths: list[Path]) -> None:
        """Workers read and write files themselves, so they must find them under the same names."""
        if not self.client.nthreads():
            _log.warning("waiting for a worker to join %s", self.client.scheduler.address)
            self.client.wait_for_workers(1)
        for path in paths:
            for worker, found in self.client.run(os.path.exists, str(path)).items():
                if not found:
                    raise ValueError(f"worker {worker} cannot see {path}; it needs a shared folder")

    def value(self, task: Any) -> Any:
        return task.compute(scheduler=self.client)

    def run(self, batches: Iterable[tuple[dict, list]], done: Callable[[], object]) -> None:
        running = require("distributed", "large").as_completed(loop=self.client.loop)

        def finish(leaving: int) -> None:
            while running.count() > leaving:
                next(running).result()
                done()

        for graph, keys in batches:
            running.update(self.client.get(graph, keys, sync=False))
            finish(leaving=2 * self.count)  # the next batch arrives before any worker is idle
        finish(leaving=0)


Runner = Local | Cluster


@contextmanager
def runner_for(scheduler: str | None, workers: int) -> Iterator[Runner]:
    if scheduler is None:
        with threads(workers) as pool:
            yield Local(pool, workers)
        return
    distributed = require("distributed", "large")
    try:
        # A client that fails on a malformed address hangs while it is being collected.
        distributed.comm.addressing.resolve_address(scheduler)
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"no Dask scheduler answers at {scheduler}; give the address that `dask scheduler` "
            "prints, such as tcp://host:8786"
        ) from error
    with client:
        try:
            yield Cluster(client)
        except distributed.KilledWorker as error:
            raise OSError("workers keep dying on one chunk; they may need more memory") from error
        except CancelledError as error:
            raise ConnectionError(f"the scheduler at {scheduler} dropped the job") from error


def compute_chunks(
    runner: Runner, array: da.Array, wanted: set[Index], done: Callable[[], object]
) -> None:
    """Run the tasks of the `wanted` chunks for their effects, calling `done` after each."""

    def batches() -> Iterator[tuple[dict, list]]:
        for indices in _boxes(array.numblocks, _CHUNKS_A_THREAD * runner.count):
            if keys := [(array.name, *index) for index in indices if index in wanted]:
                # Not fused, so that neighbouring batches agree on the tasks that they share.
                yield dict(array.dask.cull(keys)), keys

    runner.run(batches(), done)


def _boxes(counts: Sequence[int], volume: int) -> Iterator[Iterable[Index]]:
    """Compact groups of chunks, because each group reads its neighbours for their margins."""
    for box in split(counts, sides_for(counts, volume)):
        yield product(*(range(part.start, part.stop) for part in box))
