"""X'R, XV and Gram matrices of 2-bit calls by 8-bit dot products, which run four times as fast as single precision."""

from functools import cache, partial

import numpy as np

from locuswise.arrays import BoolArray, ByteArray, FloatArray, IntArray
from locuswise.matrix import packed_kernels as kernels
from locuswise.matrix.fixed_point_kernels import lay_out_samples, lay_out_variants, units_of
from locuswise.matrix.packed_kernels import LIMBS, PANEL, ROUGH_LIMBS, WIDE, FixedPoint
from locuswise.matrix.simd import LANES, TILE_ROWS, TILE_VECTORS, VNNI
from locuswise.parallel import map_blocks, slices, thread_count

_CHUNK_WORDS = 192  # of 32 samples: a batch of unpacked variants and a panel then stay in a core's own cache
_FEWEST_TILED = 8  # columns in the last panel; fewer are quicker one at a time
_COMBINATION_DEPTH = 1024  # variants per update of XV
_COMBINATION_WORDS = 128  # of 32 samples in each of those
_GRAM_DEPTH = 4096  # variants per update of the n × n matrix; sums stay far below 2³¹
_OCTAVE = (2500, 5000)  # the products of two byte factors lie within 0.2% of each other here


def sum_over_samples(
    data: ByteArray,
    columns: IntArray,
    mask: IntArray,
    right: FloatArray,
    factors: FloatArray,
    *,
    complete: bool,
    rough: bool = False,
) -> FloatArray:
    """`Σ_i (Σ_power factors[j, power] · copies_ij ^ power) · right_i` over each variant's observed calls.

    `mask` has a multiple of 8 words, and `right` 32 rows for each, zero outside it. It is rounded to 31 bits, or to 15
    if that may be `rough` and saves time, and then summed exactly. If `complete`, no call is missing.
    """
    width = right.shape[1]
    limbs = _limbs(width, rough)
    units = units_of(right, limbs)
    out = np.zeros((len(columns), width))
    tasks = slices(len(columns), 64 * max(4, 1536 // max(width, PANEL)))

    def prepare(words: slice) -> FixedPoint:
        own = right[32 * words.start : 32 * words.stop]
        return _fixed_point(8 * words.start, mask[words], own, units, limbs, complete)

    def add(task: slice) -> None:
        for operand in operands:
            kernels.add_products(data, columns[task], factors[task], operand, out[task])

    operands = map_blocks(prepare, slices(len(mask), _CHUNK_WORDS))
    map_blocks(add, tasks)
    return out


def _fixed_point(
    first_byte: int, mask: IntArray, right: FloatArray, units: FloatArray, limbs: int, complete: bool
) -> FixedPoint:
    (n, width), panel = right.shape, WIDE // limbs
    n_tiled = (width + panel - (_FEWEST_TILED if limbs == LIMBS else 1)) // panel * panel if VNNI else 0
    tiled = _aligned((n_tiled * limbs // LANES, 4, n // 16, LANES, 1))
    single = _aligned((max(width - n_tiled, 0), n // 256, 4, limbs, LANES))
    rounded = np.zeros((-(-width // PANEL), 1 if complete else n + 1, PANEL))
    lay_out_samples(right, units, limbs, tiled.view(np.uint8), single.view(np.uint8), rounded)
    return FixedPoint(first_byte, mask, tiled.ravel(), single.ravel(), rounded, units, limbs)


def sum_over_variants(
    data: ByteArray,
    columns: IntArray,
    mask: IntArray,
    right: FloatArray,
    means: FloatArray,
    incomplete: BoolArray,
    *,
    rough: bool = False,
) -> FloatArray:
    """`Σ_j (copies_ij − means_j) · right_j` over observed calls, for the 32 samples of each word of `mask`."""
    width, right = right.shape[1], np.array(right, np.float64, order="C")
    limbs = _limbs(width, rough)
    units, vectors = units_of(right, limbs), TILE_VECTORS * -(-width * limbs // WIDE)
    out = np.empty((32 * len(mask), width), np.float32 if rough else np.float64)
    copies = np.full((1, _COMBINATION_DEPTH), 0x010002, np.uint32)

    def lay_out(part: slice) -> IntArray:
        words = _aligned((vectors, -((part.start - part.stop) // 4), LANES, 1))
        lay_out_variants(right[part], units, limbs, words.view(np.uint8))
        return words.ravel()

    def add(words: slice) -> None:
        own, first_byte = out[32 * words.start : 32 * words.stop], 8 * words.start
        calls = _aligned((1, len(own) // LANES, _COMBINATION_DEPTH // 4 + 1, LANES))
        own[:], tile = -centre, np.empty((TILE_ROWS, WIDE), np.int32)
        for part, own_digits in zip(parts, digits, strict=True):
            kernels.interleave(data, padded[part.start : part.stop + -part.stop % 4], first_byte, copies, 0, calls)
            kernels.add_combination(calls, -((part.start - part.stop) // 4), own_digits, limbs, units, tile, own)
        if len(filled):
            kernels.add_where_missing(data, columns[incomplete], first_byte, mask[words], filled, own)

    parts, padded = slices(len(columns), _COMBINATION_DEPTH), np.pad(columns, (0, -len(columns) % 4))
    digits = map_blocks(lay_out, parts)
    centre, filled = means @ right, right[incomplete] * means[incomplete, None]
    tasks = thread_count() * -(-len(mask) // (thread_count() * _COMBINATION_WORDS))
    map_blocks(add, slices(len(mask), -(-len(mask) // tasks)))
    return out


def _limbs(width: int, rough: bool) -> int:
    return ROUGH_LIMBS if rough and VNNI and width > PANEL else LIMBS


def _aligned(shape: tuple[int, ...]) -> IntArray:
    """Zeroed 32-bit words that start on a cache line, as a vector load across two lines takes twice as long."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + LANES, np.uint32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


def uncentred_gram(data: ByteArray, n: int, columns: IntArray, means: FloatArray, weights: FloatArray) -> FloatArray:
    """The lower triangle of `Σ_j weights_j g_j g_j'`, where g counts the minor allele and is `means` where missing.

    Variants are sorted by weight. Within a factor of two, each weight is a common scale times the product of two small
    integers, which multiply the calls on the two sides of a byte dot product.
    """
    order = np.argsort(weights, kind="stable")
    columns, means, weights = columns[order], means[order], weights[order]
    out = np.zeros((n, n), np.float32)
    # The odd depth keeps the panels in different cache sets.
    sides = _aligned((2, 3 * -(-n // WIDE), min(_GRAM_DEPTH, len(columns) + 3) // 4 | 1, LANES))
    start = 0
    while start < len(columns):
        stop = min(start + _GRAM_DEPTH, int(np.searchsorted(weights, 2 * weights[start], side="right")))
        scale = weights[start] / _OCTAVE[0]
        padding = (0, (start - stop) % 4)
        tables = np.pad(_byte_tables(means[start:stop], weights[start:stop] / scale), ((0, 0), padding))
        _add_variants(data, np.pad(columns[start:stop], padding), tables, scale, sides, out)
        start = stop
    return out


def _add_variants(
    data: ByteArray, columns: IntArray, tables: IntArray, scale: float, sides: IntArray, out: FloatArray
) -> None:
    def lay_out(part: slice) -> None:
        kernels.interleave(data, columns[part], 0, tables[:, part].copy(), part.start // 4, sides)

    map_blocks(lay_out, slices(len(columns), 512))
    add = partial(kernels.add_gram, sides, len(columns) // 4, scale)
    map_blocks(lambda strip: add(strip.start, strip.stop, out), slices(len(out), 3 * WIDE))


def _byte_tables(means: FloatArray, weights: FloatArray) -> IntArray:
    """For each side and variant, a word whose four bytes are the scaled values of the four codes."""
    products, factors = _factor_pairs()
    nearest = np.searchsorted((products[1:] + products[:-1]) / 2, weights)
    copies = np.tile([2.0, 0.0, 1.0, 0.0], (len(means), 1))
    copies[:, 1] = means
    minor = np.where(means[:, None] > 1, 2 - copies, copies)
    return np.rint(factors[:, nearest, None] * minor).astype(np.uint8, order="C").view(np.uint32)[:, :, 0]


@cache
def _factor_pairs() -> tuple[IntArray, IntArray]:
    """The distinct products of an unsigned and a signed factor that both fit a byte when doubled, and those factors."""
    pairs = np.mgrid[63:19:-1, 40:128].reshape(2, -1)[::-1]
    products, first = np.unique(pairs.prod(axis=0), return_index=True)
    return products, pairs[:, first]
