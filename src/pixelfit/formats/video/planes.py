"""A decoded frame's planes as arrays, and back, with no change of colour space."""

from dataclasses import dataclass
from typing import Any

import numpy as np

# Along Y and X, the luma samples to each chroma sample.
_SUBSAMPLINGS = {
    (1, 1): "444",
    (1, 2): "422",
    (2, 2): "420",
    (2, 1): "440",
    (1, 4): "411",
    (4, 4): "410",
}
# In FFmpeg's order: how far down and along its luma samples a chroma sample lies.
SITINGS = {(0.5, 0.0): "left", (0.5, 0.5): "center", (0.0, 0.0): "topleft", (0.0, 0.5): "top"}
SITINGS |= {(1.0, 0.0): "bottomleft", (1.0, 0.5): "bottom"}
_DEPTHS = (8, 9, 10, 12, 14, 16)

# (C, Y, X) arrays: luma or RGB; then chroma, if there is any; then alpha, if there is any.
Planes = list[np.ndarray]


@dataclass(frozen=True)
class PlaneFormat:
    """The planar pixel format that holds a video's samples as they are."""

    family: str  # "yuv", "gbr" or "gray"
    bits: int
    subsampling: tuple[int, int] = (1, 1)
    alpha: bool = False

    @classmethod
    def holding(cls, format: Any) -> "PlaneFormat":
        bits = max(component.bits for component in format.components)
        if bits > 16 or format.is_bayer or "f16" in format.name or "xyz" in format.name:
            raise ValueError(f"its pixel format, {format.name}, is not supported")
        depth, count = next(d for d in _DEPTHS if d >= bits), len(format.components)
        if format.has_palette or format.is_rgb or count == 2:
            return cls("gbr", depth, alpha=count in (2, 4))
        if count == 1:
            return cls("gray", depth)
        subsampling = (16 // format.chroma_height(16), 16 // format.chroma_width(16))
        return cls("yuv", depth, subsampling, alpha=count == 4)

    @property
    def name(self) -> str:
        """As FFmpeg calls it."""
        name = self.family + "a" * self.alpha
        name += {"yuv": f"{_SUBSAMPLINGS[self.subsampling]}p", "gbr": "p", "gray": ""}[self.family]
        return name if self.bits == 8 else f"{name}{self.bits}le"

    @property
    def dtype(self) -> np.dtype:
        return np.dtype("u1" if self.bits == 8 else "<u2")

    @property
    def groups(self) -> list[tuple[int, ...]]:
        """FFmpeg's planes in each array of `Planes`."""
        colour: dict[str, list[tuple[int, ...]]]
        colour = {"yuv": [(0,), (1, 2)], "gbr": [(2, 0, 1)], "gray": [(0,)]}
        return colour[self.family] + [(3,)] * self.alpha

    def unpack(self, frame: Any) -> Planes:
        # The "j" formats differ only in their range, which a tag keeps.
        if frame.format.name.replace("yuvj", "yuv") != self.name:
            frame = frame.reformat(format=self.name, interpolation="POINT", threads=1)
        return [np.stack([self._view(frame, plane) for plane in group]) for group in self.groups]

    def pack(self, planes: Planes, frame: Any) -> None:
        for group, array in zip(self.groups, planes, strict=True):
            for plane, samples in zip(group, array, strict=True):
                np.minimum(samples, 2**self.bits - 1, out=self._view(frame, plane))

    def siting(self, frame: Any) -> tuple[float, float]:
        """Where the first chroma sample lies along Y and X, in luma pixels."""
        shares = list(SITINGS)[frame.chroma_location - 1] if frame.chroma_location else (0.5, 0.5)
        return shares[0] * (self.subsampling[0] - 1), shares[1] * (self.subsampling[1] - 1)

    def _view(self, frame: Any, number: int) -> np.ndarray:
        plane = frame.planes[number]
        return np.frombuffer(plane, self.dtype).reshape(plane.height, -1)[:, : plane.width]
