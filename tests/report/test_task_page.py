import dask.array as da
import numpy as np
import pytest

from pixelfit.formats import Raster
from pixelfit.report.section import View
from pixelfit.report.task_page import task_page
from pixelfit.tasks.request import Request

SCENE = np.add.outer(np.arange(30.0), 2 * np.arange(40.0))[..., None]


def page_of(source, result, std=None, axes="", task="denoise", view=View(), **settings):  # noqa: B008
    rasters = (None if part is None else Raster(part, axes) for part in (source, result, std))
    return task_page("title", Request(task, **settings), *rasters, view)


def test_denoising_shows_what_was_removed_and_the_uncertainty():
    noise = np.random.default_rng(0).normal(0, 1, SCENE.shape)
    removed, uncertainty = page_of(SCENE + noise, SCENE, np.full(SCENE.shape, 0.3)).maps
    assert np.allclose(removed.values["result"], noise)
    assert np.allclose(uncertainty.values["result"], 0.3)


def test_filling_changes_nothing_outside_the_gaps():
    gaps = np.eye(30, 40, dtype=bool)[..., None]
    page = page_of(np.ma.masked_where(gaps, SCENE), SCENE + 5 * gaps, task="fill")
    assert np.array_equal(page.maps[0].values["result"] != 0, gaps)
    assert np.array_equal(np.isnan(page.pictures["input"]), gaps)


def test_an_input_that_keeps_its_flux_is_brought_to_the_level_of_the_result():
    page = page_of(SCENE.reshape(15, 2, 20, 2).sum(axis=(1, 3)), SCENE, keep_flux=True)
    assert np.abs(page.maps[0].values["result"][4:-4, 4:-4]).max() < 1e-3
    assert {picture.shape for picture in page.pictures.values()} == {(30, 40, 1)}


def test_of_a_huge_lazy_volume_only_a_window_is_read():
    source = da.ones((101, 50_000, 50_000), np.uint8, chunks=(1, 1000, 1000))
    page = page_of(source, source, axes="ZYX")
    assert page.pictures["result"].shape == (1024, 1024, 1)
    assert "plane 50 of 0 to 100" in page.notes[1]
    assert "rows 24488 to 25511" in page.notes[2]


@pytest.mark.parametrize(
    ("at", "plane", "corner", "here"), [(None, 3, (0, 236), 2), ((1, 150, 20), 1, (118, 0), 0)]
)
def test_the_window_goes_where_gaps_were_filled_unless_it_is_placed(at, plane, corner, here):
    result = np.random.default_rng(0).random((5, 200, 300))
    given = result.copy()
    given[3, 10:13, 290:293] = given[3, 20, 280] = given[0, 190, 5] = np.nan
    page = page_of(given, result, task="fill", view=View(at, 64))
    assert page.corner == corner and f"plane {plane} of" in " ".join(page.notes)
    assert f"Filled: 11 pixels. Gaps: 3 in all, {here} in this view." in page.notes
    assert [picture.size for picture in page.stills.values()] == [(300, 200)]
