"""A blur of any shape, from the edges of one picture.

The scene's gradients are sparse: each has a variance of its own. Variational Bayes alternates
between the gradients, their variances and the kernel. It allows for what remains unknown about
the gradients, without which no blur at all would explain every picture best (Levin et al. 2011;
Wipf and Zhang 2014). The kernel grows from coarse to fine.
"""

import numpy as np
from scipy import fft, ndimage

from ...observation.psf import centroid, transfer
from ...observation.sampling import Sampling

_LARGEST_RADIUS = 32
_STEP = 2**0.5  # between levels
_LEVELS = 7
_SMALLEST_SIDE, _LARGEST_SIDE = 28, 300  # of the picture on one level
_ROUNDS, _SETTLING = 18, 4  # on each level: while the noise falls, and after
_GRADIENT_STEPS, _KERNEL_STEPS = 8, 40
# The share of the gradients' variance that counts as noise: strong edges come first.
_UNEXPLAINED = (0.4, 0.02)
_SPARSITY = np.float32(0.4)  # a gradient's variance, over its expected square
# The gradients must be those of an image, or a straight edge would pass for a point's trail.
_CURL = np.float32(4)
_ROOM = 3  # pixels by which the kernel may grow on each level
_SHARP_EDGE = 0.5  # pixels: the edges of a sharp photograph are this soft, which is not blur
_CERTAIN = 10.0  # standard errors, beyond which an entry of the kernel is hardly shrunk
_FAINT = 0.03  # of the kernel's peak, and of its sum


def kernel_from_edges(plane: np.ndarray, usable: np.ndarray, noise: float) -> np.ndarray:
    """A (Y, X) kernel with odd sides that sums to 1. Only `usable` pixels of `plane` count."""
    levels = int(np.clip(np.log(min(plane.shape) / _SMALLEST_SIDE) / np.log(_STEP) + 1, 1, _LEVELS))
    kernel = np.pad(np.outer([1, 2, 1], [1, 2, 1]) / 16, 2)
    for level in reversed(range(levels)):
        scale = _STEP**level
        edges = _Edges(*_gradients(plane, usable, scale), kernel.shape)
        floor = 2 * (noise / scale / edges.unit) ** 2
        shares = np.pad(np.geomspace(*_UNEXPLAINED, _ROUNDS), (0, _SETTLING), "edge")
        for turn, share in enumerate(shares):
            edges.sharpen(kernel, share + floor)
            if turn:
                kernel = edges.best_kernel(kernel)
        if not level:
            for _ in range(3):
                kernel = edges.best_kernel(kernel, _SHARP_EDGE)
        kernel = _tidied(kernel, _ROOM if level else 0, int(_LARGEST_RADIUS / scale))
        if level:
            kernel = _enlarged(kernel)
    return kernel


def _gradients(
    plane: np.ndarray, usable: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """The (2, y, x) gradients of the reduced plane where it has most, and which of them count."""
    if scale > 1:
        shape = [int(length / scale) for length in plane.shape]
        reduction = Sampling.of((1, *shape), (1, scale, scale), "bicubic")
        part = (None, None, *map(slice, reduction.shape[1:]))
        plane = reduction.forward(plane[part])[0, 0]
        usable = reduction.forward(usable[part].astype(np.float32))[0, 0] > 0.95
    steps = np.stack([np.diff(plane, axis=0)[:, :-1], np.diff(plane, axis=1)[:-1]])
    counted = usable[:-1, :-1] & usable[1:, :-1] & usable[:-1, 1:]
    window = busiest(np.abs(steps).sum(axis=0) * counted, _LARGEST_SIDE)
    return steps[:, *window], counted[window]


def busiest(activity: np.ndarray, side: int) -> tuple[slice, ...]:
    """The window of at most `side` pixels a side with the largest sum."""
    sides = np.minimum(activity.shape, side)
    for axis, length in enumerate(sides):
        sums = np.insert(np.cumsum(activity, axis, float), 0, 0, axis).swapaxes(0, axis)
        activity = (sums[length:] - sums[:-length]).swapaxes(0, axis)
    corner = np.unravel_index(activity.argmax(), activity.shape)
    return tuple(slice(start, start + length) for start, length in zip(corner, sides, strict=True))


class _Edges:
    """What is believed of the sharp gradients, on a periodic grid with room for the kernel."""

    def __init__(self, steps: np.ndarray, counted: np.ndarray, kernel: tuple[int, ...]) -> None:
        self.unit = float(np.sqrt(np.square(steps * counted).sum() / (2 * counted.sum() + 1))) or 1
        self.size = tuple(
            fft.next_fast_len(max(length + side // 2 + 2, 2 * side), real=True)
            for length, side in zip(counted.shape, kernel, strict=True)
        )
        room = [(0, total - length) for total, length in zip(self.size, counted.shape, strict=True)]
        self.counted = np.pad(counted, room)
        self.seen = np.pad(steps * counted / self.unit, [(0, 0), *room]).astype(np.float32)
        self.sharp, self.variance = self.seen.copy(), np.full(self.size, 4, np.float32)
        self.seen_spectrum = fft.rfft2(self.seen)
        down = np.exp(2j * np.pi * fft.fftfreq(self.size[0]))[:, None] - 1
        across = np.exp(2j * np.pi * fft.rfftfreq(self.size[1])) - 1
        curl = np.stack(np.broadcast_arrays(across, -down))
        self.curl = (curl / (np.linalg.norm(curl, axis=0) + 1e-9)).astype(np.complex64)

    def sharpen(self, kernel: np.ndarray, noise: float) -> None:
        """Update the gradients and their variances. What was not seen is taken as predicted."""
        gain = transfer(kernel, self.size)
        power, ridge = np.square(np.abs(gain)), np.float32(noise) / self.variance
        focus = np.float32(np.square(kernel).sum())
        curl = self.curl * np.sqrt(_CURL * focus)
        inverse_diagonal = 1 / (focus * (1 + _CURL / 2) + ridge)
        doubt = np.float32(noise) / (focus + ridge)

        def normal(steps: np.ndarray) -> np.ndarray:
            spectrum = fft.rfft2(steps)
            return power * spectrum + curl.conj() * (curl[0] * spectrum[0] + curl[1] * spectrum[1])

        residual = self._image(gain.conj() * self.seen_spectrum - normal(self.sharp))
        residual -= ridge * self.sharp
        direction, previous = np.zeros_like(residual), np.float32(1)
        for _ in range(_GRADIENT_STEPS):
            guess = inverse_diagonal * residual
            energy = _dot(residual, guess)
            if not energy > 0:
                break
            direction *= energy / previous
            direction += guess
            image = self._image(normal(direction))
            image += ridge * direction
            step, previous = energy / _dot(direction, image), energy
            self.sharp += step * direction
            residual -= step * image
        self.variance = _SPARSITY * (np.square(self.sharp).mean(axis=0) + doubt) + np.float32(1e-4)
        spectrum = fft.rfft2(self.sharp)
        predicted = gain * spectrum
        self.seen_spectrum = fft.rfft2(np.where(self.counted, self.seen, self._image(predicted)))
        self.power, self.doubt = np.square(np.abs(spectrum)).sum(axis=0), 2 * float(doubt.sum())
        self.cross = (spectrum.conj() * self.seen_spectrum).sum(axis=0)
        misfit = np.square(np.abs(self.seen_spectrum - predicted)).sum(axis=0)
        # Frequencies at which the scene has a pattern of its own say less about the kernel.
        typical = ndimage.uniform_filter(misfit, 3, mode=("wrap", "mirror"))
        self.weight = 1 / (typical / (typical.mean() + 1e-20) + 1)
        scatter = (self.weight**2 * self.power * misfit).mean() / self.counted.size
        self.standard_error = float(np.sqrt(scatter))

    def best_kernel(self, kernel: np.ndarray, edge_width: float = 0) -> np.ndarray:
        """Least squares without negative entries, and without those that chance would explain."""
        down = np.sin(np.pi * fft.fftfreq(self.size[0]))[:, None]
        across = np.sin(np.pi * fft.rfftfreq(self.size[1]))
        edge = np.exp(-2 * edge_width**2 * (down**2 + across**2))
        radius = np.array(kernel.shape) // 2
        normal = _lags(self._image(self.weight * (edge**2 * self.power + self.doubt)), 2 * radius)
        significance = kernel * normal.max() / (self.standard_error + 1e-20)
        target = _lags(self._image(self.weight * edge * self.cross), radius)
        target -= self.standard_error / (1 + significance / _CERTAIN)
        found = _nonnegative_solution(normal, target, kernel)
        return found / found.sum() if found.sum() > 0 else kernel

    def _image(self, spectrum: np.ndarray) -> np.ndarray:
        return fft.irfft2(spectrum, self.size)


def _dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    """Without BLAS, whose sums depend on its threads."""
    return np.einsum("cyx,cyx->", first, second)


def _lags(correlation: np.ndarray, radius: np.ndarray) -> np.ndarray:
    return correlation[np.ix_(*(np.arange(-r, r + 1) for r in radius))]


def _nonnegative_solution(normal: np.ndarray, target: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Solve `normal * kernel = target`, a convolution, by accelerated projected gradients."""
    size = tuple(fft.next_fast_len(side, real=True) for side in normal.shape)
    gain = transfer(normal, size).real
    step, kernel, ahead = 1 / gain.max(), start, start
    for turn in range(_KERNEL_STEPS):
        slope = fft.irfft2(gain * fft.rfft2(ahead, size), size)[*map(slice, start.shape)] - target
        previous, kernel = kernel, np.maximum(ahead - step * slope, 0)
        ahead = kernel + turn / (turn + 3) * (kernel - previous)
    return kernel


def _tidied(kernel: np.ndarray, room: int, largest: int) -> np.ndarray:
    """Without stray specks, centred, and with `room` to grow on every side."""
    touching = np.ones((3, 3))
    labels, _ = ndimage.label(kernel > _FAINT * kernel.max(), touching)
    masses = np.bincount(labels.ravel(), kernel.ravel() * (labels.ravel() > 0))
    kept = ndimage.binary_dilation((masses >= min(_FAINT, masses.max()))[labels], touching)
    centre = np.rint(centroid(kernel * kept)).astype(int)
    radius = np.minimum(np.abs(np.argwhere(kept) - centre).max(axis=0) + room, largest)
    padded = np.pad(kernel * kept, [(r, r) for r in radius])
    kernel = padded[*(slice(c, c + 2 * r + 1) for c, r in zip(centre, radius, strict=True))]
    return kernel / kernel.sum()


def _enlarged(kernel: np.ndarray) -> np.ndarray:
    radii = [(side // 2, int(np.ceil(side // 2 * _STEP))) for side in kernel.shape]
    places = np.meshgrid(*(np.arange(-b, b + 1) / _STEP + a for a, b in radii), indexing="ij")
    larger = ndimage.map_coordinates(kernel, places, order=1)
    return larger / larger.sum()
