"""Random numbers that depend on a key and a place alone, so that tiles need not know each other."""

from collections.abc import Sequence

import numpy as np

from ..runtime.compile import inline, kernel

_GOLDEN = np.uint64(0x9E37_79B9_7F4A_7C15)
_FIRST, _SECOND = np.uint64(0xBF58_476D_1CE4_E5B9), np.uint64(0x94D0_49BB_1331_11EB)
_WORD = np.uint64(0xFFFF)
_MEAN, _SCALE = np.float32(2 * 0xFFFF), np.float32(3**0.5 / 2**16)  # of a sum of four words


def white_noise(key: Sequence[int], corner: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    """The (C, Z, Y, X) part, from the (Z, Y, X) `corner` on, of an endless field.

    Its values are independent and nearly normal, with variance 1.
    """
    if len(shape) != 4 or len(corner) != 3:
        raise ValueError(f"{shape} at {corner} is not a (C, Z, Y, X) block at a (Z, Y, X) place")
    out = np.empty(shape, np.float32)
    start = np.random.SeedSequence(list(key)).generate_state(1, np.uint64)[0]
    _fill(start, np.array(corner, np.int64), out)
    return out


@inline
def _mixed(state: np.uint64, number: int) -> np.uint64:
    """Output `number` of the SplitMix generator (Steele et al. 2014) that starts at `state`."""
    bits = state + _GOLDEN * np.uint64(number)
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@kernel
def _fill(start: np.uint64, corner: np.ndarray, out: np.ndarray) -> None:
    for c, z, y in np.ndindex(out.shape[:3]):
        row = _mixed(_mixed(_mixed(start, c), corner[0] + z), corner[1] + y)
        for x in range(out.shape[3]):
            bits = _mixed(row, corner[2] + x)
            low = (bits & _WORD) + ((bits >> np.uint64(16)) & _WORD)
            high = ((bits >> np.uint64(32)) & _WORD) + (bits >> np.uint64(48))
            out[c, z, y, x] = (np.float32(np.int32(low + high)) - _MEAN) * _SCALE
