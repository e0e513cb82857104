"""Where one frame's pixels lie in another, to a small fraction of a pixel.

A search by correlation finds the frame roughly. Robust Newton steps then refine a homography from
coarse to fine, and each step keeps the simplest kind of motion that the evidence allows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from ..runtime.filters import gaussian_blur
from .flow import estimate_flow, refine_flow
from .warping import read, spline, warp

_SMALLEST, _COARSEST = 12, 28  # the shorter side of a frame that can be registered, and of a level
_POINTS = 128 * 128
_SMOOTHING = 0.8  # takes out most of the aliasing, which differs from frame to frame
_SLIP = 0.25  # pixels: the mismatch that a slope excuses
_PENALTY = 6.0  # the chi-squared that a parameter of motion must explain
# Standard scores of the agreement between two frames: enough, and enough to stop looking.
_REGISTERED, _CERTAIN = 7.0, 30.0
_CELLS = 6  # along each side, in which the motion that is left is measured
_LEFT_OVER = 0.12  # pixels: so much of it in a typical cell calls for a dense flow
_FLOW_STEP = 4  # pixels between the nodes at which that is kept


@dataclass(frozen=True, eq=False)
class Placement:
    """Maps (y, x) in the reference to (y, x) in a frame: a flow if any, then a homography."""

    matrix: np.ndarray
    flow: np.ndarray | None = None

    def __call__(self, places: np.ndarray) -> np.ndarray:
        if self.flow is not None:
            places = places + read_at(self.flow, places / _FLOW_STEP)
        y, x, depth = (a * places[0] + b * places[1] + c for a, b, c in self.matrix)
        return np.stack([y, x]) / np.maximum(depth, 1e-3)


def read_at(coefficients: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A spline at a (2, Y, X) grid of places."""
    return read(coefficients, places - np.indices(places.shape[1:], np.float32))


def lie_within(places: np.ndarray, shape: tuple[int, ...], rim: float = -0.5) -> np.ndarray:
    """True for the places that are at least `rim` inside the outermost pixels' centres."""
    y, x = places
    return (rim <= y) & (y < shape[0] - 1 - rim) & (rim <= x) & (x < shape[1] - 1 - rim)


def despiked(image: np.ndarray) -> np.ndarray:
    """The median of three along each of the last two axes in turn."""
    for _ in range(2):
        edged = np.concatenate([image[..., :1], image, image[..., -1:]], axis=-1)
        before, after = edged[..., :-2], edged[..., 2:]
        image = np.clip(image, np.minimum(before, after), np.maximum(before, after))
        image = image.swapaxes(-1, -2)
    return image


class _Points(NamedTuple):
    """The steepest pixel of each cell of a level."""

    places: np.ndarray
    readings: np.ndarray  # the value, and the slopes along Y and X
    steepness: np.ndarray  # squared, and blind to spikes
    share: float  # of an independent measurement that each one is


@dataclass(frozen=True, eq=False)
class _Level:
    """A frame, binned by `step`."""

    image: np.ndarray
    calm: np.ndarray  # without spikes
    usable: np.ndarray
    step: int

    @cached_property
    def planes(self) -> np.ndarray:
        """Read as a spline's coefficients, these are smoothed alike at every place."""
        return _with_slopes(self.image)

    @cached_property
    def calm_slopes(self) -> np.ndarray:
        return (self.planes if self.calm is self.image else _with_slopes(self.calm))[1:]

    @cached_property
    def points(self) -> _Points:
        steepness = np.square(self.calm_slopes).sum(axis=0) * self.usable
        side = min(int(np.ceil(np.sqrt(steepness.size / _POINTS))), *steepness.shape)
        cells = _cells(steepness, side)
        best = np.divmod(cells.argmax(axis=-1), side)
        places = side * np.indices(cells.shape[:2]) + best
        share = min(side**2 / 6, 1)
        return _Points(places, read_at(self.planes, places), cells.max(axis=-1), share)

    @cached_property
    def detail(self) -> np.ndarray:
        """For correlation: no slow shading, and no single feature that outweighs the rest."""
        band = gaussian_blur(self.calm, (0.7, 0.7)) - gaussian_blur(self.calm, (4, 4))
        return np.tanh(band / (3 * band.std() + 1e-12)) * self.usable

    @property
    def from_frame(self) -> np.ndarray:
        shift = (1 / self.step - 1) / 2
        return np.array([[1 / self.step, 0, shift], [0, 1 / self.step, shift], [0, 0, 1]])

    def placement(self, matrix: np.ndarray) -> Placement:
        return Placement(self.from_frame @ matrix @ np.linalg.inv(self.from_frame))


class Pyramid:
    """A normalised, finite 2-D frame, made ready to register or to be registered to."""

    def __init__(self, image: np.ndarray, known: np.ndarray) -> None:
        calm = np.ascontiguousarray(despiked(image))
        self.shape, self.levels = image.shape, [_Level(image, calm, known, 1)]
        while min(calm.shape) >= 2 * _COARSEST:
            calm, known = _halved(calm), _halved(known.astype(np.float32)) > 0.7
            self.levels.append(_Level(calm, calm, known, 2 * self.levels[-1].step))

    @property
    def is_featureless(self) -> bool:
        """Its slopes are like those of noise: none stands out, and smoothing levels them."""
        calm = self.levels[min(1, len(self.levels) - 1)].calm
        fine, coarse = (np.abs(np.diff(gaussian_blur(calm, (s, s)))) for s in (0.8, 2.4))
        return bool(coarse.mean() <= 0.2 * fine.mean() and fine.max() <= 9 * fine.mean())


def register(reference: Pyramid, frame: Pyramid, start: np.ndarray | None) -> Placement | None:
    """The frame's placement, or None if it shows something else. `start` is an affine guess."""
    base = np.eye(3) if start is None else start
    if min(*reference.shape, *frame.shape) < _SMALLEST:
        return Placement(base)
    pairs = list(zip(reference.levels, frame.levels, strict=False))
    best, matrix = -np.inf, base
    if start is not None:  # the files' word settles what a repeating scene leaves open
        matrix, best = _refined(pairs, start, base)
    for guess, finest in _guesses(pairs, base) if best < _REGISTERED else ():
        found, score = _refined(pairs[: finest + 1], guess, base)
        if score > best:
            best, matrix = score, found
        if best > _CERTAIN:
            break
    if best < _REGISTERED:
        is_blank = reference.is_featureless and frame.is_featureless
        return Placement(base) if is_blank or _is_faintly_alike(*pairs[0], base) else None
    if _Mismatch(*pairs[0], matrix).left_over() < _LEFT_OVER:
        return Placement(matrix)
    return _with_flow(*pairs[0], Placement(matrix))


_Pairs = list[tuple[_Level, _Level]]


def _is_faintly_alike(own: _Level, other: _Level, matrix: np.ndarray) -> bool:
    """With a few photons, frames show too little to register, but their wide sums still agree."""
    places = Placement(matrix)(np.indices(own.image.shape, np.float32))
    if (inside := lie_within(places, other.image.shape)).mean() < 0.5:
        return False
    side, steps = min(own.image.shape) // 8, []
    for image in (own.image, read_at(other.image, places)):
        sums = _cells(np.where(inside, image - image.mean(), 0), side).sum(axis=-1)
        steps.append(np.concatenate([np.diff(sums, axis=axis).ravel() for axis in (0, 1)]))
    return bool(steps[0] @ steps[1] > 0.5 * np.linalg.norm(steps[0]) * np.linalg.norm(steps[1]))


def _guesses(pairs: _Pairs, base: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Rough matrices from the cheapest on, each with the level at which to start refining it."""

    def level_of(pixels: int) -> int:
        return min(sum(own.image.size > pixels for own, _ in pairs), len(pairs) - 1)

    coarse, fine = level_of(96**2), level_of(384**2)
    yield _searched(*pairs[coarse], base)[1], len(pairs) - 1
    yield base, len(pairs) - 1
    yield _searched(*pairs[fine], base)[1], min(fine + 1, len(pairs) - 1)
    centre = (np.array(pairs[0][0].image.shape) - 1) / 2
    turns = []
    for angle in np.radians(np.arange(0, 360, 3)):
        turn = np.eye(3)
        turn[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        turn[:2, 2] = centre - turn[:2, :2] @ centre
        turns.append(_searched(*pairs[coarse], base @ turn))
    yield max(turns, key=lambda found: found[0])[1], len(pairs) - 1


def _searched(own: _Level, other: _Level, matrix: np.ndarray) -> tuple[float, np.ndarray]:
    """The highest correlation that a further shift gives, and the matrix with that shift."""
    places = own.placement(matrix)(np.indices(own.image.shape, np.float32))
    moved = read_at(other.detail, places) * lie_within(places, other.image.shape)
    size = [fft.next_fast_len(n + 2 * n // 3, real=True) for n in moved.shape]
    scores = fft.irfft2(fft.rfft2(moved, size) * fft.rfft2(own.detail, size).conj(), size)
    shift, half = np.eye(3), np.array(size) // 2
    shift[:2, 2] = own.step * ((np.unravel_index(scores.argmax(), size) + half) % size - half)
    return float(scores.max()), matrix @ shift


def _refined(pairs: _Pairs, matrix: np.ndarray, base: np.ndarray) -> tuple[np.ndarray, float]:
    """The best matrix near this one, and how surely the frames agree under it."""
    score, corners = 0.0, np.indices((2, 2)) * np.reshape(pairs[0][0].image.shape, (2, 1, 1))
    for own, other in reversed(pairs):
        for _ in range(12):
            mismatch = _Mismatch(own, other, matrix)
            if mismatch.count < 32:
                return matrix, 0.0
            before, matrix = matrix, mismatch.improved(base)
            change = np.abs(Placement(matrix)(corners) - Placement(before)(corners)).max()
            if change < (0.005 if own.step == 1 else 0.05 * own.step):
                break
        if not 0.25 < abs(np.linalg.det(matrix) / np.linalg.det(base)) < 4:
            return base, 0.0
        score = max(score, mismatch.agreement())
    return matrix, score


class _Mismatch:
    """What differs between a level's points and their places in another frame."""

    def __init__(self, own: _Level, other: _Level, matrix: np.ndarray) -> None:
        points, placement = own.points, own.placement(matrix)
        there = placement(points.places)
        inside = lie_within(there, other.image.shape, 2)
        inside &= lie_within(points.places, own.image.shape, 2) & own.usable[*points.places]
        inside[inside] = other.usable[*np.rint(there[:, inside]).astype(int)]
        self.count, self.share = int(inside.sum()), points.share
        if not self.count:
            return
        # Coordinates from -1 to 1 keep the equations well conditioned.
        self.half = max(own.image.shape) / 2
        centring = np.diag([1 / self.half, 1 / self.half, 1])
        centring[:2, 2] = (1 - np.array(own.image.shape)) / 2 / self.half
        self.centring = centring @ own.from_frame
        self.places = centring @ np.vstack([points.places[:, inside], np.ones(self.count)])
        self.matrix, self._pair = self._centred(matrix), (own, other, there, inside)
        mine, theirs = points.readings[:, inside], read_at(other.planes, there)[:, inside]
        self._turn = np.linalg.pinv(placement.matrix[:2, :2]).T
        self.slopes = self._turn @ mine[1:], theirs[1:]
        self.light = np.vstack([mine[0], self.places])  # a gain, and a plane of sky
        steepness = points.steepness[inside]
        self.residual, gain = theirs[0] - mine[0] - np.median(theirs[0] - mine[0]), 1.0
        for _ in range(3):
            typical = 2.2 * np.median(np.square(self.residual[::3])) + 1e-2
            variance = typical + (gain * _SLIP) ** 2 * steepness
            self.weights = 1 / (variance * np.square(1 + np.square(self.residual) / (9 * variance)))
            weighted = self.light * self.weights
            fit = _solve(weighted @ self.light.T, weighted @ theirs[0])
            self.residual, gain = theirs[0] - fit @ self.light, fit[0]
        # The slopes of an empty sky are noise, and there may be far more of them than of stars.
        self.weights *= np.square(gain**2 * steepness / (gain**2 * steepness + 3 * typical))

    def improved(self, base: np.ndarray) -> np.ndarray:
        """A Newton step, to the simplest motion relative to `base` that explains the mismatch.

        One frame's slopes weigh the other's, so that their noise does not pass for information.
        """
        mine, theirs = (self._jacobian(slopes) for slopes in self.slopes)
        weighted = self.light * self.weights
        mine -= _solve(weighted @ self.light.T, weighted @ mine.T).T @ self.light
        mine *= self.weights
        curvature, scatter = mine @ theirs.T, mine * self.residual
        spread = scatter @ scatter.T / self.share
        whiten = np.linalg.inv(np.linalg.cholesky(spread + (1e-9 * spread.trace() + 1e-20) * _EYE))
        origin = self._centred(base)
        target = whiten @ (curvature @ (self.matrix - origin).ravel()[:8] - mine @ self.residual)
        fits = []
        for basis in _families(origin):
            design = whiten @ curvature @ basis
            amounts = np.linalg.lstsq(design, target, rcond=1e-4)[0]
            misfit = np.square(target - design @ amounts).sum()
            fits.append((misfit + _PENALTY * len(amounts), basis @ amounts))
        best = origin + np.append(min(fits, key=lambda fit: fit[0])[1], 0).reshape(3, 3)
        return np.linalg.inv(self.centring) @ best @ self.centring

    def agreement(self) -> float:
        """The correlation of the two frames' slopes, in standard errors."""
        own, other, there, inside = self._pair
        mine = _telling(self._turn @ read_at(own.calm_slopes, own.points.places)[:, inside])
        theirs = _telling(read_at(other.calm_slopes, there)[:, inside])
        sizes = np.hypot(*mine) * np.hypot(*theirs) + 1e-20
        correlation = np.sum(mine * theirs) / np.sqrt(np.sum(mine**2) * np.sum(theirs**2) + 1e-20)
        independent = self.share * sizes.sum() ** 2 / np.square(sizes).sum()
        return float(np.arctanh(np.clip(correlation, 0, 0.999)) * np.sqrt(independent))

    def left_over(self) -> float:
        """The shift, in pixels and beyond chance, that would still improve a typical cell."""
        if self.count < 32 * _CELLS**2:
            return 0.0
        row, column = ((self.places[:2] + 1) * _CELLS / 2).astype(int)
        cell, pull = row * _CELLS + column, self.slopes[0] * self.weights

        def sums(parts: np.ndarray) -> np.ndarray:
            return np.array([np.bincount(cell, part) for part in parts]).sum(axis=0)

        force = np.square([np.bincount(cell, part) for part in pull * self.residual]).sum(axis=0)
        chance = 3 * sums(np.square(pull * self.residual)) / self.share
        stiffness = sums(pull * self.slopes[1]) / 2
        used = stiffness > 0.1 * np.abs(stiffness).mean()
        shifts = np.sqrt(np.maximum(force - chance, 0))[used] / stiffness[used]
        return float(np.quantile(shifts, 0.6)) if used.any() else 0.0

    def _centred(self, matrix: np.ndarray) -> np.ndarray:
        centred = self.centring @ matrix @ np.linalg.inv(self.centring)
        return centred / centred[2, 2]

    def _jacobian(self, slopes: np.ndarray) -> np.ndarray:
        """How a frame's reading at each point changes with the matrix's first eight entries."""
        y, x, depth = self.matrix @ self.places
        down, across = slopes * (self.half / depth)
        away = -(down * y + across * x) / depth
        return np.vstack([down * self.places, across * self.places, away * self.places[:2]])


_EYE = np.eye(8)


def _telling(slopes: np.ndarray) -> np.ndarray:
    """Slopes of which the commonest, which may be noise, and the few steepest count less."""
    squares = np.square(slopes).sum(axis=0) + 1e-20
    share = squares / (squares + 4 * np.median(squares))
    return slopes * share / np.sqrt(1 + squares / (8 * squares.mean()))


def _families(origin: np.ndarray) -> list[np.ndarray]:
    """Bases of the changes that are: none, a shift, a similarity, affine, and any."""
    zoom, turn = np.diag([1.0, 1, 0]), np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 0]])
    shift = _EYE[:, [2, 5]]
    similar = np.column_stack([shift, *((origin @ each).ravel()[:8] for each in (zoom, turn))])
    return [_EYE[:, :0], shift, similar, _EYE[:, :6], _EYE]


def _with_flow(own: _Level, other: _Level, placement: Placement) -> Placement:
    """With a smooth flow on top, for parallax, a rolling shutter or a lens's distortion."""
    places = placement(np.indices(own.image.shape, np.float32))
    inside = lie_within(places, other.image.shape)
    mine, theirs = own.calm, read_at(spline(other.calm), places)
    gain = mine[inside].std() / (theirs[inside].std() + 1e-12)
    theirs = np.where(inside, gain * (theirs - theirs[inside].mean()) + mine[inside].mean(), mine)
    flow = refine_flow(mine, theirs, estimate_flow(mine, theirs), stiffness=12.0)
    # Aliasing ripples the flow so as to explain away the very detail that is sought.
    flow = gaussian_blur(flow, (3, 3))
    before, after = (
        np.abs(gaussian_blur(t - mine, (1, 1))).mean() for t in (theirs, warp(theirs, flow))
    )
    if after > 0.9 * before:
        return placement
    return replace(placement, flow=flow[:, ::_FLOW_STEP, ::_FLOW_STEP].copy())


def _solve(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrix + np.diag(1e-9 * matrix.diagonal() + 1e-20), target)


def _with_slopes(image: np.ndarray) -> np.ndarray:
    smooth = gaussian_blur(image, (_SMOOTHING, _SMOOTHING))
    return np.stack([smooth, *np.gradient(smooth)])


def _cells(image: np.ndarray, side: int) -> np.ndarray:
    """(rows, columns, side * side): the whole square cells of an image."""
    rows, columns = (length // side for length in image.shape)
    blocks = image[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return blocks.swapaxes(1, 2).reshape(rows, columns, -1)


def _halved(image: np.ndarray) -> np.ndarray:
    rows = image[:-1:2] + image[1::2]
    return (rows[:, :-1:2] + rows[:, 1::2]) / 4
