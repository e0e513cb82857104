"""What a video file says beside its pixels survives a copy through reading and writing."""

from dataclasses import replace

import av
import numpy as np
import pytest

from pixelfit.formats.video.reading import survey
from pixelfit.formats.video.writing import writing

DISPLAY = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
HDR10 = {"x265-params": f"log-level=none:master-display={DISPLAY}:max-cll=1000,400"}


def save(path, codec, format, options=None, **tags):
    """Ten frames at 25 a second that grow brighter, and are clear on the left."""
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, 25, options or {}, width=64, height=48)
        stream.codec_context.pix_fmt = format
        stream.metadata.update(tags)
        for number in range(10):
            pixels = np.full((48, 64, 4), 255, np.uint8)
            pixels[..., 0], pixels[..., 1], pixels[:, :32, 3] = 20 * number, 4 * np.arange(64), 0
            frame = av.VideoFrame.from_ndarray(pixels, "rgba").reformat(format=format)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def copy(source, name, lossless=False, **changes):
    clip, path = survey(source)[0], source.with_name(name)
    with writing(path, replace(clip, **changes), lossless=lossless, overwrite=False) as write:
        for frame in clip.frames():
            write(frame)
    return path


def frames_of(path):
    with av.open(path) as file:
        return list(file.decode(video=0))


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_reordered_frames_in_avi_keep_their_pace(tmp_path, codec):
    source = save(tmp_path / "a.avi", codec, "yuv420p", {"bf": "3", "x264-params": "b-adapt=0"})
    times = [frame.time for frame in frames_of(copy(source, "b.mkv"))]
    assert np.allclose(times, np.arange(10) / 25)


@pytest.mark.parametrize(
    ("name", "format", "lossless"),
    [("b.mp4", "yuv420p10le", False), ("b.mkv", "yuv420p10le", True), ("b.mov", "yuv420p", False)],
)
def test_hdr10_keeps_its_light_levels(tmp_path, name, format, lossless):
    source = save(tmp_path / "a.mp4", "libx265", format, HDR10)
    before, after = (frames_of(p)[0].side_data for p in (source, copy(source, name, lossless)))
    for kind in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(after[kind]) == bytes(before[kind])


def test_light_levels_that_are_not_kept_are_reported(tmp_path, caplog):
    copy(save(tmp_path / "a.mp4", "libx265", "yuv420p", HDR10), "b.webm")
    assert "HDR10" in caplog.text


@pytest.mark.parametrize("codec", ["libvpx-vp9", "libvpx"])
@pytest.mark.parametrize("name", ["b.webm", "b.mkv"])
def test_webm_keeps_its_alpha(tmp_path, codec, name):
    path = copy(save(tmp_path / "a.webm", codec, "yuva420p", {"auto-alt-ref": "0"}), name)
    with av.open(path) as file:
        decoder = av.CodecContext.create("libvpx-vp9", "r") if name == "b.webm" else None
        frame = (decoder or file.streams[0]).decode(next(file.demux(video=0)))
        frame = frame[0] if frame else frames_of(path)[0]
        assert not decoder or file.streams[0].metadata["alpha_mode"] == "1"
    assert np.allclose(frame.to_ndarray(format="rgba")[0, [5, 60], 3], [0, 255], atol=3)


@pytest.mark.parametrize("source", ["a.mov", "a.mkv"])
@pytest.mark.parametrize("name", ["b.mov", "b.mp4", "b.mkv"])
@pytest.mark.parametrize(("rate", "label"), [(25, "10:20:30:12"), (50, "10:20:30:24")])
def test_the_timecode_names_the_same_moment(tmp_path, caplog, source, name, rate, label):
    path = save(tmp_path / source, "libx264", "yuv420p", timecode="10:20:30:12")
    with av.open(copy(path, name, rate=rate)) as file:
        tags = {key.lower(): value for key, value in file.streams.video[0].metadata.items()}
    assert tags["timecode"] == label and not caplog.text


@pytest.mark.parametrize("format", ["yuyv422", "uyvy422"])
def test_packed_samples_come_through_exactly(tmp_path, format):
    source = save(tmp_path / "a.avi", "rawvideo", format)
    before, after = (frames_of(path)[3] for path in (source, copy(source, "b.mkv", True)))
    assert bytes(after.reformat(format=format).planes[0]) == bytes(before.planes[0])
