"""VCF and BCF, through cyvcf2."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from locuswise.errors import InputError
from locuswise.io import kernels
from locuswise.io.labels import sample_labels
from locuswise.io.store import Collector
from locuswise.io.text import import_extra, reading
from locuswise.parallel import thread_count
from locuswise.study import Genotypes, Note

_KIND = "a VCF or BCF file"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_FAILED = "failed FILTER"
_ROUNDING = 0.01  # how far a printed dosage may pass its range


def read_vcf(path: Path, *, dosage: bool) -> Genotypes:
    """Count each ALT allele: from GT, or from DS where there is no GT or `dosage` asks for it."""
    library = import_extra("cyvcf2", "vcf", path)
    library.cyvcf2.set_htslib_log_level(0)
    with reading(path, _KIND, Exception):  # cyvcf2 raises nothing narrower
        _check_end(path)
        # An absolute path is never taken for an address to fetch.
        file = library.VCF(str(path.absolute()), threads=min(thread_count(), 4) if thread_count() > 1 else None)
        names = file.samples
    samples, sites = sample_labels(path, names), Collector(path, len(names))
    ploidy = failed = with_dosages = 0
    try:
        for site in _sites(file, path):
            alternates, fields = site.ALT, site.FORMAT
            note = _FAILED if site.FILTER else None if "GT" in fields or "DS" in fields else "has neither GT nor DS"
            rows = sites.site(site.ID or ".", site.CHROM, site.POS, site.REF, alternates or ["."], note)
            if note:
                rows[:] = np.nan
                failed += len(rows)
                continue
            calls = site.genotype.array() if "GT" in fields else None
            if calls is not None:
                ploidy = max(ploidy, kernels.count_alleles(calls, rows))
                if not alternates:
                    rows[rows > 0] = np.nan
            if "DS" in fields and (dosage or calls is None):
                ploidy = max(ploidy, _fill_dosages(site, calls, rows, path))
                with_dosages += 1
    finally:
        file.close()
    ploidy = ploidy or 2
    matrix, variants = sites.finish(ploidy)
    if dosage and not with_dosages:
        raise InputError(f"--dosage asks for DS, which {path} does not have. Leave out --dosage to use its calls.")
    notes = [
        Note("variants", f"{failed:,} variants of {path.name} are skipped: they fail FILTER or have no calls", failed)
    ]
    return Genotypes(matrix, samples, variants, ploidy, tuple(notes[:failed]))


def _check_end(path: Path) -> None:
    """htslib only warns of a compressed file that stops between two blocks."""
    with path.open("rb") as file:
        start = file.read(len(_BGZF_END))
        if start[:4] == _BGZF_END[:4] and start[12:14] == b"BC":
            file.seek(max(0, path.stat().st_size - len(_BGZF_END)))
            if file.read() != _BGZF_END:
                raise EOFError("it lacks the mark that ends a bgzipped file")


def _sites(file: Any, path: Path) -> Iterator[Any]:
    count = 0
    try:
        for site in file:
            yield site
            count += 1
    except Exception as error:
        raise InputError(
            f"{path}, record {count + 1:,}: it can't be parsed. Check that the file is not truncated, and that the "
            "record has a valid field for each sample; bcftools view shows the details."
        ) from error


def _fill_dosages(site: Any, calls: NDArray[np.int16] | None, rows: NDArray[np.float32], path: Path) -> int:
    """Overwrite the calls in `rows` where there is a dosage, and return the largest ploidy."""
    dosages = site.format("DS")
    where = f"{path}, {site.CHROM}:{site.POS}"
    if dosages is None or dosages.dtype.kind not in "fi":
        raise InputError(f"{where}: DS is not numeric. Declare it in the header with Type=Float.")
    if dosages.dtype.kind == "i":
        dosages = np.where(dosages < -(2**30), np.nan, dosages)
    if dosages.shape[1] != len(rows) and not np.isnan(dosages).all():
        raise InputError(f"{where}: DS must have one value for each ALT allele. Split the site with bcftools norm -m-.")
    ploidies = np.full(len(dosages), 2)
    if calls is not None:
        ploidies = np.count_nonzero(calls[:, :-1] != -2, axis=1)
        # A lone full stop says nothing of the ploidy.
        unknown = (ploidies <= 1) & (calls[:, 0] < 0)
        ploidies[unknown] = ploidies[~unknown].max(initial=0) or 2
    shares = 2 * dosages.T / ploidies
    if (np.abs(shares - 1) > 1 + _ROUNDING).any():
        raise InputError(f"{where}: a DS lies outside 0 to the sample's ploidy, which is 2 unless GT shows another.")
    np.copyto(rows, np.clip(shares, 0, 2), where=True if calls is None else ~np.isnan(shares), casting="same_kind")
    return int(ploidies[~np.isnan(shares[0])].max(initial=0))
