"""Convolution with a point-spread function, assuming nothing about the scene beyond the border."""

from dataclasses import dataclass, field

import numpy as np

from ..runtime.fourier import Transform
from .operator import Operator


@dataclass(frozen=True, eq=False)
class Blur(Operator):
    """Light from outside the frame reaches the sensor, so the scene has a margin."""

    psf: np.ndarray  # (Z, Y, X), odd sides, sums to 1
    _transfers: dict[Transform, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def reach(self) -> tuple[int, ...]:
        return tuple(side // 2 for side in self.psf.shape)

    margin = reach

    def forward(self, scene: np.ndarray) -> np.ndarray:
        transform = Transform.covering(scene.shape[1:], self.reach)
        return self.trim(transform.filter(scene, self._transfer(transform)))

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        scene = np.pad(samples, [(0, 0), *((r, r) for r in self.reach)])
        transform = Transform.covering(scene.shape[1:], self.reach)
        return transform.filter(scene, self._transfer(transform).conj())

    def power(self, transform: Transform) -> np.ndarray:
        return np.abs(self._transfer(transform)) ** 2

    def _transfer(self, transform: Transform) -> np.ndarray:
        if transform not in self._transfers:
            room = [(0, 0)] * 3
            for axis, length in zip(transform.axes, transform.size, strict=True):
                room[axis] = (0, length - self.psf.shape[axis])
            centred = np.roll(np.pad(self.psf, room), [-r for r in self.reach], (0, 1, 2))
            self._transfers[transform] = transform.spectrum(centred.astype(np.float32))
        return self._transfers[transform]
