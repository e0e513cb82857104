"""What a video says beside its pixels: HDR10's light levels, a timecode, and what is not kept."""

import re
import struct
from fractions import Fraction
from typing import Any, NamedTuple

# Side data that PyAV gives no way to hand to an encoder.
_UNWRITABLE = {
    "DYNAMIC_HDR_PLUS": "HDR10+ metadata",
    "DOVI_RPU_BUFFER": "Dolby Vision HDR metadata",
    "DYNAMIC_HDR_VIVID": "HDR Vivid metadata",
    "AMBIENT_VIEWING_ENVIRONMENT": "HDR viewing environment",
    "A53_CC": "closed captions",
    "SPHERICAL": "spherical projection",
    "STEREO3D": "stereo layout",
    "ICC_PROFILE": "colour profile",
}


class Light(NamedTuple):
    """HDR10's static metadata, as x264 and x265 spell it."""

    display: str | None = None  # SMPTE ST 2086
    content: str | None = None  # MaxCLL and MaxFALL

    @classmethod
    def of(cls, frame: Any) -> "Light":
        display = content = None
        if (data := frame.side_data.get("MASTERING_DISPLAY_METADATA")) is not None:
            ratios = struct.iter_unpack("ii", bytes(data)[:80])
            *colours, dimmest, brightest = (top / (bottom or 1) for top, bottom in ratios)
            red, green, blue, white = (
                f"({round(50_000 * x)},{round(50_000 * y)})"
                for x, y in zip(colours[::2], colours[1::2], strict=True)
            )
            span = f"({round(10_000 * brightest)},{round(10_000 * dimmest)})"
            display = f"G{green}B{blue}R{red}WP{white}L{span}"
        if (data := frame.side_data.get("CONTENT_LIGHT_LEVEL")) is not None:
            content = "{},{}".format(*struct.unpack_from("II", bytes(data)))
        return cls(display, content)

    def parameters(self, encoder: str) -> list[str]:
        names = {"libx264": ("mastering-display", "cll"), "libx265": ("master-display", "max-cll")}
        return [f"{k}={v}" for k, v in zip(names.get(encoder, ()), self, strict=False) if v]


class Timecode(NamedTuple):
    """The first frame's label, in a form that holds at any frame rate."""

    clock: str  # hours, minutes, seconds, and the sign that says whether labels are dropped
    part: Fraction  # of that second

    @classmethod
    def of(cls, container: Any, stream: Any, frame: Any, rate: Fraction) -> "Timecode | None":
        holders = (stream, *container.streams.data, container)
        labels = [tag(holder, "timecode") for holder in holders]
        # MPEG encoders write a timecode of zero when they were given none.
        labels += [label for label in [tag(frame, "timecode")] if label.strip("0:;")]
        for label in labels:
            if match := re.fullmatch(r"(\d+:\d\d:\d\d[:;.])(\d+)", label):
                return cls(match[1], Fraction(int(match[2]), max(round(rate), 1)))
        return None

    def label(self, rate: Fraction) -> str:
        return f"{self.clock}{int(self.part * round(rate)):02}"


def tag(holder: Any, name: str) -> str:
    """An entry of a file's, a stream's or a frame's metadata, in either case."""
    return next((value for key, value in holder.metadata.items() if key.lower() == name), "")


def unwritable(frame: Any) -> tuple[str, ...]:
    return tuple(
        name for kind, name in _UNWRITABLE.items() if frame.side_data.get(kind) is not None
    )
