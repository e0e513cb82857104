"""Writing a video, with the sound and the tags of the one that it was made from."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

from ...runtime.extras import require
from ..atomic import replacing
from .extras import tag
from .planes import SITINGS
from .reading import Clip, Frame, main_stream, open_local

_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
# Frames stay in order (no B-frames), which keeps variable timestamps exact. The number of threads
# is fixed, because it changes the bits.
_X265 = "log-level=none:bframes=0:pools=4:frame-threads=2"
_THREADS = 4
# For each encoder, the options that are visually lossless, then those that are lossless.
_OPTIONS: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "libx264": ({"crf": "13.5", "preset": "faster", "bf": "0"}, {"qp": "0", "bf": "0"}),
    "libx265": ({"crf": "14", "x265-params": _X265}, {"x265-params": f"{_X265}:lossless=1"}),
    "libvpx-vp9": ({"crf": "12", "cpu-used": "3"}, {"lossless": "1", "cpu-used": "3"}),
    "ffv1": ({}, {}),
}
_FFV1_PACKED = {"gbrp": "bgr0", "gbrap": "bgra"}
_log = logging.getLogger("pixelfit")


def container_for(path: Path) -> str:
    if path.suffix.lower() not in _CONTAINERS:
        raise ValueError(f"{path}: a video's name must end in one of {', '.join(_CONTAINERS)}")
    return _CONTAINERS[path.suffix.lower()]


@contextmanager
def writing(
    path: Path, clip: Clip, *, lossless: bool, overwrite: bool, sound: bool = True
) -> Iterator[Callable[[Frame], None]]:
    """Yield a function that adds a frame to a file like `clip`, which lands on success."""
    av = require("av", "video")
    with ExitStack() as stack:
        draft = stack.enter_context(replacing(path, overwrite))
        stack.enter_context(_blaming(av, path))
        target = stack.enter_context(av.open(draft, "w", format=container_for(path)))
        writer = _Writer(av, target, clip, _encoder(av, path, clip, lossless), lossless)
        if sound:
            writer.carry_over(stack.enter_context(open_local(clip.path)), path)
        target.start_encoding()
        yield writer.add
        writer.finish()
    if sound and (lost := [*clip.unwritable, *writer.lost]):
        _log.warning("%s does not keep the input's %s", path.name, ", ".join(lost))


@contextmanager
def _blaming(av: Any, path: Path) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise ValueError(f"{path} cannot be written: {error.strerror}") from error


def _encoder(av: Any, path: Path, clip: Clip, lossless: bool) -> str:
    """The first encoder that the container takes and that keeps every property of the clip."""
    format, kind = clip.format, container_for(path)
    names = ["libx264", "libx265"] if format.bits == 8 else ["libx265", "libx264"]
    if format.alpha or any(
        n % step for n, step in zip(clip.shape, format.subsampling, strict=True)
    ):
        names = []
    if kind == "webm":
        names = ["libvpx-vp9"]
    square = clip.aspect in (None, 1)  # PyAV has no way to give FFV1 this, or light levels
    if kind == "matroska":
        plain = square and not any(clip.light)
        names = ["ffv1", *names] if lossless and plain else [*names, "ffv1"]
    for name in filter(av.codecs_available.__contains__, names):
        held = [option.name for option in av.Codec(name, "w").video_formats]
        if _coded_format(name, clip) in held and (name != "libx265" or min(clip.shape) >= 32):
            if name == "ffv1" and not square:
                _log.warning("%s does not keep the pixel aspect of %s", path.name, clip.aspect)
            return name
    advice = "" if kind == "matroska" else "; a .mkv file can"
    size = f"{clip.shape[1]}x{clip.shape[0]}"
    raise ValueError(f"{path} cannot hold {format.name} frames of {size}{advice}")


def _coded_format(encoder: str, clip: Clip) -> str:
    name = clip.format.name
    return _FFV1_PACKED.get(name, name) if encoder == "ffv1" else name


class _Writer:
    def __init__(self, av: Any, target: Any, clip: Clip, encoder: str, lossless: bool) -> None:
        self._av, self._target, self._clip = av, target, clip
        self._durations: dict[int, int] = {}
        self._copies: dict[int, Any] = {}
        self._others: Iterator[Any] = iter(())
        self._copied = Fraction(0)  # how far the other streams have come, in seconds
        options = dict(_OPTIONS[encoder][lossless])
        if clip.format.subsampling != (1, 1):
            pairs = zip(clip.siting, clip.format.subsampling, strict=True)
            down, along = (at / (step - 1) if step > 1 else 0.5 for at, step in pairs)
            options["chroma_sample_location"] = SITINGS[down, along]
        if light := clip.light.parameters(encoder):
            name = f"{encoder.removeprefix('lib')}-params"
            options[name] = ":".join(filter(None, [options.get(name), *light]))
        self.lost = ["HDR10 light levels"] if any(clip.light) and not light else []
        height, width = clip.shape
        self._stream = target.add_stream(
            encoder, clip.rate, options, width=width, height=height, time_base=clip.tick
        )
        codec = self._stream.codec_context
        codec.pix_fmt = _coded_format(encoder, clip)
        codec.thread_count, codec.thread_type = _THREADS, "AUTO"
        for name, value in clip.colour.items():
            setattr(codec, name, value)
        if clip.aspect:
            codec.sample_aspect_ratio = clip.aspect
        if encoder == "libx265" and target.format.name != "matroska":
            codec.codec_tag = "hvc1"  # the only tag that Apple's players take
        self._stream.set_display_matrix(clip.display)
        if clip.timecode:
            self._stream.metadata["timecode"] = clip.timecode.label(clip.rate)

    def carry_over(self, source: Any, path: Path) -> None:
        """Arrange for sound, subtitles, chapters and metadata to be copied."""
        pictures = main_stream(source)
        for name, value in source.metadata.items():
            own = name.lower() == "timecode" and self._stream.metadata.get("timecode")
            self._target.metadata[name] = own or value
        self._target.set_chapters(source.chapters())
        described = {k: v for k, v in pictures.metadata.items() if k in ("language", "title")}
        self._stream.metadata.update(described)
        for stream in source.streams:
            if stream is pictures or (stream.type == "data" and tag(stream, "timecode")):
                continue
            if (copy := self._copy_of(stream)) is not None:
                copy.metadata.update(stream.metadata)
                copy.disposition = stream.disposition
                self._copies[stream.index] = copy
            elif stream.type == "audio":
                raise ValueError(
                    f"{path} cannot hold the {stream.name} sound of {self._clip.path.name}; "
                    "try a .mkv or .mov file"
                )
            else:
                _log.warning("%s leaves out stream %d (%s)", path.name, stream.index, stream.type)
        if self._copies:
            packets = source.demux([source.streams[index] for index in self._copies])
            self._others = (packet for packet in packets if packet.size)

    def add(self, frame: Frame) -> None:
        clip = self._clip
        picture = self._av.VideoFrame(clip.shape[1], clip.shape[0], clip.format.name)
        clip.format.pack(frame.planes, picture)
        for name, value in clip.colour.items():
            setattr(picture, name, value)
        picture.pts, picture.time_base = frame.time, clip.tick
        self._durations[frame.time] = frame.duration
        self._mux(self._stream.encode(picture))

    def finish(self) -> None:
        self._mux(self._stream.encode(None))
        self._copy_until(None)

    def _copy_of(self, stream: Any) -> Any:
        if stream.type in ("video", "data") or (
            stream.type == "attachment" and self._target.format.name != "matroska"
        ):
            return None
        try:
            return self._target.add_stream_from_template(stream)
        except ValueError:  # the container has no place for this codec
            return None

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            self._copy_until(packet.pts * self._clip.tick)
            self._target.mux(packet)

    def _copy_until(self, seconds: Fraction | None) -> None:
        """Copy the other streams in step with the pictures, so that the muxer holds little back."""
        while seconds is None or seconds >= self._copied:
            if (packet := next(self._others, None)) is None:
                return
            if packet.dts is not None:
                self._copied = packet.dts * packet.time_base
            packet.stream = self._copies[packet.stream.index]
            self._target.mux(packet)
