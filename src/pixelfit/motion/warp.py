"""The operator of frames that each see one scene through their own motion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..observation.operator import Operator
from ..observation.sampling import Axis, Kernel, Sampling
from ..runtime.filters import Banded, separable
from ..runtime.tiles import Region
from .warping import read, spline, spread

SINGLE = Axis(1, 1, 1, 0)


class Warp(Operator):
    """From a (C, 1, Y, X) scene to the (C, N, y, x) samples of N frames.

    Each frame takes its samples as `sampling` does, but where its (2, y, x) flow has moved them.
    """

    def __init__(self, flows: Sequence[np.ndarray], sampling: Sampling | None = None) -> None:
        self.flows, self._shape = flows, (len(flows), *flows[0].shape[1:])
        sampling = sampling or Sampling.of(self._shape)
        self.sampling = replace(sampling, axes=(SINGLE, *sampling.axes[1:]))
        axes = sampling.axes[1:]
        self._blurs, self._adjoints = zip(
            *(_tabulation(a, sampling.kind) for a in axes), strict=True
        )
        phases = np.array([_phases(axis) for axis in axes], np.float32)[:, None, None]
        grid = np.indices(self._shape[1:], np.float32)
        # The frames lie one below another, as one tall frame.
        places = np.concatenate([phases * (grid + flow) for flow in flows], axis=1)
        self._flow = places - np.indices(places.shape[1:], np.float32)

    @property
    def reach(self) -> tuple[int, ...]:
        return (0, *(int(shift) + 5 for shift in np.abs(self.flows).max(axis=(0, 2, 3))))

    def forward(self, scene: np.ndarray) -> np.ndarray:
        return read(separable(scene, self._blurs), self._flow).reshape(-1, *self._shape)

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        table = np.zeros((len(samples), *(len(blur.first) for blur in self._blurs)), np.float32)
        spread(samples.reshape(len(samples), *self._flow.shape[1:]), self._flow, table)
        return separable(table, self._adjoints)[:, None]

    def span(self, region: Region) -> Region:
        return self.sampling.span((slice(0, 1), *region[1:]))

    def crop(self, region: Region) -> "Warp":
        flows = [flow[(slice(None), *region[1:])] for flow in self.flows[region[0]]]
        return Warp(flows, self.sampling.crop((slice(0, 1), *region[1:])))


def _phases(axis: Axis) -> int:
    """The points for each sample at which the blurred frame is tabulated."""
    return 1 if axis.scale == 1 else 2


@lru_cache(maxsize=64)
def _tabulation(axis: Axis, kind: Kernel) -> tuple[Banded, Banded]:
    """From a line to the spline of what a sample would read at any place; and the adjoint."""
    line, count = np.eye(axis.size, dtype=np.float32), _phases(axis)
    shifted = (replace(axis, origin=axis.origin + i * axis.scale / count) for i in range(count))
    readings = [Sampling(kind, (SINGLE, SINGLE, moved)).forward(line) for moved in shifted]
    matrix = spline(np.stack(readings, axis=-1).reshape(axis.size, 1, -1))[:, 0].T
    matrix[np.abs(matrix) < 1e-4] = 0
    matrix /= matrix.sum(axis=1, keepdims=True)
    return Banded.from_dense(matrix), Banded.from_dense(matrix.T)
