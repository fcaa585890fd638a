"""Finished pieces of work, saved so that an interrupted run can resume. They are plain arrays, never pickles."""

import hashlib
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]

WORTH_SAVING_AFTER = 20.0  # seconds; a shorter run is quicker to repeat than to save
_BYTES_PER_SECOND = 20e6  # of a run, so that saving takes a few percent of it at most


@dataclass
class Store:
    """A folder of one run's pieces."""

    folder: Path
    started: float
    saved_bytes: int = 0
    numbers: Iterator[int] = field(default_factory=count)

    def load(self, name: str) -> Arrays | None:
        """None if the piece is absent or damaged: each array has a checksum."""
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(self._path(name)) as saved:
            return [saved[key] for key in saved.files]
        return None

    def save(self, name: str, arrays: Arrays) -> None:
        """Unless the run is still short, or the piece is quicker to compute again."""
        elapsed, total = time.monotonic() - self.started, self.saved_bytes + sum(array.nbytes for array in arrays)
        if elapsed >= WORTH_SAVING_AFTER and total <= _BYTES_PER_SECOND * max(elapsed, 1):
            self.saved_bytes = total
            self.folder.mkdir(parents=True, exist_ok=True)
            draft = self._path(name).with_suffix(".draft.npz")
            np.savez(draft, *arrays, allow_pickle=False)
            draft.replace(self._path(name))

    def _path(self, name: str) -> Path:
        return self.folder / f"{_digest(name)}.npz"


_store: ContextVar[Store | None] = ContextVar("store", default=None)


def current() -> Store | None:
    return _store.get()


def serial_number() -> int:
    """Tells apart things that are made in the same order in every run, such as the studies of a meta-analysis."""
    store = current()
    return next(store.numbers) if store else 0


@contextmanager
def resuming(folder: Path, identity: str) -> Iterator[None]:
    """Keep pieces in `folder`, which is ours alone, until the block ends well.

    `identity` must hold all that results depend on: the program, its inputs and its options. Pieces that a run with
    another identity left are deleted.
    """
    own = folder / _digest(identity)
    for other in set(folder.glob("*")) - {own}:
        shutil.rmtree(other, ignore_errors=True)
    token = _store.set(Store(own, time.monotonic()))
    try:
        yield
    finally:
        _store.reset(token)
    shutil.rmtree(folder, ignore_errors=True)


def remembered(name: str, compute: Callable[[], Arrays]) -> Arrays:
    """`compute()`, or what it gave before an interruption. `name` must tell it from all else in the run."""
    store = current()
    if store is None:
        return compute()
    arrays = store.load(name)
    if arrays is None:
        arrays = compute()
        store.save(name, arrays)
    return arrays


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]
