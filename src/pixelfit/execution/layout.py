"""Between the user's axes and the (B, C, Z, Y, X) order that everything else works in.

Z is depth or time. B is time only where there are three spatial axes: such volumes are restored
one by one.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from ..runtime.nodata import is_lazy

AxisChoice = int | Literal["auto"] | None


@dataclass(frozen=True)
class Layout:
    """Which axis of the user's array plays each of B, C, Z, Y and X."""

    roles: tuple[int | None, ...]
    temporal: bool

    @classmethod
    def of(
        cls,
        shape: tuple[int, ...],
        channel_axis: AxisChoice = "auto",
        time_axis: AxisChoice = None,
    ) -> "Layout":
        count = len(shape)
        time = _axis("time_axis", None if time_axis == "auto" else time_axis, count)
        if channel_axis == "auto":
            room = count - (time is not None) >= 3 and time != count - 1
            channel_axis = count - 1 if room and shape[-1] <= 4 else None
        channel = _axis("channel_axis", channel_axis, count)
        if channel is not None and channel == time:
            raise ValueError(f"channel_axis and time_axis both name axis {time}; they must differ")
        spatial = [axis for axis in range(count) if axis not in (channel, time)]
        if len(spatial) == 2:
            return cls((None, channel, time, *spatial), time is not None)
        if len(spatial) == 3:
            return cls((time, channel, *spatial), False)
        raise ValueError(
            f"an array of shape {shape} has {len(spatial)} spatial axes, and 2 or 3 are needed; "
            "name any others with channel_axis and time_axis"
        )

    @property
    def spatial_axes(self) -> int:
        return 2 if self.temporal or self.roles[2] is None else 3

    def canonical(self, array: Any) -> Any:
        """A five-axis view of a NumPy or Dask array."""
        if is_lazy(array):
            from .graphs import rearranged

            return rearranged(array, self.canonical, self.roles)
        ordered = array.transpose([axis for axis in self.roles if axis is not None])
        return ordered[tuple(None if axis is None else slice(None) for axis in self.roles)]

    def original(self, array: Any) -> Any:
        """The inverse of `canonical`."""
        present = [axis for axis in self.roles if axis is not None]
        if is_lazy(array):
            from .graphs import rearranged

            return rearranged(array, self.original, [self.roles.index(a) for a in sorted(present)])
        squeezed = array[tuple(0 if axis is None else slice(None) for axis in self.roles)]
        return squeezed.transpose([present.index(axis) for axis in range(len(present))])

    def original_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        present = sum(axis is not None for axis in self.roles)
        return tuple(shape[self.roles.index(axis)] for axis in range(present))


def _axis(name: str, axis: object, count: int) -> int | None:
    if axis is None:
        return None
    if not isinstance(axis, Integral) or not -count <= int(axis) < count:
        raise ValueError(
            f"{name} must be None or an axis from {-count} to {count - 1}, not {axis!r}"
        )
    return int(axis) % count
