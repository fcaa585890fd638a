"""Several files as one data set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from locuswise.arrays import IntArray
from locuswise.errors import InputError
from locuswise.io.samples import locate, shared_keys
from locuswise.io.store import Store, blocks_of
from locuswise.io.text import preview
from locuswise.matrix import Matrix
from locuswise.matrix.concatenated import ConcatenatedMatrix
from locuswise.study import Genotypes, Note


def combine(parts: Sequence[Genotypes], paths: Sequence[Path]) -> Genotypes:
    """Put the variants side by side, on the samples that every file has, in the first file's order."""
    first = parts[0]
    if len(parts) == 1:
        return first
    places = np.array([_places(first, part, paths[0], path) for part, path in zip(parts, paths, strict=True)])
    shared = places.min(axis=0) >= 0
    if 2 * shared.sum() < min(len(part.samples) for part in parts):
        raise InputError(
            f"only {shared.sum():,} samples are in all of {preview(path.name for path in paths)}.\n"
            + "".join(
                f"  {path}:  {preview(part.samples['sample'], 3)}\n"
                for part, path in zip(parts[:5], paths, strict=False)
            )
            + "Files that are read together must hold different variants of the same samples."
        )
    notes = [note for part in parts for note in part.notes]
    for part, path in zip(parts, paths, strict=True):
        if lost := len(part.samples) - int(shared.sum()):
            notes.append(Note("samples", f"{lost:,} samples of {path} are not in every file, and are left out", lost))
    ploidies = [part.ploidy for part in parts]
    ploidy = None if None in ploidies else max(filter(None, ploidies))
    matrices = [_at_ploidy(part, ploidy).take(rows=rows[shared]) for part, rows in zip(parts, places, strict=True)]
    sexes = [part.samples["sex"].gather(rows[shared]) for part, rows in zip(parts, places, strict=True)]
    return Genotypes(
        ConcatenatedMatrix(matrices),
        first.samples.filter(shared).with_columns(sex=pl.coalesce(sexes)),
        pl.concat([part.variants for part in parts], rechunk=True),
        ploidy,
        tuple(notes),
        max(part.default_min_frequency for part in parts),
    )


def _places(first: Genotypes, part: Genotypes, first_path: Path, path: Path) -> IntArray:
    """Where each of the first file's samples is in another, or -1."""
    ours, theirs = shared_keys(first.samples, part.samples)
    if ours.equals(theirs):
        return np.arange(len(ours))
    for keys, source in ((ours, first_path), (theirs, path)):
        if keys.is_duplicated().any():
            raise InputError(
                f'{source} has the sample "{preview(keys.filter(keys.is_duplicated())[:1])}" more than once, so the '
                "files can't be joined. Make the IDs unique."
            )
    return locate(ours, theirs)


def _at_ploidy(part: Genotypes, ploidy: int | None) -> Matrix:
    """Code a file's calls as those of the same ploidy are coded inside one file: a haploid call as 0 or 2."""
    if ploidy is None or part.ploidy in (None, ploidy):
        return part.matrix
    # A table that happens to hold no 2 is not haploid.
    if not part.default_min_frequency:
        return part.matrix
    store = Store(part.matrix.shape[0], "dosages")
    for block in blocks_of(part.matrix):
        store.add(block * (2 / (part.ploidy or 2)))
    return store.finish(ploidy)
