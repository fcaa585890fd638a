"""Studies from Python objects: arrays, data frames and sparse matrices. Labelled inputs are joined on their labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from locuswise.errors import InputError
from locuswise.io.assemble import assemble
from locuswise.io.cells import is_missing
from locuswise.io.frames import Frame, as_frame, index_labels, is_numbered, is_pandas, shares_numbers
from locuswise.io.labels import Texts, sample_labels, variant_labels
from locuswise.io.limits import check_limit
from locuswise.io.samples import ID_WORDS, INDIVIDUAL, join_samples
from locuswise.io.store import are_calls, are_coded_calls, block_size, coded_calls_note
from locuswise.io.table import Table
from locuswise.io.text import preview
from locuswise.io.variables import MOST_CODED_LEVELS, Variable, resolve_codes
from locuswise.matrix import DenseMatrix, Matrix, PackedMatrix
from locuswise.matrix.packed import Packed, pack, pack_checked
from locuswise.matrix.sparse import SparseMatrix
from locuswise.parallel import map_blocks, slices, stream_blocks
from locuswise.study import MAX_MISSING, Genotypes, Note, Study

_PACKED_FROM = 0.02  # the share of calls that are not 0, above which two bits each take less memory
_Stored = tuple[Matrix, int | None, tuple[Note, ...]]  # with the ploidy


def as_study(
    X: Any,
    y: Any = None,
    *,
    covariates: Any = None,
    trait_type: str | None = None,
    maf: float | None = None,
    max_missing: float = MAX_MISSING,
) -> Study:
    """Align variables, traits (None for a study with none) and covariates.

    A pandas index, or a column of IDs, labels a frame's rows. Rows are joined on their labels where both sides have
    them, and otherwise taken in order.
    """
    genotypes = as_genotypes(X)
    known = genotypes.samples["sample"] if genotypes.labelled else None
    frames = as_frame(y, "y", X, known), as_frame(covariates, "covariates", X, known)
    if known is None:
        # X's row numbers, or else the first input that has labels, label the rest.
        labelled = [frame.ids for frame in frames if frame.ids and len(frame.ids["IID"]) == len(genotypes.samples)]
        if shares_numbers(X, y) or shares_numbers(X, covariates):
            labelled = [{"IID": index_labels(X)}]
        if labelled and pl.DataFrame(labelled[0]).is_unique().all():
            samples = sample_labels("X", labelled[0]["IID"], labelled[0].get("FID"))
            genotypes = replace(genotypes, samples=samples, labelled=True)
    notes: list[Note] = []
    traits, adjusted = (_align(frame, genotypes, notes) for frame in frames)
    return assemble(
        genotypes,
        None if y is None else traits,
        adjusted,
        notes,
        trait_type=trait_type,
        maf=maf,
        max_missing=max_missing,
    )


def as_genotypes(X: Any) -> Genotypes:
    """Label and store anything that has a row for each sample and a column for each variable."""
    if isinstance(X, Genotypes):
        return X
    ids = names = None
    if isinstance(X, pl.DataFrame):
        if X.width and (X.dtypes[0] in (pl.String, pl.Categorical, pl.Enum) or _names_ids(X.columns[0])):
            ids, X = X[:, 0].cast(pl.String), X[:, 1:]
        X, names = X.to_numpy(), X.columns
    elif is_pandas(X) and X.ndim == 2:
        if X.size and (isinstance(X.iloc[0, 0], str) or _names_ids(X.columns[0])) and is_numbered(X):
            X = X.set_index(X.columns[0])
        ids, names = None if is_numbered(X) else index_labels(X), [str(name) for name in X]
        X = X.to_numpy(object, na_value=np.nan) if X.to_numpy().dtype == object else X.to_numpy()
    return _store(X, ids, names)


def _store(X: Any, ids: Texts | None, names: Texts | None) -> Genotypes:
    """Store an n × p array or sparse matrix. Only 0/1, or only 0/1/2, makes it genotypes."""
    sparse = hasattr(X, "tocsc")
    values: Any = X.tocsc(copy=True) if sparse else _numeric(X)
    if values.ndim != 2:
        raise InputError(
            f"X has the shape {values.shape}. Give it a row for each sample and a column for each variable."
        )
    n, p = values.shape
    check_limit("samples", n, "X")
    check_limit("variants", p, "X")
    samples = sample_labels("X", _numbered(n) if ids is None else ids)
    variants = variant_labels("X", pl.DataFrame({"variant": pl.Series(_numbered(p) if names is None else names)}))
    matrix, ploidy, notes = _store_sparse(values) if sparse else _store_dense(values)
    return Genotypes(matrix, samples, variants, ploidy, notes, default_min_frequency=0.0, labelled=ids is not None)


def _store_dense(values: NDArray[Any]) -> _Stored:
    blocks = [values[:, columns].T for columns in slices(values.shape[1], max(64, block_size(len(values))))]

    def as_calls(block: NDArray[Any]) -> Packed | None:
        packed = pack_checked(block.copy(order="K"))  # the copy is transposed within the cache
        return packed if packed.calls_only or are_coded_calls(block) else None

    found = list(filter(None, takewhile(bool, stream_blocks(as_calls, blocks))))
    if len(found) < len(blocks):
        _refuse_infinity(blocks)
        return DenseMatrix(values), None, ()
    notes = coded_calls_note(block for block, packed in zip(blocks, found, strict=True) if not packed.calls_only)
    matrix = PackedMatrix(np.concatenate([packed.data for packed in found]), len(values))
    return matrix, 1 + any(packed.has_two for packed in found), notes


def _store_sparse(values: Any) -> _Stored:
    values.sum_duplicates()
    _refuse_infinity([values.data])
    (n, p), ploidy = values.shape, 1 + bool((values.data == 2).any()) if are_calls(values.data) else None
    if ploidy is None or values.nnz < _PACKED_FROM * n * p:
        return SparseMatrix(values), ploidy, ()
    packed = map_blocks(lambda columns: pack(values[:, columns].T.toarray()), slices(p, block_size(n)))
    return PackedMatrix(np.concatenate(packed), n), ploidy, ()


def _refuse_infinity(blocks: Sequence[NDArray[Any]]) -> None:
    if any(map_blocks(lambda block: np.isinf(block).any(), blocks)):
        raise InputError("X holds an infinite value. Correct it, or mark it as missing with NaN.")


def _names_ids(name: object) -> bool:
    return Table.named([str(name)]).find(*INDIVIDUAL, *ID_WORDS) is not None


def _numbered(count: int) -> pl.Series:
    return pl.int_range(count, eager=True).cast(pl.String)


def _numeric(X: Any) -> NDArray[Any]:
    try:
        values = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
        if values.dtype.kind in "cmM":
            raise TypeError(f"its type is {values.dtype}")
        return values if values.dtype.kind in "biuf" else values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold only numbers ({error}). Read files with read_genotypes.") from None


def _align(frame: Frame, genotypes: Genotypes, notes: list[Note]) -> list[Variable]:
    """A frame's columns in the order of the genotyped samples."""
    name, columns, ids = frame
    variables, n = [_variable(label, column) for label, column in columns.items()], len(genotypes.samples)
    if not ids or not variables or not genotypes.labelled:
        if variables and len(variables[0].values) != n:
            raise InputError(
                f"{name} has {len(variables[0].values):,} rows, but X has {n:,} samples. Give one row for each, "
                "with NaN where a value is missing, or label both with sample IDs."
            )
        return variables
    # The join compares the values of repeated samples, for which a hash of each row will do.
    keyed = pl.DataFrame({**ids, "values": pl.DataFrame(columns).hash_rows()}).cast(pl.String).fill_null("")
    cells = keyed.select(pl.concat_list(pl.all()).explode()).to_series()
    sheet = join_samples(Table(name, keyed.columns, cells, np.arange(len(keyed))), genotypes.samples, "X")
    notes += sheet.notes
    return [replace(variable, values=sheet.align(variable.values)) for variable in variables]


def _variable(name: str, column: pl.Series) -> Variable:
    if column.dtype == pl.String:
        labels = column.clone().scatter(np.flatnonzero(is_missing(column)), None)
        if (numbers := labels.cast(pl.Float64, strict=False)).drop_nulls().n_unique() > MOST_CODED_LEVELS:
            words = labels.filter(numbers.is_null()).drop_nulls()
            strays = f", and {preview(words)}" if len(words) else ""
            raise InputError(f'"{name}" holds numbers as text{strays}. Convert it to numbers.')
        return Variable.from_labels(name, labels)
    values = column.cast(pl.Float64).to_numpy()
    if np.isinf(values).any():
        raise InputError(f'"{name}" holds an infinite value. Correct it, or mark it as missing with NaN.')
    values, remarks = resolve_codes(values)
    return Variable(name, values, None, remarks)
