import io
import pickle

import numpy as np
import pytest
from PIL import Image
from skimage import data

import pixelfit as pf
from pixelfit.observation.sampling import Sampling

TRUTH = data.camera()[80:200, 190:310].astype(np.float32)


def psnr(estimate, truth=TRUTH):
    return 10 * np.log10(255**2 / np.mean((estimate - truth) ** 2))


def gain(small, sampling, **options):
    """The dB over bicubic interpolation."""
    options = {"method": "gpr", "sampling": sampling.kind, **options}
    return psnr(pf.upscale(small, sampling.scales, **options)) - psnr(sampling.interpolate(small))


def operator(scales, kind="bicubic"):
    return Sampling.of(tuple(round(120 / scale) for scale in scales), scales, kind)


@pytest.mark.parametrize("kind", ["bicubic", "area"])
@pytest.mark.parametrize("scales", [(2, 2), (3, 3), (1.5, 2.5), (1, 4), (10, 10)])
def test_beats_bicubic(kind, scales):
    sampling = operator(scales, kind)
    assert gain(sampling.forward(TRUTH), sampling, noise=0) > 0.3


@pytest.mark.parametrize("kind", ["bicubic", "area", "decimate"])
def test_exact_input_is_returned_to(kind):
    sampling = operator((3, 3), kind)
    small = sampling.forward(TRUTH)
    result = pf.upscale(small, 3, method="gpr", sampling=kind, noise=0)
    np.testing.assert_allclose(sampling.forward(result), small, atol=0.1)


@pytest.mark.parametrize("sigma", [3, 10, 30])
def test_noisy_input_still_beats_bicubic(sigma):
    sampling = operator((2, 2))
    small = sampling.forward(TRUTH) + np.random.default_rng(0).normal(0, sigma, (60, 60))
    assert gain(small, sampling, noise=sigma) > 0.8


@pytest.mark.parametrize("quality", [30, 75])
def test_jpeg_input_still_beats_bicubic(quality):
    truth = data.camera()[:320, 96:416].astype(np.float32)
    sampling, file = Sampling.of((160, 160), (2, 2)), io.BytesIO()
    small = np.rint(sampling.forward(truth)).clip(0, 255).astype(np.uint8)
    Image.fromarray(small).save(file, "jpeg", quality=quality)
    small = np.array(Image.open(file))
    assert psnr(pf.upscale(small, 2, method="gpr"), truth) > psnr(
        sampling.interpolate(small), truth
    )


def test_as_published_is_near_bicubic_and_back_projection_lifts_it():
    sampling = operator((2, 2))
    plain, returned = (
        gain(
            sampling.forward(TRUTH), sampling, noise=0, method=pf.GPR.published(back_projection=on)
        )
        for on in (False, True)
    )
    assert abs(plain) < 1 and returned > plain + 1


@pytest.mark.parametrize(
    "change",
    [
        {"window": 6},
        {"overlap": 0},
        {"samples": 50},
        {"selection": "grid"},
        {"stages": "interpolation"},
        {"stages": "deblurring"},
        {"prior_mean": "window"},
        {"deblurs_residual": False},
        {"fit_hyperparameters": True},
        {"length": 0.3},
        {"noise": 0.1},
        {"step": 2},
        {"window_grows": True},
    ],
    ids=str,
)
def test_each_setting_takes_effect(change):
    sampling = operator((2, 2))
    default, changed = (
        gain(sampling.forward(TRUTH), sampling, noise=0, method=pf.GPR(**each))
        for each in ({}, change)
    )
    assert changed != default and changed > 0


def test_as_published_leaves_chroma_bicubic():
    small = data.astronaut()[60:140:2, 180:260:2].astype(np.float32)
    result = pf.upscale(small, 2, method=pf.GPR.published(), noise=0)
    chroma = Sampling.of((40, 40), (2, 2)).interpolate(small[..., 0] - small[..., 2])
    np.testing.assert_allclose(result[..., 0] - result[..., 2], chroma, atol=0.01)


@pytest.mark.parametrize("colour", ["guided", "separate"])
def test_a_flat_channel_gets_no_edges_from_the_others(colour):
    small = np.stack([TRUTH[::3, ::3], TRUTH[::3, ::3].T, np.full((40, 40), 9)], axis=-1)
    result = pf.upscale(small, 2, method=pf.GPR(colour=colour), noise=0)
    np.testing.assert_allclose(result[..., 2], 9, atol=0.01)


def test_slices_go_one_by_one():
    first, second = TRUTH[:30, :30], TRUTH[60:90, 60:90]
    forward, backward = (
        pf.upscale(np.stack(stack), (1, 2, 2), method="gpr", noise=0)
        for stack in ([first, second, second], [second, second, first])
    )
    np.testing.assert_allclose(forward[0], backward[2], atol=0.5)
    np.testing.assert_array_equal(forward[1], forward[2])


def test_chunks_leave_no_seams():
    import dask.array as da

    small = operator((2, 2)).forward(TRUTH)
    whole = pf.upscale(small, 2, method="gpr", noise=0)
    chunked = pf.upscale(da.from_array(small, 30), 2, method="gpr", noise=0).compute()
    assert psnr(chunked) == pytest.approx(psnr(whole), abs=0.15)


def test_scale_1_keeps_the_image():
    np.testing.assert_array_equal(pf.upscale(TRUTH, 1, method="gpr", noise=0), TRUTH)


def test_settings_can_be_pickled():
    assert pickle.loads(pickle.dumps(pf.GPR.published())) == pf.GPR.published()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: pf.denoise(TRUTH, method="gpr"), "only upscales"),
        (lambda: pf.fill(TRUTH, TRUTH > 200, method="gpr"), "only upscales"),
        (lambda: pf.deblur(TRUTH, 1, method="gpr"), "only upscales"),
        (lambda: pf.upscale(np.zeros((8, 8, 8)), 2, method="gpr"), "each slice alone"),
        (lambda: pf.GPR(overlap=10), "from 0 to 9"),
        (lambda: pf.GPR(window=7.5), "whole number"),
        (lambda: pf.GPR(length=np.nan), "length"),
        (lambda: pf.GPR(prior_mean="neighbors"), "neighbours"),
    ],
)
def test_refusals_name_the_cause(call, words):
    with pytest.raises(ValueError, match=words):
        call()
