"""Grow texture into a hole from coarse to fine (Wexler et al. 2007; Newson et al. 2017)."""

import numpy as np

from ...observation.gaps import smooth_guess
from ...runtime.compile import plain
from ...runtime.filters import gaussian_blur
from .patches import SIDE, Patches, holding
from .seams import Seams
from .shading import Filled, Shading

_SHALLOW = 6  # pixels from the rim to the middle, on the coarsest level: about one patch
_FEW_SOURCES = 1000
_STEP = 2  # between the patches of the finer levels
_COARSEST_ROUNDS, _ROUNDS, _FINEST_ROUNDS = 12, 4, 1
_INVENTED = 0.2  # the weight of a pixel in the hole, against one that was seen
_INWARDS = 0.7  # on the coarsest level, a patch's say falls by this with each pixel from the rim
_WHIM = 0.12  # each draw likes some sources so much more than others, so that draws differ
_BOLD = 0.7  # the best patch's share in a pixel; a mere mean would lead to bland sources
_ROUGHNESS = 3.0  # its weight against colour


class Level:
    """One grid of the pyramid. `features` is (Z, Y, X, F), and `given` is True outside holes."""

    def __init__(
        self, features: np.ndarray, hole: np.ndarray, given: np.ndarray, size: tuple[int, ...]
    ) -> None:
        self.features, self.hole, self.given, self.size = features, hole, given, size
        whole = ~holding(~given, size)
        self.handicap = np.full(hole.shape, np.inf, np.float32)
        self.handicap[tuple(map(slice, whole.shape))][whole] = 1
        self.sources = np.flatnonzero(self.handicap == 1)
        weights = np.where(hole, np.float32(_INVENTED), given)
        self.weights = plain(np.broadcast_to(weights[..., None], features.shape))

    def reduced(self, factors: tuple[int, ...]) -> "Level":
        def cells(array: np.ndarray) -> list[np.ndarray]:
            return [array[*map(slice, at, [None] * 3, factors)] for at in np.ndindex(factors)]

        features = np.mean(cells(self.features), axis=0)
        return Level(features, np.any(cells(self.hole), 0), np.all(cells(self.given), 0), self.size)


class Synthesis:
    """What all draws of one hole share.

    Texture is taken from the (C, Z, Y, X) `image` where `given` is True. `filled` is called only
    for data without edges.
    """

    def __init__(
        self,
        image: np.ndarray,
        hole: np.ndarray,
        given: np.ndarray,
        temporal: bool,
        filled: Filled,
    ) -> None:
        slices, height, _ = hole.shape
        size = (min(-(-slices // 2), 3), min(height, SIDE), SIDE)
        self.possible = bool(hole.any() and not holding(~given, size).all())
        if not self.possible:
            return
        depths = _depths(given)
        self._shading = Shading(image, hole, given, depths, filled)
        self._factors = (1 if temporal or slices < 32 else 2, 2 if height > SIDE else 1, 2)
        halvings = max(int(np.ceil(np.log2(depths[hole].max() / _SHALLOW))), 0)
        units = np.power(self._factors, halvings) * [1, _STEP if height >= SIDE else 1, _STEP]
        padding = [(0, -length % unit) for length, unit in zip(hole.shape, units, strict=True)]
        image = np.pad(image, [(0, 0), *padding])
        hole, given = np.pad(hole, padding), np.pad(given, padding)
        levels = [Level(_features(image, given), hole, given, size)]
        while len(levels) <= halvings:
            coarser = levels[-1].reduced(self._factors)
            if len(coarser.sources) < _FEW_SOURCES:
                break
            levels.append(coarser)
        self._levels = [
            (level, Patches(level.hole, size, 1 if level is levels[-1] else _STEP))
            for level in reversed(levels)
        ]
        self._seams = Seams(image, hole, given)

    def __call__(self, random: np.random.Generator) -> np.ndarray:
        """One draw of the hole's (C, N) values."""
        level, coarse = self._levels[0]
        origins = _from_the_rim(level, coarse, random)
        for number, (level, patches) in enumerate(self._levels[1:], 2):
            sources = _inherited(patches, coarse, origins, self._factors)
            usable = level.handicap.ravel()[sources] == 1
            sources[~usable] = random.choice(level.sources, np.count_nonzero(~usable))
            search = _Search(level, patches, sources, usable + np.float32(1e-6))
            for _ in range(_FINEST_ROUNDS if number == len(self._levels) else _ROUNDS):
                search.repaint()
                search.match(level.weights, level.handicap, random)
            origins, coarse = patches.origins(sources, search.say), patches
        return self._shading(self._seams(origins), random)


class _Search:
    """One draw on one level: its picture, and each target's source and say."""

    def __init__(
        self, level: Level, patches: Patches, sources: np.ndarray, say: np.ndarray
    ) -> None:
        self.patches, self.sources, self.say = patches, sources, say
        self.picture = level.features.copy()

    def match(self, weights: np.ndarray, handicap: np.ndarray, random: np.random.Generator) -> None:
        distances = self.patches.improve(self.sources, self.picture, weights, handicap, random)
        self.say = 1 / np.square(1 + np.minimum(distances / (np.median(distances) + 1e-6), 1e4))

    def repaint(self, boldness: float = _BOLD) -> None:
        pixels = self.picture.reshape(-1, self.picture.shape[3])
        mean = self.patches.vote(self.sources, self.say, self.picture)
        best = pixels[self.patches.origins(self.sources, self.say)]
        pixels[self.patches.inside] = mean + boldness * (best - mean)


def _from_the_rim(level: Level, patches: Patches, random: np.random.Generator) -> np.ndarray:
    """The origins on the coarsest level. Each round trusts the hole one pixel further in."""
    depths = _depths(level.given)
    middles = tuple((patches.corners + np.floor_divide(level.size, 2)).T)
    nearness = np.maximum(_INWARDS ** depths[middles], 1e-6)
    whim = gaussian_blur(random.standard_normal(level.hole.shape, np.float32), (2, 2, 2))
    handicap = level.handicap * np.exp(_WHIM * whim / whim.std())
    search = _Search(level, patches, random.choice(level.sources, len(nearness)), nearness)
    for turn in range(_COARSEST_ROUNDS):
        trust = np.where(depths <= turn, np.float32(1), np.float32(0.01))
        search.match(level.weights * trust[..., None], handicap, random)
        search.say *= nearness
        search.repaint(_BOLD * (turn >= _COARSEST_ROUNDS * 2 // 3))  # early finds are chance
    return patches.origins(search.sources, search.say)


def _inherited(
    patches: Patches, coarse: Patches, origins: np.ndarray, factors: tuple[int, ...]
) -> np.ndarray:
    """Each target's source, by the shift that the coarser level found for a pixel of its hole."""
    anchors = np.ravel_multi_index(tuple((patches.anchors // factors).T), coarse.shape)
    pair = anchors, origins[np.searchsorted(coarse.inside, anchors)]
    here, there = (np.transpose(np.unravel_index(flat, coarse.shape)) for flat in pair)
    corners = patches.corners + (there - here) * factors
    return np.ravel_multi_index(tuple(corners.T), patches.shape, "clip")


def _depths(given: np.ndarray) -> np.ndarray:
    from scipy.ndimage import distance_transform_edt

    return distance_transform_edt(~given).astype(np.float32)


def _features(image: np.ndarray, given: np.ndarray) -> np.ndarray:
    """(Z, Y, X, F): the main colours, and how rough the picture is down and across.

    Without the roughness, coarse levels would fill a texture with any smooth area of its colour.
    """
    samples = image[:, given]
    samples = samples[:, :: -(-samples.shape[1] // 20_000)].astype(float)
    centre = samples.mean(axis=1, keepdims=True)
    axes = np.linalg.eigh(np.einsum("an,bn->ab", *[samples - centre] * 2))[1][:, :-5:-1]
    axes = (axes / ((samples - centre).std() or 1)).astype(np.float32)
    colours = np.einsum("ck,czyx->kzyx", axes, image - centre[..., None, None].astype(np.float32))
    colours = smooth_guess(colours, np.broadcast_to(given, colours.shape))
    steps = np.array([np.abs(colours[0] - np.roll(colours[0], 1, axis)) for axis in (1, 2)])
    seen = np.array([given & np.roll(given, 1, axis) for axis in (1, 2)])
    seen[0, :, 0] = seen[1, :, :, 0] = False
    roughness = _ROUGHNESS * gaussian_blur(smooth_guess(steps, seen), (1.5, 1.5))
    spare = np.zeros((len(colours) % 2, *given.shape), np.float32)
    return plain(np.moveaxis(np.concatenate([colours, roughness, spare]), 0, -1))
