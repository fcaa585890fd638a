"""Which variants can be tested in a set of samples."""

import numpy as np

from locuswise.arrays import ByteArray
from locuswise.matrix import Matrix
from locuswise.parallel import slices
from locuswise.study import Study

# A variant's status indexes this table. It is tested up to and including FIRTH.
NOTES = (
    None,
    "Firth estimate",
    "too many missing calls",
    "does not vary",
    "frequency below the filter",
    "explained by the covariates",
    "too few samples of known and fitting sex",
    "skipped by the reader",
)
TESTED, FIRTH, MISSING, CONSTANT, RARE, EXPLAINED, NO_SEX, SKIPPED = range(len(NOTES))


def filter_variants(matrix: Matrix, study: Study) -> ByteArray:
    """The status of each column of `matrix`, a view of the study's genotypes, in that view's samples."""
    status = np.zeros(matrix.shape[1], np.uint8)
    slack = 1e-12  # a variant exactly at a threshold stays
    for part in slices(len(status), 1 << 15):
        (observed, mean, sum_squares), own = matrix.moments.take(part), status[part]
        if study.min_frequency:
            frequency = mean / (study.genotypes.ploidy or 2)
            own[np.minimum(frequency, 1 - frequency) < study.min_frequency - slack] = RARE
        own[sum_squares <= 0] = CONSTANT
        own[1 - observed / max(matrix.shape[0], 1) > study.max_missing + slack] = MISSING
    return status
