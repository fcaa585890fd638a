"""BGEN 1.1 to 1.3 (Band & Marchini 2018). Threads inflate and decode a few variants each."""

import struct
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import deflate
import numpy as np
import polars as pl

from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.errors import InputError
from locuswise.io import bgen_kernels as kernels
from locuswise.io.labels import sample_labels, variant_labels
from locuswise.io.limits import check_limit
from locuswise.io.plink import companion, listed_in
from locuswise.io.store import Store, block_size
from locuswise.io.table import read_table
from locuswise.io.text import reading
from locuswise.parallel import slices
from locuswise.study import Genotypes

_NONE, _ZLIB, _ZSTD = range(3)
_SITES_AT_ONCE, _BYTES_AT_ONCE = 1 << 16, 1 << 28  # the bytes are still in the page cache when they are decoded
_MOST_BYTES_PER_ROW = 4096  # and sample


class _Header(NamedTuple):
    first_site: int
    n_sites: int
    n_samples: int
    compression: int
    layout: int
    first_id: int | None


def read_bgen(path: Path, sample: Path | None) -> Genotypes:
    """Count every allele but the first, by its expected number of copies."""
    import zstandard

    with reading(path, "a BGEN file", ValueError, struct.error, deflate.DeflateError, zstandard.ZstdError):
        data = np.asarray(np.memmap(path, np.uint8, "r"))
        header = _header(data)
        check_limit("samples", header.n_samples, path)
        check_limit("variants", header.n_sites, path)
        samples = _samples(data, header, path, sample)
        store, labels, ploidies = Store(len(samples), "dosages"), [], {1}
        for sites, rows in _sites(data, header):
            labels.append(_labels(data, rows))
            size = block_size(len(samples) * int(sites[:, 3].mean()) // 2)
            store.extend(partial(_dosages, data, header, ploidies), [sites[part] for part in slices(len(sites), size)])
    variants = variant_labels(path, pl.concat(labels, rechunk=True) if labels else pl.DataFrame())
    return Genotypes(store.finish(max(ploidies)), samples, variants, max(ploidies))


def _header(data: ByteArray) -> _Header:
    offset, size, n_sites, n_samples, magic = struct.unpack_from("<4I4s", data.data)
    (flags,) = struct.unpack_from("<I", data.data, size)
    compression, layout = flags & 3, flags >> 2 & 15
    if magic not in (b"bgen", bytes(4)) or not 20 <= size <= offset or compression > _ZSTD or layout not in (1, 2):
        raise ValueError("its header is not that of version 1.1, 1.2 or 1.3")
    return _Header(offset + 4, n_sites, n_samples, compression, layout, size + 12 if flags >> 31 else None)


def _samples(data: ByteArray, header: _Header, path: Path, sample: Path | None) -> pl.DataFrame:
    given, sample = sample is not None, sample or companion(path, ".sample")
    if not given and not sample.exists():
        if header.first_id is None:
            raise InputError(f"{path} holds no sample IDs, and there is no {sample.name}. Give its file with --sample.")
        spans = np.empty((header.n_samples, 2), np.int64)
        if kernels.find_samples(data, header.first_id, spans) > min(header.first_site, len(data)):
            raise ValueError("its sample IDs are cut short")
        return sample_labels(path, _texts(data, spans))
    table = read_table(sample, plain=True)
    if not len(table) or table.cells[0] != "0" or len(table) - 1 != header.n_samples:
        raise InputError(
            f"{sample} must have a header, a row of column types that starts with 0, and a row for each of the "
            f"{header.n_samples:,} samples in {path.name}; it has {len(table) + 1:,} rows in all. "
            "Give the right file with --sample."
        )
    return listed_in(table.take(np.arange(1, len(table))))


def _sites(data: ByteArray, header: _Header) -> Iterator[tuple[IntArray, IntArray]]:
    """The sites and rows of `find_sites`, many at a time."""
    at, left, n = header.first_site, header.n_sites, header.n_samples
    while left:
        sites = np.empty((min(left, _SITES_AT_ONCE), 4), np.int64)
        rows = np.empty((len(sites) + kernels.MOST_ALLELES, 2 * len(kernels.LABELS) + 1), np.int64)
        until, compressed = min(at + _BYTES_AT_ONCE, len(data)), header.compression != _NONE
        at, count, filled = kernels.find_sites(data, at, until, n, header.layout, compressed, sites, rows)
        _, _, sizes, alleles = sites[:count].T
        if at > len(data) or not count:
            raise ValueError(f"it ends before the last of its {header.n_sites:,} variants")
        if np.any((sizes < n) | (sizes > _MOST_BYTES_PER_ROW * n * alleles)):
            raise ValueError("a variant's probabilities have an impossible size")
        left -= count
        yield sites[:count], rows[:filled]


def _texts(data: ByteArray, spans: IntArray) -> pl.Series:
    text = kernels.joined(data, np.ascontiguousarray(spans)).tobytes().decode(errors="replace")
    return pl.Series([text]).str.split("\0").explode().head(len(spans))


def _labels(data: ByteArray, rows: IntArray) -> pl.DataFrame:
    columns = {name: _texts(data, rows[:, 2 * at : 2 * at + 2]) for at, name in enumerate(kernels.LABELS)}
    return pl.DataFrame(columns).with_columns(
        pl.col("variant").replace("", "."), pl.col("chromosome").replace("", None), base_pair_location=rows[:, -1]
    )


def _dosages(data: ByteArray, header: _Header, ploidies: set[int], sites: IntArray) -> FloatArray:
    """A row for each counted allele. The sites' largest ploidy is added to `ploidies`."""
    inflate, view = _inflater(header.compression), data.data
    blocks = [inflate(view[start:stop], size) for start, stop, size, _ in sites.tolist()]
    out, ploidy = np.empty((np.sum(sites[:, 3] - 1), header.n_samples), np.float32), kernels.DAMAGED
    if list(map(len, blocks)) == sites[:, 2].tolist():
        ploidy = kernels.decode(np.frombuffer(b"".join(blocks), np.uint8), sites, header.layout, out)
    if ploidy == kernels.DAMAGED:
        raise ValueError("a variant's probabilities are damaged")
    ploidies.add(ploidy)
    return out


def _inflater(compression: int) -> Callable[[memoryview, int], Any]:
    """A function of a block and its size once inflated, for one thread."""
    if compression == _ZSTD:
        import zstandard

        library = zstandard.ZstdDecompressor()
        return lambda block, size: library.stream_reader(block).read(size)
    return deflate.zlib_decompress if compression == _ZLIB else lambda block, size: block
