"""Files in, files out."""

from locuswise.io.arrays import as_genotypes, as_study
from locuswise.io.genotypes import read_genotypes
from locuswise.io.plink import write_plink
from locuswise.io.results import file_stems, read_result, write_table
from locuswise.io.study_files import read_study

__all__ = [
    "as_genotypes",
    "as_study",
    "file_stems",
    "read_genotypes",
    "read_result",
    "read_study",
    "write_plink",
    "write_table",
]
