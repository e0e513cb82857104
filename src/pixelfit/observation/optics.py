"""The point-spread function of a fluorescence microscope, from its objective."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from .psf import cropped

_IMMERSIONS = (1.0, 1.333, 1.515)  # air, water, oil
_WAVELENGTHS = (100, 2000)  # nanometres
_STOKES = 0.94  # a dye's excitation wavelength, over that of its emission
_AIRY = 0.61  # the radius of the first dark ring, in wavelengths over the aperture
_RINGS = 6  # so many of those radii are kept in focus
_LARGEST_RADIUS = (64, 64, 64)  # voxels


@dataclass(frozen=True)
class Optics:
    """A microscope without aberrations, for `psf=`. Voxel sizes are then in micrometres.

    `na` is the objective's numerical aperture. `wavelength` is that of the emitted light in
    nanometres: one number, or one for each channel. `immersion` is the medium's refractive index,
    by default that of air, water or oil, whichever is the first to allow `na`. A `confocal`
    microscope has a `pinhole` so many Airy units wide, and an `excitation` wavelength, by default
    6% below the emission. A task takes whatever is None from the image's file, if that states it.

    >>> Optics(1.4, 520).psf((0.2, 0.1, 0.1), (9, 64, 64)).shape
    (17, 107, 107)
    """

    na: float | None = None
    wavelength: float | Sequence[float] | None = None
    immersion: float | None = None
    confocal: bool | None = None
    pinhole: float = 1.0
    excitation: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not (self.na is None or (isinstance(self.na, Real) and 0 < self.na < self.index)):
            raise ValueError(
                f"na must be above 0 and below the immersion's index of {self.index:g}, "
                f"not {self.na!r}"
            )
        if not 0 <= self.pinhole <= 20:
            raise ValueError(f"pinhole is in Airy units, from 0 to 20, not {self.pinhole!r}")
        if self.wavelength is not None:
            self._nanometres()

    def __str__(self) -> str:
        if self.na is None or self.wavelength is None:
            return repr(self)
        kind = "confocal" if self.confocal else "wide-field"
        light = ", ".join(f"{each:.0f}" for each in self._nanometres()[:, 0])
        return f"a {kind} microscope of NA {self.na:g} and index {self.index:g} at {light} nm"

    @property
    def index(self) -> float:
        """The refractive index of the immersion medium."""
        if self.immersion is not None:
            return self.immersion
        fitting = (n for n in _IMMERSIONS if isinstance(self.na, Real) and self.na < 0.96 * n)
        return next(fitting, _IMMERSIONS[-1])

    @property
    def channels(self) -> int:
        return len(self._nanometres())

    def psf(self, spacing: Sequence[float], shape: Sequence[int], channel: int = 0) -> np.ndarray:
        """The function for an image of this (Y, X) or (Z, Y, X) shape, with spacing in µm."""
        if self.na is None:
            raise ValueError("the numerical aperture is not stated; give na (--na)")
        emission, excitation = self._nanometres()[channel] / 1000
        steps = np.array([1.0] * (3 - len(spacing)) + list(spacing))
        extent = np.array([1] * (3 - len(shape)) + list(shape))
        airy = _AIRY * emission / self.na
        if steps[1:].min() > 20 * airy:
            raise ValueError(
                f"pixels of {steps[1:].min():g} µm are far wider than this microscope's blur of "
                f"{airy:.2g} µm; give the spacing in micrometres"
            )
        aperture = np.arcsin(self.na / self.index)
        slope = np.tan(aperture)
        # Out of focus, wide-field light spreads in a cone; a pinhole stops it.
        depth = 4 * airy / slope + 4 * emission if self.confocal else np.inf
        slices = int(min(extent[0] - 1, depth / steps[0], _LARGEST_RADIUS[0]))
        width = _RINGS * airy + (0 if self.confocal else slices * steps[0] * slope)
        radius = np.minimum(np.ceil(width / steps), np.minimum(extent, _LARGEST_RADIUS)).astype(int)

        fine = airy / 12
        radii = np.arange(0, np.hypot(*(radius + 1)[1:] * steps[1:]) + self.pinhole * airy, fine)
        depths = np.arange(slices + 1) * steps[0]
        profile = _intensity(emission / self.index, aperture, radii, depths)
        if self.confocal:
            profile = _through_pinhole(profile, radii, self.pinhole * airy)
            profile *= _intensity(excitation / self.index, aperture, radii, depths)
        half = _on_pixels(profile, radii, steps[1:], radius[1:])
        psf = cropped(np.concatenate([half[:0:-1], half]))
        return psf[0] if len(shape) == 2 else psf

    def _nanometres(self) -> np.ndarray:
        """(channels, 2): emission and excitation."""
        if self.wavelength is None:
            raise ValueError("the wavelength is not stated; give wavelength (--wavelength)")
        emission = np.ravel(np.asarray(self.wavelength, float))
        excitation = _STOKES * emission if self.excitation is None else np.ravel(self.excitation)
        both = np.stack(np.broadcast_arrays(emission, excitation), axis=1)
        both = np.where(both < _WAVELENGTHS[1] / 1000, 1000 * both, both)  # given in micrometres
        if not (both.size and np.all((both >= _WAVELENGTHS[0]) & (both <= _WAVELENGTHS[1]))):
            raise ValueError(
                f"a wavelength is in nanometres, from {_WAVELENGTHS[0]} to {_WAVELENGTHS[1]}, "
                f"not {self.wavelength if self.excitation is None else both.tolist()!r}"
            )
        return both


def _intensity(
    wavelength: float, aperture: float, radii: np.ndarray, depths: np.ndarray
) -> np.ndarray:
    """(depths, radii) for unpolarised light, by the integrals of Richards and Wolf (1959)."""
    from scipy import special

    wave = 2 * np.pi / wavelength  # in the medium
    phase = wave * (radii[-1] * np.sin(aperture) + depths[-1] * (1 - np.cos(aperture)))
    nodes, weights = special.roots_legendre(int(phase / 2) + 24)
    sin, cos = np.sin(aperture * (nodes + 1) / 2), np.cos(aperture * (nodes + 1) / 2)
    defocus = np.exp(1j * wave * np.outer(depths, cos)) * weights * np.sqrt(cos) * sin
    across = wave * np.outer(sin, radii)
    return np.sum(
        [
            count * np.square(np.abs((defocus * factor) @ special.jv(order, across)))
            for order, (count, factor) in enumerate([(1, 1 + cos), (2, sin), (1, 1 - cos)])
        ],
        axis=0,
    )


def _through_pinhole(profile: np.ndarray, radii: np.ndarray, opening: float) -> np.ndarray:
    """The light that falls within `opening` of each radius: each ring gives the arc inside."""
    if opening < radii[1]:
        return profile
    rings, centres = radii[:, None] + 1e-9, radii + 1e-9
    arcs = np.arccos(np.clip((rings**2 + centres**2 - opening**2) / (2 * rings * centres), -1, 1))
    return profile @ (rings * arcs)


def _on_pixels(
    profile: np.ndarray, radii: np.ndarray, steps: np.ndarray, radius: np.ndarray
) -> np.ndarray:
    """Each plane's radial profile, averaged over the area of each pixel."""
    parts = np.ceil(steps / (3 * radii[1])).astype(int)
    rows, columns = (
        ((np.arange((r + 1) * n) + 0.5) / n - 0.5) * step
        for r, n, step in zip(radius, parts, steps, strict=True)
    )
    distance, blocks = np.hypot(rows[:, None], columns), np.stack([radius + 1, parts], 1).ravel()
    quarter = [np.interp(distance, radii, line).reshape(blocks).mean((1, 3)) for line in profile]
    return np.pad(quarter, [(0, 0), *((r, 0) for r in radius)], "reflect")
