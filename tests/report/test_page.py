"""The viewer, in a real browser."""

import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from pixelfit.report.display import ColourScale
from pixelfit.report.page import Map, Page

NAME = "</title><img src=x onerror=alert(1)> & $script é.png"
RED, BLUE = (255, 0, 0), (0, 0, 255)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def a_page(title=NAME):
    squares = np.indices((48, 64)).sum(axis=0) % 2
    pictures = {
        "input": Image.new("RGB", (64, 48), RED),
        "plain": Image.new("RGB", (64, 48), BLUE),
        "squares": Image.fromarray(np.uint8(255 * squares)),
    }
    maps = [Map(name, ColourScale.of_sizes(squares), {"squares": squares}) for name in "AB"]
    table = [["Method", "RMSE"], ["plain", "1"], ["squares", "2"]]
    return Page(title, [NAME], pictures, "plain", maps, table)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def viewer(browser, tmp_path):
    (tmp_path / "page.html").write_bytes(a_page().html())
    browser.set_window_size(1200, 900)
    browser.get((tmp_path / "page.html").as_uri())
    yield browser
    assert browser.get_log("browser") == []  # no error, and no attempt to load anything


def find(viewer, selector):
    return viewer.find_element("css selector", selector)


def screenshot(viewer):
    return np.asarray(
        Image.open(io.BytesIO(find(viewer, "#pair").screenshot_as_png)).convert("RGB")
    )


def regions(viewer):
    """Each picture's left, top and width, as shares of its view."""
    return np.array(
        viewer.execute_script(
            """return [...document.querySelectorAll(".view img")].map((image) => {
                const a = image.getBoundingClientRect();
                const b = image.closest(".view").getBoundingClientRect();
                return [a.left - b.left, a.top - b.top, a.width].map((x) => x / b.width);
            })"""
        )
    )


def test_dragging_the_slider_moves_the_divide(viewer):
    def share_of_input():
        return np.all(screenshot(viewer)[10] == RED, axis=1).mean()

    assert share_of_input() == pytest.approx(0.5, abs=0.02)
    step = find(viewer, "#pair").size["width"] // 4
    ActionChains(viewer).drag_and_drop_by_offset(find(viewer, "#slider"), step, 0).perform()
    assert share_of_input() == pytest.approx(0.75, abs=0.02)
    find(viewer, "#slider").send_keys(Keys.LEFT, Keys.LEFT)
    assert share_of_input() == pytest.approx(0.65, abs=0.02)


def test_zoom_and_pan_are_linked_and_pixels_stay_crisp(viewer):
    find(viewer, "tbody tr:last-child").click()
    assert np.allclose(regions(viewer), [0, 0, 1], atol=0.01)
    error_map = find(viewer, ".map .view")
    ActionChains(viewer).scroll_from_origin(ScrollOrigin.from_element(error_map), 0, -600).perform()
    assert np.allclose(regions(viewer), [-1.5, -1.125, 4], atol=0.03)
    step = error_map.size["width"] // 4
    ActionChains(viewer).drag_and_drop_by_offset(error_map, step, 0).perform()
    assert np.allclose(regions(viewer), [-1.25, -1.125, 4], atol=0.03)
    assert set(np.unique(screenshot(viewer)[5:-5, -150:-5])) == {0, 255}
    find(viewer, "#fit").click()
    assert np.allclose(regions(viewer), [0, 0, 1], atol=0.01)


def test_a_picture_without_maps_says_so(viewer):
    assert find(viewer, ".map p").is_displayed()
    find(viewer, "tbody tr:last-child").click()
    assert not find(viewer, ".map p").is_displayed()


def test_names_stay_text(viewer):
    assert viewer.title == find(viewer, "h1").text == find(viewer, ".notes").text == NAME


def test_a_narrow_window_needs_no_sideways_scrolling(viewer):
    viewer.set_window_size(380, 800)
    assert viewer.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert find(viewer, ".maps").location["y"] > find(viewer, "#pair").size["height"]


def test_a_name_that_is_not_unicode():
    assert b"<h1>caf?.png</h1>" in a_page("caf\udce9.png").html()
