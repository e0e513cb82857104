"""The draws of one window, in the data's units."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..observation.model import Observation
from ..runtime.tiles import Region
from .plan import Plan
from .units import Units

if TYPE_CHECKING:
    from ..uncertainty import ErrorModel


class Texture(NamedTuple):
    """What each draw holds in one wide hole."""

    window: Region  # it lies within this
    places: np.ndarray  # (3, N) along Z, Y and X
    values: np.ndarray  # (draw, C, N), in the data's units

    def part(self, window: Region) -> "Texture | None":
        """What lies in `window`, placed from its corner."""
        pairs = zip(self.window, window, strict=True)
        if any(own.start >= other.stop or own.stop <= other.start for own, other in pairs):
            return None
        starts, stops = np.array([(side.start, side.stop) for side in window[1:]]).T[..., None]
        inside = np.all((self.places >= starts) & (self.places < stops), axis=0)
        return Texture(window, self.places[:, inside] - starts, self.values[..., inside])


def drawn(
    plan: Plan,
    units: Units,
    errors: "ErrorModel",
    textures: Sequence[Texture],
    window: Region,
    observation: Observation,
    estimate: np.ndarray,
    std: np.ndarray,
) -> Iterator[np.ndarray]:
    """Each draw's levels. They depend on the seed and the place, not on the window."""
    assert plan.draws is not None
    draws = None
    if errors.correlation is not None:
        from ..uncertainty import Draws

        corner = [side.start for side in plan.span(window)[1:]]
        corner[0] += plan.first_frame
        draws = Draws(errors.correlation, observation, estimate, std, corner)
    parts = [part for texture in textures if (part := texture.part(window)) is not None]
    for number in range(plan.draws):
        key = plan.seed, number, window[0].start
        levels = units.restore(estimate if draws is None else draws(key))
        for part in parts:
            levels[:, *part.places] = part.values[number]
        yield levels
