"""Vectors of 16 float32 lanes for compiled code.

LLVM maps a `Vector` to whatever registers the processor has, so loops written with them need no
luck with the auto-vectoriser. Vectors support + - * /, also against plain numbers.
Loads and stores take a C-contiguous float32 array and a flat index, and check no bounds.

A `Stack` is a fixed number of vectors, and stands wherever a vector does: each operation applies
to all its members. So a loop is written once, and keeps as many sums as the registers hold.
"""

from math import prod
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .compile import inline
from .intrinsics import (
    FLOAT,
    FLOATS,
    FUSED,
    INT,
    INTS,
    LANES,
    VECTOR,
    VectorType,
    address,
    broadcast,
    call,
    convert,
    literal_intrinsic,
    primitive,
    shuffle,
)
from .target import REGISTERS, WIDTH

# Running sums that a loop keeps: eight hide the latency of a multiply-add, and half of the
# registers must stay free for its operands.
SUMS = min(8, REGISTERS * WIDTH // (2 * LANES))
LOG2_E = 1.4426950408889634
_ROUNDER = 1.5 * 2**23
Vector: TypeAlias = Any
Stack: TypeAlias = Any

_LANE_NUMBERS = ir.Constant(INTS, list(range(LANES)))


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, with a vector of slack behind them."""
    size = prod(shape)
    memory = np.zeros(size + 2 * LANES, np.float32)
    start = -memory.__array_interface__["data"][0] // 4 % LANES
    return memory[start : start + size].reshape(shape)


@literal_intrinsic
def stacked(context: Any, value: Any, count: Any) -> Any:
    """A stack of `count` copies of a number or a vector. `count` must be a constant."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = convert(context, builder, "v", value, values[0])
        return cgutils.pack_array(builder, [vector] * count.literal_value)

    if isinstance(count, types.IntegerLiteral):
        return VectorType(count.literal_value)(value, count), generate
    return None


@literal_intrinsic
def spaced(context: Any, first: Any, step: Any, count: Any) -> Any:
    """The indices first, first + step, ... of a stack's members. `count` must be a constant."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, stride = values[:2]
        steps = (builder.mul(stride, stride.type(i)) for i in range(count.literal_value))
        return cgutils.pack_array(builder, [builder.add(start, each) for each in steps])

    if isinstance(count, types.IntegerLiteral):
        indices = types.UniTuple(types.int64, count.literal_value)
        return indices(types.int64, types.int64, count), generate
    return None


@literal_intrinsic
def less_products(context: Any, start: Any, first: Any, second: Any) -> Any:
    """A vector, less the product of each member of one stack with that of another."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest, *stacks = values
        for a, b in zip(*(cgutils.unpack_tuple(builder, s) for s in stacks), strict=True):
            rest = builder.fsub(rest, builder.fmul(a, b, flags=FUSED), flags=FUSED)
        return rest

    return VECTOR(VECTOR, first, first), generate


@literal_intrinsic
def add_sliding_squares(
    context: Any, sums: Any, array: Any, first: Any, step: Any, targets: Any
) -> Any:
    """To each sum i add, for each k, the square of row[i + k] - targets[k].

    Row r is the vector at first + r * step. Each is used up as it is loaded, so none spills.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        totals, aims = (cgutils.unpack_tuple(builder, values[i]) for i in (0, 4))
        start = builder.gep(convert(context, builder, "a", array, values[1]), [values[2]])
        for r in range(len(totals) + len(aims) - 1):
            offset = builder.mul(values[3], values[3].type(r))
            row = builder.load(address(builder, start, offset), align=4)
            for k in range(max(r - len(totals) + 1, 0), min(r + 1, len(aims))):
                miss = builder.fsub(aims[k], row, flags=FUSED)
                square = builder.fmul(miss, miss, flags=FUSED)
                totals[r - k] = builder.fadd(totals[r - k], square, flags=FUSED)
        return cgutils.pack_array(builder, totals)

    return sums(sums, array, types.int64, types.int64, targets), generate


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _LANE_NUMBERS, broadcast(builder, builder.trunc(count, INT)))


@primitive(VECTOR, "v")
def splat(builder: Any, value: Any) -> Any:
    """A number in every lane."""
    return value


@primitive(VECTOR, "")
def lane_numbers(builder: Any) -> Any:
    """0, 1, ..., 15."""
    return builder.sitofp(_LANE_NUMBERS, FLOATS)


@primitive(VECTOR, "ai")
def load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(address(builder, data, index), align=4)


@primitive(VECTOR, "aii")
def load_first(builder: Any, data: Any, index: Any, count: Any) -> Any:
    """`count` elements, then zeros. Nothing beyond them is read."""
    arguments = address(builder, data, index), INT(4), _first(builder, count), FLOATS(None)
    return call(builder, f"llvm.masked.load.v{LANES}f32.p0", FLOATS, *arguments)


@primitive(VECTOR, "ai")
def load_one(builder: Any, data: Any, index: Any) -> Any:
    """One element in every lane."""
    return broadcast(builder, builder.load(builder.gep(data, [index])))


@primitive(types.none, "aiv")
def store(builder: Any, data: Any, index: Any, value: Any) -> Any:
    builder.store(value, address(builder, data, index), align=4)


@primitive(types.none, "aiv")
def store_half(builder: Any, data: Any, index: Any, value: Any) -> Any:
    """Store the first eight lanes."""
    half = shuffle(builder, value, value, range(LANES // 2))
    builder.store(half, address(builder, data, index, half.type), align=4)


@primitive(VECTOR, "ai")
def load_half(builder: Any, data: Any, index: Any) -> Any:
    """Eight elements, then zeros."""
    half = ir.VectorType(FLOAT, LANES // 2)
    value = builder.load(address(builder, data, index, half), align=4)
    return shuffle(builder, value, ir.Constant(half, None), range(LANES))


@primitive(VECTOR, "vi")
def keep_first(builder: Any, value: Any, count: Any) -> Any:
    """The first `count` lanes, then zeros."""
    return builder.select(_first(builder, count), value, ir.Constant(FLOATS, None))


@primitive(VECTOR, "vvvv")
def if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@primitive(VECTOR, "vii")
def tagged(builder: Any, value: Any, first: Any, mask: Any) -> Any:
    """Put first, first + 1, ... in the low bits under `mask`: keys that know their place."""
    first, mask = (broadcast(builder, builder.trunc(each, INT)) for each in (first, mask))
    high = builder.and_(builder.bitcast(value, INTS), builder.not_(mask))
    return builder.bitcast(builder.or_(high, builder.add(first, _LANE_NUMBERS)), FLOATS)


@primitive(VECTOR, "v")
def sqrt(builder: Any, value: Any) -> Any:
    return call(builder, f"llvm.sqrt.v{LANES}f32", FLOATS, value)


@primitive(VECTOR, "v")
def floor(builder: Any, value: Any) -> Any:
    return call(builder, f"llvm.floor.v{LANES}f32", FLOATS, value)


@primitive(VECTOR, "vv")
def _doubled(builder: Any, value: Any, times: Any) -> Any:
    """Add the low bits of `times` to the exponent of `value`."""
    steps = builder.shl(builder.bitcast(times, INTS), ir.Constant(INTS, [23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(value, INTS), steps), FLOATS)


@primitive(types.float32, "v")
def total(builder: Any, value: Any) -> Any:
    """The sum of the lanes."""
    width = LANES
    while width > 1:
        width //= 2
        low, high = (shuffle(builder, value, value, range(at, at + width)) for at in (0, width))
        value = builder.fadd(low, high)
    return builder.extract_element(value, INT(0))


@inline
def minimum(a: Vector, b: Vector) -> Vector:
    return if_less(a, b, a, b)


@inline
def maximum(a: Vector, b: Vector) -> Vector:
    return if_less(b, a, a, b)


@inline
def exp2(x: Vector) -> Vector:
    """2 to the x, to a relative 3e-6; never below 2 to the -100, so never denormal."""
    power = maximum(x, -100.0)
    # So large a float has no bits to spare for a fraction: the sum ends in the nearest integer.
    rounded = power + _ROUNDER
    t = power - (rounded - _ROUNDER)
    series = 1.0 + t * (0.693124193 + t * (0.240240986 + t * (0.055906425 + t * 0.009582853)))
    return _doubled(series, rounded)


@inline
def exp(x: Vector) -> Vector:
    return exp2(x * LOG2_E)
