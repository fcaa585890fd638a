"""Open a file, and turn whatever goes wrong in reading it into one message."""

import gzip
import os
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import polars as pl

from locuswise.errors import InputError
from locuswise.io.limits import LIMITS, check_limit

PathLike = str | os.PathLike[str]


def suffix(path: Path) -> str:
    """The extension in lower case, looking past that of gzip."""
    return (path.with_suffix("") if is_gzipped(path) else path).suffix.lower()


@contextmanager
def reading(path: Path, kind: str, *library_errors: type[BaseException]) -> Iterator[None]:
    """Report a failure inside the block as a fault of the file, which should be `kind`."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give {kind}.")
    faults: tuple[type[BaseException], ...] = (OSError, EOFError, zlib.error, *library_errors)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not text in the UTF-8 encoding. Check that it is {kind}; "
            'from a spreadsheet, save it as "CSV UTF-8" or as .xlsx.'
        ) from None
    except PermissionError:
        raise InputError(f"{path} can't be read: permission denied. Check its owner and mode.") from None
    except faults as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"{path} can't be read as {kind} ({cause}). "
            "It may be truncated or of another type: copy or export it again."
        ) from error


@contextmanager
def opened(path: Path, kind: str, *library_errors: type[BaseException]) -> Iterator[BinaryIO]:
    """`reading`, with the file open for polars, which would take its name for a pattern and needs it to be UTF-8."""
    faults = pl.exceptions.PolarsError, pl.exceptions.PanicException
    with reading(path, kind, *faults, *library_errors), path.open("rb") as file:
        yield file


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".bgz")


def lines(path: Path, kind: str = "a table") -> Generator[str, None, None]:
    """The lines of a plain or gzipped text file, each ending in a line feed whatever the file has."""
    opener = gzip.open if is_gzipped(path) else open
    with reading(path, kind), opener(path, "rt", encoding="utf-8-sig") as file:
        while line := file.readline(LIMITS["characters in a line"] + 1):
            check_limit("characters in a line", len(line), path)
            if "\0" in line:
                raise UnicodeDecodeError("utf-8", b"\0", 0, 1, "binary data")
            yield line


def import_extra(module: str, extra: str, path: Path) -> ModuleType:
    """Import the optional library that reads `path`."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"Reading {path.name} needs {module}. Install it: pip install 'locuswise[{extra}]'") from None


def as_list(names: str | Iterable[object] | None) -> list[str]:
    """The values of an option that can repeat."""
    return (
        []
        if names is None
        else [str(name) for name in (names if isinstance(names, Iterable) and not isinstance(names, str) else [names])]
    )


def shorten(text: object) -> str:
    """A user's value, cut to fit in a message."""
    shown = "".join(character if character.isprintable() else "?" for character in str(text)[:41])
    return shown if len(shown) <= 40 else shown[:40] + "…"


def preview(items: Iterable[object], count: int = 5) -> str:
    """The first few items, for a message."""
    first = [shorten(item) for item in islice(items, count + 1)]
    return ", ".join(first[:count]) + (", ..." if len(first) > count else "")
