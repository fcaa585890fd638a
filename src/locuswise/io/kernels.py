"""Compiled loops that read genotype files."""

import numpy as np
from numpy.typing import NDArray

from locuswise.arrays import ByteArray, IntArray
from locuswise.jit import kernel

PARSED, MALFORMED, FULL = range(3)
_NEWLINE, _SPACE, _COLON, _BAR, _ZERO, _NINE = b"\n :|09"
# Unsigned indices spare Numba its test for negative ones.
_U0, _U1 = np.uint64(0), np.uint64(1)


@kernel
def count_alleles(calls: NDArray[np.int16], out: NDArray[np.float32]) -> int:
    """Fill a row of `out` for each ALT allele with twice its share of each call, and return the largest ploidy.

    A row of `calls` is a sample's alleles (-1 if unknown), then -2 as padding, and last its phase.
    """
    alternates, slots, largest = len(out), calls.shape[1] - 1, 0
    for allele in range(1, alternates + 1):
        row = out[allele - 1]
        if slots == 2:  # the same, in a form that vectorises
            flat = calls.reshape(-1)
            for sample in range(len(row)):
                first, second = flat[3 * sample], flat[3 * sample + 1]
                single = second == -2
                second = first if single else second
                known = (min(first, second) >= 0) & (max(first, second) <= alternates)
                row[sample] = np.float32((first == allele) + (second == allele)) if known else np.float32(np.nan)
                largest = max(largest, (2 - single) * known)
            continue
        for sample in range(len(calls)):
            copies, ploidy, known = 0, 0, True
            for slot in range(slots):
                called = calls[sample, slot]
                copies += called == allele
                ploidy += called != -2
                known &= (called != -1) & (called <= alternates)
            row[sample] = np.float32(2 * copies) / np.float32(ploidy) if known else np.nan
            largest = max(largest, ploidy * known)
    return largest


@kernel
def blank_negatives(values: NDArray[np.float32]) -> None:
    """Turn a library's code for a missing call into NaN."""
    for i in range(len(values)):
        values[i] = np.float32(np.nan) if values[i] < 0 else values[i]


@kernel
def find_carriers(
    text: ByteArray,
    names: ByteArray,
    bounds: IntArray,
    table: IntArray,
    known: int,
    carriers: IntArray,
    lines: IntArray,
) -> tuple[int, int, int]:
    """Parse lines of `SEQUENCE | sample:count ...`. `text` ends in a line feed.

    Sample k's name is `names[bounds[k]:bounds[k + 1]]`, and `table` finds k from a hash of it; new samples are added to
    the `known` ones. Each line's samples go to `carriers`, and its row of `lines` gets the start and end of its
    sequence and the end of its carriers. Returns the lines done, the samples known, and PARSED, MALFORMED or FULL.
    """
    at, line, found, mask = _U0, 0, _U0, np.uint64(len(table) - 1)
    while at < len(text):
        while text[at] != _NEWLINE and text[at] <= _SPACE:
            at += _U1
        lines[line, 0] = at
        while text[at] > _SPACE and text[at] != _BAR:
            at += _U1
        lines[line, 1] = at
        while text[at] != _NEWLINE and text[at] <= _SPACE:
            at += _U1
        if text[at] == _BAR and lines[line, 0] < lines[line, 1]:
            at += _U1
        elif text[at] != _NEWLINE or lines[line, 0] < lines[line, 1]:
            return line, known, MALFORMED
        while text[at] != _NEWLINE:
            if text[at] <= _SPACE:
                at += _U1
                continue
            start, colon, code, name_code = at, at, _U0, _U0
            while text[at] > _SPACE:
                if text[at] == _COLON:
                    colon, name_code = at, code
                code = code * np.uint64(33) + np.uint64(text[at])
                at += _U1
            present = False
            for digit in text[colon + _U1 : at]:
                if not _ZERO <= digit <= _NINE:
                    return line, known, MALFORMED
                present |= digit != _ZERO
            if colon == start or colon + _U1 == at:
                return line, known, MALFORMED
            length, slot = colon - start, (name_code * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
            while table[slot] >= 0:
                first = np.uint64(bounds[np.uint64(table[slot])])
                if np.uint64(bounds[np.uint64(table[slot]) + _U1]) - first == length:
                    same = _U0
                    while same < length and names[first + same] == text[start + same]:
                        same += _U1
                    if same == length:
                        break
                slot = (slot + _U1) & mask
            if table[slot] < 0:
                if known + 1 == len(bounds) or bounds[known] + np.int64(length) > len(names):
                    return line, known, FULL
                for byte in range(np.int64(length)):
                    names[bounds[known] + byte] = text[np.int64(start) + byte]
                bounds[known + 1] = bounds[known] + np.int64(length)
                table[slot] = known
                known += 1
            carriers[found] = table[slot]
            found += np.uint64(present)
        lines[line, 2] = found
        at += _U1
        line += 1
    return line, known, PARSED


@kernel
def mark_carriers(carriers: IntArray, ends: IntArray, packed: ByteArray) -> None:
    """Turn each line's carriers from code 3 to code 0."""
    start = 0
    for line, end in enumerate(ends):
        for sample in carriers[start:end]:
            packed[line, np.uint32(sample) >> 2] &= ~(3 << 2 * (sample & 3))
        start = end
