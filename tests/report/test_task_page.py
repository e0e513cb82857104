import dask.array as da
import numpy as np

from pixelfit.formats import Raster
from pixelfit.report.task_page import task_page

SCENE = np.add.outer(np.arange(30.0), 2 * np.arange(40.0))


def page_of(source, result, std=None, axes="", keep_flux=False):
    rasters = (None if part is None else Raster(part, axes) for part in (source, result, std))
    return task_page("title", *rasters, "area", keep_flux)


def test_denoising_shows_what_was_removed_and_the_uncertainty():
    noise = np.random.default_rng(0).normal(0, 1, SCENE.shape)
    removed, uncertainty = page_of(SCENE + noise, SCENE, np.full(SCENE.shape, 0.3)).maps
    assert np.allclose(removed.values["result"], noise)
    assert np.allclose(uncertainty.values["result"], 0.3)


def test_filling_changes_nothing_outside_the_gaps():
    gaps = np.eye(30, 40, dtype=bool)
    page = page_of(np.ma.masked_where(gaps, SCENE), SCENE + 5 * gaps)
    assert np.array_equal(page.maps[0].values["result"] != 0, gaps)
    assert np.array_equal(np.asarray(page.pictures["input"])[..., -1] == 0, gaps)


def test_an_input_that_keeps_its_flux_is_brought_to_the_level_of_the_result():
    page = page_of(SCENE.reshape(15, 2, 20, 2).sum(axis=(1, 3)), SCENE, keep_flux=True)
    assert np.abs(page.maps[0].values["result"][4:-4, 4:-4]).max() < 1e-3
    assert {picture.size for picture in page.pictures.values()} == {(40, 30)}


def test_of_a_huge_lazy_volume_only_a_window_is_read():
    source = da.ones((101, 50_000, 50_000), np.uint8, chunks=(1, 5000, 5000))
    page = page_of(source, source, axes="ZYX")
    assert page.pictures["result"].size == (1024, 1024)
    assert "plane 50 of 0 to 100" in page.notes[0]
    assert "rows 24488 to 25511" in page.notes[1]
