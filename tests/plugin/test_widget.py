"""The plugin, in a real napari window. On Linux that needs a screen, as `xvfb-run` gives."""

import os
import sys

import numpy as np
import pytest
from scipy import ndimage

import pixelfit as pf
from pixelfit.formats.registry import formats

pytest.importorskip("pytestqt")
if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    pytest.skip("needs a screen", allow_module_level=True)


@pytest.fixture
def viewer(make_napari_viewer):
    return make_napari_viewer()


@pytest.fixture
def press(qtbot):
    def pressing(widget, *buttons):
        for button in buttons:
            widget[button].native.click()
        qtbot.waitUntil(lambda: widget["run"].enabled, timeout=300_000)

    return pressing


def docked(viewer, task, **values):
    widget = viewer.window.add_plugin_dock_widget("pixelfit", task)[1]
    for name, value in ({"effort": "fast"} | values).items():
        widget[name].value = value
    return widget


def scene(*shape):
    random = np.random.default_rng(0)
    return random.normal(500 + 900 * ndimage.gaussian_filter(random.normal(size=shape), 2), 5)


def test_every_task_has_a_widget(viewer, press):
    for task in ("Denoise", "Upscale", "Fill", "Deblur", "Fuse", "Demosaic"):
        widget = docked(viewer, task)
        press(widget, "run")
        assert widget["notes"].value == "Open an image first."


def test_the_result_and_its_error_lie_on_the_layer_and_the_noise_is_shown(viewer, press):
    frames = scene(3, 32, 40)
    placing = {"scale": (5, 0.2, 0.2), "translate": (0, 7, 9), "axis_labels": ("time", "y", "x")}
    viewer.add_image(frames, name="a", **placing)
    widget = docked(viewer, "Upscale")
    press(widget, "run")
    expected = pf.upscale(frames, 2, time_axis=0, effort="fast", return_std=True)
    for name, pixels in zip(("a upscale", "a upscale error"), expected, strict=True):
        layer = viewer.layers[name]
        assert np.array_equal(layer.data, pixels)
        assert layer.scale == pytest.approx((5, 0.1, 0.1))
        assert layer.translate == pytest.approx((0, 6.95, 8.95))
    assert "noise" in widget["notes"].value and widget["progress"].value == 100


def test_a_labels_layer_is_the_mask(viewer, press):
    image, painted = scene(32, 40), np.zeros((32, 40), np.uint8)
    painted[10:14, 5:9] = 3
    viewer.add_image(image, name="a")
    press(docked(viewer, "Fill", missing=viewer.add_labels(painted), return_std=False), "run")
    assert np.array_equal(viewer.layers["a fill"].data, pf.fill(image, painted, effort="fast"))


def test_a_preview_covers_what_is_visible_and_replaces_the_last(viewer, press):
    layer = viewer.add_image(scene(300, 300), name="a")
    widget = docked(viewer, "Denoise", return_std=False)
    for top in (100, 40):
        layer.corner_pixels = np.array([[top, 20], [top + 31, 59]])
        press(widget, "preview")
        assert [each.name for each in viewer.layers] == ["a", "a denoise preview"]
        assert viewer.layers[1].data.shape == (32, 40)
        assert viewer.layers[1].translate.tolist() == [top, 20]


def test_cancelling_and_mistakes_add_no_layer(viewer, press):
    viewer.add_image(scene(400, 400))
    widget = docked(viewer, "Denoise")
    press(widget, "run", "cancel")
    assert widget["notes"].value.endswith("Cancelled.")
    widget["noise"].value = "-3"
    press(widget, "run")
    assert "0 or more" in widget["notes"].value and len(viewer.layers) == 1


def test_files_open_with_their_channels_and_scale(viewer, tmp_path):
    stack = scene(3, 2, 16, 20).astype(np.uint16)
    spacing = {"Z": 2, "Y": 0.5, "X": 0.5}
    pf.write(tmp_path / "a.ome.tif", pf.Raster(stack, "ZCYX", spacing=spacing, unit="micrometre"))
    for number, layer in enumerate(viewer.open(tmp_path / "a.ome.tif", plugin="pixelfit")):
        assert np.array_equal(layer.data, stack[:, number])
        assert layer.scale.tolist() == [2, 0.5, 0.5]
    assert len(viewer.layers) == 2


def test_the_reader_is_offered_for_every_format():
    from npe2 import PluginManifest

    (reader,) = PluginManifest.from_distribution("pixelfit").contributions.readers
    endings = {f"*{suffix}" for format in formats().values() for suffix in format.suffixes}
    assert set(reader.filename_patterns) == endings


@pytest.mark.parametrize(("key", "shape"), [("portrait", (192, 192, 3)), ("beads", (24, 160, 160))])
def test_samples_open(viewer, key, shape):
    assert viewer.open_sample("pixelfit", key)[0].data.shape == shape
