import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

from pixelfit.execution.footprint import left_empty
from pixelfit.tasks.planning import prepare
from pixelfit.tasks.request import Request
from pixelfit.tasks.running import executor_for


class Unused:
    def reach(self, outline):
        return (0, 0, 0)

    def fit(self, samples, effort):
        raise AssertionError("a footprint needs no method")


def footprint(image, holes_only, max_distance, **axes):
    request = Request(
        "fill", holes_only=holes_only, max_distance=max_distance, method=Unused(), **axes
    )
    plan, source = prepare(image, request)
    return left_empty(executor_for(plan, source), plan, source)


@pytest.mark.parametrize(("holes_only", "distance"), [(True, None), (False, 2.5), (True, 40)])
@pytest.mark.parametrize(
    ("shape", "axes"), [((130, 101), {}), ((70, 70, 2), {}), ((5, 66, 70), {"spacing": (2, 1, 1)})]
)
def test_chunks_leave_what_memory_leaves(shape, axes, holes_only, distance):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)
    image = np.where(field > 0, 1, np.nan)
    expected = footprint(image, holes_only, distance, **axes)
    lazy = footprint(
        da.from_array(image, [min(32, -(-n // 2)) for n in shape]), holes_only, distance, **axes
    )
    gaps = np.isnan(image if axes else np.moveaxis(np.atleast_3d(image), 2, 0))
    oracle = np.array([~ndimage.binary_fill_holes(~plane) for plane in gaps]) & holes_only
    if distance is not None and axes:
        oracle |= ndimage.distance_transform_edt(gaps, axes["spacing"]) > distance
    elif distance is not None:
        oracle |= np.array([ndimage.distance_transform_edt(plane) > distance for plane in gaps])
    np.testing.assert_array_equal(expected.reshape(oracle.shape), oracle)
    assert 0 < expected.sum() < np.isnan(image).sum()
    np.testing.assert_array_equal(lazy.compute(scheduler="sync"), expected)


def test_distances_reach_across_several_chunks():
    image = np.full((200, 200), np.nan)
    image[3, 5] = 1
    lazy = footprint(da.from_array(image, 32), False, 150).compute(scheduler="sync")
    np.testing.assert_array_equal(
        lazy[0, 0, 0], np.hypot(*(np.indices(image.shape).T - (3, 5)).T) > 150
    )


def test_a_distance_beyond_the_limit_is_refused_unless_it_spans_the_image():
    image = da.zeros((50_000, 50_000), chunks=2048)
    with pytest.raises(ValueError, match="reaches too far"):
        footprint(image, False, 20_000)
    assert footprint(image, False, np.inf) is None
