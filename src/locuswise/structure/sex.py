"""Each sample's sex, which tests on the sex chromosomes must not mistake for an effect."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix import Matrix
from locuswise.parallel import slices
from locuswise.study import Genotypes, Study

UNKNOWN, MALE, FEMALE = 0, 1, 2

_VARIANTS_READ = 4000
_MOST_UNCLEAR = 0.02
_FEWEST_EXPECTED = 12  # heterozygous calls, so that having almost none is no accident


def has_sex_covariate(study: Study) -> bool:
    """Whether a covariate, or an indicator made from one, is named sex or gender."""
    return any(name.lower().partition("=")[0] in ("sex", "gender") for name in study.covariate_names)


def _stated_sex(study: Study) -> IntArray:
    """From the sample file, or else from a covariate whose level says which sex it marks."""
    stated = study.genotypes.samples["sex"].fill_null(UNKNOWN).to_numpy()
    for name, values in zip(study.covariate_names, study.covariates.T, strict=True):
        if match := re.fullmatch(r"(?:sex|gender)=(?:(m|male)|f|female)", name.lower()):
            coded = np.where((values == 1) == bool(match[1]), MALE, FEMALE)
            return np.where((stated == UNKNOWN) & (study.covariates[:, 0] == 1), coded, stated)
    return stated


def sample_sex(study: Study, columns: Mapping[Any, IntArray]) -> IntArray:
    """As it is stated, and from the `columns` of X or Z where that is silent."""
    genotypes, stated = study.genotypes, _stated_sex(study)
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
    sex = np.select([on_x < 0.1 * expected, on_x > 0.3 * expected], [MALE, FEMALE], UNKNOWN)
    # With no gap between the sexes, as after imputing X as an autosome, the clear-looking cases are wrong too.
    trusted = np.mean(sex == UNKNOWN) <= _MOST_UNCLEAR
    return np.where(trusted & (expected >= _FEWEST_EXPECTED), sex, UNKNOWN)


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
