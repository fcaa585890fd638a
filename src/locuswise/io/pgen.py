"""PLINK 2 files (.pgen, .pvar and .psam), through pgenlib."""

import os
from pathlib import Path

import numpy as np

from locuswise.io.plink import companion, listed_in, read_fam
from locuswise.io.store import Collector
from locuswise.io.text import import_extra, reading
from locuswise.study import Genotypes


def read_pgen(path: Path) -> Genotypes:
    """Count each ALT allele, by its dosage where there is one."""
    library = import_extra("pgenlib", "pgen", path)
    samples = listed_in(read_fam(companion(path, ".psam", ".fam")))
    pvar_path = companion(path, ".pvar", ".pvar.zst", ".bim")
    with reading(pvar_path, "a .pvar file", RuntimeError):
        pvar = library.PvarReader(os.fsencode(pvar_path))
    sites = Collector(path, len(samples))
    kind = f"a .pgen file with the {len(samples):,} samples of its .psam and the variants of its .pvar"
    with (
        pvar,
        reading(path, kind, RuntimeError),
        library.PgenReader(os.fsencode(path), len(samples), pvar=pvar) as file,
    ):
        calls = np.empty(len(samples), np.int8)
        for at in range(pvar.get_variant_ct()):
            other, *counted = (pvar.get_allele_code(at, allele).decode() for allele in range(pvar.get_allele_ct(at)))
            name, chromosome = pvar.get_variant_id(at).decode(), pvar.get_variant_chrom(at).decode()
            rows = sites.site(name, chromosome, pvar.get_variant_pos(at), other, counted)
            if len(rows) == 1:
                file.read_dosages(at, rows[0])
            else:  # the format has no dosages at such sites
                for allele, row in enumerate(rows, 1):
                    file.read(at, calls, allele)
                    row[:] = calls
            np.copyto(rows, np.nan, where=rows < 0)
    matrix, variants = sites.finish(2)
    return Genotypes(matrix, samples, variants, 2)
