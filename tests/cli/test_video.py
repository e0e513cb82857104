"""The commands on generated video files."""

from fractions import Fraction

import av
import numpy as np
import pytest
from scipy import ndimage

import pixelfit as pf
from pixelfit.cli.app import main
from pixelfit.pipelines import video as video_stream

QUICK = ["--method", "classic", "--effort", "fast"]
SIZE = (48, 64)


def scene(seed=0):
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(96, 192)), 2.5)
    return np.clip(128 + 35 * texture / texture.std(), 16, 235)


def panning(count, seed=0):
    wide = scene(seed)
    return [
        [wide[:48, 2 * i : 2 * i + 64], wide[48:72, i : i + 32], wide[72:, i : i + 32]]
        for i in range(count)
    ]


def views(frame):
    dtype = "u1" if frame.format.components[0].bits == 8 else "<u2"
    return [np.frombuffer(p, dtype).reshape(p.height, -1)[:, : p.width] for p in frame.planes]


def save(path, frames, format="yuv420p", times=None, options=None, sound=None, turn=0, **tags):
    """A lossless clip at 25 frames a second, or at `times` in milliseconds."""
    codec = tags.pop("codec", "libx264")
    height, width = frames[0][0].shape
    with av.open(str(path), "w") as file:
        stream = file.add_stream(
            codec,
            25,
            {"qp": "0", **(options or {})},
            width=width,
            height=height,
            time_base=Fraction(1, 1000),
        )
        stream.pix_fmt = format
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        if turn:
            stream.set_display_rotation(turn)
        if sound is not None:
            track = file.add_stream("aac", 8000, layout="mono")
            samples = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
            samples.sample_rate, samples.pts = 8000, 0
            file.mux(track.encode(samples) + track.encode())
        for number, planes in enumerate(frames):
            frame = av.VideoFrame(width, height, format)
            for view, plane in zip(views(frame), planes, strict=True):
                view[:] = np.rint(plane)
            frame.pts = 40 * number if times is None else times[number]
            frame.time_base = Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def load(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


def plane(path, number=0):
    return np.stack([views(frame)[number] for frame in load(path)]).astype(float)


def times(path):
    return [frame.pts * frame.time_base for frame in load(path)]


def run(*words):
    assert main([str(word) for word in words]) == 0


@pytest.mark.parametrize("ending", ["mp4", "mkv", "mov", "webm"])
def test_lossless_keeps_every_sample_and_variable_timestamps(tmp_path, ending):
    source = save(tmp_path / "in.mp4", panning(6), times=[0, 40, 50, 130, 400, 433])
    out = tmp_path / f"out.{ending}"
    run("denoise", source, "--noise", 0, "--lossless", "-o", out, *QUICK)
    assert times(out) == times(source)
    for number in range(3):
        np.testing.assert_array_equal(plane(out, number), plane(source, number))


def test_the_default_encoding_is_close_and_the_same_with_any_workers(tmp_path):
    source = save(tmp_path / "in.mp4", panning(8))
    for workers in (1, 2):
        run(
            "denoise",
            source,
            "--noise",
            0,
            "--workers",
            workers,
            "-o",
            tmp_path / f"{workers}.mp4",
            *QUICK,
        )
    assert np.std(plane(tmp_path / "1.mp4") - plane(source)) < 2
    assert (tmp_path / "1.mp4").read_bytes() == (tmp_path / "2.mp4").read_bytes()


@pytest.mark.parametrize("ending", ["mp4", "mkv"])
def test_ten_bits_and_tags_survive(tmp_path, ending):
    levels = [np.full(SIZE, 613), np.full((24, 32), 401), np.full((24, 32), 702)]
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": 18, "color_range": 1}
    aspect = Fraction(16, 11)
    source = save(
        tmp_path / "in.mp4",
        [levels] * 5,
        "yuv420p10le",
        turn=90,
        sample_aspect_ratio=aspect,
        **tags,
    )
    out = tmp_path / f"out.{ending}"
    run("upscale", source, "-o", out, *QUICK)
    frames = load(out)
    assert [(f.format.name, f.height, f.width, f.rotation) for f in frames] == [
        ("yuv420p10le", 96, 128, 90)
    ] * 5
    assert {name: getattr(frames[0], name) for name in tags} == tags
    assert [np.unique(plane(out, i)).tolist() for i in range(3)] == [[613], [401], [702]]
    with av.open(str(out)) as file:
        assert file.streams.video[0].sample_aspect_ratio == aspect


def test_overshoot_is_clamped_to_the_bit_depth(tmp_path):
    edge = np.where(np.indices(SIZE)[1] < 32, 0, 1023)
    source = save(tmp_path / "in.mkv", [[edge]] * 2, "gray10le", codec="ffv1")
    run("upscale", source, "--noise", 0, "--lossless", "-o", tmp_path / "out.mkv", *QUICK)
    assert plane(tmp_path / "out.mkv")[..., 66:].min() > 900
    assert plane(tmp_path / "out.mkv").max() == 1023


@pytest.mark.parametrize("command", [["retime", "--factor", 3], ["upscale", *QUICK]])
@pytest.mark.parametrize("ending", ["mp4", "mkv"])
def test_sound_stays_in_step(tmp_path, command, ending):
    frames, sound = panning(1) * 10 + panning(1, seed=1) * 10, np.zeros(6400, np.float32)
    sound[3200:3600] = np.sin(np.arange(400))
    source, out = save(tmp_path / "in.mp4", frames, sound=sound), tmp_path / f"out.{ending}"
    run(*command, source, "-o", out)

    def beep(path):
        with av.open(str(path)) as file:
            for block in file.decode(audio=0):
                if (loud := np.abs(block.to_ndarray()[0]) > 0.3).any():
                    return block.time + loud.argmax() / 8000

    def packets(path):
        with av.open(str(path)) as file:
            return [bytes(packet) for packet in file.demux(audio=0)]

    cut = np.abs(np.diff(plane(out), axis=0)).mean(axis=(1, 2)).argmax() + 1
    early = 0.04 / 3 if command[0] == "retime" else 0  # the nearer frame is repeated
    assert float(times(out)[cut]) + early == pytest.approx(beep(out), abs=0.002)
    assert packets(out) == packets(source)


@pytest.mark.parametrize(
    ("siting", "first"), [("left", (0.5, 0)), ("center", (0.5, 0.5)), ("topleft", (0, 0))]
)
def test_chroma_stays_under_its_luma(tmp_path, siting, first):
    def ramps(scale):
        pixels = 2 * np.indices((24 * scale, 32 * scale)) + np.reshape(first, (2, 1, 1))
        return 100 + 12 * ((pixels + 0.5) / scale - 0.5)

    options = {"chroma_sample_location": siting}
    source = save(
        tmp_path / "in.mp4", [[np.full(SIZE, 500), *ramps(1)]] * 2, "yuv420p10le", options=options
    )
    out = tmp_path / "out.mkv"
    run("upscale", source, "--scale", 3, "--noise", 0, "--lossless", "-o", out, *QUICK)
    for number, expected in enumerate(ramps(3), 1):
        assert abs((plane(out, number) - expected)[:, 12:-12, 12:-12].mean()) < 0.5
    assert video_stream.survey(out)[0].siting == first


def test_windows_leave_no_seam_and_a_cut_does_not_bleed(tmp_path):
    clean = panning(23) + panning(22, seed=1)
    rng = np.random.default_rng(0)
    noisy = [[np.clip(p + rng.normal(0, 10, p.shape), 0, 255) for p in frame] for frame in clean]
    source, out = save(tmp_path / "in.mkv", noisy), tmp_path / "out.mkv"
    run("denoise", source, "--method", "steering", "--effort", "fast", "--lossless", "-o", out)
    errors = np.std(plane(out) - [frame[0] for frame in clean], axis=(1, 2))
    assert len(errors) == 45
    assert errors.max() < min(5, 1.4 * np.median(errors))


def test_retime_matches_the_array_function_and_doubles_the_rate(tmp_path):
    truth = panning(41)
    source, out = save(tmp_path / "in.mp4", truth[::2]), tmp_path / "out.mp4"
    run("retime", source, "--factor", 2, "--lossless", "-o", out)
    assert times(out) == [Fraction(number, 50) for number in range(41)]
    for number in range(3):
        error = plane(out, number) - [frame[number] for frame in truth]
        assert np.abs(error[::2]).max() <= 0.5
        assert error[1::2, 2:-2, 4:-4].std() < 1


def test_retime_on_a_stack(tmp_path):
    frames = np.array([frame[0] for frame in panning(4)], np.float32)
    np.save(tmp_path / "in.npy", frames)
    run("retime", tmp_path / "in.npy", "--factor", 3, "-o", tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), pf.interpolate_frames(frames, 3))


def test_a_mask_is_drawn_as_the_player_shows_the_frames(tmp_path):
    truth = panning(5)
    stain = np.zeros(SIZE, bool)
    stain[10:14, 20:26] = True
    stained = [[np.where(stain, 255, y), u, v] for y, u, v in truth]
    source, out = save(tmp_path / "in.mp4", stained, turn=90), tmp_path / "out.mp4"
    np.save(tmp_path / "mask.npy", np.rot90(stain).astype(np.uint8))
    run("fill", source, "--mask", tmp_path / "mask.npy", "--lossless", "-o", out, *QUICK)
    np.testing.assert_array_equal(plane(out)[:, ~stain], plane(source)[:, ~stain])
    assert np.abs(plane(out) - [frame[0] for frame in truth])[:, stain].mean() < 15


def test_deblur_sharpens_chroma_by_its_own_share_of_the_blur(tmp_path):
    sharp = scene()[:48, :64]
    blurred = ndimage.gaussian_filter(sharp, 2)
    source = save(tmp_path / "in.mkv", [[blurred, blurred[::2, ::2], blurred[::2, ::2]]] * 2)
    out = tmp_path / "out.mkv"
    run("deblur", source, "--psf", 2, "--noise", 0.3, "--effort", "fast", "--lossless", "-o", out)
    before = np.std(blurred - sharp)
    assert np.std(plane(out) - sharp) < 0.6 * before
    assert np.std(plane(out, 1) - sharp[::2, ::2]) < 0.6 * before


def test_standard_errors_are_a_grey_video(tmp_path):
    rng, clean = np.random.default_rng(0), panning(6)
    source = save(tmp_path / "in.mkv", [[y + rng.normal(0, 5, SIZE), u, v] for y, u, v in clean])
    out, std = tmp_path / "out.mkv", tmp_path / "std.mkv"
    run("denoise", source, "--noise", "5,0,0", "--lossless", "--std", std, "-o", out, *QUICK)
    assert times(std) == times(source)
    options = {"method": "classic", "effort": "fast", "return_std": True}
    expected = pf.denoise(plane(source).astype(np.uint8), noise=5, time_axis=0, **options)[1]
    np.testing.assert_allclose(plane(std) / 256, expected, atol=1 / 256)


def test_an_odd_size_is_rounded_to_whole_chroma_samples(tmp_path):
    source, out = save(tmp_path / "in.mp4", panning(2)), tmp_path / "out.mp4"
    run("upscale", source, "--scale", 1.02, "-o", out, *QUICK)
    assert plane(out).shape == (2, 50, 66)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("text", "cannot be read as video"),
        ("truncated", "cannot be read as video"),
        ("interlaced", "deinterlace"),
        ("picture", "must end in"),
        ("sound", "cannot hold the aac sound"),
        ("exists", "exists already"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, capsys, fault, words):
    options = {"flags": "+ildct"} if fault == "interlaced" else {}
    source = save(tmp_path / "in.mp4", panning(4), options=options, sound=np.zeros(800, np.float32))
    out = tmp_path / {"picture": "out.png", "sound": "out.webm"}.get(fault, "out.mp4")
    if fault in ("text", "truncated"):
        source.write_bytes(b"no video" if fault == "text" else source.read_bytes()[:2000])
    if fault == "exists":
        out.write_text("precious")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["retime", str(source), "-o", str(out)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
