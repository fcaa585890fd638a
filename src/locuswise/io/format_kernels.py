"""Turn rows of numbers and text into a table's bytes.

Each column of numbers is first spelled out, a few rows at a time, in a loop with no branches that vectorises. Cells
then move eight bytes at a time, past their end, as a loop of unknown length costs more than the copy. So every buffer
needs `SLACK` bytes to spare.
"""

import numpy as np

from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.jit import inline_kernel, kernel, leaf_kernel
from locuswise.matrix.simd import count_ones, load_word, store_word

TEXT, WHOLE, REAL = range(3)
WIDEST_NUMBER = 18
SLACK = 16

_ROWS = 256
_TAB, _NEWLINE, _ZERO, _POINT, _MINUS, _QUOTE, _N, _A = b'\t\n0.-"NA'
_PLAIN_START = np.array([bytes([byte]).isalnum() or byte == _POINT for byte in range(256)])
_MISSING, _INFINITY, _ZEROS, _FRACTION, _TENS, _TENTHS = (
    int.from_bytes(text, "little") for text in (b"NA", b"inf", b"00000000", b"0.000000", b"e+", b"e-")
)
_UNIT = 308
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_UNIT, _UNIT + 2)])


@inline_kernel
def _eight_digits(number: int) -> int:
    """The digits of a number below 10⁸, one in each byte from the first, by halving it three times."""
    upper = number * 109951163 >> 40
    fours = upper | (number - upper * 10_000) << 32
    upper = fours * 5243 >> 19 & 0x0000007F0000007F
    twos = upper | (fours - upper * 100) << 16
    upper = twos * 103 >> 10 & 0x000F000F000F000F
    return upper | (twos - upper * 10) << 8


@inline_kernel
def _up_to_last_digit(digits: int) -> int:
    """How many of eight digits are left without trailing zeros."""
    marks = (digits + 0x0F0F0F0F0F0F0F0F) & 0x1010101010101010
    marks |= marks >> 8
    marks |= marks >> 16
    return int(count_ones(marks | marks >> 32))


@inline_kernel
def _shifted(word: int, places: int) -> int:
    """A word of text moved up by −8 to 8 bytes. Two steps, as a shift by a whole word is undefined."""
    return word << 4 * places << 4 * places if places >= 0 else word >> -4 * places >> -4 * places


@inline_kernel
def _first_bytes(word: int, count: int) -> int:
    return word & (_shifted(1, min(max(count, 0), 8)) - 1)


@inline_kernel
def _placed(low: int, high: int, word: int, at: int) -> tuple[int, int]:
    """Sixteen bytes of text, with a word added from byte `at`."""
    return low | _shifted(word, min(at, 8)), high | _shifted(word, at - 8)


@leaf_kernel
def _spell_reals(values: FloatArray, lows: IntArray, highs: IntArray, sizes: IntArray) -> None:
    """As printf's %.9g writes them: up to sixteen bytes in two words."""
    for i in range(len(values)):
        value = abs(values[i])
        ordinary, tiny = (value > 0) & (value < np.inf), value < 1e-200  # whose power of ten would overflow
        scaled = np.float64(value * (1e100 if tiny else 1.0) if ordinary else 1.0)
        exponent = ((scaled.view(np.int64) >> 52) - 1023) * 78913 >> 18
        exponent += scaled >= _POWERS[np.uint64(_UNIT + exponent + 1)]
        number = int(scaled * _POWERS[np.uint64(_UNIT + 8 - exponent)] + 0.5) * ordinary
        exponent, number = exponent + (number >= 10**9) - 100 * (tiny & ordinary), 10**8 if number >= 10**9 else number
        first = number * 1441151881 >> 57
        digits = _eight_digits(number - first * 10**8)
        plain = (exponent > -5) & (exponent < 9)
        zeros, whole = max(-exponent, 0) * plain, max(exponent, 0) * plain
        fraction, text = max(_up_to_last_digit(digits) - whole, 0), digits | _ZEROS
        # Below 1: "0.", further zeros, and all nine digits. Otherwise the point follows `whole` of the last eight.
        lead = zeros + (zeros > 0)
        low = _first_bytes(_FRACTION, lead) | _shifted(_ZERO + first, lead)
        low, high = _placed(low, 0, _first_bytes(text, whole), 1)
        low, high = _placed(low, high, _POINT * ((fraction > 0) & (zeros == 0)), 1 + whole)
        low, high = _placed(low, high, _first_bytes(_shifted(text, -whole), fraction), 2 + zeros + whole)
        size = 1 + whole + zeros + fraction + (zeros + fraction > 0)
        width = 2 + (abs(exponent) >= 100)
        power = (_TENTHS if exponent < 0 else _TENS) | _shifted(_eight_digits(abs(exponent)) | _ZEROS, width - 8) << 16
        low, high = _placed(low, high, 0 if plain else power, size)
        size += 0 if plain else 2 + width
        low, size = (_INFINITY, 3) if value == np.inf else (_MISSING, 2) if value != value else (low, size)
        negative = int(values[i] < 0)
        lows[i] = _MINUS * negative | _shifted(low, negative)
        highs[i] = _shifted(low, negative - 8) | _shifted(high, negative)
        sizes[i] = size + negative


@leaf_kernel
def _put_whole(value: float, out: ByteArray, at: int) -> int:
    """Write a whole number below 10¹⁶, and return where it ends."""
    store_word(out, at, _MINUS)
    at += value < 0
    high, low = divmod(int(abs(value)), 10**8)
    digits = _eight_digits(high or low)
    marks = (digits + 0x0F0F0F0F0F0F0F0F) & 0x1010101010101010 | 1 << 60
    blank = count_ones((marks & -marks) - 1) >> 3
    store_word(out, at, (digits | _ZEROS) >> 8 * blank)
    store_word(out, at + 8 - blank, _eight_digits(low) | _ZEROS)
    return int(at + 8 - blank + 8 * (high > 0))


@kernel
def surely_plain(text: ByteArray, bounds: IntArray) -> bool:
    """Whether each cell starts with a letter, a digit or a point, is not NA, and has no quote or control character."""
    odd = False
    for i in range(len(text)):
        odd |= (text[i] < 32) | (text[i] == _QUOTE)
    for i in range(len(bounds) - 1):
        at, size = np.uint64(bounds[i]), bounds[i + 1] - bounds[i]
        if size == 0 or not _PLAIN_START[text[at]] or (size == 2 and text[at] == _N and text[at + np.uint64(1)] == _A):
            return False
    return not odd


@kernel
def format_rows(
    kinds: IntArray,
    numbers: FloatArray,
    text: ByteArray,
    offsets: IntArray,
    lines: bool,
    out: ByteArray,
    bounds: IntArray,
) -> None:
    """Write rows of tab-separated cells to `out`, and where each ends to `bounds[1:]`. Only `lines` end in a line feed.

    The k-th column of numbers is `numbers[k]`; row i of the k-th column of text starts at `offsets[k, i]`.
    """
    at, spelled = 0, np.empty((len(numbers), 3, _ROWS), np.int64)
    for top in range(0, numbers.shape[1], _ROWS):
        rows, number = slice(top, min(top + _ROWS, numbers.shape[1])), 0
        for kind in kinds:
            if kind == REAL:
                own = spelled[number]
                _spell_reals(numbers[number, rows], own[0], own[1], own[2])
            number += kind != TEXT
        for i in range(np.uint64(rows.stop - top)):
            row, number, label = np.uint64(top) + i, 0, 0
            for kind in kinds:
                if kind == TEXT:
                    start = offsets[np.uint64(label), row]
                    size = offsets[np.uint64(label), row + np.uint64(1)] - start
                    store_word(out, at, load_word(text, start))
                    store_word(out, at + 8, load_word(text, start + 8))
                    for byte in range(16, size, 8):
                        store_word(out, at + byte, load_word(text, start + byte))
                    at, label = at + size, label + 1
                elif kind == REAL:
                    store_word(out, at, spelled[np.uint64(number), 0, i])
                    store_word(out, at + 8, spelled[np.uint64(number), 1, i])
                    at, number = at + spelled[np.uint64(number), 2, i], number + 1
                else:
                    at, number = _put_whole(numbers[number, row], out, at), number + 1
                out[np.uint64(at)] = _TAB
                at += 1
            out[np.uint64(at - 1)] = _NEWLINE
            at += lines - 1
            bounds[row + np.uint64(1)] = at
