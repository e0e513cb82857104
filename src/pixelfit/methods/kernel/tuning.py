"""Settings with nothing left open, and the windows that they describe."""

from dataclasses import dataclass
from math import ceil

from ...observation.model import Observation
from .fit import Window

# A narrower Gaussian would not reach the next sample, however thick the slices.
NARROWEST = 0.5


@dataclass(frozen=True)
class Tuning:
    """One stage's settings. `settings.Steering` says what they mean."""

    steered: bool
    bandwidth: float
    window: int | None = None  # None: as wide as the bandwidth needs
    order: int = 2
    ridge: float = 0.0
    pilot_bandwidth: float = 0.5
    pilot_window: int | None = None
    gradient_window: int = 5
    damping: float = 1.0
    adaptation: float = 0.0
    passes: int = 1
    l1_steps: int = 0
    toolbox: bool = False
    guarded: bool = False  # denoising puts back the detail that it removes

    def main(self, observation: Observation) -> Window:
        gappy = observation.known is not None
        floor = 0.0 if self.order == 0 else 1e-5 if gappy else 1e-7 if self.steered else 0.0
        return self._window(observation, self.bandwidth, self.window, self.order, self.ridge, floor)

    def pilot(self, observation: Observation) -> Window:
        floor = 0.0 if observation.known is None else 1e-5
        ridge = 0.0 if observation.known is None else self.ridge
        return self._window(observation, self.pilot_bandwidth, self.pilot_window, 2, ridge, floor)

    def pooling(self, observation: Observation) -> tuple[int, ...]:
        """The radii over which gradients are pooled."""
        return _radii(self.gradient_window // 2, steps(observation), 1)

    def _window(
        self,
        observation: Observation,
        bandwidth: float,
        side: int | None,
        order: int,
        ridge: float,
        floor: float,
    ) -> Window:
        if observation.temporal and min(observation.values.shape[2:]) <= order:
            # Too few samples fix the polynomial, and only the jitter of the motion would seem to.
            ridge = max(ridge, 0.1)
        spacing = steps(observation)
        radius = max(ceil(3 * bandwidth), 2) if side is None else side // 2
        return Window(
            widths=tuple(max(bandwidth / step, min(bandwidth, NARROWEST)) for step in spacing),
            radii=_radii(radius, spacing, min(radius, 2)),
            order=order,
            ridge=0.0 if self.toolbox else ridge,
            reweightings=self.l1_steps,
            corner=max(observation.noise.level if observation.robust else 0.0, 1.0),
            toolbox_ridge=floor if self.toolbox else None,
        )


def steps(observation: Observation) -> tuple[float, ...]:
    """The spacing along the axes that polynomials span: Z counts only in a volume."""
    solid = observation.values.shape[1] > 1 and not observation.temporal
    spacing = observation.spacing[0 if solid else 1 :]
    return tuple(step / min(spacing) for step in spacing)


def _radii(radius: int, spacing: tuple[float, ...], least: int) -> tuple[int, ...]:
    return tuple(max(ceil(radius / step), least) for step in spacing)
