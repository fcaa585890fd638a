"""Kernels on 2-bit calls. `data` has one row of bytes per stored variant, and `columns` picks rows of it.

Rows are copied into a padded buffer before they are read as words, so nothing reads past the end of a mapped file.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.jit import kernel, leaf_kernel
from locuswise.matrix.simd import (
    LANES,
    TILE_ROWS,
    TILE_VECTORS,
    count_ones,
    dot_row,
    dot_tile,
    prefetch,
    store_interleaved,
    store_values,
)

LIMBS, ROUGH_LIMBS = 4, 2  # signed bytes in a right-hand side's fixed-point value
WIDE = TILE_VECTORS * LANES
PANEL = WIDE // LIMBS  # right-hand sides in a tile

_ONE = np.uint64(1)
_BYTE_LOW_BITS = np.uint64(0x0101010101010101)
_AHEAD = 3
_BATCH = 64  # variants unpacked at a time


class FixedPoint(NamedTuple):
    """Right-hand sides for the 32 · len(mask) samples from `first_byte` on, as integers that are worth `units`.

    The first columns are `tiled` for `dot_tile`, in whole panels; those left over are `single`, for `dot_row`.
    `values` has them all in double precision, as [panel, sample and then the samples' sum, column]. Where no call is
    missing, it has only the sums.
    """

    first_byte: int
    mask: IntArray
    tiled: IntArray
    single: IntArray
    values: FloatArray
    units: FloatArray
    limbs: int


@leaf_kernel
def _copy_row(source: ByteArray, target: ByteArray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@leaf_kernel
def _copy_rows(data: ByteArray, columns: IntArray, first_byte: int, rows: ByteArray) -> None:
    """The same stretch of each variant. Those lie pages apart, where the CPU would not look ahead by itself."""
    size = rows.shape[1]
    for j in range(len(columns)):
        if j + _AHEAD < len(columns) and size < data.shape[1]:
            for byte in range(0, size + 63, 64):
                prefetch(data, columns[j + _AHEAD] * data.shape[1] + first_byte + byte)
        _copy_row(data[columns[j]][first_byte : first_byte + size], rows[j])


@kernel
def count_codes(data: ByteArray, columns: IntArray, mask: IntArray, out: IntArray) -> None:
    """Count missing calls, single copies and double copies, among the samples whose low bit is set in `mask`."""
    words = np.zeros(len(mask), np.uint64)
    row = words.view(np.uint8)
    for j in range(len(columns)):
        _copy_row(data[columns[j]], row)
        missing = single = double = 0
        for w in range(len(words)):
            low, high = words[w], words[w] >> _ONE
            missing += count_ones(low & ~high & mask[w])
            single += count_ones(high & ~low & mask[w])
            double += count_ones(~(low | high) & mask[w])
        out[0, j], out[1, j], out[2, j] = missing, single, double


@kernel
def pack_rows(values: NDArray[Any], out: ByteArray) -> tuple[bool, bool]:
    """Pack a row for each variant. Returns whether every value is 0, 1, 2 or NaN, and whether any is 2."""
    codes = np.zeros(4 * out.shape[1], np.uint8)
    words, strays, twos = codes.view(np.uint32), 0, 0
    for j in range(len(values)):
        row, target = values[j], out[j]
        for i in range(len(row)):
            none, single, double = row[i] == 0, row[i] == 1, row[i] == 2
            codes[i] = 1 + 2 * none + single - double
            strays, twos = strays | (not (none | single | double | (row[i] != row[i]))), twos | double
        for w in range(len(target)):  # the product gathers the low two bits of each byte in the top one
            target[w] = np.uint32(words[w] * np.uint32(0x01041040)) >> 24
    return not strays, bool(twos)


@kernel
def unpack(
    data: ByteArray, columns: IntArray, rows: IntArray, subset: bool, tables: FloatArray, out: FloatArray
) -> None:
    """`out[j, i] = tables[j, code]`, for the samples `rows` if `subset`, else for all."""
    n = out.shape[1]
    words = np.zeros(data.shape[1] // 4 + 1, np.uint32)
    row = words.view(np.uint8)
    for j in range(len(columns)):
        _copy_row(data[columns[j]], row)
        table, target = tables[j], out[j]
        entries = (table[0], table[1], table[2], table[3])
        whole = 0 if subset else n // LANES
        for w in range(whole):
            store_values(target, w * LANES, words[w], entries)
        for i in range(np.uint64(whole * LANES), np.uint64(n)):
            sample = np.uint64(rows[i]) if subset else np.uint64(i)
            target[i] = table[(row[sample >> np.uint64(2)] >> ((sample & np.uint64(3)) << _ONE)) & np.uint64(3)]


@leaf_kernel
def _spread_copies(words: IntArray, power: int, out: IntArray) -> None:
    """One byte per call: its copies to the `power`, 0 if missing. Sample 4 b + s goes to byte b of plane s."""
    for plane in range(4):
        target = out[plane * len(words) : (plane + 1) * len(words)]
        for w in range(len(words)):
            flipped = ~words[w] >> np.uint64(2 * plane)
            carrier = flipped & _BYTE_LOW_BITS
            double = carrier & (flipped >> _ONE)
            target[w] = (carrier ^ double) | (double << np.uint64(power))


@leaf_kernel
def _list_missing(words: IntArray, mask: IntArray, out: IntArray, count: Any) -> int:
    """Append the samples with a missing call to `out[:count]`, and return the new count."""
    found = np.uint64(0)
    for w in range(len(words)):
        found |= words[w] & ~(words[w] >> _ONE) & mask[w]
    for w in range(len(words) if found else 0):
        bits = words[w] & ~(words[w] >> _ONE) & mask[w]
        while bits:
            out[count] = 32 * w + (count_ones(~bits & (bits - _ONE)) >> 1)
            count += 1
            bits &= bits - _ONE
    return int(count)


@leaf_kernel
def _add_joined(target: FloatArray, factor: float, units: FloatArray, sums: IntArray, limbs: int) -> None:
    """Add each column's total, from the sums of its limbs."""
    if limbs == ROUGH_LIMBS:
        for c in range(len(target)):
            target[c] += factor * units[c] * (sums[2 * c] + 256.0 * sums[2 * c + 1])
    else:
        for c in range(len(target)):
            total = sums[4 * c] + (sums[4 * c + 1] << 8) + (sums[4 * c + 2] << 16) + (sums[4 * c + 3] << 24)
            target[c] += factor * units[c] * total


@kernel
def add_products(data: ByteArray, columns: IntArray, factors: FloatArray, right: FixedPoint, out: FloatArray) -> None:
    """`out[j] += Σ_i (Σ_power factors[j, power] · copies_ij ^ power) · R_i`, over j's observed samples in `right`."""
    size = len(right.mask)
    words, copies = (
        np.zeros((_BATCH, size), np.uint64),
        np.zeros((_BATCH * (len(right.tiled) > 0), 4 * size), np.uint64),
    )
    rows, left = words.view(np.uint8), copies.view(np.uint32)
    missing, ends = np.empty(_BATCH * 32 * size, np.uint32), np.zeros(_BATCH + 1, np.int64)
    tile, observed = np.zeros((TILE_ROWS, WIDE), np.int32), np.empty(PANEL)
    for start in range(0, len(columns), _BATCH):
        part = slice(start, start + _BATCH)
        _read_batch(data, columns[part], right, rows, words, missing, ends)
        _add_constant_term(factors[part], right.values, missing, ends, observed, out[part])
        for power in range(1, factors.shape[1]):
            _add_power(words, factors[part], power, right, copies, left, tile, out[part])


@leaf_kernel
def _read_batch(
    data: ByteArray,
    columns: IntArray,
    right: FixedPoint,
    rows: ByteArray,
    words: IntArray,
    missing: IntArray,
    ends: IntArray,
) -> None:
    """`rows` and `words` are one buffer. Variant j's missing samples go to `missing[ends[j]:ends[j + 1]]`."""
    _copy_rows(data, columns, right.first_byte, rows)
    for j in range(len(columns) if right.values.shape[1] > 1 else 0):
        ends[j + 1] = _list_missing(words[j], right.mask, missing, ends[j])


@leaf_kernel
def _add_constant_term(
    factors: FloatArray, values: FloatArray, missing: IntArray, ends: IntArray, observed: FloatArray, out: FloatArray
) -> None:
    for first in range(0, out.shape[1], PANEL):
        panel = values[first // PANEL]
        for j in range(len(out)):
            for c in range(PANEL):
                observed[c] = panel[len(panel) - 1, c]
            for entry in range(np.uint64(ends[j]), np.uint64(ends[j + 1])):
                for c in range(PANEL):
                    observed[c] -= panel[missing[entry], c]
            target = out[j, first : first + PANEL]
            for c in range(len(target)):
                target[c] += factors[j, 0] * observed[c]


@leaf_kernel
def _add_power(
    words: IntArray,
    factors: FloatArray,
    power: int,
    right: FixedPoint,
    copies: IntArray,
    left: IntArray,
    tile: IntArray,
    out: FloatArray,
) -> None:
    """`copies` and `left` are one buffer."""
    (size, width), steps, limbs = out.shape, 8 * words.shape[1], right.limbs
    n_tiled, table = min(width, len(right.tiled) // (limbs * steps)), np.uint32(0x010000 | 1 << power)
    for c in range(n_tiled, width):
        for j in range(size):
            total = dot_row(words[j], table, right.single, (c - n_tiled) * LIMBS * steps)
            out[j, c] += factors[j, power] * right.units[c] * total
    for j in range(size if n_tiled else 0):
        _spread_copies(words[j], power, copies[j])
    for first in range(0, n_tiled, WIDE // limbs):
        last = min(first + WIDE // limbs, n_tiled)
        for top in range(0, size, TILE_ROWS):
            dot_tile(tile, left, (top * steps, steps, 1), right.tiled, (first * limbs * steps, steps * LANES), steps)
            for j in range(top, min(top + TILE_ROWS, size)):
                _add_joined(out[j, first:last], factors[j, power], right.units[first:], tile[j - top], limbs)


@kernel
def interleave(
    data: ByteArray, columns: IntArray, first_byte: int, tables: IntArray, first_step: int, out: IntArray
) -> None:
    """Lay variants out for `dot_tile`: `out[side, panel of 16 samples, step of 4 variants, sample]` holds four bytes.

    `tables[side, j]` holds the byte for each code of variant j. The variants come in fours.
    """
    sides, panels, depth = out.shape[:3]
    words = np.zeros((_BATCH, panels), np.uint32)
    rows = words.view(np.uint8)
    for start in range(0, len(columns), _BATCH):
        size = min(_BATCH, len(columns) - start)
        _copy_rows(data, columns[start : start + size], first_byte, rows)
        for side in range(sides):
            table = tables[side, start:]
            for w in range(np.uint64(panels)):
                at = ((side * panels + np.int64(w)) * depth + first_step + start // 4) * LANES
                for step in range(size // 4):
                    a, b, c, d = (
                        np.uint64(4 * step),
                        np.uint64(4 * step + 1),
                        np.uint64(4 * step + 2),
                        np.uint64(4 * step + 3),
                    )
                    four = (words[a, w], words[b, w], words[c, w], words[d, w])
                    store_interleaved(out, at + step * LANES, four, (table[a], table[b], table[c], table[d]))


@leaf_kernel
def add_combination(
    calls: IntArray, steps: int, digits: IntArray, limbs: int, units: FloatArray, tile: IntArray, out: FloatArray
) -> None:
    """`out += calls · V`, for one side of `interleave`. V is `digits[vector of limbs, step]`, worth `units`."""
    panel = calls.shape[2] * LANES
    for top in range(0, len(out), TILE_ROWS):
        left_at = (top // LANES * panel + top % LANES, 1, LANES)
        for first in range(0, out.shape[1], WIDE // limbs):
            dot_tile(tile, calls, left_at, digits, (first * limbs * steps, steps * LANES), steps)
            for r in range(min(TILE_ROWS, len(out) - top)):
                _add_joined(out[top + r, first : first + WIDE // limbs], 1.0, units[first:], tile[r], limbs)


@kernel
def add_where_missing(
    data: ByteArray, columns: IntArray, first_byte: int, mask: IntArray, values: FloatArray, out: FloatArray
) -> None:
    """`out[i] += values[j]` for every missing call among the samples of `mask`, which start at `first_byte`."""
    words, missing = np.zeros(len(mask), np.uint64), np.empty(32 * len(mask), np.uint32)
    row = words.view(np.uint8)
    for j in range(len(columns)):
        _copy_row(data[columns[j]][first_byte : first_byte + len(row)], row)
        for entry in range(_list_missing(words, mask, missing, np.int64(0))):
            target = out[missing[entry]]
            for c in range(len(target)):
                target[c] += values[j, c]


@kernel
def add_gram(sides: IntArray, steps: int, scale: float, first: int, last: int, out: FloatArray) -> None:
    """Add `scale` times the product of the two sides to columns `first` to `last` of the lower triangle of `out`."""
    n = len(out)
    panel = sides.shape[2] * LANES
    tile = np.empty((TILE_ROWS, WIDE), np.int32)
    factor = np.float32(scale)
    for top in range(first, n, TILE_ROWS):
        left_at = (top // LANES * panel + top % LANES, 1, LANES)
        for column in range(first, min(last, top + TILE_ROWS), WIDE):
            dot_tile(tile, sides, left_at, sides, ((sides.shape[1] + column // LANES) * panel, panel), steps)
            for r in range(min(TILE_ROWS, n - top)):
                target = out[top + r, column : column + WIDE]
                for c in range(len(target)):
                    target[c] += factor * np.float32(tile[r, c])


@kernel
def centre_and_mirror(gram: FloatArray) -> None:
    """Turn the lower triangle of uncentred products into the whole Gram matrix of centred columns."""
    n = len(gram)
    means = np.zeros(n)
    for i in range(n):
        row, total = gram[i], 0.0
        for j in range(i):
            total += row[j]
            means[j] += row[j]
        means[i] += total + row[i]
    grand = 0.0
    for i in range(n):
        grand += means[i] / n**2
    for i in range(n):
        means[i] = means[i] / n - grand / 2
    for top in range(0, n, LANES):
        bottom = min(top + LANES, n)
        for i in range(top, bottom):
            row = gram[i]
            for j in range(i + 1):
                row[j] -= means[i] + means[j]
        for j in range(bottom):
            for i in range(np.uint64(max(top, j)), np.uint64(bottom)):
                gram[j, i] = gram[i, j]
