"""Windows of Dask arrays, in graphs that cost nothing until their chunks are asked for.

`map_overlap` cannot serve: it lists every task in advance, ties windows to the input's chunks, and
lets the scheduler read the whole input into memory while the tasks wait for the fitted job.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, product
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.base import clone_key
from dask.core import flatten, get, get_dependencies
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.layers import ArrayBlockwiseDep
from dask.task_spec import DataNode, GraphNode, List, Task, TaskRef

from ..runtime.grids import Grid, Index, edges_of, lengths_of, region_at, shares
from ..runtime.tiles import Region


def rearranged(array: Any, function: Callable[[Any], Any], axes: Sequence[int | None]) -> Any:
    """Apply a transposition that also adds axes (None) or drops some, all of length 1."""
    labels = [array.ndim + place if axis is None else axis for place, axis in enumerate(axes)]
    return da.blockwise(
        function,
        labels,
        array,
        range(array.ndim),
        new_axes={label: 1 for label in labels if label >= array.ndim},
        concatenate=True,
        meta=da.utils.meta_from_array(array, len(labels)),
    )


def windows(array: Any, grid: Grid, after: Delayed | da.Array | None = None) -> da.Array:
    """An array whose chunks are the regions of `grid` in a Dask or NumPy array.

    With `after`, the array is computed afresh, and only once that task is done; or, window by
    window, once that array's chunk is. What `once` made is not computed again.
    """
    like, upstream = da.utils.meta_from_array(array), None
    needed: Any = [] if after is None else [after]
    if isinstance(array, da.Array) and after is None:
        needed.append(array)
    elif isinstance(array, da.Array):
        upstream, shared = _split_at_shared(array)
        needed += shared
    layer = _Windows(array, grid, after, upstream)
    graph = HighLevelGraph.from_collections(layer.name, layer, needed)
    return da.Array(graph, layer.name, lengths_of(grid), meta=like)


def each_chunk(
    label: str, function: Callable[..., Any], grid: Grid, *arguments: Any, like: Any = None
) -> da.Array:
    """`function(region, *arguments)` for each region of `grid`; of arrays it gets one chunk.

    The results are arrays such as `like`, or without it any objects.
    """
    labels = tuple(range(len(grid)))
    pairs = [(part, labels if isinstance(part, da.Array) else None) for part in arguments]
    return da.blockwise(
        function,
        labels,
        *chain((_Regions(grid), labels), *pairs),
        name=_name(label),
        adjust_chunks=dict(enumerate(lengths_of(grid))),
        align_arrays=False,
        meta=np.empty((0,) * len(grid), object) if like is None else like[:, :0],
    )


def once(label: str, function: Callable[..., Any], *arguments: Any) -> Delayed:
    """One task. An argument is another such task, or an array, whose chunks come as a list."""
    inputs = [
        List(*map(TaskRef, flatten(a.__dask_keys__())))
        if isinstance(a, da.Array)
        else TaskRef(a.key)
        for a in arguments
    ]
    name = _name(label)
    layer = _Once({name: Task(name, function, *inputs)})
    return Delayed(name, HighLevelGraph.from_collections(name, layer, arguments))


def finished(value: Any) -> Delayed:
    """What `once` would give, for a task that is done."""
    name = _name("value")
    return Delayed(
        name, HighLevelGraph.from_collections(name, _Once({name: DataNode(name, value)}))
    )


class _Once(MaterializedLayer):
    """Marks a task that every copy of a graph shares."""


def _split_at_shared(array: da.Array) -> tuple[HighLevelGraph, list[Delayed]]:
    """The array's graph down to the tasks that `once` made, and those tasks."""
    graph = array.dask
    shared = {name for name, layer in graph.layers.items() if isinstance(layer, _Once)}
    links = {name: inputs - shared for name, inputs in graph.dependencies.items()}
    own = HighLevelGraph(graph.layers, links).cull_layers(array.__dask_layers__())
    used = shared & set().union(*(graph.dependencies[name] for name in own.layers))
    return own, [Delayed(name, graph.cull_layers([name])) for name in used]


def _name(label: str) -> str:
    return f"{label}-{uuid4().hex}"


class _Regions(ArrayBlockwiseDep):
    def __init__(self, grid: Grid) -> None:
        super().__init__(lengths_of(grid))
        self.grid = grid

    def __getitem__(self, index: Index) -> Region:
        return region_at(self.grid, index)


class _Windows(Layer):
    """Makes the tasks of just the windows that a computation needs."""

    has_legacy_tasks = False

    def __init__(self, array: Any, grid: Grid, after: Any, upstream: Any) -> None:
        super().__init__()
        self.name, self.array, self.grid, self.upstream = _name("window"), array, grid, upstream
        self.by_chunk = isinstance(after, da.Array)
        self.gate: Any = None if after is None else after.name if self.by_chunk else after.key

    def is_materialized(self) -> bool:
        return False

    def get_output_keys(self) -> set:
        return set(product([self.name], *(range(len(parts)) for parts in self.grid)))

    def cull(self, keys: set, all_hlg_keys: Any) -> tuple[Layer, dict]:
        tasks = self._tasks(key for key in keys if isinstance(key, tuple) and key[0] == self.name)
        dependencies = {key: set(task.dependencies) for key, task in tasks.items()}
        return MaterializedLayer(tasks, self.annotations), dependencies

    @cached_property
    def _all_tasks(self) -> dict:
        return self._tasks(self.get_output_keys())

    def __getitem__(self, key: Any) -> Any:
        return self._all_tasks[key]

    def __iter__(self) -> Iterator:
        return iter(self._all_tasks)

    def __len__(self) -> int:
        return len(self._all_tasks)

    def _tasks(self, keys: Iterable[tuple]) -> dict:
        regions = {key: region_at(self.grid, key[1:]) for key in keys}
        if not isinstance(self.array, da.Array):
            return {key: DataNode(key, self.array[region]) for key, region in regions.items()}
        edges = [edges_of(lengths) for lengths in self.array.chunks]
        tasks: dict = {}
        for key, region in regions.items():
            pieces, places = [], []
            for index, part, place in shares(edges, region):
                # A task of its own, so that only the margin travels between workers.
                piece = (f"piece-{self.name}", *key[1:], *index)
                whole = TaskRef((self.array.name, *index))
                tasks[piece] = Task(piece, _cut, whole, part)
                pieces.append(TaskRef(piece))
                places.append(place)
            tasks[key] = Task(key, _assemble, places, *pieces)
        if self.upstream is None or not tasks:
            return tasks
        wanted = {key for task in tasks.values() for key in task.dependencies} - tasks.keys()
        upstream = _as_tasks(dict(self.upstream.cull(wanted)))
        gates = {key: (self.gate, *key[1:]) if self.by_chunk else self.gate for key in regions}
        return _gated_copy(tasks, upstream, gates, self.name)


def _as_tasks(graph: dict) -> dict:
    """The graph with a `Task` for each tuple in Dask's older notation, and without futures."""
    tasks = {}
    for key, node in graph.items():
        if isinstance(node, GraphNode):
            tasks[key] = node
        elif (inputs := list(get_dependencies(graph, key))) == [key]:
            continue  # a cluster holds it already
        elif inputs or isinstance(node, tuple):
            tasks[key] = Task(key, partial(_evaluate, node, inputs), *map(TaskRef, inputs))
        else:
            tasks[key] = DataNode(key, node)
    return tasks


def _evaluate(node: Any, keys: list, *values: Any) -> Any:
    inputs = {key: DataNode(key, value) for key, value in zip(keys, values, strict=True)}
    return get({**inputs, "result": node}, "result")


def _gated_copy(tasks: dict, upstream: dict, gates: dict, seed: str) -> dict:
    """`tasks` with their own copy of `upstream`. Whatever could start at once waits for the gate
    of the first task that needs it.

    `dask.graph_manipulation.bind` would do, but it loses the inputs of slices and rechunks.
    """
    result: dict = {key: node for key, node in upstream.items() if isinstance(node, DataNode)}
    names = {key: clone_key(key, seed) for key in upstream.keys() - result.keys()}
    names |= {key: key for key in tasks}
    graph = upstream | tasks
    for last in sorted(gates):
        pending = [last]
        while pending:
            key = names[old := pending.pop()]
            if key in result:
                continue
            inputs = {name: names[name] for name in graph[old].dependencies if name in names}
            task = graph[old].substitute(inputs, key=key)
            result[key] = task if inputs else Task(key, _first, task, TaskRef(gates[last]))
            pending += inputs
    return result


def _first(value: Any, _gate: object) -> Any:
    return value


def _cut(chunk: np.ndarray, region: Region) -> np.ndarray:
    piece = chunk[region]
    return piece if piece.size == chunk.size else piece.copy()  # a view would hold the whole chunk


def _assemble(places: list[Region], *pieces: np.ndarray) -> np.ndarray:
    if len(pieces) == 1:
        return pieces[0]
    window = np.empty([part.stop for part in places[-1]], pieces[0].dtype)
    if masked := [piece for piece in pieces if isinstance(piece, np.ma.MaskedArray)]:
        window = np.ma.MaskedArray(window, False, fill_value=masked[0].fill_value)
    for place, piece in zip(places, pieces, strict=True):
        window[place] = piece
    return window
