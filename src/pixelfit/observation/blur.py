"""Convolution with a point-spread function, assuming nothing about the scene beyond the border."""

from dataclasses import dataclass, field

import numpy as np

_CONJUGATE_STEPS = 4


@dataclass(frozen=True, eq=False)
class Blur:
    """The operator of deblurring, on the last three axes.

    Light from outside the frame reaches the sensor, so it maps a scene that is larger by the
    function's radius on every side: `extend` makes one, and `trim` cuts it back.
    """

    psf: np.ndarray  # (Z, Y, X), odd sides, sums to 1
    _transfers: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def radius(self) -> tuple[int, ...]:
        return tuple(side // 2 for side in self.psf.shape)

    def extend(self, values: np.ndarray) -> np.ndarray:
        return np.pad(values, [(0, 0), *((r, r) for r in self.radius)], "symmetric")

    def trim(self, scene: np.ndarray) -> np.ndarray:
        inner = (slice(r, n - r) for r, n in zip(self.radius, scene.shape[1:], strict=True))
        return scene[(slice(None), *inner)]

    def forward(self, scene: np.ndarray) -> np.ndarray:
        size = self._fast_size(scene.shape[1:])
        return self.trim(self._filter(scene, self._transfer(size), size))

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        scene = np.pad(values, [(0, 0), *((r, r) for r in self.radius)])
        size = self._fast_size(scene.shape[1:])
        return self._filter(scene, self._transfer(size).conj(), size)

    def correct(self, scene: np.ndarray, values: np.ndarray, softness: float) -> np.ndarray:
        """Return to the data: a Wiener step, scene + A' (A A' + softness)^-1 (values - A scene).

        `softness` is the variance of the noise over that of the scene's error. The border keeps
        A A' from being circulant, so its circulant twin only preconditions conjugate gradients.
        """
        size = self._fast_size(scene.shape[1:])
        power = np.abs(self._transfer(size)) ** 2 + np.float32(softness)
        residual = values - self.forward(scene)
        solution, direction, previous = np.zeros_like(residual), np.zeros_like(residual), 1.0
        for _ in range(_CONJUGATE_STEPS):
            guess = self._filter(residual, 1 / power, size)
            energy = float(np.sum(residual * guess))
            if not energy > 0:
                break
            direction = guess + energy / previous * direction
            image = self._filter(direction, power, size)
            step = energy / float(np.sum(direction * image))
            solution += step * direction
            residual -= step * image
            previous = energy
        return scene + self.adjoint(solution)

    @property
    def _axes(self) -> list[int]:
        return [axis for axis in (-3, -2, -1) if self.psf.shape[axis] > 1] or [-1]

    def _fast_size(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        from scipy.fft import next_fast_len

        return tuple(next_fast_len(shape[axis], real=True) for axis in self._axes)

    def _transfer(self, size: tuple[int, ...]) -> np.ndarray:
        from scipy import fft

        if size not in self._transfers:
            room = [(0, 0)] * 3
            for axis, length in zip(self._axes, size, strict=True):
                room[axis] = (0, length - self.psf.shape[axis])
            centred = np.roll(np.pad(self.psf, room), [-r for r in self.radius], (0, 1, 2))
            self._transfers[size] = fft.rfftn(centred.astype(np.float32), axes=self._axes)
        return self._transfers[size]

    def _filter(self, values: np.ndarray, gain: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
        from scipy import fft

        filtered = fft.irfftn(fft.rfftn(values, size, self._axes) * gain, size, self._axes)
        return filtered[tuple(map(slice, values.shape))]
