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
from selenium.webdriver.support.ui import Select, WebDriverWait

from pixelfit.formats import Raster
from pixelfit.report.display import ColourScale, DisplayRange
from pixelfit.report.page import Map, Page
from pixelfit.report.task_page import task_page
from pixelfit.tasks.request import Request

NAME = "</title><img src=x onerror=alert(1)> & $script é.png"
RED, BLUE = (255, 0, 0), (0, 0, 255)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def a_page(title=NAME):
    squares = np.repeat(np.indices((48, 64, 1)).sum(axis=0) % 2 * 1.0, 3, axis=2)
    flat = np.ones((48, 64, 3))
    pictures = {"input": flat * RED, "plain": flat * BLUE, "squares": 255 * squares}
    maps = [Map(name, ColourScale.of_sizes(squares), {"squares": squares}) for name in "AB"]
    table = [["Method", "RMSE"], ["plain", "1"], ["squares", "2"]]
    shown = DisplayRange.of(flat, np.dtype(np.uint8), is_colour=True)
    return Page(title, [NAME], pictures, "plain", shown, maps, table, unit=NAME)


def a_measurement():
    """Four channels of unlike brightness, each with a bright stripe; a hot pixel was removed."""
    stripes = 1.0 + (np.indices((48, 64, 4))[1] // 16 == np.arange(4))
    result = stripes * [40, 30000, 1e-9, 7] + [0, 0, 0, 1e12]
    given = result + np.random.default_rng(0).normal(size=result.shape) * [1, 200, 1e-11, 0.1]
    given[24, 32, 0] = result[24, 32, 0] + 60000
    rasters = (
        Raster(part, "YXC", value_unit="ADU") for part in (given, result, stripes * [1, 20, 3, 4])
    )
    return task_page("title", Request("denoise"), *rasters)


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
def opened(browser, tmp_path):
    def show(page):
        (tmp_path / "page.html").write_bytes(page.html())
        browser.set_window_size(1200, 900)
        browser.get((tmp_path / "page.html").as_uri())
        WebDriverWait(browser, 60, 0.05).until(
            lambda _: browser.find_elements("class name", "ready")
        )
        return browser

    yield show
    assert browser.get_log("browser") == []  # no error, and no attempt to load anything


@pytest.fixture
def viewer(opened):
    return opened(a_page())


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
            """return [...document.querySelectorAll(".view canvas")].map((image) => {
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
    find(viewer, "#scores tbody tr:last-child").click()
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
    assert find(viewer, ".map .view p").is_displayed()
    find(viewer, "#scores tbody tr:last-child").click()
    assert not find(viewer, ".map .view p").is_displayed()


def test_names_stay_text(viewer):
    assert viewer.title == find(viewer, "h1").text == find(viewer, ".notes").text == NAME
    assert NAME in find(viewer, "#range").text


def test_a_narrow_window_needs_no_sideways_scrolling(viewer):
    viewer.set_window_size(380, 800)
    assert viewer.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert find(viewer, ".maps").location["y"] > find(viewer, "#pair").size["height"]


def test_a_name_that_is_not_unicode():
    assert b"<h1>caf?.png</h1>" in a_page("caf\udce9.png").html()


def choose(viewer, selector, text):
    Select(find(viewer, selector)).select_by_visible_text(text)


def readout(viewer):
    cells = "[...byRow.cells].map((cell) => cell.textContent)"
    rows = viewer.execute_script(
        f"return [...document.querySelector('#readout').rows].map((byRow) => {cells})"
    )
    return {name: values for name, *values in rows}


def test_pointing_at_a_pixel_gives_its_place_and_values(opened):
    viewer = opened(a_measurement())
    pair = find(viewer, "#pair")
    pixel = pair.size["width"] / 64
    ActionChains(viewer).move_to_element_with_offset(pair, -11.5 * pixel, 6.5 * pixel).perform()
    values = readout(viewer)
    assert values["row 30, column 20"] == [f"channel {number}" for number in range(4)]
    assert list(map(float, values["result"])) == [40, 60000, 1e-9, 1e12 + 7]
    assert list(map(float, values["Uncertainty: result"])) == [1, 40, 3, 4]
    assert float(values["input"][1]) == pytest.approx(
        a_measurement().pictures["input"][30, 20, 1], abs=1
    )


def test_every_channel_shows_and_can_be_chosen_with_its_own_contrast(opened):
    viewer = opened(a_measurement())
    choose(viewer, "#left", "result")

    def stripes():
        row = screenshot(viewer)[10]
        return row[[len(row) * i // 8 for i in (1, 3, 5, 7)]].tolist()

    assert stripes() == [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 0, 255]]
    choose(viewer, "#channel", "channel 2")
    assert [grey for grey, _, _ in stripes()] == [0, 0, 255, 0]
    find(viewer, "#contrast").send_keys(*[Keys.LEFT] * 20)
    assert stripes()[2] == [64] * 3
    choose(viewer, "#stretch", "square root")
    assert stripes()[2] == pytest.approx([128] * 3, abs=1)


def test_a_map_names_its_channel_marks_what_it_clips_and_can_be_enlarged(opened):
    viewer = opened(a_measurement())
    assert find(viewer, ".map figcaption span").text == "Removed: result, channel 0"
    assert find(viewer, ".map .ticks").text.split("\n")[1:] == ["ADU", "≥ 2.9"]
    assert "to 60000" in find(viewer, ".map .notes").text
    find(viewer, ".map:last-child button").click()
    assert find(viewer, "#right").get_attribute("value") == "Uncertainty: result"
    choose(viewer, "#channel", "channel 3")
    assert screenshot(viewer)[10, -10].tolist() == [0xFF, 0xFB, 0xD6]


def test_filled_gaps_are_outlined(opened):
    given = np.tile(np.arange(64.0), (48, 1))
    result = Raster(given.copy())
    given[10:12, 50:52] = np.nan
    viewer = opened(task_page("title", Request("fill"), Raster(given), result, None))

    def yellow():
        return np.argwhere(np.all(screenshot(viewer) == (255, 212, 0), axis=2))

    pixel = find(viewer, "#pair").size["width"] / 64
    assert yellow().mean(axis=0) / pixel == pytest.approx((11, 51), abs=0.6)
    find(viewer, "#outlining input").click()
    assert not yellow().size


def test_a_swipe_over_the_picture_scrolls_the_page(viewer):
    viewer.set_window_size(380, 600)
    box = find(viewer, "#pair").rect
    viewer.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
    for kind, down in (("Start", 200), ("Move", 160), ("Move", 120), ("Move", 60), ("End", None)):
        points = [{"x": box["x"] + 40, "y": box["y"] + down}] if down else []
        touch = {"type": f"touch{kind}", "touchPoints": points}
        viewer.execute_cdp_cmd("Input.dispatchTouchEvent", touch)
    viewer.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": False})
    assert WebDriverWait(viewer, 10).until(lambda _: viewer.execute_script("return scrollY") > 50)
