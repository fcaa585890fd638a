"""k-mers and unitigs: lines of `SEQUENCE | sample:count ...`, as fsm-lite and unitig-caller write them."""

import codecs
import gzip
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from locuswise.arrays import ByteArray, IntArray
from locuswise.errors import InputError
from locuswise.io import kernels
from locuswise.io.labels import sample_labels, variant_labels
from locuswise.io.limits import check_limit
from locuswise.io.store import Spool, block_size
from locuswise.io.text import is_gzipped, reading, shorten
from locuswise.matrix import PackedMatrix
from locuswise.parallel import map_blocks, slices
from locuswise.study import Genotypes

_KIND = "a file of k-mers"
_CHUNK_BYTES = 1 << 22
_SORTED_TOGETHER = 1 << 16
_ABSENT = 0xFF


def is_kmer_line(line: str) -> bool:
    return re.match(r"\s*[^\s|]+\s+\|(\s+\S+:\d|\s*$)", line) is not None


def read_kmers(path: Path) -> Genotypes:
    """Read the file once. The samples are those that carry some k-mer, in natural order."""
    parser, chunks = _Parser(path), _chunks(path)
    with reading(path, _KIND, pl.exceptions.PolarsError):
        chunk = next(chunks, b"")
        while chunk:
            # Inflating the next chunk takes longer than parsing this one, so the two overlap.
            chunk, _ = map_blocks(lambda task: task(), [partial(next, chunks, b""), partial(parser.add, chunk)])
        return parser.finish()


def _chunks(path: Path) -> Iterator[bytes]:
    """Whole lines, a few megabytes at a time."""
    with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
        rest = file.read(3).removeprefix(codecs.BOM_UTF8)
        while more := file.read(_CHUNK_BYTES):
            if end := more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1:
                chunk = b"".join([rest, memoryview(more)[:end]])
                yield chunk if chunk.endswith(b"\n") else chunk.replace(b"\r", b"\n")
                rest = b""
            rest += more[end:]
            check_limit("characters in a line", len(rest), path)
        yield rest + b"\n"


class _Parser:
    """Samples turn up as the file goes on, so each chunk is packed as wide as it must be, and padded at the end."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._spool, self._shapes = Spool(1, np.uint8), list[tuple[int, int]]()
        self._letters, self._lengths = Spool(1, np.uint8), Spool(1, np.int32)
        self._lines = self._known = 0
        self._names: ByteArray
        self._bounds: IntArray
        self._make_room(1 << 12)

    def add(self, chunk: bytes) -> None:
        carriers, lines = self._parse(chunk)
        self._lines += len(lines)
        check_limit("variants", self._lines, self._path)
        lines = lines[lines[:, 0] < lines[:, 1]]
        letters = b"".join([chunk[start:end] for start, end, _ in lines.tolist()])
        self._letters.append(np.frombuffer(letters, np.uint8))
        self._lengths.append(lines[:, 1] - lines[:, 0])
        width, start = -(-self._known // 4), 0
        for part in slices(len(lines), 8 * block_size(width)):
            ends = lines[part, 2]
            packed = np.full((len(ends), width), _ABSENT, np.uint8)
            kernels.mark_carriers(carriers[start:], ends - start, packed)
            self._spool.append(packed.ravel())
            self._shapes.append((len(ends), width))
            start = ends[-1]

    def finish(self) -> Genotypes:
        names = [name.decode() for name in self._known_names()]
        order = np.array(sorted(range(len(names)), key=lambda at: _natural(names[at])), np.intp)
        samples = sample_labels(self._path, [names[at] for at in order])
        variants = _mapped_text(self._letters.finish().ravel(), self._lengths.finish().ravel()).to_frame("variant")
        variants = variants.with_columns(effect_allele=pl.lit("present"), other_allele=pl.lit("absent"))
        matrix = PackedMatrix(self._padded(), len(names), haploid=True).take(rows=order)
        return Genotypes(matrix, samples, variant_labels(self._path, variants), ploidy=1)

    def _parse(self, chunk: bytes) -> tuple[IntArray, IntArray]:
        text = np.frombuffer(chunk, np.uint8)
        carriers = np.empty(len(text) // 4 + 1, np.int32)
        lines = np.empty((np.count_nonzero(text == ord("\n")), 3), np.int64)
        while True:
            done, self._known, outcome = kernels.find_carriers(
                text, self._names, self._bounds, self._table, self._known, carriers, lines
            )
            check_limit("samples", self._known, self._path)
            if outcome == kernels.PARSED:
                return carriers, lines
            if outcome == kernels.MALFORMED:
                line = chunk[lines[done, 0] :].partition(b"\n")[0].decode()
                raise InputError(
                    f'{self._path}, line {self._lines + done + 1}: "{shorten(line)}" is not of the form '
                    '"SEQUENCE | sample:count ...". Correct it, and check that the file is not truncated.'
                )
            self._make_room(4 * len(self._bounds))

    def _make_room(self, capacity: int) -> None:
        """Start larger tables, and enter the known samples again by parsing a line that lists them."""
        known = self._known_names()
        self._names, self._bounds = np.empty(32 * capacity, np.uint8), np.zeros(capacity, np.int64)
        self._table, self._known = np.full(4 * capacity, -1, np.int32), 0
        if known:
            self._parse(b"A | " + b":1 ".join(known) + b":1\n")

    def _known_names(self) -> list[bytes]:
        return [self._names[self._bounds[at] : self._bounds[at + 1]].tobytes() for at in range(self._known)]

    def _padded(self) -> ByteArray:
        data, width = self._spool.finish().ravel(), -(-self._known // 4)
        if self._shapes[0][1] == width:
            return data.reshape(-1, width)
        spool, start = Spool(width, np.uint8), 0
        for count, narrow in self._shapes:
            block = data[start : start + count * narrow].reshape(count, narrow)
            for part in slices(count, block_size(width)):
                spool.append(np.pad(block[part], ((0, 0), (0, width - narrow)), constant_values=_ABSENT))
            start += count * narrow
        return spool.finish()


def _mapped_text(letters: ByteArray, lengths: IntArray) -> pl.Series:
    """Cut `letters` into strings that stay on disk: polars maps rows of one length without a copy."""
    spool, parts, start = Spool(1, np.uint8), [lengths[part] for part in slices(len(lengths), _SORTED_TOGETHER)], 0
    for own in parts:
        starts = start + np.cumsum(own) - own
        for size in np.unique(own):
            members = starts[own == size]
            for block in slices(len(members), block_size(size)):
                spool.append(sliding_window_view(letters, size)[members[block]].ravel())
        start = starts[-1] + own[-1]
    grouped, texts = spool.finish().ravel(), []
    for own in parts:
        sizes, counts = np.unique(own, return_counts=True)
        *groups, grouped = np.split(grouped, np.cumsum(sizes * counts))
        rows = (pl.Series(group.reshape(-1, size)) for group, size in zip(groups, sizes, strict=True))
        text = pl.concat([each.cast(pl.List(pl.UInt8)).cast(pl.Binary) for each in rows], rechunk=True).cast(pl.String)
        texts.append(text if len(sizes) == 1 else text.gather(np.argsort(np.argsort(own, kind="stable"))))
    return pl.concat(texts, rechunk=False)


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) + "\0" + name
