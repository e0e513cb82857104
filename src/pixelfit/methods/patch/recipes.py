"""The three efforts: rows of settings, tuned on scikit-image's sample pictures."""

from dataclasses import dataclass, replace

from ..base import Effort
from .canvas import Shape
from .schedule import Schedule

Ensemble = tuple[Schedule, ...]  # their results are averaged


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Schedules for each thing to undo, and the size of the self-examples' regression."""

    gaps: Ensemble
    smooth_gaps: Ensemble  # for data without edges
    noise: Ensemble
    deep_noise: Ensemble  # for video and volumes
    detail: Ensemble
    blur: Ensemble
    mosaic: Ensemble
    burst: Ensemble
    moving_detail: Ensemble = ()  # for video, if not `detail` in windows through five frames
    examples: int = 6000
    inducing: int = 128
    fused: int = 3  # frames on either side whose samples add to an enlarged one


def flat(*sides: tuple[int, int]) -> tuple[Shape, ...]:
    """Patches that are one slice deep."""
    return tuple((1, *side) for side in sides)


def _varied(schedule: Schedule, *changes: dict) -> Ensemble:
    return tuple(replace(schedule, **change) for change in changes)


_GAPS = Schedule(
    passes=6,
    patches=flat((6, 10), (10, 6), (8, 8)),
    stride=6,
    search=(1, 48, 48),
    group=32,
    solved=16,
    strength=(0.4, 0.1),
    adaptivity=0.5,
    momentum=0.6,
    averaged=3,
)
_SMOOTH_GAPS = Schedule(
    passes=4,
    patches=flat((10, 12), (12, 10)),
    stride=7,
    search=(1, 32, 32),
    group=32,
    solved=4,
    strength=(5.0, 2.0),
    adaptivity=0.5,
    averaged=2,
    elongation=1.0,
    floor=0.03,
)
_NOISE = Schedule(
    passes=6,
    patches=flat((6, 8), (4, 12), (12, 4), (5, 6)),
    stride=6,
    search=(1, 48, 48),
    group=28,
    reduced=4,
    rematch=2,
    strength=(0.364, 0.0232),
    adaptivity=0.174,
    keep=(0.338, 0.0732),
    momentum=0.29,
    response=(-0.307, 1.107),
)
_DEEP_NOISE = Schedule(
    passes=6,
    patches=((2, 6, 6),),
    stride=6,
    search=(13, 8, 16),
    group=32,
    rematch=2,
    strength=(0.336, 0.0435),
    adaptivity=0.236,
    keep=(0.346, 0.098),
    momentum=0.376,
    relax=1.1,
    response=(-0.231, 1.177),
)
_QUICK_NOISE = Schedule(
    passes=2,
    patches=flat((6, 8), (8, 6)),
    stride=6,
    search=(1, 32, 32),
    group=16,
    strength=(0.636, 0.197),
    adaptivity=0.215,
    keep=(0.06, 0.06),
    response=(-1.025, 1.63),
)
_DETAIL = Schedule(
    passes=8,
    patches=flat((5, 6), (6, 5)),
    stride=4,
    search=(1, 24, 32),
    group=8,
    reduced=8,
    rematch=2,
    strength=(1.85, 0.225),
    adaptivity=0.447,
    momentum=0.625,
    relax=1.75,
    averaged=2,
    response=(-0.145, 1.0),
)
_QUICK_DETAIL = replace(
    _DETAIL,
    passes=2,
    stride=6,
    search=(1, 8, 16),
    strength=(3.4, 0.53),
    adaptivity=0.19,
    relax=2.15,
    averaged=1,
    response=(),
)
_BLUR = Schedule(
    passes=18,
    patches=flat((5, 6), (6, 5)),
    stride=4,
    search=(1, 48, 48),
    group=12,
    reduced=20,
    reduction=(1, 1.25, 1.25),
    reduced_search=(1, 16, 32),
    rematch=2,
    strength=(3.2, 0.137),
    adaptivity=-0.04,
    keep=(4.4, 1.1),
    momentum=0.76,
    response=(0.0, 0.82),
)
_MOSAIC = Schedule(
    passes=4,
    patches=flat((4, 5), (5, 4)),
    stride=4,
    search=(1, 32, 32),
    group=32,
    solved=8,
    strength=(0.07, 0.025),
    adaptivity=0.9,
    momentum=0.7,
    averaged=2,
    joint=True,
    elongation=30.0,
    locality=4.5,
    floor=2.0,
)
_BURST = Schedule(
    passes=8,
    patches=flat((5, 6), (6, 5)),
    stride=5,
    search=(1, 24, 32),
    group=16,
    reduced=16,
    rematch=2,
    strength=(2.0, 0.2),
    adaptivity=-0.25,
    momentum=0.9,
    relax=1.2,
)

_FAST = Recipe(
    gaps=(
        replace(
            _GAPS,
            passes=3,
            patches=flat((8, 8)),
            stride=8,
            search=(1, 32, 32),
            solved=8,
            strength=(1.0, 0.1),
            averaged=1,
        ),
    ),
    smooth_gaps=(replace(_SMOOTH_GAPS, passes=2, stride=9, solved=2, averaged=1),),
    noise=(_QUICK_NOISE,),
    deep_noise=(replace(_QUICK_NOISE, patches=((2, 6, 6),), search=(7, 8, 16)),),
    detail=(_QUICK_DETAIL,),
    moving_detail=(
        replace(
            _QUICK_DETAIL,
            patches=flat((8, 8)),
            stride=8,
            search=(3, 8, 16),
            group=12,
            reduced=4,
        ),
    ),
    blur=(
        replace(
            _BLUR,
            passes=4,
            stride=5,
            search=(1, 16, 16),
            group=8,
            reduced=8,
            reduced_search=(1, 8, 16),
            strength=(3.2, 0.28),
            adaptivity=-0.1,
            keep=(12.0, 1.5),
            momentum=0.9,
            relax=1.1,
            response=(),
        ),
    ),
    mosaic=(replace(_MOSAIC, passes=2, search=(1, 16, 16), group=16, solved=4, averaged=1),),
    burst=(replace(_BURST, passes=3, search=(1, 16, 16), group=8, reduced=8, strength=(3, 0.4)),),
    examples=4000,
    inducing=64,
    fused=1,
)
_BALANCED = Recipe(
    gaps=(_GAPS,),
    smooth_gaps=(_SMOOTH_GAPS,),
    noise=(_NOISE,),
    deep_noise=(_DEEP_NOISE,),
    detail=(_DETAIL,),
    blur=(_BLUR,),
    mosaic=(_MOSAIC,),
    burst=(_BURST,),
)
_LONG_GAPS = replace(_GAPS, passes=10, search=(1, 96, 96), strength=(0.8, 0.1), averaged=5)
_LONG_DETAIL = replace(_DETAIL, passes=12, group=16, reduced=16, averaged=4)
_BEST = Recipe(
    gaps=_varied(
        _LONG_GAPS,
        {"group": 20, "reduced": 12, "reduced_search": (1, 32, 32)},
        {"patches": flat((10, 12), (12, 10)), "stride": 8, "group": 24},
    ),
    smooth_gaps=(replace(_SMOOTH_GAPS, passes=8, stride=5, solved=8, averaged=5),),
    noise=_varied(
        _NOISE,
        {"patches": flat((5, 6), (6, 5)), "stride": 4, "search": (1, 32, 32)},
        {"patches": flat((4, 12), (12, 4)), "stride": 5, "search": (1, 64, 64)},
        {
            "passes": 8,
            "patches": flat((8, 8), (7, 8), (8, 7)),
            "search": (1, 64, 64),
            "group": 56,
            "reduced": 8,
            "strength": (0.297, 0.0178),
            "keep": (0.3, 0.078),
            "response": (-0.235, 1.08),
        },
    ),
    deep_noise=_varied(_DEEP_NOISE, {"stride": 4}, {"stride": 5, "group": 48, "rematch": 1}),
    detail=_varied(
        _LONG_DETAIL,
        {},
        {"stride": 5, "reduction": (1, 1.2, 1.2)},
        {"patches": flat((4, 4)), "stride": 3, "group": 8, "reduced": 8},
        {"stride": 5, "search": (1, 48, 48), "group": 32, "reduced": 0},
    ),
    blur=_varied(
        _BLUR,
        {"rematch": 1},
        {"patches": flat((4, 8), (8, 4)), "reduction": (1, 1.5, 1.5)},
        {"patches": flat((6, 8), (8, 6)), "group": 24, "reduced": 8, "reduction": (1, 1.2, 1.2)},
    ),
    mosaic=_varied(
        replace(_MOSAIC, passes=7, search=(1, 48, 48), solved=16, averaged=4),
        {},
        {"patches": flat((5, 8), (8, 5), (6, 7)), "stride": 6, "group": 48, "locality": 6.0},
    ),
    burst=_varied(
        replace(_BURST, passes=10),
        {"stride": 4, "rematch": 1},
        {"patches": flat((6, 8), (8, 6)), "search": (1, 48, 48), "group": 24, "reduced": 8},
    ),
    examples=12000,
    inducing=256,
)
RECIPES: dict[Effort, Recipe] = {"fast": _FAST, "balanced": _BALANCED, "best": _BEST}
