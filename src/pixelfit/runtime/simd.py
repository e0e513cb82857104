"""Vectors of 16 float32 lanes for compiled code.

LLVM maps a `Vector` to whatever registers the processor has, so loops written with them need no
luck with the auto-vectoriser. Vectors support + - * /, also against plain numbers.
Loads and stores take a C-contiguous float32 array and a flat index, and check no bounds.
"""

import operator
from collections.abc import Callable
from math import prod
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from .compile import INLINE, inline

LANES = 16
Vector: TypeAlias = Any

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)
_LANE_NUMBERS = ir.Constant(_INTS, list(range(LANES)))


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, with a vector of slack behind them."""
    size = prod(shape)
    memory = np.zeros(size + 2 * LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + size].reshape(shape)


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes)
    )


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, _INT(0)), empty, [0] * LANES)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def _primitive(result: Any, kinds: str) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of `emit(builder, *values)`.

    `kinds` has a letter an argument: v for a vector or a number to broadcast, i for an integer,
    a for an array, which arrives as a pointer to its data.
    """

    def convert(context: Any, builder: Any, kind: str, numba_type: Any, value: Any) -> Any:
        if kind == "a":
            return context.make_array(numba_type)(context, builder, value).data
        if kind == "i":
            return context.cast(builder, value, numba_type, types.int64)
        if numba_type == _VECTOR:
            return value
        return _broadcast(builder, context.cast(builder, value, numba_type, types.float32))

    def define(emit: Callable[..., Any]) -> Any:
        def typed(*given: Any) -> Any:
            for kind, array in zip(kinds, given, strict=True):
                if kind == "a" and (array.dtype != types.float32 or array.layout != "C"):
                    return None

            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                arguments = zip(kinds, signature.args, values, strict=True)
                value = emit(builder, *(convert(context, builder, *each) for each in arguments))
                return context.get_dummy_value() if result == types.none else value

            return result(*given), generate

        # Numba reads the number of arguments from the signature.
        typer = {
            0: lambda context: typed(),
            1: lambda context, a: typed(a),
            2: lambda context, a, b: typed(a, b),
            3: lambda context, a, b, c: typed(a, b, c),
            4: lambda context, a, b, c, d: typed(a, b, c, d),
            6: lambda context, a, b, c, d, e, f: typed(a, b, c, d, e, f),
        }[len(kinds)]
        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typer)

    return define


def _address(builder: Any, data: Any, index: Any, pointee: Any = _FLOATS) -> Any:
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _LANE_NUMBERS, _broadcast(builder, builder.trunc(count, _INT)))


@_primitive(_VECTOR, "v")
def splat(builder: Any, value: Any) -> Any:
    """A number in every lane."""
    return value


@_primitive(_VECTOR, "")
def lane_numbers(builder: Any) -> Any:
    """0, 1, ..., 15."""
    return builder.sitofp(_LANE_NUMBERS, _FLOATS)


@_primitive(_VECTOR, "ai")
def load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(_address(builder, data, index), align=4)


@_primitive(_VECTOR, "ai")
def load_one(builder: Any, data: Any, index: Any) -> Any:
    """One element in every lane."""
    return _broadcast(builder, builder.load(builder.gep(data, [index])))


@_primitive(types.none, "aiv")
def store(builder: Any, data: Any, index: Any, value: Any) -> Any:
    builder.store(value, _address(builder, data, index), align=4)


@_primitive(types.none, "aiv")
def store_half(builder: Any, data: Any, index: Any, value: Any) -> Any:
    """Store the first eight lanes."""
    half = _shuffle(builder, value, value, range(LANES // 2))
    builder.store(half, _address(builder, data, index, half.type), align=4)


@_primitive(_VECTOR, "ai")
def load_half(builder: Any, data: Any, index: Any) -> Any:
    """Eight elements, then zeros."""
    half = ir.VectorType(_FLOAT, LANES // 2)
    value = builder.load(_address(builder, data, index, half), align=4)
    return _shuffle(builder, value, ir.Constant(half, None), range(LANES))


@_primitive(_VECTOR, "vi")
def keep_first(builder: Any, value: Any, count: Any) -> Any:
    """The first `count` lanes, then zeros."""
    return builder.select(_first(builder, count), value, ir.Constant(_FLOATS, None))


@_primitive(_VECTOR, "vvvv")
def if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_primitive(types.int64, "aivv")
def store_up_to(builder: Any, data: Any, index: Any, value: Any, limit: Any) -> Any:
    """Store, side by side, the lanes that do not exceed `limit`, and count them.

    The rest of the 16 places are overwritten with anything.
    """
    chosen = builder.fcmp_ordered("<=", value, limit)
    name = f"llvm.experimental.vector.compress.v{LANES}f32"
    packed = _call(builder, name, _FLOATS, value, chosen, ir.Constant(_FLOATS, ir.Undefined))
    builder.store(packed, _address(builder, data, index), align=4)
    return builder.ctpop(builder.zext(builder.bitcast(chosen, ir.IntType(LANES)), ir.IntType(64)))


@_primitive(_VECTOR, "vii")
def tagged(builder: Any, value: Any, first: Any, mask: Any) -> Any:
    """Put first, first + 1, ... in the low bits under `mask`: keys that know their place."""
    first, mask = (_broadcast(builder, builder.trunc(each, _INT)) for each in (first, mask))
    high = builder.and_(builder.bitcast(value, _INTS), builder.not_(mask))
    return builder.bitcast(builder.or_(high, builder.add(first, _LANE_NUMBERS)), _FLOATS)


@_primitive(_VECTOR, "v")
def sqrt(builder: Any, value: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, value)


@_primitive(_VECTOR, "v")
def floor(builder: Any, value: Any) -> Any:
    return _call(builder, f"llvm.floor.v{LANES}f32", _FLOATS, value)


@_primitive(_VECTOR, "v")
def _power_of_two(builder: Any, whole: Any) -> Any:
    exponent = builder.add(builder.fptosi(whole, _INTS), ir.Constant(_INTS, [127] * LANES))
    return builder.bitcast(builder.shl(exponent, ir.Constant(_INTS, [23] * LANES)), _FLOATS)


@_primitive(types.float32, "v")
def total(builder: Any, value: Any) -> Any:
    """The sum of the lanes."""
    width = LANES
    while width > 1:
        width //= 2
        low, high = (_shuffle(builder, value, value, range(at, at + width)) for at in (0, width))
        value = builder.fadd(low, high)
    return builder.extract_element(value, _INT(0))


@_primitive(types.none, "aiiaii")
def transpose_block(builder: Any, *places: Any) -> Any:
    """Transpose 16 x 16 elements, given (array, index, row length) of source, then target."""

    def row(place: Any, number: int) -> Any:
        data, index, step = place
        return _address(builder, data, builder.add(index, builder.mul(step, step.type(number))))

    rows = [builder.load(row(places[:3], i), align=4) for i in range(LANES)]
    half = LANES // 2
    zipped = [[at + i // 2 + i % 2 * LANES for i in range(LANES)] for at in (0, half)]
    for _ in range(4):
        rows = [_shuffle(builder, rows[i], rows[i + half], z) for i in range(half) for z in zipped]
    for i, value in enumerate(rows):
        builder.store(value, row(places[3:], i), align=4)


def _overload_arithmetic(instruction: str, *operators: Any) -> None:
    @_primitive(_VECTOR, "vv")
    def apply(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract", "nsz"])

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the lambda's exact signature
        return (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None

    for each in operators:
        overload(each, jit_options=INLINE)(choose)


_overload_arithmetic("fadd", operator.add, operator.iadd)
_overload_arithmetic("fsub", operator.sub, operator.isub)
_overload_arithmetic("fmul", operator.mul, operator.imul)
_overload_arithmetic("fdiv", operator.truediv, operator.itruediv)


@inline
def minimum(a: Vector, b: Vector) -> Vector:
    return if_less(a, b, a, b)


@inline
def maximum(a: Vector, b: Vector) -> Vector:
    return if_less(b, a, a, b)


@inline
def exp(x: Vector) -> Vector:
    """e to the x, to a relative 1e-6 near 0; never below 2 to the -100, so never denormal."""
    power = maximum(x * 1.442695041, -100.0)
    whole = floor(power + 0.5)
    t = (power - whole) * 0.693147181
    tail = 1 / 24 + t * (1 / 120 + t * (1 / 720))
    series = 1.0 + t * (1.0 + t * (1 / 2 + t * (1 / 6 + t * tail)))
    return series * _power_of_two(whole)
