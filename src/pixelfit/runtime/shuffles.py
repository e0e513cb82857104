"""Operations that move values between the lanes of vectors, in the way that suits the processor."""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .intrinsics import (
    FLOAT,
    FLOATS,
    INT,
    INTS,
    LANES,
    VECTOR,
    address,
    broadcast,
    call,
    convert,
    literal_intrinsic,
    primitive,
    shuffle,
)
from .target import FEATURES, WIDTH

_FOUR = ir.VectorType(FLOAT, 4)


@primitive(types.int64, "aivv")
def store_up_to(builder: Any, data: Any, index: Any, value: Any, limit: Any) -> Any:
    """Store, side by side, the lanes that do not exceed `limit`, and count them.

    The rest of the 16 places are overwritten with anything.
    """
    chosen = builder.fcmp_ordered("<=", value, limit)
    if WIDTH < LANES and "+avx2" in FEATURES:
        return _pack_by_table(builder, builder.gep(data, [index]), value, chosen)
    name = f"llvm.experimental.vector.compress.v{LANES}f32"
    packed = call(builder, name, FLOATS, value, chosen, ir.Constant(FLOATS, ir.Undefined))
    builder.store(packed, address(builder, data, index), align=4)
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
        part = shuffle(builder, value, value, lanes)
        bits = _bits(builder, shuffle(builder, chosen, chosen, lanes))
        order = builder.zext(
            builder.load(builder.gep(table, [bits]), align=1), ir.VectorType(INT, 8)
        )
        packed = call(builder, "llvm.x86.avx2.permps", part.type, part, order)
        builder.store(packed, address(builder, target, found, part.type), align=4)
        found = builder.add(found, builder.ctpop(bits))
    return found


@primitive(types.none, "aiiaii")
def transpose_block(builder: Any, *places: Any) -> Any:
    """Transpose 16 x 16 elements, given (array, index, row length) of source, then target."""

    def entry(place: Any, row: int, column: int, count: int) -> Any:
        data, index, step = place
        offset = builder.add(builder.mul(step, step.type(row)), step.type(column))
        return address(builder, data, builder.add(index, offset), ir.VectorType(FLOAT, count))

    for top, left in product(range(0, LANES, WIDTH), range(0, LANES, 4)):
        fours = [entry(places[:3], top + row, left, 4) for row in range(WIDTH)]
        for i, column in enumerate(_columns(builder, fours)):
            builder.store(column, entry(places[3:], left + i, top, WIDTH), align=4)


@literal_intrinsic
def gather_fours(context: Any, array: Any, start: Any, step: Any, rows: Any, columns: Any) -> Any:
    """Four vectors: each lane's four elements from start + row * step + column on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fours = _fours_at(builder, convert(context, builder, "a", array, values[0]), *values[1:])
        parts = [_columns(builder, fours[at : at + WIDTH]) for at in range(0, LANES, WIDTH)]
        vectors = [_joined(builder, list(each)) for each in zip(*parts, strict=True)]
        return cgutils.pack_array(builder, vectors)

    return types.UniTuple(VECTOR, 4)(array, types.int64, types.int64, VECTOR, VECTOR), generate


@literal_intrinsic
def scatter_fours(
    context: Any, array: Any, start: Any, step: Any, rows: Any, columns: Any, vectors: Any
) -> Any:
    """Add four vectors to the elements that `gather_fours` would read, which may overlap."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fours = _fours_at(builder, convert(context, builder, "a", array, values[0]), *values[1:5])
        # In this order, an element is seldom read just after it was written, which is slow.
        for first, vector in enumerate(_turned(builder, cgutils.unpack_tuple(builder, values[5]))):
            for at in range(0, LANES, 4):
                place, part = fours[first + at], shuffle(builder, vector, vector, range(at, at + 4))
                builder.store(builder.fadd(builder.load(place, align=4), part), place, align=4)
        return context.get_dummy_value()

    given = array, types.int64, types.int64, VECTOR, VECTOR, types.UniTuple(VECTOR, 4)
    return types.none(*given), generate


def _fours_at(builder: Any, data: Any, start: Any, step: Any, rows: Any, columns: Any) -> list[Any]:
    rows = builder.mul(builder.fptosi(rows, INTS), broadcast(builder, builder.trunc(step, INT)))
    offsets, corner = builder.add(rows, builder.fptosi(columns, INTS)), builder.gep(data, [start])
    lanes = (builder.extract_element(offsets, INT(lane)) for lane in range(LANES))
    return [address(builder, corner, builder.zext(each, start.type), _FOUR) for each in lanes]


def _columns(builder: Any, fours: list[Any]) -> list[Any]:
    """The columns of a matrix whose rows of four lie at these addresses.

    Shuffles are cheap only within each four lanes, so the loads move whole fours into place.
    """
    rows = ([builder.load(each, align=4) for each in fours[i::4]] for i in range(4))
    return _turned(builder, [_joined(builder, each) for each in rows])


def _turned(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose each 4 x 4 block of four vectors."""
    width = rows[0].type.count
    zipped = [
        [four + at + i // 2 + i % 2 * width for four in range(0, width, 4) for i in range(4)]
        for at in (0, 2)
    ]
    for _ in range(2):
        rows = [shuffle(builder, rows[i], rows[i + 2], z) for i in range(2) for z in zipped]
    return rows


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        lanes = range(2 * parts[0].type.count)
        parts = [shuffle(builder, parts[i], parts[i + 1], lanes) for i in range(0, len(parts), 2)]
    return parts[0]
