"""Keep genotypes in a form that maps at once."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from locuswise.errors import InputError
from locuswise.io.converted import EXTENSIONS, write_converted
from locuswise.io.maps import NOT_SELECTED
from locuswise.progress import stage
from locuswise.study import Genotypes


def check_prefix(prefix: Path, *, overwrite: bool) -> Path:
    """Refuse, before a long read, a prefix that is taken. Returns it without the extension that a user may add."""
    prefix = prefix.with_suffix("") if prefix.suffix in EXTENSIONS else prefix
    if prefix.name in ("", ".."):
        raise InputError(f"--out is the start of the files' names, such as {prefix / 'study'}.")
    taken = [path for extension in EXTENSIONS if os.path.lexists(path := Path(f"{prefix}{extension}"))]
    if taken and not overwrite:
        raise InputError(f"{taken[-1]} exists already. Choose another --out, or pass --overwrite.")
    # Traits and parents in a .fam, for one, would be lost.
    if taken and not Path(f"{prefix}.labels").is_file():
        raise InputError(f"{taken[-1]} is not a file that locuswise convert wrote. Move it, or choose another --out.")
    return prefix


def convert_genotypes(genotypes: Genotypes, prefix: Path, *, overwrite: bool = False) -> list[Path]:
    """Write the selected variants under `prefix`, whole or not at all. The last of the files is the one to read."""
    prefix = check_prefix(prefix, overwrite=overwrite)
    chosen = np.flatnonzero(genotypes.variants["note"].ne_missing(NOT_SELECTED))
    genotypes = replace(genotypes, matrix=genotypes.matrix.take(columns=chosen), variants=genotypes.variants[chosen])
    staged = prefix.parent / f".{prefix.name}.partial" / prefix.name
    try:
        staged.parent.mkdir(parents=True, exist_ok=True)
        with stage("Writing genotypes"):
            written = write_converted(genotypes, staged)
        # The data go first and come last, so that no reader meets them beside another run's labels.
        _remove(prefix, reversed(EXTENSIONS[1:]))
        return [path.replace(prefix.parent / path.name) for path in written]
    except OSError as error:
        raise InputError(f"can't write {prefix}: {error.strerror}. Choose another --out.") from error
    finally:
        with suppress(OSError):  # this also clears what a killed run left
            _remove(staged, EXTENSIONS)
            staged.parent.rmdir()


def _remove(prefix: Path, extensions: Iterable[str]) -> None:
    for extension in extensions:
        Path(f"{prefix}{extension}").unlink(missing_ok=True)
