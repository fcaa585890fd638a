"""Walk a BGEN file's variants, and turn their probabilities into dosages. All numbers in it are little-endian."""

import numpy as np
from numpy.typing import NDArray

from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.jit import inline_kernel, kernel, leaf_kernel

LABELS = "variant", "chromosome", "effect_allele", "other_allele"
MOST_ALLELES = 1 << 16
DAMAGED = -1

_LAYOUT_1_UNIT = 6  # bytes for a sample
_MISSING, _PLOIDY = 0x80, 0x3F
_POINT, _QUESTION = b".?"


@leaf_kernel
def _number(data: ByteArray, at: int, size: int) -> int:
    """Past the end it is 0, and whoever walks on will find itself there."""
    value = 0
    for byte in range(size if at + size <= len(data) else 0):
        value |= int(data[at + byte]) << 8 * byte
    return value


@leaf_kernel
def _text(data: ByteArray, at: int, size: int) -> tuple[int, int]:
    """Where the text starts and ends whose length, of `size` bytes, is at `at`."""
    return at + size, at + size + _number(data, at, size)


@leaf_kernel
def find_samples(data: ByteArray, at: int, spans: IntArray) -> int:
    """Fill in where each ID lies, and return where the last ends."""
    for i in range(len(spans)):
        spans[i, 0], spans[i, 1] = _text(data, at, 2)
        at = spans[i, 1]
    return at


@leaf_kernel
def find_sites(
    data: ByteArray, at: int, until: int, n: int, layout: int, compressed: bool, sites: IntArray, rows: IntArray
) -> tuple[int, int, int]:
    """From byte `at` up to about `until`. Returns the next byte, and how many `sites` and `rows` were filled.

    A site has where its probabilities start and end, their size once inflated, and its number of alleles. A row, for
    each allele but the first, has the start and end of each of `LABELS`, and the position.
    """
    count = filled = 0
    while count < len(sites) and filled + MOST_ALLELES <= len(rows) and at < until:
        own = _text(data, at + 4 * (layout == 1), 2)
        name = _text(data, own[1], 2)
        chromosome = _text(data, name[1], 2)
        if name[0] == name[1] or (name[1] == name[0] + 1 and _number(data, name[0], 1) == _POINT):
            name = own
        position, alleles = _number(data, chromosome[1], 4), 2 if layout == 1 else _number(data, chromosome[1] + 4, 2)
        other = counted = _text(data, chromosome[1] + (4 if layout == 1 else 6), 4)
        for _ in range(alleles - 1):
            counted = _text(data, counted[1], 4)
            for place, value in enumerate((*name, *chromosome, *counted, *other, position)):
                rows[filled, place] = value
            filled += 1
        if layout == 1 and not compressed:
            start, at = counted[1], counted[1] + _LAYOUT_1_UNIT * n
        else:
            start, at = _text(data, counted[1], 4)
        size = _LAYOUT_1_UNIT * n if layout == 1 else _number(data, start, 4) if compressed else at - start
        sites[count, 0], sites[count, 1] = start + 4 * (compressed and layout == 2), at
        sites[count, 2], sites[count, 3] = size, alleles
        count += 1
    return at, count, filled


@kernel
def joined(data: ByteArray, spans: IntArray) -> ByteArray:
    """The texts, each followed by a zero byte."""
    size = at = 0
    for start, stop in spans:
        size += stop - start + 1
    out = np.zeros(size, np.uint8)
    for start, stop in spans:
        for i in range(start, stop):
            out[at] = data[i] or _QUESTION
            at += 1
        at += 1
    return out


@kernel
def decode(blocks: ByteArray, sites: IntArray, layout: int, out: NDArray[np.float32]) -> int:
    """Twice the expected share of each allele but the first, from the sites' inflated `blocks`, end to end.

    Returns the largest ploidy, or `DAMAGED`.
    """
    at = row = largest = 0
    copies, genotype = np.empty(sites[:, 3].max()), np.empty(_PLOIDY + 1, np.int64)
    for _, _, size, alleles in sites:
        block, own = blocks[at : at + size], out[row : row + alleles - 1]
        ploidy = (
            _decode_layout_1(block, own[0]) if layout == 1 else _decode_site(block, copies[:alleles], genotype, own)
        )
        if ploidy == DAMAGED:
            return DAMAGED
        at, row, largest = at + size, row + alleles - 1, max(largest, ploidy)
    return largest


@leaf_kernel
def _decode_layout_1(block: ByteArray, out: NDArray[np.float32]) -> int:
    for i in range(len(out)):
        at = _LAYOUT_1_UNIT * i
        none, one, two = _number(block, at, 2), _number(block, at + 2, 2), _number(block, at + 4, 2)
        out[i] = (one + 2 * two) / (none + one + two) if none + one + two else np.nan
    return 2


@leaf_kernel
def _decode_site(block: ByteArray, copies: FloatArray, genotype: IntArray, out: NDArray[np.float32]) -> int:
    n, alleles = out.shape[1], len(copies)
    if len(block) < 10 + n or _number(block, 0, 4) != n or _number(block, 4, 2) != alleles:
        return DAMAGED
    samples, phased, bits, values = block[8 : 8 + n], block[8 + n], int(block[9 + n]), block[10 + n :]
    if phased > 1 or not 1 <= bits <= 32:
        return DAMAGED
    odd = 0
    for i in range(n):
        odd |= samples[i] & _PLOIDY ^ 2
    if not odd and alleles == 2 and bits in (8, 16) and 4 * len(values) == n * bits:
        _decode_diploid(samples, values, bits, phased, out[0])
        return 2
    at, largest, unit = 0, 0, 1 / ((1 << bits) - 1)
    for i in range(n):
        ploidy = int(samples[i] & _PLOIDY)
        largest = max(largest, ploidy)
        for allele in range(alleles):
            copies[allele] = 0
        for _ in range(ploidy if phased else 1):
            at = _add_copies(values, at, bits, unit, genotype[: 1 if phased else ploidy], copies)
            if at > 8 * len(values):
                return DAMAGED
        for allele in range(1, alleles):
            known = ploidy and not samples[i] & _MISSING
            out[allele - 1, i] = min(2 * copies[allele] / ploidy, 2) if known else np.nan
    return largest


@leaf_kernel
def _add_copies(values: ByteArray, at: int, bits: int, unit: float, genotype: IntArray, copies: FloatArray) -> int:
    """From bit `at`, the probability of each genotype but the last, in colexicographic order. Returns the next bit."""
    for place in range(len(genotype)):
        genotype[place] = 0
    left = (1 << bits) - 1
    while len(genotype) and genotype[0] < len(copies) - 1 and at <= 8 * len(values):
        value = _number(values, at >> 3, (at % 8 + bits + 7) >> 3) >> at % 8 & (1 << bits) - 1
        at, left = at + bits, left - value
        for allele in genotype:
            copies[allele] += value * unit
        place = 0
        while place + 1 < len(genotype) and genotype[place] == genotype[place + 1]:
            genotype[place], place = 0, place + 1
        genotype[place] += 1
    copies[len(copies) - 1] += max(left, 0) * unit * len(genotype)
    return at


@leaf_kernel
def _decode_diploid(samples: ByteArray, values: ByteArray, bits: int, phased: int, out: NDArray[np.float32]) -> None:
    """Nearly all sites are such, with two numbers for each sample, in loops that vectorise."""
    weight = np.int32(2 - phased)
    if bits == 8:
        for i in range(len(out)):
            out[i] = _dosage(samples[i], weight * values[2 * i] + values[2 * i + 1], 255)
    else:
        for i in range(len(out)):
            first, second = values[4 * i] | values[4 * i + 1] << 8, values[4 * i + 2] | values[4 * i + 3] << 8
            out[i] = _dosage(samples[i], weight * np.int32(first) + np.int32(second), 65535)


@inline_kernel
def _dosage(sample: int, first_allele: np.int32, one: int) -> np.float32:
    """Whole numbers of copies must come out exactly, to be stored as calls."""
    steps = np.int32(max(np.int32(2 * one - first_allele), np.int32(0)))
    copies = (
        np.float32(2) if steps == 2 * one else np.float32(1) if steps == one else np.float32(steps) / np.float32(one)
    )
    return np.float32(np.nan) if sample & _MISSING else copies
