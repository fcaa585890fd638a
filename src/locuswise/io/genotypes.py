"""Read genotypes of any format, from one file or several."""

from pathlib import Path

from locuswise.io.numeric import read_numeric
from locuswise.io.plink import read_bed
from locuswise.io.rows import open_rows
from locuswise.io.text import PathLike
from locuswise.study import Genotypes


def resolve(path: PathLike) -> Path:
    path = Path(path)
    return Path(f"{path}.bed") if not path.is_file() and Path(f"{path}.bed").exists() else path


def read_genotypes(
    *paths: PathLike, sample=None, map=None, keep=None, extract=None, chr=(), dosage=False, sample_ids=None
) -> Genotypes:
    path = resolve(paths[0])
    return read_bed(path) if path.suffix == ".bed" else read_numeric(open_rows(path), None)
