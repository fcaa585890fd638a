"""Read genotypes of any format, from one file or several."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from locuswise.errors import InputError
from locuswise.io.bgen import read_bgen
from locuswise.io.combine import combine
from locuswise.io.converted import read_npy, with_labels
from locuswise.io.hapmap import is_hapmap, read_hapmap
from locuswise.io.kmers import is_kmer_line, read_kmers
from locuswise.io.maps import place, select
from locuswise.io.numeric import read_numeric, read_parquet
from locuswise.io.pgen import read_pgen
from locuswise.io.plink import companion, read_bed
from locuswise.io.rows import WORKBOOKS, open_rows
from locuswise.io.samples import listed_samples
from locuswise.io.table import Table, read_table
from locuswise.io.text import PathLike, as_list, lines, suffix
from locuswise.io.vcf import read_vcf
from locuswise.progress import stage
from locuswise.study import Genotypes, Note


class Hints(NamedTuple):
    """The options of `read_genotypes` that a format may need."""

    sample: Path | None
    dosage: bool
    sample_ids: pl.Series | None


# By extension, or by a name in `_FIRST_LINES`. Any other file is a table.
FORMATS: dict[str, Callable[[Path, Hints], Genotypes]] = {
    ".bed": lambda path, hints: with_labels(path, read_bed(path)),
    ".pgen": lambda path, hints: read_pgen(path),
    ".bgen": lambda path, hints: read_bgen(path, hints.sample),
    **dict.fromkeys((".vcf", ".bcf"), lambda path, hints: read_vcf(path, dosage=hints.dosage)),
    ".npy": lambda path, hints: read_npy(path),
    ".parquet": lambda path, hints: read_parquet(path, hints.sample_ids),
    "k-mers": lambda path, hints: read_kmers(path),
}
_FIRST_LINES: dict[str, Callable[[str], bool]] = {
    ".vcf": lambda line: line.startswith("##fileformat=VCF"),
    "k-mers": is_kmer_line,
}
_DATA_OF = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".psam": ".pgen"}
_UNREAD = {".ped": "plink2 --pedmap", ".tped": "plink2 --tfile", ".gen": "plink2 --gen"}


def read_genotypes(
    *paths: PathLike,
    sample: PathLike | None = None,
    map: PathLike | None = None,
    keep: PathLike | None = None,
    extract: PathLike | None = None,
    chr: str | Sequence[str] | None = None,
    dosage: bool = False,
    sample_ids: pl.Series | None = None,
) -> Genotypes:
    """Read one file, or several with different variants of the same samples.

    `sample` is a BGEN file's list of samples, and `map` places the variants. `keep` lists samples, and `extract` and
    `chr` choose variants. `dosage` prefers a VCF's DS to its GT. `sample_ids` show which way a table lies.
    """
    files = [resolve(path) for path in paths]
    if not files:
        raise InputError("no genotypes were given. Name at least one file.")
    if (most := Counter(file.resolve() for file in files).most_common(1)[0])[1] > 1:
        raise InputError(f"{most[0]} is given twice. Name each data set once.")
    if sample is not None and all(suffix(file) != ".bgen" for file in files):
        raise InputError(
            "--sample lists the samples of a BGEN file, and none was given. To choose samples, use --keep."
        )
    kept = None if keep is None else read_table(Path(keep))
    if sample_ids is None and kept is not None:
        sample_ids = kept.cells
    parts = []
    with stage("Reading genotypes", len(files)) as advance:
        for file in files:
            parts.append(_read(file, Hints(None if sample is None else Path(sample), dosage, sample_ids)))
            advance()
    genotypes = combine(parts, files)
    if kept is not None:
        genotypes = _keep(genotypes, kept, files[0].name)
    if map is not None:
        genotypes = place(genotypes, Path(map))
    if extract is not None or as_list(chr):
        genotypes = select(genotypes, None if extract is None else Path(extract), as_list(chr))
    return genotypes


def resolve(path: PathLike) -> Path:
    """The file that holds the genotypes, from its own name, its prefix or the name of a companion."""
    path = Path(path)
    if path.is_file():
        return companion(path, _DATA_OF[suffix(path)]) if path.suffix.lower() in _DATA_OF else path
    candidates = (Path(f"{path}{extension}") for extension in (".bed", ".pgen", ".bgen", ".npy"))
    return next((candidate for candidate in candidates if candidate.is_file()), path)


def _read(path: Path, hints: Hints) -> Genotypes:
    if (extension := suffix(path)) in FORMATS:
        return FORMATS[extension](path, hints)
    if extension in _UNREAD:
        raise InputError(
            f"{path} is in a format that is not read. Convert it with {_UNREAD[extension]} and --make-pgen."
        )
    if extension not in WORKBOOKS:
        if path.exists() and not path.is_file() and not path.is_dir():
            raise InputError(f"{path} is a pipe or a device, whose format can't be told. Save it to a file first.")
        with closing(lines(path, "a genotype file with its usual extension")) as text:
            first = next((line for line in text if line.strip()), "")
        if told := next((name for name, matches in _FIRST_LINES.items() if matches(first)), None):
            return FORMATS[told](path, hints)
    rows = open_rows(path)
    return read_hapmap(rows) if is_hapmap(rows.header) else read_numeric(rows, hints.sample_ids)


def _keep(genotypes: Genotypes, table: Table, source: str) -> Genotypes:
    rows, absent = listed_samples(table, genotypes.samples, source)
    counts = {
        "genotyped samples are left out by --keep": len(genotypes.samples) - len(rows),
        f"samples in {table.source} have no genotypes": absent,
    }
    notes = [Note("samples", f"{count:,} {what}", count) for what, count in counts.items() if count]
    return replace(
        genotypes,
        matrix=genotypes.matrix.take(rows=rows),
        samples=genotypes.samples[rows],
        notes=(*genotypes.notes, *notes),
    )
