"""What a pixel's surroundings, up to 20 pixels away, say about its error.

The first guesses are rules of thumb from photographs; a rehearsal then corrects them.
"""

from functools import cached_property

import numpy as np

from ..observation.blur import Blur
from ..observation.gaps import near
from ..observation.model import Observation
from ..runtime.filters import gaussian_blur
from .regression import Clues
from .traces import lost_spots, lost_stripes

NEAR, WIDE = 1.0, 3.0
_TINY = 1e-6  # a variance, in normalised units, below any real one


def local_mean(values: np.ndarray, observation: Observation, sigma: float) -> np.ndarray:
    """Frames are kept apart, and tiles of volumes have thin margins along Z."""
    along_z = 0.0 if observation.temporal else min(sigma, NEAR)
    return gaussian_blur(values.astype(np.float32, copy=False), (along_z, sigma, sigma))


def on_result(observation: Observation, values: np.ndarray) -> np.ndarray:
    """What is given for each sample or for each channel, for each pixel of the result."""
    return values if values[0].size == 1 else observation.sampling.replicate(values)


class Evidence:
    """Local measures of one estimate, on its own grid. All but `known` are variances."""

    def __init__(self, observation: Observation, estimate: np.ndarray) -> None:
        self.observation, self.estimate = observation, estimate
        self.noise = self._enlarged(np.square(observation.noise.std))
        down, across = _gradient(estimate, 2), _gradient(estimate, 3)
        self.own_slope = _squared_steps(estimate, (2, 3) if observation.temporal else (1, 2, 3))
        self.slope = self._mean(self.own_slope)
        # About the structure tensor's smaller eigenvalue: a clean edge is easy, and has none.
        yy, xx, yx = (self._mean(part) for part in (down * down, across * across, down * across))
        self.texture = np.maximum(yy * xx - yx * yx, 0) / (yy + xx + _TINY)

    @cached_property
    def known(self) -> np.ndarray:
        assert self.observation.known is not None
        return self._enlarged(self.observation.known)

    @cached_property
    def grain(self) -> np.ndarray:
        """Faint noise is mostly the scene's own, so the truth has more, and that is lost."""
        return 0.6 * _resolution(self.observation) ** 2 * self.noise / (1 + self.noise / 2)

    @cached_property
    def bend(self) -> np.ndarray:
        """The squared Laplacian, which is large on peaks and fine stripes."""
        laplacian = _second_difference(self.estimate, 2) + _second_difference(self.estimate, 3)
        return self._mean(np.square(laplacian))

    @cached_property
    def unrehearsed(self) -> np.ndarray:
        """The error on what a rehearsal holds too little of: faint spots and stripes."""
        observation, std = self.observation, self.observation.noise.std
        residual = self.residual / np.where(std > 0, std, np.inf)
        share = self._enlarged(lost_stripes(residual, observation))
        if observation.is_direct:
            share += lost_spots(residual, observation)
        return self.noise * share

    @cached_property
    def at_spots(self) -> np.ndarray:
        """A spot has no help from pixels like it, so it keeps much of the noise."""
        smooth = gaussian_blur(self.estimate, (NEAR, NEAR))
        yy, xx = (_second_difference(smooth, axis) for axis in (2, 3))
        curvature = np.maximum(yy * xx - np.square(_gradient(_gradient(smooth, 2), 3)), 0)
        spot = curvature / (curvature + self.noise / 40 + _TINY)
        return self.noise * gaussian_blur(spot, (NEAR, NEAR))

    @cached_property
    def residual(self) -> np.ndarray:
        """On the samples' grid, and 0 in gaps."""
        observation = self.observation
        residual = observation.values - observation.predicted(self.estimate)
        return residual if observation.known is None else residual * observation.known

    def typical_slope(self) -> np.ndarray:
        """Each channel's mean `slope` near data, since the inside of a hole is smooth."""
        shown = (
            np.ones(self.slope.shape, bool)
            if self.observation.known is None
            else near(self.known, 2)
        )
        sums = (part.sum(axis=(1, 2, 3), keepdims=True) for part in (self.slope * shown, shown))
        return next(sums) / np.maximum(next(sums), 1, dtype=np.float32)

    def of_measured(self) -> Clues:
        """Clues to the error that noise, blur and sampling leave."""
        observation, noise = self.observation, self.noise
        misfit = np.square(self.residual)
        support = np.ones((1, 1, 1, 1), np.float32)
        if observation.known is not None:
            misfit = np.where(observation.known, misfit, np.square(observation.noise.std))
            support = self._mean(self.known)
        misfit = self._enlarged(local_mean(misfit, observation, 1.5))
        phase = _phase(observation)
        # Noise hides most where there is texture for it to be confused with.
        hidden = np.sqrt(noise * (self.texture + 0.005 * self.slope))
        if observation.is_direct:
            guess = 1.2 * hidden + 0.01 * noise
            guess = guess * noise / (guess + noise + _TINY) + _TINY
        else:
            width = _resolution(observation)
            lost = (width - 1) * width * (0.4 * width**1.3 * self.texture + 0.035 * self.slope)
            if observation.sampling.kind == "decimate" and not any(observation.operator.margin):
                lost *= 14 * phase
            # Stripes as fine as the data can show are a sign of finer ones.
            fineness = self.bend / (self.bend + self.slope + _TINY)
            lost += 0.35 * (width - 1) * self.bend * fineness**2
            guess = lost + 3 * hidden + 0.03 * noise + self.grain + _TINY
        floor, guess = 0.01 * guess, np.log(guess)
        energies = [self.own_slope + 0.3 * self.slope, self.slope, self.texture]
        energies += [self._mean(self.texture, WIDE), misfit + noise, noise, self.bend]
        features = [np.log(energy + floor) - guess for energy in energies]
        return Clues(guess, [*features, guess, support, np.log(phase)])

    def of_gaps(self, typical: np.ndarray) -> Clues:
        """Clues to the error inside gaps. `typical` is each channel's usual `slope`."""
        close, middle, wide = (self._mean(self.known, sigma) for sigma in (0.7, 1.5, WIDE))
        # Like the log of a kriging variance: 0 for a lone gap, rising with the distance from data.
        remoteness = -np.log(1.2 * close + 0.17 * middle + 0.06 * wide + 0.004)
        # A fill is smoother than the truth, so contrast is also read where there are data.
        trace = np.float32(0.002)
        rim = (self._mean(self.known * self.own_slope, WIDE) + trace * typical) / (wide + trace)
        contrast = 0.3 * (rim + self.slope) + 3 * self.texture
        contrast += 0.01 * typical + 0.1 * self.noise + _TINY
        floor, contrast = 0.01 * contrast, np.log(contrast)
        energies = [self.slope, self.texture, self._mean(self.texture, WIDE), rim, typical]
        energies.append(self.bend)
        features = [np.log(energy + floor) - contrast for energy in energies]
        guess = contrast + 0.7 * remoteness - np.float32(1.7)
        return Clues(guess, [*features, remoteness, wide])

    def _mean(self, values: np.ndarray, sigma: float = NEAR) -> np.ndarray:
        return local_mean(values, self.observation, sigma)

    def _enlarged(self, values: np.ndarray) -> np.ndarray:
        return on_result(self.observation, values)


def _gradient(image: np.ndarray, axis: int) -> np.ndarray:
    return np.gradient(image, axis=axis) if image.shape[axis] > 1 else np.zeros_like(image)


def _second_difference(image: np.ndarray, axis: int) -> np.ndarray:
    ends = image.take([0], axis), image.take([-1], axis)
    return np.diff(image, 2, axis, *ends)


def _squared_steps(image: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """The mean square of the steps to either neighbour, summed over the axes."""
    total = np.zeros_like(image)
    for axis in axes:
        line, sums = np.moveaxis(image, axis, 0), np.moveaxis(total, axis, 0)
        steps = np.square(line[1:] - line[:-1])
        sums[1:] += steps
        sums[:-1] += steps
    return total / 2


def _resolution(observation: Observation) -> float:
    """The width, in output pixels, of the finest detail that the data show."""
    spreads = [
        np.cov(index.ravel(), aweights=np.abs(step.psf).ravel(), ddof=0)
        for step in observation.operator.steps
        if isinstance(step, Blur)
        for index in np.indices(step.psf.shape)
    ]
    return max(observation.sampling.scales) + float(max(spreads, default=0)) ** 0.5


def _phase(observation: Observation) -> np.ndarray:
    """The squared distance, in samples, from each output pixel to the nearest one; never 0."""
    axes = observation.sampling.axes
    offsets = [a.positions - a.nearest if a.scale != 1 else np.zeros(1) for a in axes]
    squares = np.ix_(*(np.square(offset, dtype=np.float32) for offset in offsets))
    return (squares[0] + squares[1] + squares[2] + np.float32(0.003))[None]
