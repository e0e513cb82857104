"""Convolution with a point-spread function, assuming nothing about the scene beyond the border."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..runtime.fourier import Transform
from .operator import Operator
from .psf import resampled, transfer


@dataclass(frozen=True, eq=False)
class Blur(Operator):
    """Light from outside the frame reaches the sensor, so the scene has a margin."""

    psf: np.ndarray  # (Z, Y, X), odd sides, sums to 1
    doubt: float = 0.0  # of an estimate: the share of its effect that may be wrong
    colours: np.ndarray | None = None  # (C, Z, Y, X), if channels differ; `psf` is their mean
    _transfers: dict[tuple, np.ndarray] = field(default_factory=dict, repr=False, init=False)

    @classmethod
    def within(cls, operator: Operator) -> "Blur | None":
        return next((step for step in operator.steps if isinstance(step, cls)), None)

    @property
    def reach(self) -> tuple[int, ...]:
        return tuple(side // 2 for side in self.psf.shape)

    margin = reach

    def enlarged(self, scales: Iterable[float]) -> "Blur":
        """The same blur, on pixels that are so many times smaller."""
        steps = [1 / scale for scale in scales]
        own = self.colours
        colours = None if own is None else np.array([resampled(psf, steps) for psf in own])
        return Blur(resampled(self.psf, steps), self.doubt, colours)

    def forward(self, scene: np.ndarray) -> np.ndarray:
        transform = self.transform(scene.shape[1:])
        return self.trim(transform.filter(scene, self._kept(transform, len(scene))))

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        scene = np.pad(samples, [(0, 0), *((r, r) for r in self.reach)])
        transform = self.transform(scene.shape[1:])
        return transform.filter(scene, self._kept(transform, len(scene)).conj())

    def power(self, transform: Transform) -> np.ndarray | None:
        return np.abs(self._kept(transform, 1)) ** 2 if self.colours is None else None

    def transform(self, shape: Iterable[int]) -> Transform:
        return Transform.covering(list(shape), self.reach)

    def transfer(self, transform: Transform, channels: int) -> np.ndarray:
        """The (1 or C, Z, Y, X) gain at each frequency."""
        size, own = [1, 1, 1], self.colours
        for axis, length in zip(transform.axes, transform.size, strict=True):
            size[axis] = length
        psfs = [self.psf] if own is None or len(own) != channels else own
        return np.stack([transfer(psf, size, transform.axes) for psf in psfs])

    def _kept(self, transform: Transform, channels: int) -> np.ndarray:
        if (transform, channels) not in self._transfers:
            self._transfers[transform, channels] = self.transfer(transform, channels)
        return self._transfers[transform, channels]
