"""Turn rows of numbers and text into a table's bytes.

Digits and text move eight bytes at a time, past the end of their cell, as a loop of unknown length costs more than the
copy. So every buffer needs `SLACK` bytes to spare.
"""

import numpy as np

from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.jit import kernel
from locuswise.matrix.simd import count_ones, load_word, store_word

TEXT, WHOLE, REAL = range(3)
WIDEST_NUMBER = 24
SLACK = 16

_TAB, _NEWLINE, _ZERO, _POINT, _MINUS = b"\t\n0.-"
_MISSING, _INFINITY, _ZEROS, _FRACTION, _TENS, _TENTHS = (
    int.from_bytes(text, "little") for text in (b"NA", b"inf", b"00000000", b"0.000000", b"e+", b"e-")
)
_UNIT = 308
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_UNIT, _UNIT + 2)])
_QUAD_TEXT = (np.arange(10_000)[:, None] // 10 ** np.arange(3, -1, -1) % 10 + _ZERO).astype(np.uint8)
_QUADS = _QUAD_TEXT.view("<u4")[:, 0].astype(np.int64)


@kernel
def _eight_digits(number: int) -> int:
    """The text of a number below 10⁸ with leading zeros, as a little-endian word."""
    small = np.uint32(number)
    return int(_QUADS[small // np.uint32(10_000)] | _QUADS[small % np.uint32(10_000)] << 32)


@kernel
def _nonzero_digits(word: int) -> int:
    """Bit 4 of each byte says whether that digit is not 0."""
    return (word - _ZEROS + 0x0F0F0F0F0F0F0F0F) & 0x1010101010101010


@kernel
def _nine_digits(value: float, bits: int) -> tuple[int, int]:
    """A positive value's significant digits as one integer, and its decimal exponent."""
    if value > 1e-290:
        exponent = ((bits >> 52 & 0x7FF) - 1023) * 78913 >> 18
        exponent += value >= _POWERS[_UNIT + exponent + 1]
        digits = int(0.5 + value * _POWERS[_UNIT + 8 - exponent])
    else:  # one factor would overflow
        exponent = int(np.floor(np.log10(value)))
        digits = int(0.5 + np.exp(np.log(value) + (8 - exponent) * np.log(10.0)))
    return (digits, exponent) if digits < 10**9 else ((digits + 5) // 10, exponent + 1)


@kernel
def format_rows(kinds: IntArray, numbers: FloatArray, text: ByteArray, offsets: IntArray, out: ByteArray) -> int:
    """Write rows of tab-separated cells to `out`, and return their size. Reals are as printf's %.9g writes them.

    The k-th column of numbers is `numbers[k]`; row i of the k-th column of text starts at `offsets[k, i]`.
    """
    at, bits = 0, numbers.view(np.int64)
    for row in range(numbers.shape[1]):
        number, label = 0, 0
        for kind in kinds:
            if kind == TEXT:
                start, size = offsets[label, row], offsets[label, row + 1] - offsets[label, row]
                store_word(out, at, load_word(text, start))
                store_word(out, at + 8, load_word(text, start + 8))
                for byte in range(16, size, 8):
                    store_word(out, at + byte, load_word(text, start + byte))
                at, label = at + size, label + 1
            else:
                value = numbers[number, row]
                store_word(out, at, _MINUS)
                at, value = at + (value < 0), abs(value)
                if not value < np.inf:
                    store_word(out, at, _INFINITY if value > 0 else _MISSING)
                    at += 3 if value > 0 else 2
                elif (kind == WHOLE and value < 1e16) or value == 0:
                    high, low = divmod(int(value), 10**8)
                    word = _eight_digits(high or low)
                    first = _nonzero_digits(word) | 1 << 60
                    blank = count_ones((first & -first) - 1) >> 3
                    store_word(out, at, word >> 8 * blank)
                    store_word(out, at + 8 - blank, _eight_digits(low))
                    at += 8 - blank + 8 * (high > 0)
                else:
                    digits, exponent = _nine_digits(value, bits[number, row])
                    plain = -5 < exponent < 9
                    zeros, whole = max(-exponent, 0) * plain, max(exponent, 0) * plain
                    word, lead = _eight_digits(digits % 10**8), at + zeros + (zeros > 0)
                    store_word(out, at, _FRACTION)
                    store_word(out, lead, _ZERO + digits // 10**8)
                    store_word(out, lead + 1, word)
                    out[np.uint64(at + 1 + whole)] = _POINT
                    store_word(out, at + 2 + zeros + whole, word >> (8 * whole & 63))
                    last = _nonzero_digits(word)
                    for shift in (8, 16, 32):
                        last |= last >> shift
                    fraction = zeros + max(count_ones(last) - whole, 0)
                    at += 1 + whole + fraction + (fraction > 0)
                    if not plain:
                        width = 2 + (abs(exponent) >= 100)
                        store_word(out, at, _TENTHS if exponent < 0 else _TENS)
                        store_word(out, at + 2, _eight_digits(abs(exponent)) >> 64 - 8 * width)
                        at += 2 + width
                number += 1
            out[np.uint64(at)] = _TAB
            at += 1
        out[at - 1] = _NEWLINE
    return at
