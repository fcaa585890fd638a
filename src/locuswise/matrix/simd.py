"""Instructions that Numba does not find by itself, as intrinsics for kernels.

Only the dot products need a particular CPU, with AVX-512 VNNI or at least AVX2;
the rest is generic LLVM that compiles anywhere.
Arrays must be C-ordered, and offsets count their elements.
"""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

LANES = 16  # 32-bit lanes in a vector, and 2-bit calls in a 32-bit word
TILE_ROWS, TILE_VECTORS = 8, 3  # 24 sums, 3 columns and a broadcast word fit the 32 registers

_I8, _I32 = ir.IntType(8), ir.IntType(32)
_WORDS = ir.VectorType(_I32, LANES)
_ZEROS = _WORDS([0] * LANES)

# Of the CPU that Numba compiles for, which NUMBA_CPU_FEATURES can change.
_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
VNNI = "+avx512vnni" in _FEATURES
AVX2 = "+avx2" in _FEATURES


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, element: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), element.as_pointer())


def _splat(builder: Any, scalar: Any) -> Any:
    undefined = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(undefined, scalar, _I32(0)), undefined, _ZEROS)


def _codes(builder: Any, word: Any) -> Any:
    """The sixteen 2-bit fields of a word, one in each lane."""
    return builder.and_(builder.lshr(_splat(builder, word), _WORDS(list(range(0, 32, 2)))), _WORDS([3] * LANES))


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(typing_context: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic  # type: ignore[untyped-decorator]
def load_word(typing_context: Any, source: Any, offset: Any) -> Any:
    """Eight bytes from any offset, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, source, args[0], args[1], ir.IntType(64)), align=1)

    return types.int64(source, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_word(typing_context: Any, out: Any, offset: Any, word: Any) -> Any:
    """Eight bytes to any offset, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, out, args[0], args[1], ir.IntType(64)), align=1)

    return types.void(out, types.intp, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, source: Any, offset: Any) -> Any:
    """Start loading the cache line of any offset, which may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, source, args[0], args[1], _I8)
        _call(builder, "prefetch.p0", ir.VoidType(), address, _I32(0), _I32(2), _I32(1))

    return types.void(source, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_values(typing_context: Any, out: Any, offset: Any, word: Any, table: Any) -> Any:
    """`out[offset + i] = table[code i of word]` for sixteen codes; `table` is a tuple of four of out's type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        codes = _codes(builder, args[2])
        entries = [_splat(builder, builder.extract_value(args[3], code)) for code in range(4)]
        values = entries[0]
        for code in (1, 2, 3):
            values = builder.select(builder.icmp_unsigned("==", codes, _WORDS([code] * LANES)), entries[code], values)
        builder.store(values, _address(context, builder, out, args[0], args[1], values.type), align=4)

    return types.void(out, types.intp, types.uint32, table), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_interleaved(typing_context: Any, out: Any, offset: Any, words: Any, tables: Any) -> Any:
    """Byte v of `out[offset + i]` becomes byte (code i of `words[v]`) of `tables[v]`, for four words."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        indices, table = _WORDS([0x0C080400] * LANES), _ZEROS
        for v in range(4):
            word, turns = (
                _splat(builder, builder.extract_value(args[2], v)),
                [(8 * v - 2 * i) % 32 for i in range(LANES)],
            )
            turned = _call(builder, "fshl.v16i32", _WORDS, word, word, _WORDS(turns))
            indices = builder.or_(indices, builder.and_(turned, _WORDS([3 << 8 * v] * LANES)))
            table = builder.insert_element(table, builder.extract_value(args[3], v), _I32(v))
        lanes = _look_up(builder, builder.shuffle_vector(table, table, _WORDS([0, 1, 2, 3] * 4)), indices)
        builder.store(lanes, _address(context, builder, out, args[0], args[1], _WORDS), align=4)

    return types.void(out, types.intp, words, tables), generate


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def _by_halves(builder: Any, operation: Any, *vectors: Any) -> Any:
    """Apply an operation on 32 bytes to both halves of some vectors."""
    lanes, halves = ir.VectorType(_I32, LANES // 2), []
    for first in (0, LANES // 2):
        chosen = lanes(list(range(first, first + LANES // 2)))
        parts = [builder.bitcast(builder.shuffle_vector(v, v, chosen), ir.VectorType(_I8, 32)) for v in vectors]
        halves.append(builder.bitcast(operation(*parts), lanes))
    return builder.shuffle_vector(*halves, _WORDS(list(range(LANES))))


def _look_up(builder: Any, table: Any, indices: Any) -> Any:
    """Byte `index` of the table, for each byte of `indices`."""
    if not VNNI:
        return _by_halves(
            builder, lambda *pair: _call(builder, "x86.avx2.pshuf.b", pair[0].type, *pair), table, indices
        )
    pair = [builder.bitcast(vector, ir.VectorType(_I8, 64)) for vector in (table, indices)]
    return builder.bitcast(_call(builder, "x86.avx512.pshuf.b.512", pair[0].type, *pair), _WORDS)


def _add_dot(builder: Any, total: Any, unsigned: Any, signed: Any) -> None:
    """Add to each lane of `total` the dot product of its four bytes. Without VNNI, the unsigned must be below 128."""

    def dot(*pair: Any) -> Any:
        sums = _call(builder, "x86.avx2.pmadd.ub.sw", ir.VectorType(ir.IntType(16), LANES), *pair)
        return _call(builder, "x86.avx2.pmadd.wd", ir.VectorType(_I32, LANES // 2), sums, sums.type([1] * LANES))

    if VNNI:
        builder.store(_call(builder, "x86.avx512.vpdpbusd.512", _WORDS, builder.load(total), unsigned, signed), total)
    else:
        builder.store(builder.add(builder.load(total), _by_halves(builder, dot, unsigned, signed)), total)


def _affine(builder: Any, start: Any, *terms: tuple[Any, Any]) -> Any:
    """`start + Σ a·b`, of LLVM values or Python integers."""
    for term in terms:
        start = builder.add(start, builder.mul(*(start.type(x) if isinstance(x, int) else x for x in term)))
    return start


@intrinsic  # type: ignore[untyped-decorator]
def dot_tile(typing_context: Any, out: Any, left: Any, left_at: Any, right: Any, right_at: Any, steps: Any) -> Any:
    """`out[r, 16 v + i] = Σ_s left[start + r·row + s·step] · right[start + v·panel + 16 s + i]`.

    Elements are 32-bit words, and "·" is the dot product of their four bytes: unsigned on the left, signed on the
    right. `left_at` is (start, row, step), `right_at` is (start, panel), and `out` is 8 × 48.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        left_start, row, step = cgutils.unpack_tuple(builder, args[2])
        right_start, panel = cgutils.unpack_tuple(builder, args[4])
        sums = [[cgutils.alloca_once_value(builder, _ZEROS) for _ in range(TILE_VECTORS)] for _ in range(TILE_ROWS)]
        with cgutils.for_range(builder, args[5]) as loop:
            places = [_affine(builder, right_start, (v, panel), (loop.index, LANES)) for v in range(TILE_VECTORS)]
            columns = [builder.load(_address(context, builder, right, args[3], at, _WORDS), align=4) for at in places]
            for r in range(TILE_ROWS):
                at = _affine(builder, left_start, (r, row), (loop.index, step))
                word = _splat(builder, builder.load(_address(context, builder, left, args[1], at, _I32)))
                for total, column in zip(sums[r], columns, strict=True):
                    _add_dot(builder, total, word, column)
        for i, total in enumerate(total for own in sums for total in own):
            target = _address(context, builder, out, args[0], row.type(i * LANES), _WORDS)
            builder.store(builder.load(total), target, align=4)

    triple, pair = types.UniTuple(types.intp, 3), types.UniTuple(types.intp, 2)
    return types.void(out, left, triple, right, pair, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def dot_row(typing_context: Any, calls: Any, table: Any, limbs: Any, start: Any) -> Any:
    """Σ over samples of (byte `code` of `table`) × (a 32-bit integer), straight from a row of 64-bit words of calls.

    From `start` on, `limbs` holds the integers' signed bytes as [256 samples, place in the byte, limb, byte].
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = context.make_array(calls)(context, builder, args[0]).nitems
        zero, lookup = words.type(0), _splat(builder, args[1])
        # Two sets of sums hide VNNI's latency; AVX2 has registers for only one.
        sums = [[cgutils.alloca_once_value(builder, _ZEROS) for _ in range(4)] for _ in range(1 + VNNI)]
        with cgutils.for_range(builder, builder.lshr(words, words.type(3))) as loop:
            at = _affine(builder, zero, (loop.index, 8))
            packed = builder.load(_address(context, builder, calls, args[0], at, _WORDS), align=4)
            for place in range(4):
                codes = builder.and_(builder.lshr(packed, _WORDS([2 * place] * LANES)), _WORDS([0x03030303] * LANES))
                values = _look_up(builder, lookup, codes)
                for limb, total in enumerate(sums[place % len(sums)]):
                    at = _affine(builder, args[3], (loop.index, 16 * LANES), (4 * place + limb, LANES))
                    digits = builder.load(_address(context, builder, limbs, args[2], at, _WORDS), align=4)
                    _add_dot(builder, total, values, digits)
        wide = ir.VectorType(words.type, LANES)
        lanes = wide([0] * LANES)
        for limb, pair in enumerate(zip(*sums, strict=True)):
            both = builder.sext(reduce(builder.add, map(builder.load, pair)), wide)
            lanes = builder.add(lanes, builder.shl(both, wide([8 * limb] * LANES)))
        return _call(builder, "vector.reduce.add.v16i64", words.type, lanes)

    return types.int64(calls, types.uint32, limbs, types.intp), generate
