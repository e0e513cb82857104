"""Matching and the two group regressions against dense NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from pixelfit.methods.patch import conditioning, shrinkage, windows
from pixelfit.methods.patch.canvas import Canvas
from pixelfit.methods.patch.engine import Guide, iterate
from pixelfit.methods.patch.matching import GUESSED, OUTSIDE, find_matches, with_muted
from pixelfit.methods.patch.recipes import RECIPES
from pixelfit.methods.patch.regressions import Shrinkage
from pixelfit.methods.patch.schedule import Schedule
from pixelfit.runtime.simd import aligned_zeros


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def places(canvas, offsets):
    return np.stack(np.unravel_index(offsets, canvas.shape), axis=-1)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("extent", "patch", "search"),
    [
        ((1, 40, 50), (1, 6, 8), (1, 24, 32)),
        ((6, 11, 30), (2, 4, 5), (3, 16, 16)),
        ((1, 20, 20), (1, 5, 3), (1, 8, 16)),
        ((1, 1, 60), (1, 1, 6), (1, 8, 32)),
    ],
)
def test_matches_are_the_nearest_patches_of_the_window(extent, patch, search, weighted):
    canvas, image = Canvas(extent, 40), noise(2, *extent)
    guessed = (noise(2, *extent, seed=1) > 0) & weighted
    emphasis = np.where(guessed, GUESSED, 1)
    corners = windows.reference_grid(extent, patch, 5, 1)
    around = windows.around(canvas, corners, patch, search, 12)
    placed = canvas.place(image, OUTSIDE)
    if weighted:
        found = find_matches(canvas, with_muted(placed), patch, around, canvas.place(guessed) > 0)
    else:
        found = find_matches(canvas, placed, patch, around)
    patches, emphases = (sliding_window_view(a, patch, (1, 2, 3)) for a in (image, emphasis))
    for corner, origin, members in zip(corners, around.origins[:, 0], found, strict=True):
        own = np.s_[:, *(slice(at, at + 1) for at in corner)]
        distances = np.square((patches - patches[own]) * emphases[own]).sum(axis=(0, 4, 5, 6))
        start = places(canvas, origin)
        best = np.sort(distances[*map(slice, start, start + search)], axis=None)[:12]
        assert distances[*places(canvas, members).T] == pytest.approx(best, rel=1e-3)


def test_matching_refuses_windows_that_leave_the_canvas():
    canvas, patch = Canvas((1, 40, 40), 24), (1, 4, 4)
    around = windows.around(canvas, np.array([[0, 36, 36]]), patch, (1, 16, 16), 8)
    beyond = around._replace(origins=around.origins + canvas.steps[2] * 2)
    with pytest.raises(ValueError, match="needs indices"):
        find_matches(canvas, canvas.blank(1), patch, beyond)


@pytest.mark.parametrize(("channels", "joint"), [(1, False), (3, False), (6, True)])
def test_the_weights_of_pixels_are_those_that_their_sums_were_given(channels, joint):
    levels = np.arange(1, channels + 1, dtype=np.float32).reshape(-1, 1, 1, 1)
    flat = np.broadcast_to(levels, (channels, 3, 21, 30))
    schedule = replace(RECIPES["fast"].deep_noise[0], patches=((2, 5, 6),), joint=joint)
    shrinking = Shrinkage.uniform(1.0, channels)
    result = iterate(flat, [schedule], lambda x, _: x, shrinking, Guide(1))
    assert result == pytest.approx(flat, rel=1e-5)


def test_windows_follow_the_motion_and_map_into_the_reduced_copy():
    canvas, corner = Canvas((5, 100, 100), 24, (5, 50, 50)), np.array([[2, 48, 48]])
    motion = np.broadcast_to([3.0, -7.0], (4, 10, 10, 2))
    moving = windows.around(canvas, corner, (1, 4, 4), (5, 16, 16), 8, motion)
    expected = [[z, 40 + 3 * (z - 2), 40 - 7 * (z - 2)] for z in range(5)]
    assert places(canvas, moving.origins[0]).tolist() == expected
    reduced = windows.in_reduced(canvas, corner, (1, 4, 4), (1, 8, 16), 8)
    assert places(canvas, reduced.origins[0]).tolist() == [[5 + 2, 23 - 4, 23 - 8]]


@pytest.mark.parametrize("change", [{"search": (1, 20, 20)}, {"group": 0}, {"solved": -1}])
def test_settings_that_the_kernels_cannot_run_are_refused(change):
    with pytest.raises(ValueError, match=r"must be|needs"):
        replace(RECIPES["fast"].noise[0], **change)


class Group:
    """Ten patches of 5 x 6 pixels side by side, so that no two overlap."""

    canvas = Canvas((1, 5, 60), 16)
    members = 6 * np.arange(10, dtype=np.int32)[None]
    layout = canvas.runs(1, (1, 5, 6))

    @classmethod
    def placed(cls, rows):
        return cls.canvas.place(np.hstack(rows.reshape(10, 5, 6))[None, None])

    @classmethod
    def rows(cls, array):
        return np.array(np.hsplit(cls.canvas.pixels(array)[0, 0], 10)).reshape(10, 30)


def test_shrinkage_is_the_posterior_mean_under_the_groups_gaussian():
    patches, variance, strength = 3 * noise(10, 30), 2.0, 0.4
    sums, votes = Group.canvas.blank(1), Group.canvas.blank(1)
    plain = Schedule(passes=1, patches=(), stride=1, search=(1, 8, 16), group=1, strength=(1, 1))
    shrinkage.shrink_groups(
        Group.placed(patches), np.float32([variance]),
        Group.members, 7, *Group.layout, np.ones(32, np.float32), plain.polynomial, strength, 0.0,
        aligned_zeros(shrinkage.SCRATCH_MATRICES, 32, 32), sums, votes.ravel(),
    )  # fmt: skip
    centred = patches - patches.mean(axis=0)
    ridge = strength * variance * (10**0.5 + 30**0.5) ** 2 * np.eye(30)
    expected = patches - centred @ np.linalg.solve(centred.T @ centred + ridge, ridge)
    weights = Group.rows(votes)[:, :1]
    assert Group.rows(sums)[:7] / weights[:7] == pytest.approx(expected[:7], abs=1e-3)
    assert np.count_nonzero(votes) == 7


def test_conditioning_is_the_gaussian_posterior_given_each_patchs_known_pixels():
    patches, known = 3 * noise(10, 30), noise(10, 30, seed=1) > 0
    apart = np.abs(np.subtract.outer(np.arange(30), np.arange(30)))
    prior, locality = (np.pad(np.exp(-apart / n), (0, 34)).astype(np.float32) for n in (3, 20))
    sums, weights = Group.canvas.blank(1), Group.canvas.blank(1)
    conditioning.condition_groups(
        Group.placed(patches), Group.placed(np.where(known, 0.5, conditioning.GAP)),
        Group.members, 10, *Group.layout, prior[None], np.zeros(1, int), locality,
        2.0, 0.0, 1.0, 0.1, aligned_zeros(conditioning.SCRATCH_MATRICES, 64, 64), sums, weights,
    )  # fmt: skip
    centred = patches - patches.mean(axis=0)
    for j, seen in enumerate(known):
        others = centred.T @ centred - conditioning.LEFT_OUT * np.outer(centred[j], centred[j])
        covariance = others / 10 * locality[:30, :30] + 2 * prior[:30, :30]
        among = covariance[seen][:, seen] + 0.5 * np.eye(seen.sum())
        gain = np.linalg.solve(among, covariance[seen])
        variance = np.diag(covariance - covariance[:, seen] @ gain)
        mean = patches.mean(axis=0) + centred[j, seen] @ gain
        assert Group.rows(sums)[j] / Group.rows(weights)[j] == pytest.approx(mean, abs=1e-3)
        assert Group.rows(weights)[j] == pytest.approx(1 / (variance + 0.1), rel=1e-3)
