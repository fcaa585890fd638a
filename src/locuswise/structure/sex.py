"""Each sample's sex, which tests on the sex chromosomes must not mistake for an effect."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix import Matrix
from locuswise.parallel import slices
from locuswise.study import Genotypes, Study

UNKNOWN, MALE, FEMALE = 0, 1, 2

_VARIANTS_READ = 4000
_FEWEST_EXPECTED = 12  # heterozygous calls, so that having almost none is no accident


def has_sex_covariate(study: Study) -> bool:
    """Whether a covariate, or an indicator made from one, is named sex or gender."""
    words = ("".join(c if c.isalpha() else " " for c in name).lower().split() for name in study.covariate_names)
    return any(word[:1] in (["sex"], ["gender"]) and "x" not in word for word in words)


def sample_sex(genotypes: Genotypes, columns: Mapping[Any, IntArray]) -> IntArray:
    """From the sample file, and from the `columns` of X or Z where that is silent."""
    stated = genotypes.samples["sex"].fill_null(UNKNOWN).to_numpy()
    if np.all(stated != UNKNOWN) or not {"X", "Z"} & columns.keys():
        return stated
    inferred = sex_from_heterozygosity(genotypes, columns["X" if "X" in columns else "Z"])
    if "X" not in columns:  # in birds, females have the single copy
        inferred = np.array([UNKNOWN, FEMALE, MALE])[inferred]
    return np.where(stated != UNKNOWN, stated, inferred)


def sex_from_heterozygosity(genotypes: Genotypes, x_columns: IntArray) -> IntArray:
    """MALE where X is all but free of heterozygous calls though the rest of the genome is not, as in inbred lines."""
    matrix = genotypes.matrix
    if genotypes.ploidy != 2:
        return np.full(matrix.shape[0], UNKNOWN)
    on_x, possible = _heterozygous(matrix, x_columns)
    elsewhere, possible_elsewhere = _heterozygous(matrix, np.delete(np.arange(matrix.shape[1]), x_columns))
    expected = possible * (elsewhere + 1) / (possible_elsewhere + 1)
    sex = np.select([on_x < 0.1 * expected, on_x > 0.25 * expected], [MALE, FEMALE], UNKNOWN)
    return np.where(expected >= _FEWEST_EXPECTED, sex, UNKNOWN)


def _heterozygous(matrix: Matrix, columns: IntArray) -> tuple[FloatArray, FloatArray]:
    """Each sample's heterozygous calls among some of `columns`, and their number under Hardy–Weinberg proportions."""
    columns = columns[:: -(-len(columns) // _VARIANTS_READ) or 1]
    mean = matrix.moments.mean
    found, expected = np.zeros((2, matrix.shape[0]))
    for part in slices(len(columns), 128):
        values = matrix.values(columns[part], np.float32)
        found += np.sum(np.abs(values - 1) < 0.5, axis=0)
        expected += (mean[columns[part]] * (1 - mean[columns[part]] / 2)) @ np.isfinite(values)
    return found, expected
