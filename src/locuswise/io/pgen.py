"""PLINK 2 files (.pgen, .pvar and .psam), through pgenlib."""

import os
from contextlib import ExitStack
from functools import cache
from itertools import repeat
from pathlib import Path
from threading import get_ident
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from locuswise.arrays import IntArray
from locuswise.io import kernels
from locuswise.io.labels import variant_labels
from locuswise.io.limits import check_limit
from locuswise.io.plink import companion, listed_in, read_fam
from locuswise.io.store import Store, block_size
from locuswise.io.text import import_extra, reading
from locuswise.parallel import slices
from locuswise.study import Genotypes


def read_pgen(path: Path) -> Genotypes:
    """Count each ALT allele, by its dosage where there is one."""
    library = import_extra("pgenlib", "pgen", path)
    samples = listed_in(read_fam(companion(path, ".psam", ".fam")))
    pvar_path = companion(path, ".pvar", ".pvar.zst", ".bim")
    with reading(pvar_path, "a .pvar file", RuntimeError):
        pvar = library.PvarReader(os.fsencode(pvar_path))
    kind = f"a .pgen file with the {len(samples):,} samples of its .psam and the variants of its .pvar"
    with pvar, reading(path, kind, RuntimeError), ExitStack() as cleanup:
        counts, store = np.diff(pvar.get_allele_idx_offsets()).astype(int) - 1, Store(len(samples), "dosages")
        check_limit("variants", int(counts.sum()), path)
        calls_only = _has_calls_only(path)

        @cache
        def file_of(thread: int) -> Any:
            return cleanup.enter_context(library.PgenReader(os.fsencode(path), len(samples), pvar=pvar))

        def read(sites: slice) -> NDArray[Any]:
            return _values(file_of(get_ident()), sites, counts[sites], calls_only)

        store.extend(read, slices(len(counts), block_size(len(samples) // (4 if calls_only else 1))))
        return Genotypes(store.finish(), samples, variant_labels(path, _labels(pvar, counts)), 2)


def _has_calls_only(path: Path) -> bool:
    """Records have one fixed type, or a type of four bits, which has no room to mark dosages."""
    with path.open("rb") as file:
        header = file.read(12).ljust(12, b"\xff")
    return header[2] in (0x01, 0x02) or (header[2] in (0x10, 0x11) and header[11] & 15 < 4)


def _values(file: Any, sites: slice, counts: IntArray, calls_only: bool) -> NDArray[Any]:
    """A row for each of the sites' ALT alleles."""
    shape = counts.sum(), file.get_raw_sample_ct()
    if calls_only and shape[0] == len(counts):
        file.read_range(sites.start, sites.stop, calls := np.empty(shape, np.int8))
        return calls.view(np.uint8)
    rows = np.empty(shape, np.float32)
    if len(rows) == len(counts):
        file.read_dosages_range(sites.start, sites.stop, rows)
    else:
        calls = np.empty(rows.shape[1], np.int8)
        for at, own in enumerate(np.split(rows, counts.cumsum()[:-1]), sites.start):
            if len(own) == 1:
                file.read_dosages(at, own[0])
                continue
            for allele, row in enumerate(own, 1):  # the format has no dosages at such sites
                file.read(at, calls, allele)
                row[:] = calls
    kernels.blank_negatives(rows.ravel())
    return rows


def _labels(pvar: Any, counts: IntArray) -> pl.DataFrame:
    parts = []
    for run in slices(len(counts), 1 << 16):
        own = counts[run]
        sites = np.repeat(np.arange(run.start, run.stop), own).tolist()
        alleles = (np.arange(own.sum()) - np.repeat(own.cumsum() - own, own) + 1).tolist()
        texts = {
            "variant": map(pvar.get_variant_id, sites),
            "chromosome": map(pvar.get_variant_chrom, sites),
            "effect_allele": map(pvar.get_allele_code, sites, alleles),
            "other_allele": map(pvar.get_allele_code, sites, repeat(0)),
        }
        columns = {name: pl.Series(b"\t".join(cells).decode().split("\t")) for name, cells in texts.items()}
        parts.append(
            pl.DataFrame(columns).with_columns(base_pair_location=pl.Series([*map(pvar.get_variant_pos, sites)]))
        )
    return pl.concat(parts, rechunk=True) if parts else pl.DataFrame()
