"""Reading a video: one pass to learn what it is, then its frames."""

import logging
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...runtime.extras import require
from .extras import Light, Timecode, tag, unwritable
from .planes import PlaneFormat, Planes

COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")

_BURST = 8  # frames in a row
_BURSTS = 6  # at most, spread over the clip
_REORDERING = 16  # frames: the most that a decoder holds back
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own pass over the alpha
_log = logging.getLogger("pixelfit")


class Frame(NamedTuple):
    planes: Planes
    time: int  # in ticks
    duration: int


@dataclass(frozen=True, eq=False)
class Clip:
    """All that is known of a video but its pixels."""

    path: Path
    count: int
    shape: tuple[int, int]  # as stored
    format: PlaneFormat
    siting: tuple[float, float]
    tick: Fraction  # in seconds
    rate: Fraction
    aspect: Fraction | None  # a pixel's width over its height
    colour: dict[str, int]
    display: tuple[int, ...] | None  # the 3 x 3 matrix by which a player turns the frames
    times: np.ndarray | None  # of the frames, if those that they carry are wrong
    light: Light
    timecode: Timecode | None
    unwritable: tuple[str, ...]  # what it has that no result will

    @property
    def sideways(self) -> bool:
        return self.display is not None and abs(self.display[0]) < abs(self.display[1])

    def as_stored(self, shown: np.ndarray) -> np.ndarray:
        """An array whose last two axes lie as a player shows them, turned as the frames are."""
        a, b, _, c, d = (self.display or (1, 0, 0, 0, 1))[:5]
        down, along = (b, c) if self.sideways else (d, a)
        unflipped = shown[..., :: -1 if down < 0 else 1, :: -1 if along < 0 else 1]
        return unflipped.swapaxes(-2, -1) if self.sideways else unflipped

    def frames(self) -> Generator[Frame, None, None]:
        """Every frame in order. One with no usable timestamp follows on from the last."""
        usual, last = max(round(1 / (self.rate * self.tick)), 1), None
        with opened(self.path) as container:
            stream = main_stream(container)
            decoder = _decoder(stream)
            frames = (
                frame for packet in container.demux(stream) for frame in decoder.decode(packet)
            )
            for number, frame in enumerate(frames):
                time = frame.pts if frame.pts is not None else frame.dts
                if self.times is not None and number < len(self.times):
                    time = int(self.times[number])
                if time is None or (last is not None and time <= last.time):
                    time = 0 if last is None else last.time + last.duration
                last = Frame(self.format.unpack(frame), time, frame.duration or usual)
                yield last


def survey(path: Path) -> tuple[Clip, dict[int, list[Planes]]]:
    """The clip, and a few bursts of frames from all over it, by their first frame's number.

    It decodes everything, so that a damaged file is refused before the work starts.
    """
    with opened(path) as container:  # only a stream's own decoder passes on the container's tags
        if (tagged := next(container.decode(main_stream(container)), None)) is None:
            raise ValueError("it has no frames")
    with opened(path) as container:
        stream, stored, shown = main_stream(container), list[int | None](), []
        frames = _decoded(container, stream, stored)
        first = next(frames)
        format, shape = PlaneFormat.holding(first.format), (first.height, first.width)
        bursts: dict[int, list[Planes]] = {}
        stride = _BURST
        for number, frame in enumerate(chain([first], frames)):
            _check_frame(frame, number, shape)
            shown.append(frame.pts)
            if number == _BURSTS * stride:
                stride *= 2
                bursts = {start: burst for start, burst in bursts.items() if start % stride == 0}
            if number % stride < _BURST:
                bursts.setdefault(number - number % stride, []).append(format.unpack(frame))
        matrix = tagged.side_data.get("DISPLAYMATRIX")
        rate = Fraction(stream.average_rate or stream.guessed_rate or 25)
        clip = Clip(
            path=path,
            count=number + 1,
            shape=shape,
            format=format,
            colour={name: int(getattr(tagged, name)) for name in COLOUR_TAGS},
            display=None if matrix is None else tuple(np.frombuffer(matrix, np.int32).tolist()),
            tick=Fraction(stream.time_base),
            rate=rate,
            aspect=stream.sample_aspect_ratio or None,
            siting=format.siting(tagged),
            times=_mended_times(shown, stored if container.format.name == "avi" else []),
            light=Light.of(tagged),
            timecode=Timecode.of(container, stream, tagged, rate),
            unwritable=unwritable(tagged),
        )
    return clip, bursts


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file's container. Whatever is wrong with it becomes an error that names it."""
    av = require("av", "video")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file")
    path.open("rb").close()
    try:
        with open_local(path) as container:
            yield container
    except (av.FFmpegError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ValueError(f"{path} cannot be read as video: {reason}") from error


def open_local(path: Path) -> Any:
    """A `Path` is never taken for a URL, and a playlist inside it may name only files."""
    return require("av", "video").open(path, options={"protocol_whitelist": "file"})


def main_stream(container: Any) -> Any:
    """The first video stream that is not a cover picture."""
    for stream in container.streams.video:
        if not stream.disposition & stream.disposition.attached_pic:
            if stream.codec_context is None:
                raise ValueError("there is no decoder for its pictures")
            return stream
    raise ValueError("it has no video stream")


def _decoder(stream: Any) -> Any:
    name = _ALPHA_DECODERS.get(stream.codec_context.name)
    if name and tag(stream, "alpha_mode") == "1":
        return require("av", "video").CodecContext.create(name, "r")
    return stream


def _mended_times(shown: list[int | None], slots: list[int | None]) -> np.ndarray | None:
    """AVI has only a slot in time for each frame, and a copy of one keeps the stored order."""
    if len(slots) == len(shown) and None not in slots:
        return np.array(slots)
    if None in shown:
        return None
    times = np.array(shown)
    order = np.argsort(times, kind="stable")
    return times[order] if 0 < np.abs(order - np.arange(len(order))).max() <= _REORDERING else None


def _decoded(container: Any, stream: Any, stored: list[int | None]) -> Iterator[Any]:
    """The stream's frames; `stored` gets the time of each packet. A short file gets a warning."""
    end, decoder = 0.0, _decoder(stream)
    for packet in container.demux():
        if packet.pts is not None:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream:
            stored += [packet.dts] if packet.size else []
            yield from decoder.decode(packet)
    stated = (container.duration or 0) / 1e6
    if 0 < end < stated - max(0.5, 0.01 * stated):
        _log.warning("%s stops after %.1f of %.1f s", Path(container.name).name, end, stated)


def _check_frame(frame: Any, number: int, shape: tuple[int, int]) -> None:
    if frame.interlaced_frame:
        raise ValueError("it is interlaced; deinterlace it first, as with FFmpeg's bwdif filter")
    if (frame.height, frame.width) != shape:
        raise ValueError(f"its size changes at frame {number}; split it there")
