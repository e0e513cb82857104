"""The return to blurred data: by each sample's noise, inside bounds, and past clipped samples."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from .blur import Blur
from .psf import widths
from .sampling import Sampling

_TIE = np.float32(0.25)  # of the blurred scene to its copy, where a sample's weight is 1
_RELAX = np.float32(1.7)
_TINY = np.float32(1e-12)


class Deconvolution:
    """A scene under a blur, and what the samples ask of it.

    The scene lies on a periodic grid that is larger than the frame, since light from outside
    reaches the sensor. It has two copies: one blurred, which meets the samples, and one that meets
    the estimate and the bounds. Each is solved pixel by pixel, and a Fourier transform reconciles
    them (Douglas and Rachford's splitting). Unlike `Inversion`, it goes on from call to call, so
    that a few steps are enough for each.
    """

    def __init__(
        self,
        blur: Blur,
        sampling: Sampling,
        samples: np.ndarray,
        weights: np.ndarray,
        clipped: np.ndarray,
        typical_softness: float,
    ) -> None:
        """A sample's weight is about 1, and 0 in gaps. A clipped one is the least it may be."""
        self.sampling, self.samples, self.weights = sampling, samples, weights
        self.clipped = np.nonzero(clipped)
        # The faint wings on one side of the frame can share their room with those on the other.
        cores = np.minimum(blur.reach, np.ceil(3 * widths(blur.psf)).astype(int) + 4)
        self.transform = blur.transform(np.add(sampling.shape, blur.reach) + cores)
        size = list(sampling.shape)
        for axis, length in zip(self.transform.axes, self.transform.size, strict=True):
            size[axis] = length
        spare = np.subtract(size, sampling.shape).tolist()
        self.room = [(0, 0), *((n // 2, n - n // 2) for n in spare)]
        self.frame = self.around((0, 0, 0))
        self.gain = blur.transfer(self.transform, len(samples))
        self.tie = np.float32(1.2 * np.sqrt(typical_softness * np.square(blur.psf).sum()))

    def around(self, margins: Sequence[int]) -> tuple[slice, ...]:
        """The frame's place on the grid, with margins as far as there is room."""
        parts = zip(self.sampling.shape, margins, self.room[1:], strict=True)
        return (slice(None), *(slice(max(a - m, 0), a + n + min(m, b)) for n, m, (a, b) in parts))

    def on_grid(self, image: np.ndarray) -> np.ndarray:
        return np.pad(image.astype(np.float32, copy=False), self.room, "edge")

    def lucy(
        self, image: np.ndarray, start: np.ndarray, floor: np.ndarray, steps: int
    ) -> np.ndarray:
        """Richardson and Lucy's steps for the light above `floor`, with Nesterov's momentum.

        `image` is the samples on the frame. Steps in proportion to the light gather a star far
        sooner than even ones do.
        """
        back, excess = self.gain.conj(), np.zeros_like(start)
        counted = self.sampling.replicate(self.weights > 0)
        clipped = np.zeros(self.samples.shape, bool)
        clipped[self.clipped] = True
        at_least = np.nonzero(self.sampling.replicate(clipped))
        excess[self.frame] = counted
        exposure = np.maximum(self.transform.filter(excess, back), np.float32(0.05))
        # Light is counted from a floor that need not be level, so that is blurred too.
        seen = np.maximum(image - self.transform.filter(floor, self.gain)[self.frame], 0)
        least = np.float32(1e-6) * seen.mean() + _TINY
        light = ahead = np.maximum(start - floor, 1000 * least)
        for step in range(steps):
            expected = np.maximum(self.transform.filter(ahead, self.gain)[self.frame], least)
            ratio = (seen / expected - 1) * counted
            ratio[at_least] = np.maximum(ratio[at_least], 0)
            excess[self.frame] = ratio
            factor = self.transform.filter(excess, back)
            factor /= exposure
            previous, light = light, ahead * np.maximum(factor + 1, np.float32(1e-3)) + least
            growth = np.clip(np.divide(light, previous, out=factor), 0.2, 5, out=factor)
            ahead = light * np.power(growth, np.float32(step / (step + 3)), out=growth)
        return light + floor

    def start(self, scene: np.ndarray) -> None:
        self.blurred, self.sharp = self.transform.filter(scene, self.gain), scene.copy()
        both = _TIE * np.square(np.abs(self.gain)) + self.tie
        self.from_blurred, self.from_sharp = _TIE * self.gain.conj() / both, self.tie / both
        self.heeded = self.weights / (self.weights + _TIE)

    def __call__(
        self, estimate: np.ndarray, softness: np.ndarray, bounds: Sequence[np.ndarray], steps: int
    ) -> np.ndarray:
        """Steps towards the least weights (samples - A x)^2 + softness (x - estimate)^2."""
        pull, transform = softness / (softness + self.tie), self.transform

        def bounded() -> np.ndarray:
            scene = estimate - self.sharp
            scene *= pull
            scene += self.sharp
            return np.minimum(np.maximum(scene, bounds[0], out=scene), bounds[1], out=scene)

        for _ in range(steps):
            scene, change = bounded(), self._towards_samples()
            self.blurred[self.frame] += 2 * change
            spectrum = self.from_blurred * transform.spectrum(self.blurred)
            spectrum += self.from_sharp * transform.spectrum(2 * scene - self.sharp)
            self.sharp += _RELAX * (self._image(spectrum) - scene)
            spectrum *= self.gain
            # That is: += _RELAX * (the image - (the copy as it was + change)).
            self.blurred *= 1 - _RELAX
            self.blurred[self.frame] += (_RELAX - 2) * change
            self.blurred += _RELAX * self._image(spectrum)
        return bounded()

    def _towards_samples(self) -> np.ndarray:
        residual = self.samples - self.sampling.forward(self.blurred[self.frame])
        residual[self.clipped] = np.maximum(residual[self.clipped], 0)
        residual *= self.heeded
        if self.sampling.is_identity:
            return residual
        return self.sampling.correct(np.zeros_like(self.blurred[self.frame]), residual)

    def _image(self, spectrum: np.ndarray) -> np.ndarray:
        return fft.irfftn(spectrum, self.transform.size, self.transform.axes)
