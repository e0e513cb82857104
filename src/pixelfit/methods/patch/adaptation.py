"""A recipe is written for a photograph with few known pixels; these suit it to other data."""

from dataclasses import replace
from typing import Any

from .recipes import Ensemble, Recipe, flat
from .schedule import Schedule

_THICK = 2.5  # slices further apart than so many pixels have less in common


def for_frames(recipe: Recipe) -> Recipe:
    """Windows follow the motion, so they can be small."""
    return replace(
        recipe,
        gaps=_all(recipe.gaps, search=(9, 16, 16)),
        noise=recipe.deep_noise,
        detail=recipe.moving_detail or _all(recipe.detail, search=(5, 8, 16)),
        blur=_all(recipe.blur, search=(5, 8, 16), passes=min(recipe.blur[0].passes, 10)),
    )


def for_volume(recipe: Recipe, thickness: float, final: float) -> Recipe:
    """Patches span slices, which are `thickness` pixels apart in the input and `final` after."""
    solid = ((3, 4, 4), (4, 3, 4), (4, 4, 3)) if thickness < _THICK else ((2, 4, 6), (2, 6, 4))
    small = ((3, 3, 3),) if final < _THICK else ((2, 4, 4),)
    sought = {"search": (3, 8, 16), "reduced_search": (3, 8, 16), "reduction": (1.3, 1.3, 1.3)}
    return replace(
        recipe,
        gaps=_all(recipe.gaps, patches=((4, 4, 4),), search=(9, 8, 16)),
        smooth_gaps=_all(recipe.smooth_gaps, patches=((5, 5, 5),), search=(5, 8, 16)),
        noise=_all(recipe.deep_noise, patches=solid, search=(9, 16, 16)),
        detail=_all(recipe.detail, patches=small, **sought),
        blur=_all(recipe.blur, patches=solid, passes=min(recipe.blur[0].passes, 8), **sought),
    )


def softened(ensemble: Ensemble, softness: float) -> Ensemble:
    """A sharp threshold needs the noise's exact size; a `softness` of 1 is Wiener's gain.

    That leaves more noise in each pass, so only a schedule with many can have all of it.
    """

    def eased(schedule: Schedule) -> Schedule:
        share = min(softness, 1) * min((schedule.passes - 1) / 5, 1)
        steps = len(schedule.response) + 1
        gains = (g + share * (i / steps - g) for i, g in enumerate(schedule.response, 1))
        return replace(schedule, response=tuple(gains))

    return tuple(map(eased, ensemble)) if softness > 0 else ensemble


def for_density(ensemble: Ensemble, density: float) -> Ensemble:
    """Conditioning costs the square of a patch's known pixels, and with many, less is needed."""
    if density < 0.35:
        return ensemble
    schedules = []
    for each in ensemble:
        passes, averaged = max(2 * each.passes // 3, 2), max(2 * each.averaged // 3, 1)
        each = replace(each, passes=passes, averaged=averaged, solved=-(-each.solved // 2))
        if density > 0.65 and each.patches[0][0] == 1:
            each = replace(each, patches=flat((6, 6), (5, 7), (7, 5)), stride=each.stride - 1)
        schedules.append(each)
    return tuple(schedules)


def for_octave(ensemble: Ensemble, scale: float) -> Ensemble:
    """Far beyond the samples, matches from a reduced copy would turn shading into facets."""
    if scale < 3.5:
        return ensemble
    # Up to x4, a mean with gentle schedules hides the facets of the others.
    return tuple(
        s if number % 2 and scale < 4.5 else _gentle(s) for number, s in enumerate(ensemble)
    )


def _gentle(schedule: Schedule) -> Schedule:
    return replace(
        schedule,
        passes=max(schedule.passes // 2, 1),
        group=schedule.group + schedule.reduced,
        reduced=0,
        strength=(1.0, 0.3),
        adaptivity=0.0,
        momentum=0.3,
        relax=1.0,
        response=(),
    )


def across_channels(ensemble: Ensemble) -> Ensemble:
    """Channels with gaps of their own fill each other's, in small joint patches."""
    is_solid = ensemble[0].patches[0][0] > 1
    return _all(
        ensemble,
        joint=True,
        patches=((2, 3, 3),) if is_solid else flat((4, 5), (5, 4)),
        stride=4,
        solved=max(ensemble[0].solved // 2, 4),
        strength=(0.2, 0.05),
        adaptivity=0.8,
        locality=4.0,
    )


def _all(ensemble: Ensemble, **changes: Any) -> Ensemble:
    return tuple(replace(schedule, **changes) for schedule in ensemble)
