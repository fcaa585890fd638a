"""Vector instructions that Numba's own vectoriser does not find, as intrinsics for the packed kernels.

Only the dot-product tiles need a particular CPU; the rest is generic LLVM that compiles anywhere.
Arrays must be C-ordered, and offsets count their elements.
"""

import os
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16  # 32-bit lanes in a vector, and 2-bit calls in a 32-bit word
TILE_ROWS = 8

_I32 = ir.IntType(32)
_WORDS = ir.VectorType(_I32, LANES)


def has_byte_dot_product() -> bool:
    """Whether kernels may use AVX-512 VNNI. NUMBA_CPU_NAME compiles for another CPU than this one, so then not."""
    return "NUMBA_CPU_NAME" not in os.environ and bool(binding.get_host_cpu_features().get("avx512vnni"))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, element: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), element.as_pointer())


def _splat(builder: Any, scalar: Any) -> Any:
    undefined = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(undefined, scalar, _I32(0)), undefined, _WORDS([0] * LANES))


def _codes(builder: Any, word: Any) -> Any:
    """The sixteen 2-bit fields of a word, one in each lane."""
    return builder.and_(builder.lshr(_splat(builder, word), _WORDS(list(range(0, 32, 2)))), _WORDS([3] * LANES))


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(typing_context: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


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
        lanes = _WORDS([0] * LANES)
        for v in range(4):
            shifts = builder.shl(_codes(builder, builder.extract_value(args[2], v)), _WORDS([3] * LANES))
            table = _splat(builder, builder.extract_value(args[3], v))
            byte = builder.and_(builder.lshr(table, shifts), _WORDS([255] * LANES))
            lanes = builder.or_(lanes, builder.shl(byte, _WORDS([8 * v] * LANES)))
        builder.store(lanes, _address(context, builder, out, args[0], args[1], _WORDS), align=4)

    return types.void(out, types.intp, words, tables), generate


def _dot_tile(vectors: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def dot_tile(typing_context: Any, out: Any, left: Any, left_at: Any, right: Any, right_at: Any, steps: Any) -> Any:
        """`out[r, 16 v + i] = Σ_s left[start + r·row + s·step] · right[start + v·panel + 16 s + i]`.

        Elements are 32-bit words, and "·" is the dot product of their four bytes: unsigned on the left, signed on the
        right. `left_at` is (start, row, step), `right_at` is (start, panel), and `out` is 8 × 48.
        """

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            kind = ir.FunctionType(_WORDS, [_WORDS] * 3)
            dot = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512.vpdpbusd.512")
            left_start, row, step = cgutils.unpack_tuple(builder, args[2])
            right_start, panel = cgutils.unpack_tuple(builder, args[4])
            index = row.type

            def offset(start: Any, position: int, stride: Any, s: Any, step: Any) -> Any:
                return builder.add(builder.add(start, builder.mul(index(position), stride)), builder.mul(s, step))

            zero = _WORDS([0] * LANES)
            sums = {(r, v): cgutils.alloca_once_value(builder, zero) for r in range(TILE_ROWS) for v in range(vectors)}
            with cgutils.for_range(builder, args[5]) as loop:
                columns = []
                for v in range(vectors):
                    at = offset(right_start, v, panel, loop.index, index(LANES))
                    columns.append(builder.load(_address(context, builder, right, args[3], at, _WORDS), align=4))
                for r in range(TILE_ROWS):
                    at = offset(left_start, r, row, loop.index, step)
                    word = _splat(builder, builder.load(_address(context, builder, left, args[1], at, _I32)))
                    for v, column in enumerate(columns):
                        builder.store(builder.call(dot, [builder.load(sums[r, v]), word, column]), sums[r, v])
            for (r, v), total in sums.items():
                at = index((3 * r + v) * LANES)
                builder.store(builder.load(total), _address(context, builder, out, args[0], at, _WORDS), align=4)

        triple, pair = types.UniTuple(types.intp, 3), types.UniTuple(types.intp, 2)
        return types.void(out, left, triple, right, pair, types.intp), generate

    return dot_tile


dot_tile_narrow = _dot_tile(1)
dot_tile_wide = _dot_tile(3)  # 24 sums, 3 columns and a broadcast word fit the 32 registers
