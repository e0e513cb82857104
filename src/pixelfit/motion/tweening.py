"""What a shot looked like between two of its frames."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..runtime.filters import gaussian_blur
from .warping import inside, read, spline

CONTEXT = 2  # steps on either side from which a path's curve is taken

_STRAY = 8.0  # a bend of more pixels than this is likelier a wrong match than a real one
_AGREEMENT = 4.0  # squared mismatches below this, in normalised units, are all equally good
_CAUTION = 0.15  # the share of the mismatch that is taken for error in the finest detail


def frames_between(
    pair: np.ndarray,
    known: np.ndarray | None,
    onward: Sequence[np.ndarray],
    back: Sequence[np.ndarray],
    times: Sequence[float],
) -> Iterator[np.ndarray]:
    """(C, Y, X) frames at `times` from 0 to 1, between a normalised (C, 2, Y, X) pair.

    `onward` holds the flows from the first frame to the second and on through the shot, and `back`
    those from the second to the first and further back.
    """
    ends = [spline(pair[:, side]) for side in (0, 1)]
    knowns = None if known is None else [known[:, side].astype(np.float32) for side in (0, 1)]
    bends = _bends(onward, back)
    for time in times:
        curve = _curve(bends, time)
        rough = (onward[0] - back[0]) / 2
        # Either flow may be wrong where an object covers another; logos and borders stand still.
        steps = [read(onward[0], -time * rough), -read(back[0], (1 - time) * rough)]
        paths = [(-time * step - curve, (1 - time) * step - curve) for step in steps]
        paths.append((np.zeros_like(rough),) * 2)
        blend = mismatch = total = np.zeros((), np.float32)
        for path in paths:
            guess, error = _follow(ends, knowns, path, time)
            weight = 1 / (error + _AGREEMENT)
            blend, mismatch = blend + weight * guess, mismatch + weight * error
            total = total + weight
        yield _softened(blend / total, 4 * time * (1 - time) * mismatch / total)


def _bends(onward: Sequence[np.ndarray], back: Sequence[np.ndarray]) -> dict[int, np.ndarray]:
    """How far each path lies, at the frames around, from the straight line through the pair."""
    half = (onward[0] - back[0]) / 4
    half = (read(onward[0], -half) - read(back[0], half)) / 4
    bends = {}
    for flows, start, direction in ((onward, 1, 1), (back, 0, -1)):
        step, place, bend = 2 * direction * half, direction * half, np.zeros_like(half)
        latest = step
        for count in range(1, CONTEXT + 1):
            if count < len(flows):  # past the end of the shot a path runs straight on
                latest = read(flows[count], place)
                place = place + latest
            turn = gaussian_blur(latest - step, (3, 3))
            bend = bend + turn / (1 + np.square(np.square(turn / _STRAY).sum(axis=0)))
            bends[start + direction * count] = bend
    return bends


def _curve(bends: dict[int, np.ndarray], time: float) -> np.ndarray:
    """The bend at `time`, by Lanczos interpolation."""
    weights = [float(np.sinc(time - z) * np.sinc((time - z) / (CONTEXT + 1))) for z in bends]
    return np.sum([w * bend for w, bend in zip(weights, bends.values(), strict=True)], axis=0)


def _follow(
    ends: list[np.ndarray], knowns: list[np.ndarray] | None, path: Sequence[np.ndarray], time: float
) -> tuple[np.ndarray, np.ndarray]:
    """The blend of both ends of each path, and their local squared mismatch."""
    first, second = (read(end, flow) for end, flow in zip(ends, path, strict=True))
    seen = [inside(flow).astype(np.float32) for flow in path]
    difference = second - first
    error = np.square(difference).mean(axis=0) * seen[0] * seen[1]
    if knowns is not None:
        seen = [s * read(k, flow) ** 4 for s, k, flow in zip(seen, knowns, path, strict=True)]
    early, late = (1 - time) * (seen[0] + 1e-4), time * (seen[1] + 1e-4)
    return first + difference * (late / (early + late)), gaussian_blur(error, (3, 3))


def _softened(frame: np.ndarray, mismatch: np.ndarray) -> np.ndarray:
    """Fade the detail that the two frames disagree about, so that wrong motion does not tear."""
    detail = frame - gaussian_blur(frame, (1.5, 1.5))
    energy, error = gaussian_blur(np.square(detail).mean(axis=0), (3, 3)), _CAUTION * mismatch
    return frame - detail * (error / (error + energy + 1e-3))
