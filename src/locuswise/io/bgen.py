"""BGEN, through the bgen package."""

from functools import cache
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import InputError
from locuswise.io.labels import sample_labels
from locuswise.io.plink import companion, listed_in
from locuswise.io.store import Collector
from locuswise.io.table import read_table
from locuswise.io.text import import_extra, reading
from locuswise.study import Genotypes


def read_bgen(path: Path, sample: Path | None) -> Genotypes:
    """Count every allele but the first, by its expected number of copies."""
    library = import_extra("bgen", "bgen", path)
    errors = ValueError, RuntimeError, IndexError, OverflowError
    with reading(path, "a BGEN file", *errors), library.BgenReader(path.absolute(), delay_parsing=True) as file:
        samples = _samples(file, path, sample)
        sites, ploidy = Collector(path, len(samples)), 1
        for site in file:
            other, *counted = site.alleles
            name = site.rsid if site.rsid not in ("", ".") else site.varid or "."
            rows = sites.site(name, site.chrom or None, site.pos, other, counted)
            ploidies = site.ploidy
            largest = int(ploidies.max())
            simple = len(counted) == 1 and largest == 2 == ploidies.min()
            rows[:] = site.alt_dosage if simple else _dosages(site, ploidies)
            np.clip(rows, 0, 2, out=rows)
            ploidy = max(ploidy, largest)
    matrix, variants = sites.finish(ploidy)
    return Genotypes(matrix, samples, variants, ploidy)


def _samples(file: Any, path: Path, sample: Path | None) -> pl.DataFrame:
    given, sample = sample is not None, sample or companion(path, ".sample")
    if not given and not sample.exists():
        if not file.header.has_sample_ids:
            raise InputError(f"{path} holds no sample IDs, and there is no {sample.name}. Give its file with --sample.")
        return sample_labels(path, file.samples)
    table = read_table(sample, plain=True)
    if not len(table) or table.cells[0] != "0" or len(table) - 1 != file.header.nsamples:
        raise InputError(
            f"{sample} must have a header, a row of column types that starts with 0, and a row for each of the "
            f"{file.header.nsamples:,} samples in {path.name}; it has {len(table) + 1:,} rows in all. "
            "Give the right file with --sample."
        )
    return listed_in(table.take(np.arange(1, len(table))))


def _dosages(site: Any, ploidies: IntArray) -> FloatArray:
    """Twice the expected share of each allele but the first, for any ploidy and number of alleles."""
    probabilities, alleles = site.probabilities, len(site.alleles)
    dosages = np.full((len(ploidies), alleles), np.nan)
    for ploidy in map(int, np.unique(ploidies[ploidies > 0])):
        copies = np.tile(np.eye(alleles), (ploidy, 1)) if site.is_phased else _copies(ploidy, alleles)
        dosages[ploidies == ploidy] = probabilities[ploidies == ploidy, : len(copies)] @ copies * (2 / ploidy)
    return dosages.T[1:]


@cache
def _copies(ploidy: int, alleles: int) -> IntArray:
    """The copies of each allele in each unphased genotype, in the format's colexicographic order."""
    genotypes = sorted(combinations_with_replacement(range(alleles), ploidy), key=lambda genotype: genotype[::-1])
    return np.array([np.bincount(genotype, minlength=alleles) for genotype in genotypes])
