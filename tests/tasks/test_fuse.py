"""One image from a burst."""

import logging

import numpy as np
import pytest
from scipy import ndimage

import pixelfit as pf
from pixelfit.cli.app import main
from pixelfit.execution import fusing

INNER = np.s_[12:-12, 12:-12]
SHIFTS = [(0, 0), (1, 0), (0, 1), (1, 1), (3, -2), (-2, 3), (-3, -3), (2, 4)]  # of fine pixels


def scene(side=144, seed=0):
    """Blobs with sharp edges, and a grain."""
    random = np.random.default_rng(seed)
    blobs = ndimage.gaussian_filter(random.normal(size=(side, side)), 3) > 0
    return 50 + ndimage.gaussian_filter(120.0 * blobs + random.normal(0, 25, blobs.shape), 0.7)


def binned(image):
    rows, columns, *rest = image.shape
    return image.reshape(rows // 2, 2, columns // 2, 2, *rest).mean(axis=(1, 3))


def burst(whole, sigma=2, shifts=SHIFTS):
    """Half-size frames of moving windows, and the truth under the first."""
    side = len(whole) - 16
    windows = [whole[8 + y : 8 + y + side, 8 + x : 8 + x + side] for y, x in shifts]
    return np.random.default_rng(1).normal(list(map(binned, windows)), sigma), windows[0]


def error(result, truth, where=INNER):
    return np.sqrt(np.mean(np.square(result - truth)[where]))


def fuse(frames, scale=2, **options):
    return pf.fuse(frames, scale, effort="fast", **options)


@pytest.fixture(scope="module")
def calm():
    frames, truth = burst(scene())
    return frames, truth, error(fuse(frames), truth)


def test_a_dither_gives_more_than_one_frame_does(calm):
    frames, truth, fused = calm
    assert fused < 0.6 * error(pf.upscale(frames[0], 2, sampling="area", effort="fast"), truth)


def test_the_result_is_in_the_first_frames_level(calm):
    frames, truth, usual = calm
    gains, skies = np.geomspace(1, 3, 8)[:, None, None], np.linspace(0, 200, 8)[:, None, None]
    changed = gains * frames + skies * (1 + np.arange(64) / 300)
    assert error(fuse(changed), truth) < 1.1 * usual


def test_units_do_not_matter(calm):
    frames = calm[0][:4]
    assert np.allclose(fuse(1e-6 * frames + 3), 1e-6 * fuse(frames) + 3, rtol=0, atol=1e-6)


def test_noisy_frames_count_less(calm):
    frames, truth, usual = calm
    mixed = np.concatenate([frames, np.random.default_rng(2).normal(frames[4:], 25)])
    assert error(fuse(mixed), truth) < 1.1 * usual


def test_hits_trails_and_movers_leave_no_trace(calm):
    frames, truth, usual = calm
    spoilt = np.where(np.random.default_rng(0).random(frames.shape) < 0.003, 2000, frames)
    spoilt[3, 40:42] += 150
    for number, frame in enumerate(spoilt):
        frame[15:23, 7 * number : 7 * number + 6] = 255
    result = fuse(spoilt)
    assert error(result, truth) < 1.25 * usual and np.abs(result - truth)[INNER].max() < 30


def test_a_slow_mover_stays_where_the_first_frame_has_it():
    windows = [scene() for _ in SHIFTS]
    for number, whole in enumerate(windows):
        whole[50:80, 40 + 4 * number : 70 + 4 * number] = 300
    frames = [
        burst(whole, shifts=[shift])[0][0] for whole, shift in zip(windows, SHIFTS, strict=True)
    ]
    assert error(fuse(frames), burst(windows[0])[1], np.s_[46:68, 24:100]) < 12


def test_gaps_are_filled_by_the_other_frames_and_else_stay(calm):
    frames, truth, usual = calm
    holed = frames.copy()
    holed[0, 20:30, 20:30] = holed[:, 44:54, 44:54] = np.nan
    result, std = fuse(holed, return_std=True)
    assert error(result, truth, np.s_[40:60, 40:60]) < 1.3 * usual
    assert np.isnan(result[96:100, 96:100]).all() and np.isnan(result).sum() < 20 * 20
    assert np.array_equal(np.isnan(result), np.isnan(std))


def test_a_frame_of_something_else_is_named_and_left_out(calm, caplog):
    frames = calm[0][:3]
    with caplog.at_level(logging.WARNING, "pixelfit"):
        result = fuse([*frames[:2], burst(scene(seed=5))[0][0], frames[2]])
    assert "frame 2 does not register" in caplog.text
    assert np.array_equal(result, fuse(frames))


def test_frames_of_a_few_photons_all_count(caplog):
    light = ndimage.gaussian_filter(scene(96), 3) / 300
    frames = np.random.default_rng(0).poisson(light, (8, 96, 96)).astype(np.uint16)
    result = fuse(frames, 1, dtype=np.float32)
    assert "left out" not in caplog.text
    assert result.mean() == pytest.approx(frames.mean(), rel=0.03)


def test_a_turned_frame_counts_like_any_other(calm):
    frames, truth, usual = calm
    assert error(fuse([np.rot90(f, n % 3) for n, f in enumerate(frames)]), truth) < 1.1 * usual


@pytest.mark.parametrize("scale", [1, 2])
def test_error_bars_cover(scale):
    frames, truth = burst(scene(208), 8, SHIFTS if scale == 2 else [(0, 0)] * 4)
    result, std = fuse(frames, scale, return_std=True)
    truth = truth if scale == 2 else binned(truth)
    assert 0.82 < np.mean((np.abs(result - truth) < 1.645 * std)[INNER]) < 0.97


def test_a_blur_is_undone():
    frames, _ = burst(ndimage.gaussian_filter(scene(), 1.6), 1)
    truth = burst(scene())[1]
    assert error(fuse(frames, psf=0.8), truth) < 0.7 * error(fuse(frames), truth)


def test_colour_and_bayer_frames():
    whole = np.dstack([scene(), 0.5 * scene() + 0.5 * scene(seed=3), 0.7 * scene()])
    frames, truth = burst(whole, shifts=[(y, x) for y in (0, 2, 3) for x in (0, 2, 3)])
    raw = frames[..., 1].copy()
    raw[:, ::2, ::2], raw[:, 1::2, 1::2] = frames[:, ::2, ::2, 0], frames[:, 1::2, 1::2, 2]
    assert error(fuse(frames), truth) < 0.7 * error(pf.upscale(frames[0], 2, effort="fast"), truth)
    single = pf.demosaic(raw[0], "RGGB", effort="fast")
    assert error(fuse(raw, 1, pattern="RGGB"), binned(truth)) < 0.5 * error(single, binned(truth))


def test_regions_leave_no_seams_and_threads_change_no_bit(monkeypatch):
    frames, truth = burst(scene(208), shifts=SHIFTS[:4])
    whole = fuse(frames)
    monkeypatch.setattr(fusing, "_SAMPLES", 4 * 72**2)
    parts = fuse(frames, workers=1)
    assert error(parts, truth, np.s_[92:100]) < 1.05 * error(whole, truth, np.s_[92:100])
    assert np.array_equal(parts, fuse(frames, workers=3))


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 7), (3, 5, 4), (2, 40, 40)])
@pytest.mark.parametrize("scale", [1, 1.5])
def test_flat_frames_of_any_size_stay_flat(shape, scale):
    result, std = fuse(np.full(shape, 9, np.uint8), scale, return_std=True)
    assert result.shape == std.shape == (round(shape[1] * scale), round(shape[2] * scale))
    assert result.dtype == np.uint8 and (result == 9).all()


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (np.ones((8, 8)), {}, "list of images"),
        ([], {}, "no frames"),
        ([np.ones((8, 8)), np.ones((8, 8, 3))], {}, "frame 1 has 3 channels"),
        (np.ones((2, 8, 8, 8)), {}, "flat images"),
        (np.full((2, 8, 8), np.nan), {}, "frame 0 holds no data"),
        (np.ones((2, 8, 8)), {"noise": [1, 2, 3]}, "each of 2 frames"),
    ],
)
def test_bad_bursts_are_refused(frames, options, message):
    with pytest.raises(ValueError, match=message):
        pf.fuse(frames, **options)


def test_world_coordinates_tell_repeats_of_a_pattern_apart(tmp_path, capsys):
    fits, wcs = pytest.importorskip("astropy.io.fits"), pytest.importorskip("astropy.wcs")
    sky = np.tile(scene(24), (4, 5))
    sky[30:40, 60:70] += 25  # only the frames' true offsets put this in one place
    for number, x in enumerate([24, 0, 48]):
        cards = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 10, "CRVAL2": 20}
        cards |= {"CRPIX1": 50.6 - x, "CRPIX2": 30, "CDELT1": -1e-4, "CDELT2": 1e-4}
        frame = np.random.default_rng(number).normal(sky[:, x : x + 72], 2)
        fits.writeto(tmp_path / f"{number}.fits", frame, fits.Header(cards))
    fits.writeto(tmp_path / "cloud.fits", scene(96, 7)[:, :72])
    output = tmp_path / "out.fits"
    assert main(["fuse", str(tmp_path), "-o", str(output), "-s", "2", "--effort", "fast"]) == 0
    assert "cloud.fits does not register" in capsys.readouterr().err
    result, header = fits.getdata(output, header=True)
    assert error(binned(result), sky[:, 24:96], np.s_[28:42, 34:48]) < 2
    first = wcs.WCS(fits.getheader(tmp_path / "0.fits")).pixel_to_world_values(10, 10)
    assert np.allclose(wcs.WCS(header).pixel_to_world_values(20.5, 20.5), first, atol=1e-8, rtol=0)


def test_a_clip_becomes_a_picture(tmp_path, calm):
    av = pytest.importorskip("av")
    frames, truth, usual = calm
    with av.open(tmp_path / "clip.mkv", "w") as container:
        stream = container.add_stream("ffv1", width=64, height=64, pix_fmt="bgr0")
        for frame in frames.round().astype(np.uint8):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.dstack([frame] * 3), "rgb24"))
            )
        container.mux(stream.encode())
    words = ["fuse", tmp_path / "clip.mkv", "-o", tmp_path / "out.png", "-s", 2, "--effort", "fast"]
    assert main(list(map(str, words))) == 0
    assert error(pf.read(tmp_path / "out.png").pixels[..., 1], truth) < 1.3 * usual
