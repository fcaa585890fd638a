"""A finished result folder, read back."""

import json
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from locuswise import io
from locuswise.display import to_pandas
from locuswise.errors import InputError
from locuswise.reporting.wording import listed

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
RECORD = "run.json"
REPORT = "report.html"


class Results:
    """The files in `folder`. `record` is its `run.json`; tables are polars frames, read when first asked for."""

    def __init__(self, folder: Path, record: dict[str, Any]) -> None:
        self.folder, self.record = folder, record
        self._tables: dict[str, pl.DataFrame] = {}

    def has(self, name: str) -> bool:
        """Whether the result has the table `<name>.tsv`."""
        return f"{name}.tsv" in self.record["files"]

    def table(self, name: str) -> pl.DataFrame:
        """The table `<name>.tsv`."""
        if not self.has(name):
            raise InputError(f"the result of `{self.record['command']}` in {self.folder} has no {name}.tsv.")
        if name not in self._tables:
            self._tables[name] = io.read_result(self.folder / f"{name}.tsv")
        return self._tables[name]

    @property
    def groups(self) -> pl.DataFrame:
        """The smallest significant groups."""
        return self.table("groups")

    @property
    def members(self) -> pl.DataFrame:
        """The variants in each of `groups`."""
        return self.table("group_members")

    def trait(self, name: str | None = None) -> dict[str, Any]:
        """What `run.json` says of a trait, which needs no name if it is the only one."""
        traits: dict[str, dict[str, Any]] = {trait["name"]: trait for trait in self.record.get("traits", [])}
        if name is None and len(traits) == 1:
            return next(iter(traits.values()))
        if name not in traits:
            raise InputError(f"name one of the result's traits: {listed(list(traits)) or 'it has none'}.")
        return traits[name]

    def scan(self, trait: str | None = None, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """One trait's scan, or some of its columns."""
        entry = self.trait(trait)
        if "scan" not in entry:
            raise InputError(f"the result in {self.folder} has no scan of {entry['name']}.")
        return io.read_result(self.folder / Path(entry["scan"]["file"]).name, columns)

    def to_pandas(self, name: str = "groups") -> "pd.DataFrame":
        """The table `<name>.tsv` as a pandas data frame."""
        return to_pandas(self.table(name))

    def whereabouts(self) -> str:
        """A sentence that says where the files are."""
        opened = f"; open {self.folder / REPORT}" if REPORT in self.record["files"] else ""
        return f"Results are in {self.folder}{opened}"

    def __repr__(self) -> str:
        return "\n".join([self.whereabouts(), *self.record["summary"]])

    def _repr_html_(self) -> str:
        sentences = "".join(f"<p>{escape(line)}</p>" for line in repr(self).splitlines())
        return sentences + (self.groups._repr_html_() if self.has("groups") else "")


def read_results(folder: str | Path) -> Results:
    """Open a folder that a command wrote."""
    return Results(Path(folder), read_record(Path(folder)))


def read_record(folder: Path) -> dict[str, Any]:
    """The `run.json` of a finished result."""
    path = folder / RECORD
    if not path.is_file():
        raise InputError(f"{folder} holds no finished result: it has no {RECORD}. Name the --out folder of a run.")
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        ours = record["program"] == "locuswise" and isinstance(record["files"], list)
    except (ValueError, LookupError, TypeError):
        ours = False
    if not ours:
        raise InputError(f"{path} is not a file that locuswise wrote, or it is damaged. Use another folder.")
    if record.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{folder} was written by locuswise {record.get('version')}. Use that version for it.")
    return record
