import numpy as np
import pytest

from pixelfit.report.display import ColourScale, DisplayRange, number


def shown(plane, dtype=float):
    return np.asarray(DisplayRange.of(plane, np.dtype(dtype), is_colour=True).picture(plane))


def test_eight_bit_data_show_as_they_are():
    plane = np.random.default_rng(0).integers(90, 120, (9, 9, 3))
    assert np.array_equal(shown(plane, np.uint8), plane)


@pytest.mark.parametrize(("gain", "offset"), [(300, 1000), (1e-20, 0), (1, 1e12)])
def test_other_data_are_stretched_whatever_their_units_and_hot_pixels(gain, offset):
    plane = np.tile(np.linspace(0, 1, 50), (40, 1))
    plane[3, 3] = 500
    levels = shown(offset + gain * plane)
    assert levels[0, [0, 25, 49]] == pytest.approx([0, 130, 255], abs=1)


def test_flat_and_nearly_flat_planes():
    assert np.all(shown(np.full((4, 4), 3.0)) == 128)
    lone_star = np.zeros((40, 40))
    lone_star[5, 5] = 1
    assert np.array_equal(shown(lone_star), 255 * lone_star)


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_gaps_are_transparent(channels):
    plane = np.random.default_rng(0).random((4, 4, channels))
    plane[1, 2] = np.nan
    assert np.array_equal(shown(plane)[..., -1] == 0, np.isnan(plane[..., 0]))


def test_each_channel_of_a_map_has_its_own_scale():
    scale = ColourScale.of_differences(np.array([[-2, 0, 2, np.nan]])[..., None] * [1, 20])
    assert scale.low.tolist() == [-2, -40] and scale.high.tolist() == [2, 40]


def test_numbers_read_plainly():
    assert [number(x) for x in (65535, 0.012345, 1.234e-9)] == ["65500", "0.0123", "1.23e-09"]
