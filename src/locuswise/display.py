"""How results show in a notebook, and become pandas data frames."""

from html import escape
from typing import TYPE_CHECKING, ClassVar

from locuswise.errors import InputError, LocuswiseError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


class Tables:
    """A base for results that hold polars tables. `tables` names those attributes, the main one first."""

    tables: ClassVar[tuple[str, ...]] = ("table",)

    def to_pandas(self, table: str | None = None) -> "pd.DataFrame":
        """The main table, or the one named, as a pandas data frame."""
        if table is not None and table not in self.tables:
            raise InputError(f"there is no table {table!r}; choose from {', '.join(self.tables)}.")
        return to_pandas(getattr(self, table or self.tables[0]))

    def _repr_html_(self) -> str:
        name = self.tables[0]
        return f"<p><b>{escape(type(self).__name__)}</b>.{name}</p>{getattr(self, name)._repr_html_()}"


def to_pandas(table: "pl.DataFrame") -> "pd.DataFrame":
    """Convert without PyArrow, which polars' own method needs. Missing numbers become NaN."""
    try:
        import pandas as pd
    except ImportError:
        raise LocuswiseError("this needs pandas: pip install pandas") from None
    return pd.DataFrame({column.name: column.to_numpy() for column in table})
