"""Named columns and row labels from vectors, matrices, mappings and data frames, without importing pandas."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from locuswise.errors import InputError
from locuswise.io.samples import FAMILY, ID_WORDS, INDIVIDUAL
from locuswise.io.table import Table


class Frame(NamedTuple):
    """The input called `name`: its columns of values, and its IID and perhaps FID if its rows are labelled."""

    name: str
    columns: dict[str, pl.Series]
    ids: dict[str, pl.Series]


def is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc")


def index_labels(data: Any) -> pl.Series:
    return pl.Series([str(label) for label in data.index.get_level_values(-1)], dtype=pl.String)


def is_numbered(data: Any) -> bool:
    """Whether a pandas object's index may be no more than row numbers, perhaps filtered or shuffled."""
    return is_pandas(data) and data.index.dtype.kind in "iu" and data.index.name is None


def shares_numbers(X: Any, data: Any) -> bool:
    """Whether two pandas objects are different selections of the same numbered rows."""
    if not (is_numbered(X) and is_numbered(data)) or X.index.equals(data.index):
        return False
    return bool(data.index.isin(X.index).all() or X.index.isin(data.index).all())


def as_frame(data: Any, name: str, X: Any, known: pl.Series | None) -> Frame:
    """Take `data` apart. `known` are the IDs of the samples of X, if it has any."""
    pairs = _pairs(data, name)
    columns = {str(label): _series(column) for label, column in pairs}
    if len(columns) < len(pairs):
        raise InputError(f"{name} has two columns of the same name. Give each a name of its own.")
    indexed = [column for _, column in pairs if is_pandas(column)]
    if len(set(map(len, columns.values()))) > 1 or not all(each.index.equals(indexed[0].index) for each in indexed):
        raise InputError(f"the columns of {name} differ in their lengths or labels. Join them into one data frame.")
    if indexed and not is_numbered(indexed[0]):
        return Frame(name, columns, {"IID": index_labels(indexed[0])})
    ids = _pop_ids(columns, known)
    if indexed and not ids:
        labels = index_labels(indexed[0])
        # Row numbers would match most of the IDs 1, 2, 3, ..., each one off.
        if shares_numbers(X, indexed[0]) or (known is not None and set(labels) == set(known)):
            ids = {"IID": labels}
    return Frame(name, columns, ids)


def _pairs(data: Any, name: str) -> Sequence[tuple[Any, Any]]:
    if data is None:
        return []
    if isinstance(data, pl.DataFrame):
        return [(column.name, column) for column in data]
    if isinstance(data, Mapping) or (is_pandas(data) and data.ndim == 2):
        return list(data.items())
    if isinstance(data, pl.Series) or np.ndim(data) == 1:
        return [(getattr(data, "name", None) or name, data)]
    if np.ndim(data) == 2:
        return [(f"{name.rstrip('s')}{at + 1}", column) for at, column in enumerate(np.asanyarray(data).T)]
    raise InputError(f"{name} must be a vector, a matrix or a data frame, with a row for each sample.")


def _series(column: Any) -> pl.Series:
    """Numbers, or text for anything categorical."""
    if isinstance(column, pl.Series):
        return column if column.dtype.is_numeric() or column.dtype == pl.Boolean else column.cast(pl.String)
    categorical = is_pandas(column) and column.dtype.name == "category"
    if is_pandas(column):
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


def _pop_ids(columns: dict[str, pl.Series], known: pl.Series | None) -> dict[str, pl.Series]:
    """Take out the columns that label the rows: those named as IDs are, or text that looks like the samples'."""
    if len(columns) < 2:
        return {}
    names = Table.named(list(columns))
    found = {"FID": names.find(*FAMILY), "IID": names.find(*INDIVIDUAL, *ID_WORDS)}
    if found["IID"] is None:
        text = {at: column for at, column in enumerate(columns.values()) if column.dtype == pl.String}
        matching = [at for at in text if known is not None and text[at].is_in(known.implode()).any()]
        found = {"IID": matching[0] if matching else 0 if 0 in text and text[0].is_unique().all() else None}
    return {key: columns.pop(names.header[at]).cast(pl.String) for key, at in found.items() if at is not None}
