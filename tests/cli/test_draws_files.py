from pathlib import Path

import av
import numpy as np
import pytest
from skimage import data

import pixelfit as pf
from pixelfit.cli.app import main

NOISY = np.random.default_rng(0).normal(data.camera()[100:148, 200:248], 8).astype(np.float32)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", NOISY)


def run(words):
    return main([*words.split(), "--effort", "fast"])


def names(pattern="*"):
    return sorted(path.name for path in Path().glob(pattern))


@pytest.mark.parametrize("more", ["", "--resume"])
def test_draws_go_to_numbered_files(more):
    assert run(f"denoise in.npy -o out.ome.tif --draws 2 --seed 7 --std std.npy {more}") == 0
    assert names() == ["in.npy", "out-1.ome.tif", "out-2.ome.tif", "std.npy"]
    draws, std = pf.denoise(NOISY, draws=2, seed=7, return_std=True, effort="fast")
    written = [pf.read(name).pixels for name in (*names("out*"), "std.npy")]
    np.testing.assert_array_equal(written, [*draws, std])


def test_no_draw_is_written_if_one_name_is_taken():
    Path("out-07.npy").write_text("mine")
    assert run("denoise in.npy -o out.npy --draws 10") != 0
    assert names("out*") == ["out-07.npy"]


def test_a_draw_never_replaces_its_input():
    Path("in.npy").rename("in-1.npy")
    assert run("denoise in-1.npy -o in.npy --draws 2 --overwrite") != 0
    np.testing.assert_array_equal(np.load("in-1.npy"), NOISY)


def test_each_file_of_a_batch_has_its_draws():
    np.save("other.npy", NOISY.T)
    assert run("upscale in.npy other.npy -o out --draws 2") == 0
    assert names("out/*") == ["in-1.npy", "in-2.npy", "other-1.npy", "other-2.npy"]
    assert names("out*") == ["out"]


@pytest.mark.parametrize("more", ["", "--resume"])
def test_texture_is_one_draw_under_the_name_given(more):
    image = data.gravel()[:96, :96].astype(np.float32)
    image[30:66, 30:66] = np.nan
    np.save("in.npy", image)
    assert run(f"fill in.npy -o out.npy --texture {more}") == 0
    np.testing.assert_array_equal(np.load("out.npy"), pf.fill(image, texture=True, effort="fast"))


def test_a_video_has_draws_that_do_not_repeat_from_window_to_window():
    frames = np.random.default_rng(0).normal(100, 12, (64, 24, 24)).astype(np.uint8)
    with av.open("in.mkv", "w") as file:
        stream = file.add_stream("ffv1", 25, width=24, height=24, pix_fmt="gray")
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        file.mux(stream.encode())
    assert run("upscale in.mkv -o out.mkv --draws 2 --noise 0 --lossless") == 0
    written = []
    for name in names("out*"):
        with av.open(name) as file:
            written.append([frame.to_ndarray() for frame in file.decode(video=0)])
    whole = pf.upscale(frames, 2, time_axis=0, draws=2, noise=0, effort="fast")
    ours, theirs = (np.diff(np.array(each, float), axis=0)[0] for each in (written, whole))
    assert (
        min(np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(ours, theirs, strict=True))
        > 0.7
    )
