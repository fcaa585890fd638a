"""The result folder: one run at a time, and outputs that appear whole or not at all.

A run holds a lock and writes into a hidden subfolder. When all is written, the files are renamed into place, with
`run.json` last: a folder holds a finished result exactly when it has that file. Only files that `run.json` lists, or
that the journal of an interrupted publication lists, are ever replaced or deleted.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import polars as pl

from locuswise import io
from locuswise.errors import InputError, LocuswiseError
from locuswise.reporting.results import RECORD, Results, read_record
from locuswise.study import Note

_WORKSPACE = ".locuswise"


class ResultFolder:
    """Collects the files of one run, and `record`, which becomes its `run.json`."""

    def __init__(self, out: Path, record: dict[str, Any]) -> None:
        self.out, self.record = out, record
        self.checkpoints = out / _WORKSPACE / "checkpoints"  # which outlive a run that fails
        self._staged = out / _WORKSPACE / "staged"
        self._journal = out / _WORKSPACE / "journal.json"
        self._earlier: set[str] = set()

    def path(self, name: str) -> Path:
        """Where to write the output `name`. Asking early finds a clash with someone else's file before the work."""
        if name not in self._earlier and os.path.lexists(self.out / name):
            raise InputError(f"{self.out / name} is not a file that locuswise wrote. Move it, or choose another --out.")
        return self._staged / name

    def write_table(self, name: str, table: pl.DataFrame) -> None:
        """Write a table, or more rows of it."""
        io.write_table(table, path := self.path(name), append=path.exists())

    def say(self, sentence: str) -> None:
        """Add a finding, in plain words, to the summary that is printed and that opens the report."""
        self.record["summary"].append(sentence)

    def note(self, notes: Iterable[Note]) -> None:
        """Record what was dropped, recoded or decided, each thing once."""
        for entry in map(asdict, notes):
            if entry not in self.record["notes"]:
                self.record["notes"].append(entry)

    def record_inputs(self, paths: Iterable[Path]) -> None:
        """List the files that the run reads. Their readers report those that are absent."""
        for path in filter(os.path.exists, paths):
            source, status = path.resolve(), path.stat()
            if source.name in self._earlier and source.parent == self.out.resolve():
                raise InputError(f"the input {path} is part of the result in {self.out}. Choose another --out.")
            modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds")
            self.record["inputs"].append({"path": str(path.absolute()), "bytes": status.st_size, "modified": modified})

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        """Record the block's seconds under `timings`."""
        start = time.perf_counter()
        yield
        self.record["timings"][step] = round(time.perf_counter() - start, 3)

    def so_far(self) -> Results:
        """What has been written, to be read before it is published."""
        return Results(self._staged, self.record | {"files": [file.name for file in self._staged.iterdir()]})

    def results(self) -> Results:
        """What is published."""
        return Results(self.out, self.record)

    def _prepare(self) -> None:
        """With the lock held: learn which files are ours, and clear what a killed run left."""
        listed = json.loads(self._journal.read_bytes()) if self._journal.exists() else []
        if (self.out / RECORD).exists():
            listed += [RECORD, *read_record(self.out)["files"]]
        self._earlier = {name for name in listed if name == Path(name).name and not (self.out / name).is_dir()}
        shutil.rmtree(self._staged, ignore_errors=True)
        self._staged.mkdir()

    def _publish(self) -> None:
        """Everything that needs disk space is written before the first earlier file is touched."""
        new = {file.name for file in self._staged.iterdir()}
        for name in new:
            self.path(name)
        kept = set(self.record["files"])
        self.record["files"] = sorted(kept | new)
        text = json.dumps(self.record, indent=2, ensure_ascii=False, default=_plain)
        self.path(RECORD).write_text(text + "\n", encoding="utf-8", errors="backslashreplace")
        draft = self._staged / self._journal.name
        draft.write_text(json.dumps(sorted((self._earlier | new) - {RECORD})), encoding="utf-8")
        draft.replace(self._journal)
        if not kept:
            (self.out / RECORD).unlink(missing_ok=True)
        for name in self._earlier - kept - {RECORD}:
            (self.out / name).unlink(missing_ok=True)
        for name in [*new, RECORD]:
            (self._staged / name).replace(self.out / name)
        self._journal.unlink()


@contextmanager
def new_result(out: Path, record: dict[str, Any], *, overwrite: bool) -> Iterator[ResultFolder]:
    """Yield a folder to write into, and publish it if the block ends well. Otherwise `out` stays as it was."""
    with _working_in(out, record) as folder:
        if RECORD in folder._earlier and not overwrite:
            raise InputError(f"{out} already holds a finished result. Choose another --out, or pass --overwrite.")
        yield folder


@contextmanager
def amended_result(out: Path) -> Iterator[ResultFolder]:
    """Yield a finished result's folder, to add files to it or renew them."""
    with _working_in(out, read_record(out)) as folder:
        folder.record = read_record(out)  # it may have changed before we held the lock
        yield folder


@contextmanager
def _working_in(out: Path, record: dict[str, Any]) -> Iterator[ResultFolder]:
    workspace = out / _WORKSPACE
    with ExitStack() as cleanup:
        try:
            for directory in reversed([workspace, *(parent for parent in workspace.parents if not parent.exists())]):
                cleanup.callback(_remove_if_empty, directory)
            workspace.mkdir(parents=True, exist_ok=True)
            lock = cleanup.enter_context((workspace / "lock").open("a"))
            if not _try_lock(lock):
                raise InputError(f"another run is writing to {out}. Wait for it, or choose another --out.")
            if sys.platform != "win32":  # where an open file can't be deleted
                cleanup.callback(Path(lock.name).unlink, missing_ok=True)
            folder = ResultFolder(out, record)
            cleanup.callback(shutil.rmtree, folder._staged, ignore_errors=True)
            folder._prepare()
        except OSError as error:
            raise InputError(f"can't write to the folder {out}: {error.strerror}. Choose another --out.") from error
        try:
            yield folder
            folder._publish()
        except OSError as error:
            raise LocuswiseError(f"no result was written to {out}: {error}") from error


def _try_lock(file: IO[str]) -> bool:
    """Take a lock that the system releases however the process ends."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # A run that was just finishing may have deleted the file that we opened.
        return os.path.samestat(os.fstat(file.fileno()), Path(file.name).stat())
    except (BlockingIOError, PermissionError, FileNotFoundError):
        return False


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def _plain(value: Any) -> object:
    """JSON for what it lacks: paths, and NumPy's numbers."""
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()
