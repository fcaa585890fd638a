"""Stream variants into the most compact storage that holds them, in a temporary file."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, TypeVar

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from locuswise.arrays import FloatArray
from locuswise.errors import LocuswiseError
from locuswise.io.cells import CODES
from locuswise.io.labels import VARIANT_SCHEMA, variant_labels
from locuswise.io.limits import check_limit
from locuswise.matrix import DenseMatrix, Matrix, PackedMatrix
from locuswise.matrix.dosage import DosageMatrix, quantise
from locuswise.matrix.packed import Packed, pack_checked
from locuswise.parallel import slices, stream_blocks
from locuswise.study import Note

Block = TypeVar("Block")

BLOCK_ENTRIES = 1 << 19


def block_size(length: int) -> int:
    """How many rows of this length to handle at once."""
    return max(1, BLOCK_ENTRIES // max(1, length))


def blocks_of(matrix: Matrix, dtype: DTypeLike = np.float64) -> Iterator[FloatArray]:
    """The values of a matrix, a few variants at a time."""
    return (matrix.values(columns, dtype) for columns in slices(matrix.shape[1], block_size(matrix.shape[0])))


def are_calls(values: NDArray[Any]) -> bool:
    """Whether every value is 0, 1, 2 or NaN."""
    return bool(((values == 0) | (values == 1) | (values == 2) | (values != values)).all())


def are_coded_calls(values: NDArray[Any]) -> bool:
    """Whether the values are calls, with -9 or -999 for missing ones."""
    return are_calls(values[~np.isin(values, CODES)])


def coded_calls_note(blocks: Iterable[NDArray[Any]]) -> tuple[Note, ...]:
    count = sum(int(np.count_nonzero(block < 0)) for block in blocks)
    return (Note("variants", f"-9 or -999 is read as a missing call {count:,} times", count),) if count else ()


class Spool:
    """A growing array of rows in a file that has no name, so that it vanishes with the process however that ends."""

    def __init__(self, width: int, dtype: DTypeLike) -> None:
        self.count = 0
        self._width, self._dtype = width, np.dtype(dtype)
        self._rows: NDArray[Any] | None = None
        self._file = tempfile.TemporaryFile(prefix="locuswise-")  # noqa: SIM115 - `finish` closes it

    def __del__(self) -> None:
        self._file.close()

    def append(self, rows: NDArray[Any]) -> None:
        try:
            self._file.write(np.ascontiguousarray(rows, self._dtype).reshape(-1).data)
            self._file.flush()
        except OSError as error:
            raise LocuswiseError(
                f"the genotypes can't be stored in {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a folder with more space."
            ) from error
        self.count += len(rows)

    def finish(self) -> NDArray[Any]:
        """Map the rows. The map keeps the file alive."""
        if self._rows is None:
            with self._file:
                shape = self.count, self._width
                mapped = (
                    np.memmap(self._file, self._dtype, "r", 0, shape) if all(shape) else np.empty(shape, self._dtype)
                )
                self._rows = np.asarray(mapped)
        return self._rows


class Store:
    """Holds calls at two bits each until a value turns up that is no call, and from then on dosages or any reals."""

    def __init__(self, n_samples: int, otherwise: Literal["dosages", "reals"]) -> None:
        self.calls_only, self.has_two = True, False
        self._n_samples, self._otherwise = n_samples, otherwise
        self._spool = Spool(-(-n_samples // 4), np.uint8)

    def add(self, values: NDArray[Any]) -> None:
        """Append a row for each variant, with NaN where missing. Dosages run from 0 to 2, whatever the ploidy.

        Unsigned bytes are calls, of which anything but 0, 1 and 2 is missing.
        """
        self._append(self._encoded(values))

    def extend(self, read: Callable[[Block], NDArray[Any]], blocks: Sequence[Block]) -> None:
        """`add` what is read for each block, on threads."""
        for encoded in stream_blocks(lambda block: self._encoded(read(block)), blocks):
            self._append(encoded)

    def transposed(self) -> "Store":
        """Finish this store, and return one whose variants are its samples."""
        data = self._spool.finish()
        store = Store(len(data), self._otherwise)
        for part in slices(data.shape[1], max(16, block_size(4 * len(data)))):
            strip = data[:, part]
            if self.calls_only:
                width = min(4 * part.stop, self._n_samples) - 4 * part.start
                strip = PackedMatrix(strip, width).values(slice(None), np.float32)
            store.add(np.ascontiguousarray(strip.T))
        return store

    def finish(self, ploidy: int = 2) -> Matrix:
        """The matrix, in which what was added as 2 counts `ploidy` copies."""
        data = self._spool.finish()
        if not self.calls_only:
            return DosageMatrix(data, ploidy=ploidy) if self._otherwise == "dosages" else DenseMatrix(data.T)
        if ploidy <= 2:
            return PackedMatrix(data, self._n_samples, haploid=ploidy == 1)
        wider = Spool(self._n_samples, np.uint16)
        for block in blocks_of(PackedMatrix(data, self._n_samples)):
            wider.append(quantise(block))
        return DosageMatrix(wider.finish(), ploidy=ploidy)

    def _encoded(self, values: NDArray[Any]) -> Packed | NDArray[Any]:
        if values.dtype == np.uint8 or self.calls_only:
            packed = pack_checked(values)
            if values.dtype == np.uint8 or packed.calls_only:
                return packed
        return quantise(values) if self._otherwise == "dosages" else values

    def _append(self, encoded: Packed | NDArray[Any]) -> None:
        if not isinstance(encoded, Packed):
            if self.calls_only:
                earlier, self.calls_only = self.finish(), False
                self._spool = Spool(self._n_samples, np.uint16 if self._otherwise == "dosages" else np.float64)
                self._add_all(earlier)
            self._spool.append(encoded)
        elif self.calls_only:
            self.has_two |= encoded.has_two
            self._spool.append(encoded.data)
        else:
            self._add_all(PackedMatrix(encoded.data, self._n_samples))

    def _add_all(self, calls: Matrix) -> None:
        for block in blocks_of(calls, np.float32):
            self.add(block)


class Collector:
    """Gathers the sites of a variant file one at a time, as a column for each allele but the first."""

    def __init__(self, source: object, n_samples: int) -> None:
        self._source, self._store = source, Store(n_samples, "dosages")
        self._block = np.empty((min(block_size(n_samples), 4096), n_samples), np.float32)
        self._labels: list[tuple[object, ...]] = []
        self._frames = [VARIANT_SCHEMA.to_frame()]
        self.count = 0

    def site(
        self,
        name: str,
        chromosome: str | None,
        position: int,
        other: str,
        counted: Sequence[str],
        note: str | None = None,
    ) -> NDArray[np.float32]:
        """Add a site, and return its rows, to be filled with dosages from 0 to 2 before the next is added."""
        if len(self._labels) + len(counted) > len(self._block):
            self._flush()
            if len(counted) > len(self._block):
                self._block = np.empty((len(counted), self._block.shape[1]), np.float32)
        start = len(self._labels)
        for allele in counted:
            self._labels.append((name, chromosome, position, allele, other, note))
        return self._block[start : start + len(counted)]

    def finish(self, ploidy: int) -> tuple[Matrix, pl.DataFrame]:
        """The matrix and its variants."""
        self._flush()
        return self._store.finish(ploidy), variant_labels(self._source, pl.concat(self._frames, rechunk=True))

    def _flush(self) -> None:
        self.count += len(self._labels)
        check_limit("variants", self.count, self._source)
        self._store.add(self._block[: len(self._labels)])
        self._frames.append(pl.DataFrame(self._labels, VARIANT_SCHEMA, orient="row"))
        self._labels = []
