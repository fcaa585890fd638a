import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from locuswise import InputError
from locuswise.io import as_study
from locuswise.matrix import PackedMatrix

IDS = list("abcdefgh")
X = np.random.default_rng(0).integers(0, 3, (8, 5))
Y = np.arange(8) + 0.5
LABELLED = pd.DataFrame(X, IDS, list("vwxyz"))


@pytest.mark.parametrize(
    "variables",
    [
        X,
        X.tolist(),
        LABELLED,
        LABELLED.astype("Int8"),
        pl.DataFrame(X),
        scipy.sparse.csr_array(X),
        scipy.sparse.coo_matrix(X),
    ],
)
def test_any_container_gives_the_same_study(variables):
    study = as_study(variables, Y)
    assert_array_equal(study.genotypes.matrix.values(slice(None)), X.T)
    assert_array_equal(study.traits[0].values, Y)
    assert (study.genotypes.ploidy, study.min_frequency) == (2, 0)


def test_only_calls_are_genotypes():
    assert [as_study(values, Y).genotypes.ploidy for values in (X > 0, X, X + 1, X / 2)] == [1, 2, None, None]
    assert isinstance(as_study(np.where(X == 1, np.nan, X), Y).genotypes.matrix, PackedMatrix)


@pytest.mark.parametrize(
    "y",
    [
        pd.Series(Y, IDS, name="y")[::-1],
        pd.DataFrame({"y": Y, "line": IDS})[::-1],
        pl.DataFrame({"line": IDS, "y": Y}).reverse(),
        {"IID": [*IDS[::-1], "stranger"], "y": [*Y[::-1], 99]},
    ],
)
@pytest.mark.parametrize("variables", [LABELLED, pl.DataFrame(X).insert_column(0, pl.Series("id", IDS))])
def test_labelled_inputs_are_joined_on_their_labels(variables, y):
    sex = pd.Series(list("FFFMMFMM"), IDS, name="sex").sample(frac=1, random_state=0)
    study = as_study(variables, y, covariates=sex)
    assert [trait.name for trait in study.traits] == ["y"]
    assert_array_equal(study.traits[0].values, Y)
    assert_array_equal(study.covariates[:, 1], [0, 0, 0, 1, 1, 0, 1, 1])


def test_numeric_labels_are_joined_too():
    variables = pd.DataFrame(X, index=np.arange(101, 109))
    assert_array_equal(as_study(variables, pd.Series(Y, variables.index)[::-1]).traits[0].values, Y)


def test_row_numbers_are_labels_between_pandas_objects():
    assert_array_equal(as_study(pd.DataFrame(X), pd.Series(Y)[:0:-1]).traits[0].values, [np.nan, *Y[1:]])
    assert_array_equal(as_study(pd.DataFrame(X)[::-1], pd.Series(Y)).traits[0].values, Y[::-1])


def test_ids_that_are_whole_numbers_label_rows_wherever_they_stand():
    ids = np.arange(101, 109)
    for variables in (
        pl.DataFrame(X).insert_column(0, pl.Series("IID", ids)),
        pd.DataFrame(X).set_axis(pd.Index(ids, name="n")),
    ):
        assert_array_equal(as_study(variables, pd.Series(Y, ids)[::-1]).traits[0].values, Y)
        assert as_study(variables, Y).genotypes.matrix.shape == X.shape


def test_labelled_traits_and_covariates_are_joined_beside_a_plain_array():
    study = as_study(
        X, pl.DataFrame({"line": IDS, "y": Y}), covariates=pl.DataFrame({"line": IDS, "c": Y**2}).reverse()
    )
    assert_array_equal(study.covariates[:, 1], Y**2)


def test_minus_nine_is_a_code_in_arrays_too():
    study = as_study(np.where(X == 1, -9, X), [-9, 1, 2, 1, 2, 2, 1, 1])
    assert_array_equal(np.isnan(study.genotypes.matrix.values(slice(None))), X.T == 1)
    assert_array_equal(study.traits[0].values, [np.nan, 0, 1, 0, 1, 1, 0, 0])


def test_row_numbers_left_from_a_shuffle_are_not_labels_beside_an_array():
    assert_array_equal(as_study(X, pd.Series(Y)[::-1]).traits[0].values, Y[::-1])


@pytest.mark.parametrize(
    ("variables", "y", "message"),
    [
        (X, Y[:5], "5 rows, but X has 8"),
        (X[0], Y, "shape"),
        (X.astype(str).astype(object) + "x", Y, "only numbers"),
        (np.where(X == 1, np.inf, X), Y, "infinite"),
        (X, np.r_[np.inf, Y[1:]], "infinite"),
        (LABELLED, pd.Series(Y, list("ABCDEFGH")), "none of the 8"),
        (LABELLED, pl.DataFrame({"line": list("ABCDEFGH"), "y": Y}), "none of the 8"),
        (LABELLED, pd.Series(Y, list("aacdefgh")), "twice"),
    ],
)
def test_bad_arrays_are_refused(variables, y, message):
    with pytest.raises(InputError, match=message):
        as_study(variables, y)
