"""Vectors of 16 float32 lanes for compiled code.

LLVM maps a `Vector` to whatever registers the processor has, so loops written with them need no
luck with the auto-vectoriser. Vectors support + - * /, also against plain numbers.
Loads and stores take a C-contiguous float32 array and a flat index, and check no bounds.

A `Stack` is a fixed number of vectors, and stands wherever a vector does: each operation applies
to all its members. So a loop is written once, and keeps as many sums as the registers hold.
"""

import operator
from collections.abc import Callable
from math import prod
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .compile import inline
from .target import FEATURES, REGISTERS, WIDTH

LANES = 16
# Running sums that a loop keeps: eight hide the latency of a multiply-add, and half of the
# registers must stay free for its operands.
SUMS = min(8, REGISTERS * WIDTH // (2 * LANES))
Vector: TypeAlias = Any
Stack: TypeAlias = Any

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)
_LANE_NUMBERS = ir.Constant(_INTS, list(range(LANES)))
_literal_intrinsic: Any = intrinsic(prefer_literal=True)


class _VectorType(types.Type):
    """One vector, or with a `count` a stack of them."""

    def __init__(self, count: int = 0) -> None:
        self.count = count
        super().__init__(name=f"Stack{count}" if count else "Vector")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        count = numba_type.count
        super().__init__(manager, numba_type, ir.ArrayType(_FLOATS, count) if count else _FLOATS)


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


def _members(*given: Any) -> int:
    """The length of the stacks and tuples among these types; 0 if there are none."""
    counts = {getattr(each, "count", 0) for each in given} - {0}
    if len(counts) > 1:
        raise TypeError(f"stacks of unequal lengths: {given}")
    return max(counts, default=0)


def _convert(context: Any, builder: Any, kind: str, numba_type: Any, value: Any) -> Any:
    if kind == "a":
        return context.make_array(numba_type)(context, builder, value).data
    if kind == "i":
        return context.cast(builder, value, numba_type, types.int64)
    if isinstance(numba_type, _VectorType):
        return value
    return _broadcast(builder, context.cast(builder, value, numba_type, types.float32))


def _generator(emit: Callable[..., Any], kinds: str) -> Callable[..., Any]:
    """Numba's code generator for `emit`, which is called once for each member of a stack."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def argument(member: int, kind: str, numba_type: Any, value: Any) -> Any:
            if _members(numba_type):
                value = builder.extract_value(value, member)
                numba_type = getattr(numba_type, "dtype", _VECTOR)
            return _convert(context, builder, kind, numba_type, value)

        count, given = _members(*signature.args), (kinds, signature.args, values)
        results = [
            emit(builder, *(argument(member, *each) for each in zip(*given, strict=True)))
            for member in range(count or 1)
        ]
        if signature.return_type == types.none:
            return context.get_dummy_value()
        return cgutils.pack_array(builder, results) if count else results[0]

    return generate


def _primitive(result: Any, kinds: str) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of `emit(builder, *values)`.

    `kinds` has a letter an argument: v for a vector or a number to broadcast, i for an integer,
    a for an array, which arrives as a pointer to its data. A stack may stand for a vector, and a
    tuple for an integer.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def typed(*given: Any) -> Any:
            for kind, array in zip(kinds, given, strict=True):
                if kind == "a" and (array.dtype != types.float32 or array.layout != "C"):
                    return None
            count = _members(*given)
            if count and result not in (_VECTOR, types.none):
                return None
            returned = _VectorType(count) if result == _VECTOR else result
            return returned(*given), _generator(emit, kinds)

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


@_literal_intrinsic
def stacked(context: Any, value: Any, count: Any) -> Any:
    """A stack of `count` copies of a number or a vector. `count` must be a constant."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _convert(context, builder, "v", value, values[0])
        return cgutils.pack_array(builder, [vector] * count.literal_value)

    if isinstance(count, types.IntegerLiteral):
        return _VectorType(count.literal_value)(value, count), generate
    return None


@_literal_intrinsic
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


@_literal_intrinsic
def slid(context: Any, stack: Any, vector: Any) -> Any:
    """The stack without its first member, and with `vector` as its last."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pack_array(
            builder, [*cgutils.unpack_tuple(builder, values[0])[1:], values[1]]
        )

    return stack(stack, _VECTOR), generate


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
    if WIDTH < LANES and "+avx2" in FEATURES:
        return _pack_by_table(builder, builder.gep(data, [index]), value, chosen)
    name = f"llvm.experimental.vector.compress.v{LANES}f32"
    packed = _call(builder, name, _FLOATS, value, chosen, ir.Constant(_FLOATS, ir.Undefined))
    builder.store(packed, _address(builder, data, index), align=4)
    return builder.ctpop(_bits(builder, chosen))


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


def _pack_by_table(builder: Any, target: Any, value: Any, chosen: Any) -> Any:
    """AVX2 cannot compress, and LLVM's stand-in goes lane by lane: look up a shuffle instead."""
    row = ir.VectorType(ir.IntType(8), 8)
    orders = bytearray(
        lane for bits in range(256) for lane in sorted(range(8), key=lambda i: ~bits >> i & 1)
    )
    table = builder.module.globals.get("packings") or cgutils.global_constant(
        builder.module, "packings", cgutils.make_bytearray(orders)
    )
    table, found = builder.bitcast(table, row.as_pointer()), ir.IntType(64)(0)
    for lanes in (range(8), range(8, 16)):
        part = _shuffle(builder, value, value, lanes)
        bits = _bits(builder, _shuffle(builder, chosen, chosen, lanes))
        order = builder.zext(
            builder.load(builder.gep(table, [bits]), align=1), ir.VectorType(_INT, 8)
        )
        packed = _call(builder, "llvm.x86.avx2.permps", part.type, part, order)
        builder.store(packed, _address(builder, target, found, part.type), align=4)
        found = builder.add(found, builder.ctpop(bits))
    return found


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
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract", "nsz"])

    def typer(a: Any, b: Any) -> Any:
        vectors = isinstance(a, _VectorType) or isinstance(b, _VectorType)
        return _VectorType(_members(a, b)) if vectors else None

    pairs = (_VectorType, _VectorType), (_VectorType, types.Type), (types.Type, _VectorType)
    for each in operators:
        type_callable(each)(lambda context: typer)
        for pair in pairs:
            lower_builtin(each, *pair)(_generator(emit, "vv"))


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
