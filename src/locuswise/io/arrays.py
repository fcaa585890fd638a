"""Studies from Python objects: arrays, data frames and sparse matrices. Labelled inputs are joined on their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from locuswise.errors import InputError
from locuswise.io.assemble import assemble
from locuswise.io.cells import is_missing
from locuswise.io.labels import Texts, sample_labels, variant_labels
from locuswise.io.limits import check_limit
from locuswise.io.samples import FAMILY, ID_WORDS, INDIVIDUAL, join_samples
from locuswise.io.store import are_calls, block_size
from locuswise.io.table import Table
from locuswise.io.text import preview
from locuswise.io.variables import MOST_CODED_LEVELS, Variable
from locuswise.matrix import DenseMatrix, Matrix, PackedMatrix
from locuswise.matrix.packed import pack
from locuswise.matrix.sparse import SparseMatrix
from locuswise.parallel import slices
from locuswise.study import MAX_MISSING, Genotypes, Note, Study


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

    A pandas index, or a column of IDs, labels a frame's rows. Rows are joined on their labels
    where both sides have them, and otherwise taken in order.
    """
    genotypes = as_genotypes(X)
    notes: list[Note] = []
    numbers = X.index if _is_pandas(X) and not genotypes.labelled else None
    inputs = {"y": _columns(y, "y", numbers), "covariates": _columns(covariates, "covariates", numbers)}
    labels = [index for _, index in inputs.values() if index is not None and len(index) == len(genotypes.samples)]
    if any(_shares(numbers, each) for each in (y, covariates)):
        labels = [pl.Series(np.asarray(numbers)).cast(pl.String)]
    # Where X has no labels, the first input that has them labels the rest.
    if not genotypes.labelled and labels and labels[0].is_unique().all():
        genotypes = replace(genotypes, samples=sample_labels("X", labels[0]), labelled=True)
    traits, adjusted = (_align(name, *content, genotypes, notes) for name, content in inputs.items())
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
        if X.width and X.dtypes[0] in (pl.String, pl.Categorical, pl.Enum):
            ids, X = X[:, 0].cast(pl.String), X[:, 1:]
        X, names = X.to_numpy(), X.columns
    elif _is_pandas(X) and X.ndim == 2:
        ids = _index(X)
        if ids is None and X.shape[1] and len(X) and isinstance(X.iloc[0, 0], str):
            ids, X = pl.Series([str(label) for label in X.iloc[:, 0]]), X.iloc[:, 1:]
        X, names = X.to_numpy(na_value=np.nan) if X.isna().any(axis=None) else X.to_numpy(), [str(name) for name in X]
    return _store(X, ids, names)


def _store(X: Any, ids: Texts | None, names: Texts | None, source: str = "X") -> Genotypes:
    """Store an n × p array or sparse matrix. Only 0/1, or only 0/1/2, makes it genotypes."""
    sparse = hasattr(X, "tocsc")
    values: Any = X.tocsc(copy=True) if sparse else _numeric(X, source)
    if values.ndim != 2:
        raise InputError(
            f"{source} has the shape {values.shape}. Give it a row for each sample and a column for each variable."
        )
    n, p = values.shape
    check_limit("samples", n, source)
    check_limit("variants", p, source)
    samples = sample_labels(source, _numbered(n) if ids is None else ids)
    variants = variant_labels(source, pl.DataFrame({"variant": pl.Series(_numbered(p) if names is None else names)}))
    if sparse:
        values.sum_duplicates()
    parts = [values.data] if sparse else [values[:, columns].T for columns in slices(p, block_size(n))]
    if any(np.isinf(part).any() for part in parts):
        raise InputError(f"{source} holds an infinite value. Correct it, or mark it as missing with NaN.")
    ploidy = 1 + any((part == 2).any() for part in parts) if all(map(are_calls, parts)) else None
    matrix: Matrix
    if sparse:
        matrix = SparseMatrix(values)
    else:
        matrix = PackedMatrix(np.concatenate([pack(part) for part in parts]), n) if ploidy else DenseMatrix(values)
    return Genotypes(matrix, samples, variants, ploidy, default_min_frequency=0.0, labelled=ids is not None)


def _numbered(count: int) -> pl.Series:
    return pl.int_range(count, eager=True).cast(pl.String)


def _numeric(X: Any, source: object) -> NDArray[Any]:
    try:
        values = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
        if values.dtype.kind in "cmM":
            raise TypeError(f"its type is {values.dtype}")
        return values if values.dtype.kind in "biuf" else values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} must hold only numbers ({error}). Read files with read_genotypes.") from None


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc")


def _shares(numbers: Any, data: Any) -> bool:
    """Whether a pandas object's rows were numbered with X's: as it has some of them and no others, or all."""
    if numbers is None or not _is_pandas(data) or data.index.dtype.kind not in "iu" or data.index.equals(numbers):
        return False
    return bool(data.index.isin(numbers).all() or numbers.isin(data.index).all())


def _index(data: Any, numbers: Any = None) -> pl.Series | None:
    """A pandas object's labels. Whole numbers with no name are row numbers, which count only beside X's own."""
    index = data.index
    if index.dtype.kind in "iu" and index.name is None and not _shares(numbers, data):
        return None
    return pl.Series([str(label) for label in index.get_level_values(-1)], dtype=pl.String)


def _columns(data: Any, name: str, numbers: Any) -> tuple[dict[str, pl.Series], pl.Series | None]:
    """The named columns of `data`, and its row labels."""
    if data is None:
        return {}, None
    pairs: Sequence[tuple[Any, Any]]
    if isinstance(data, pl.DataFrame):
        pairs = [(column.name, column) for column in data]
    elif isinstance(data, Mapping) or (_is_pandas(data) and data.ndim == 2):
        pairs = list(data.items())
    elif np.ndim(data) == 1 or isinstance(data, pl.Series):
        pairs = [(getattr(data, "name", None) or name, data)]
    elif np.ndim(data) == 2:
        pairs = [(f"{name.rstrip('s')}{at + 1}", column) for at, column in enumerate(np.asanyarray(data).T)]
    else:
        raise InputError(f"{name} must be a vector, a matrix or a data frame, with a row for each sample.")
    columns = {str(label): _series(column) for label, column in pairs}
    if len(columns) < len(pairs):
        raise InputError(f"{name} has two columns of the same name. Give each a name of its own.")
    indexes = [
        _index(column, numbers)
        for _, column in (pairs if isinstance(data, Mapping) else pairs[:1])
        if _is_pandas(column)
    ]
    if (
        len({len(column) for column in columns.values()}) > 1
        or len({None if i is None else tuple(i) for i in indexes}) > 1
    ):
        raise InputError(f"the columns of {name} differ in their lengths or labels. Join them into one data frame.")
    return columns, indexes[0] if indexes else None


def _series(column: Any) -> pl.Series:
    """Numbers, or text for anything categorical."""
    if isinstance(column, pl.Series):
        return column if column.dtype.is_numeric() or column.dtype == pl.Boolean else column.cast(pl.String)
    categorical = _is_pandas(column) and column.dtype.name == "category"
    if _is_pandas(column):
        column = column.to_numpy(object, na_value=None) if categorical or column.hasnans else column.to_numpy()
    elif np.ma.isMaskedArray(column):
        column = column.tolist()
    values = np.asarray(column)
    if values.dtype.kind in "biuf":
        return pl.Series(values)
    items = [None if item is None or item != item else item for item in np.asarray(column, object)]
    if categorical or not all(item is None or isinstance(item, int | float | np.number | np.bool_) for item in items):
        return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)
    return pl.Series(np.array(items, float))


def _align(
    name: str, columns: dict[str, pl.Series], index: pl.Series | None, genotypes: Genotypes, notes: list[Note]
) -> list[Variable]:
    """The columns of the input called `name`, in the order of the genotyped samples."""
    if not columns:
        return []
    columns, n = dict(columns), len(genotypes.samples)
    ids = {"IID": index} if index is not None else _pop_ids(columns, genotypes)
    variables = [_variable(label, column) for label, column in columns.items()]
    if not ids or not genotypes.labelled:
        if variables and len(variables[0].values) != n:
            raise InputError(
                f"{name} has {len(variables[0].values):,} rows, but X has {n:,} samples. Give one row for each, "
                "with NaN where a value is missing, or label both with sample IDs."
            )
        return variables
    # The join compares the values of repeated samples, for which a hash of each row will do.
    frame = pl.DataFrame({**ids, "values": pl.DataFrame(columns or ids).hash_rows()}).cast(pl.String).fill_null("")
    cells = frame.select(pl.concat_list(pl.all()).explode()).to_series()
    sheet = join_samples(Table(name, frame.columns, cells, np.arange(len(frame))), genotypes.samples, "X")
    notes += sheet.notes
    return [replace(variable, values=sheet.align(variable.values)) for variable in variables]


def _pop_ids(columns: dict[str, pl.Series], genotypes: Genotypes) -> dict[str, pl.Series]:
    """Take out the columns that label a frame's rows: those named as IDs are, or text that matches the samples."""
    if len(columns) < 2:
        return {}
    names = Table.named(list(columns))
    known = genotypes.samples["sample"].implode()
    found = {"FID": names.find(*FAMILY), "IID": names.find(*INDIVIDUAL, *ID_WORDS)}
    if found["IID"] is None:
        matching = (
            at
            for at, column in enumerate(columns.values())
            if column.dtype == pl.String
            and ((genotypes.labelled and column.is_in(known).any()) or (at == 0 and column.is_unique().all()))
        )
        found = {"IID": next(matching, None)}
    return {key: columns.pop(names.header[at]) for key, at in found.items() if at is not None}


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
    return Variable(name, values)
