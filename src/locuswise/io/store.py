"""Stream variants into the most compact storage that holds them, in a temporary file."""

import tempfile
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from locuswise.arrays import FloatArray
from locuswise.errors import LocuswiseError
from locuswise.matrix import DenseMatrix, Matrix, PackedMatrix
from locuswise.matrix.dosage import DosageMatrix, quantise
from locuswise.matrix.packed import pack
from locuswise.parallel import slices

BLOCK_ENTRIES = 1 << 19


def block_size(length: int) -> int:
    """How many rows of this length to handle at once."""
    return max(1, BLOCK_ENTRIES // max(1, length))


def blocks_of(matrix: Matrix) -> Iterator[FloatArray]:
    """The values of a matrix, a few variants at a time."""
    return (matrix.values(columns) for columns in slices(matrix.shape[1], block_size(matrix.shape[0])))


def are_calls(values: NDArray[Any]) -> bool:
    """Whether every value is 0, 1, 2 or NaN."""
    return bool(((values == 0) | (values == 1) | (values == 2) | (values != values)).all())


class Spool:
    """A growing array of rows in a file that has no name, so that it vanishes with the process however that ends."""

    def __init__(self, width: int, dtype: DTypeLike) -> None:
        self.count = 0
        self._width, self._dtype = width, np.dtype(dtype)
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
        with self._file:
            shape = self.count, self._width
            return (
                np.asarray(np.memmap(self._file, self._dtype, "r", 0, shape))
                if all(shape)
                else np.empty(shape, self._dtype)
            )


class Store:
    """Holds calls at two bits each until a value turns up that is no call, and from then on dosages or any reals."""

    def __init__(self, n_samples: int, otherwise: Literal["dosages", "reals"]) -> None:
        self.calls_only = True
        self._n_samples, self._otherwise = n_samples, otherwise
        self._spool = Spool(-(-n_samples // 4), np.uint8)

    def add(self, values: NDArray[Any]) -> None:
        """Append a row for each variant, with NaN where missing. Dosages run from 0 to 2, whatever the ploidy."""
        if self.calls_only and not are_calls(values):
            earlier = self.finish()
            self.calls_only = False
            self._spool = Spool(self._n_samples, np.uint16 if self._otherwise == "dosages" else np.float64)
            for block in blocks_of(earlier):
                self.add(block)
        self._spool.append(
            pack(values) if self.calls_only else quantise(values) if self._otherwise == "dosages" else values
        )

    def add_calls(self, calls: NDArray[np.integer[Any]]) -> None:
        """Append whole numbers, of which anything but 0, 1 and 2 is missing."""
        if self.calls_only:
            self._spool.append(pack(calls))
        else:
            self.add(np.where((calls >= 0) & (calls <= 2), calls, np.float32(np.nan)))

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
