"""The Numba types of vectors and stacks, and the means to define operations on them in LLVM."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
FLOAT, INT = ir.FloatType(), ir.IntType(32)
FLOATS, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT, LANES)
FUSED = ("contract", "nsz")  # never "reassoc": the order of a vector's sums is as written
literal_intrinsic: Any = intrinsic(prefer_literal=True)


class VectorType(types.Type):
    """One vector, or with a `count` a stack of them."""

    def __init__(self, count: int = 0) -> None:
        self.count = count
        super().__init__(name=f"Stack{count}" if count else "Vector")


VECTOR = VectorType()


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        count = numba_type.count
        super().__init__(manager, numba_type, ir.ArrayType(FLOATS, count) if count else FLOATS)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT, len(lanes)), lanes))


def broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return shuffle(builder, builder.insert_element(empty, scalar, INT(0)), empty, [0] * LANES)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def _members(*given: Any) -> int:
    """The length of the stacks and tuples among these types; 0 if there are none."""
    counts = {getattr(each, "count", 0) for each in given} - {0}
    if len(counts) > 1:
        raise TypeError(f"stacks of unequal lengths: {given}")
    return max(counts, default=0)


def convert(context: Any, builder: Any, kind: str, numba_type: Any, value: Any) -> Any:
    if kind == "a":
        return context.make_array(numba_type)(context, builder, value).data
    if kind == "i":
        return context.cast(builder, value, numba_type, types.int64)
    if isinstance(numba_type, VectorType):
        return value
    return broadcast(builder, context.cast(builder, value, numba_type, types.float32))


def _generator(emit: Callable[..., Any], kinds: str) -> Callable[..., Any]:
    """Numba's code generator for `emit`, which is called once for each member of a stack."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def argument(member: int, kind: str, numba_type: Any, value: Any) -> Any:
            if _members(numba_type):
                value = builder.extract_value(value, member)
                numba_type = getattr(numba_type, "dtype", VECTOR)
            return convert(context, builder, kind, numba_type, value)

        count, given = _members(*signature.args), (kinds, signature.args, values)
        results = [
            emit(builder, *(argument(member, *each) for each in zip(*given, strict=True)))
            for member in range(count or 1)
        ]
        if signature.return_type == types.none:
            return context.get_dummy_value()
        return cgutils.pack_array(builder, results) if count else results[0]

    return generate


def primitive(result: Any, kinds: str) -> Callable[[Callable[..., Any]], Any]:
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
            if count and result not in (VECTOR, types.none):
                return None
            returned = VectorType(count) if result == VECTOR else result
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


def address(builder: Any, data: Any, index: Any, pointee: Any = FLOATS) -> Any:
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _overload_arithmetic(instruction: str, *operators: Any) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=FUSED)

    def typer(a: Any, b: Any) -> Any:
        vectors = isinstance(a, VectorType) or isinstance(b, VectorType)
        return VectorType(_members(a, b)) if vectors else None

    pairs = (VectorType, VectorType), (VectorType, types.Type), (types.Type, VectorType)
    for each in operators:
        type_callable(each)(lambda context: typer)
        for pair in pairs:
            lower_builtin(each, *pair)(_generator(emit, "vv"))


_overload_arithmetic("fadd", operator.add, operator.iadd)
_overload_arithmetic("fsub", operator.sub, operator.isub)
_overload_arithmetic("fmul", operator.mul, operator.imul)
_overload_arithmetic("fdiv", operator.truediv, operator.itruediv)
