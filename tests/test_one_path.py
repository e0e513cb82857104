"""Every task means the same in every container, with every method."""

from pathlib import Path

import av
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from skimage import data

import pixelfit as pf
from pixelfit.cli.app import main

TASKS = {
    "upscale": ({"scale": 1.5}, ("patch", "steering", "classic", "gpr")),
    "denoise": ({}, ("patch", "steering", "classic")),
    "fill": ({}, ("patch", "steering", "classic")),
    "deblur": ({"psf": 0.8}, ("patch", "steering")),
}
CASES = [(task, method) for task, (_, methods) in TASKS.items() for method in methods]


def rms(difference):
    return np.sqrt(np.mean(np.square(difference)))


def write_video(path, frames):
    with av.open(path, "w") as file:
        stream = file.add_stream("ffv1", 25, width=frames.shape[2], height=frames.shape[1])
        stream.pix_fmt = "gray"
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        file.mux(stream.encode())


def read_video(path):
    with av.open(path) as file:
        return np.array([frame.to_ndarray() for frame in file.decode(video=0)])


@pytest.mark.parametrize(("task", "method"), CASES)
def test_every_container_gives_the_same(task, method, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, smooth = np.random.default_rng(0), ndimage.gaussian_filter(data.camera() / 2, 0.8)
    frames = np.rint(random.normal([60 + smooth[120:160, i : i + 48] for i in (200, 201, 202)], 4))
    frames, missing = frames.astype(np.uint8), random.random(frames.shape) < 0.3
    settings = TASKS[task][0] | {"method": method, "effort": "fast"}
    words = [word for name, value in settings.items() for word in (f"--{name}", str(value))]
    if task == "fill":
        np.save("mask.npy", missing.astype(np.uint8))
        settings, words = settings | {"missing": missing}, [*words, "--mask", "mask.npy"]

    def call(image, **axes):
        return getattr(pf, task)(image, **settings, **axes)

    def command(source, output, *more):
        assert main([task, source, "-o", output, *words, *more]) == 0
        return Path(output)

    np.save("in.npy", frames)
    write_video("in.mkv", frames)
    expected = call(frames, time_axis=0)
    results = {
        "masked": call(np.ma.MaskedArray(frames, False), time_axis=0).filled(),
        "Raster": call(pf.Raster(frames, "TYX")).pixels,
        "xarray": call(xr.DataArray(frames, dims=("time", "y", "x"))).values,
        "Dask": call(da.from_array(frames), time_axis=0).compute(),
        "file": np.load(command("in.npy", "out.npy", "--axes", "TYX")),
        "streamed": np.load(command("in.npy", "chunks.npy", "--axes", "TYX", "--resume")),
        "video": read_video(command("in.mkv", "out.mkv", "--lossless")),
    }
    for name, result in results.items():
        np.testing.assert_array_equal(result, expected, name, strict=True)


@pytest.mark.parametrize("seed", range(12))
def test_odd_shapes_scales_and_masks(seed):
    random = np.random.default_rng(seed)
    shape = (random.integers(1, 4), *random.choice([1, 2, 5, 33, 70], 2), random.integers(1, 4))
    image = random.normal(100 + 30 * np.sin(np.indices(shape).sum(axis=0) / 3), 2)
    gaps = ndimage.gaussian_filter(random.normal(size=shape[:3]), 2) > random.uniform(-0.05, 0.2)
    image[gaps] = np.nan
    scale, sampling = random.uniform(1, 2.5, 2), random.choice(["auto", "area", "decimate"])
    options = {"method": TASKS["upscale"][1][seed % 4], "sampling": sampling, "effort": "fast"}
    options |= {"time_axis": 0, "return_std": True}
    result, std = pf.upscale(image, scale, **options)
    lazy = pf.upscale(da.from_array(image, 35), scale, **options)
    assert result.shape == std.shape == lazy[0].shape
    assert result.shape[1:3] == tuple(np.rint(shape[1:3] * scale))
    chunked, chunked_std = da.compute(*lazy, scheduler="sync")
    for other in (std, chunked, chunked_std):
        np.testing.assert_array_equal(np.isnan(other), np.isnan(result))
    assert not np.any(np.abs(result - 100) > 65)
    assert rms(np.nan_to_num(result - chunked)) < 1.5


@pytest.mark.parametrize("lazy", [False, True])
def test_counts_are_kept_in_an_integer_array(lazy):
    counts = np.random.default_rng(0).poisson(1, (48, 48)).astype(np.uint16)
    result = pf.upscale(da.from_array(counts) if lazy else counts, 2, keep_flux=True)
    assert int(result.sum(dtype=int)) == pytest.approx(counts.sum(dtype=int), rel=0.01)


def test_an_island_in_nodata_has_error_bars():
    island = np.where(np.hypot(*np.indices((256, 256)) - 128) < 30, data.moon()[:256, :256], np.nan)
    result, std = pf.upscale(island, 4, return_std=True, effort="fast")
    np.testing.assert_array_equal(np.isnan(std), np.isnan(result))


@pytest.mark.parametrize("method", TASKS["deblur"][1])
def test_deblurring_honours_a_noise_map(method):
    truth = data.camera()[100:196, 180:308] * 1.0
    blurred = ndimage.gaussian_filter(truth, 1.5)
    white = np.random.default_rng(0).normal(size=truth.shape)
    sigma = np.where(np.indices(truth.shape)[1] < 64, 1.0, 12)
    mixed, even = (pf.deblur(blurred + s * white, 1.5, noise=s, method=method) for s in (sigma, 1))
    assert rms((mixed - truth)[:, :48]) < 1.1 * rms((even - truth)[:, :48])


def test_derivatives_take_the_spacing_of_a_container():
    ramp = np.tile(30.0 * np.arange(16), (16, 1))
    labelled = xr.DataArray(ramp, {"y": -30 * np.arange(16), "x": 30 * np.arange(16)})
    for image in (pf.Raster.georeferenced(ramp, (30, 0, 0, 0, -30, 0)), labelled):
        assert pf.derivatives(image).gradient[1] == pytest.approx(1, abs=0.01)


def test_a_psf_far_wider_than_the_image_is_refused():
    with pytest.raises(ValueError, match="far wider than the image"):
        pf.deblur(np.zeros((8, 32, 32)), 100)


def test_a_result_larger_than_the_disk_is_refused(tmp_path, capsys):
    np.save(tmp_path / "in.npy", np.ones((4096, 4096), np.float32))
    assert main(["upscale", f"{tmp_path}/in.npy", "-o", f"{tmp_path}/out.tif", "-s", "1000"]) == 1
    assert "out.tif: needs 62,500.0 GiB" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["in.npy"]


@pytest.mark.parametrize("more", [[], ["--resume"]])
def test_a_short_write_names_its_file_and_its_cause(tmp_path, capsys, more):
    resource = pytest.importorskip("resource")
    np.save(tmp_path / "in.npy", np.random.default_rng(0).random((200, 200)))
    words = ["denoise", f"{tmp_path}/in.npy", "-o", f"{tmp_path}/out.npy", "--noise", "0", *more]
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, before[1]))
    try:
        assert main(words) == 1
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    line = capsys.readouterr().err.splitlines()[-1]
    assert "out.npy: " in line and ("limit on size" in line or "file too large" in line)
