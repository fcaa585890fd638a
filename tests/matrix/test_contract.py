"""One contract for every storage, against plain NumPy."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csc_array

from locuswise.matrix import DenseMatrix, Matrix, PackedMatrix, packed, simd
from locuswise.matrix.concatenated import ConcatenatedMatrix
from locuswise.matrix.dosage import DosageMatrix, quantise
from locuswise.matrix.sparse import SparseMatrix
from locuswise.parallel import using_threads


def packed_matrix(calls):
    return PackedMatrix(packed.pack(calls.T), len(calls)), calls


def haploid_matrix(calls):
    presence = np.minimum(calls, 1)
    return PackedMatrix(packed.pack(2 * presence.T), len(calls), haploid=True), presence


STORAGES = {
    "dense": lambda calls: (DenseMatrix(calls * 1.5 + 100), calls * 1.5 + 100),
    "packed": packed_matrix,
    "packed, portable": packed_matrix,
    "haploid": haploid_matrix,
    "dosage": lambda calls: (DosageMatrix(quantise(calls.T * 0.75)), calls * 0.75),
    "sparse": lambda calls: (SparseMatrix(csc_array(calls * 1.5)), calls * 1.5),
    "concatenated": lambda calls: (ConcatenatedMatrix([DenseMatrix(part) for part in np.hsplit(calls, [2, 3])]), calls),
}


def random_calls(n, p, missing=0.03):
    rng = np.random.default_rng(n)
    calls = rng.binomial(2, rng.uniform(0.01, 0.99, p), (n, p)).astype(float)
    calls[rng.random((n, p)) < missing] = np.nan
    calls[:, 1], calls[:, 2] = 2, np.nan
    return calls


@pytest.fixture(params=STORAGES)
def storage(request, monkeypatch):
    if "portable" in request.param:
        monkeypatch.setattr(packed, "simd", SimpleNamespace(VNNI=False, AVX2=False))
    return STORAGES[request.param]


@pytest.fixture(params=[(5, 7), (203, 331)], ids=str)
def shape(request):
    return request.param


@pytest.fixture(params=["whole", "subset"])
def case(request, storage, shape):
    """A matrix, its values, and its centred values."""
    matrix, values = storage(random_calls(*shape))
    if request.param == "subset":
        rng = np.random.default_rng(0)
        rows, columns = rng.permutation(shape[0])[: shape[0] * 4 // 5], rng.permutation(shape[1])[1:]
        matrix, values = matrix.take(rows=rows).take(columns=columns), values[np.ix_(rows, columns)]
    return matrix, values, centre(values)


def centre(values):
    return np.nan_to_num(values - np.ma.masked_invalid(values).mean(axis=0).filled(0))


def test_values_and_moments(case):
    matrix, values, centred = case
    assert isinstance(matrix, Matrix)
    assert matrix.shape == values.shape
    np.testing.assert_allclose(matrix.values(slice(None)), values.T, atol=1e-4)
    np.testing.assert_allclose(matrix.centred(np.array([3, 0]), np.float32), centred.T[[3, 0]], atol=1e-6)
    np.testing.assert_array_equal(matrix.moments.observed, np.isfinite(values).sum(axis=0))
    np.testing.assert_allclose(matrix.moments.mean, np.ma.masked_invalid(values).mean(axis=0).filled(0))
    np.testing.assert_allclose(matrix.moments.sum_squares, (centred**2).sum(axis=0), atol=1e-20)


@pytest.mark.parametrize("width", [1, 5, 11, 13, 30])
def test_products(case, width):
    matrix, _, centred = case
    rng = np.random.default_rng(width)
    right, effects = rng.normal(size=(matrix.shape[0], width)), rng.normal(size=(matrix.shape[1], width))
    np.testing.assert_allclose(matrix.crossprod(right), centred.T @ right, atol=1e-6)
    np.testing.assert_allclose(matrix.weighted_squares(right), (centred**2).T @ right, atol=1e-6)
    np.testing.assert_allclose(matrix.product(effects), centred @ effects, atol=1e-6)


@pytest.mark.parametrize("width", [3, 13, 24, 30])
def test_rough_products(case, width):
    matrix, _, centred = case
    rng = np.random.default_rng(width)
    right, effects = rng.normal(size=(matrix.shape[0], width)), rng.normal(size=(matrix.shape[1], width))
    pairs = (
        (matrix.crossprod(right, rough=True), centred.T @ right),
        (matrix.product(effects, rough=True), centred @ effects),
    )
    for found, expected in pairs:
        assert np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 2e-3)])
def test_gram(case, dtype, tolerance):
    matrix, _, centred = case
    weights = np.random.default_rng(0).lognormal(size=matrix.shape[1])
    weights[0] = 0
    expected = centred * weights @ centred.T
    gram = matrix.gram(weights, dtype)
    assert gram.dtype == dtype
    np.testing.assert_allclose(gram, expected, atol=tolerance * expected.max())


def test_many_samples_at_any_number_of_threads(storage):
    matrix, values = storage(random_calls(13_001, 70))
    right, units = np.random.default_rng(0).normal(size=(13_001, 3)), [1e-200, 1, 1e200]
    for threads in (1, 3):
        with using_threads(threads):
            np.testing.assert_allclose(matrix.crossprod(right * units) / units, centre(values).T @ right, atol=1e-5)


def test_combination_of_many_variants(storage):
    matrix, values = storage(random_calls(301, 2_051))
    effects = np.random.default_rng(0).normal(size=(2_051, 2))
    with using_threads(3):
        np.testing.assert_allclose(matrix.product(effects), centre(values) @ effects, atol=1e-5)


def test_a_sparse_matrix_with_no_gaps_stays_sparse():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 900)) * (rng.random((300, 900)) < 0.01)
    values[:, 0], rows, weights = 0.1, rng.permutation(300)[:250], rng.random(900)
    matrix, centred = SparseMatrix(csc_array(values)).take(rows=rows), centre(values[rows])
    assert matrix.moments.sum_squares[0] == 0
    np.testing.assert_allclose(matrix.gram(weights), centred * weights @ centred.T, atol=1e-12)
    np.testing.assert_allclose(matrix.product(weights[:, None]), centred @ weights[:, None], atol=1e-12)
    np.testing.assert_allclose(matrix.crossprod(rows[:, None] / 9), centred.T @ rows[:, None] / 9, atol=1e-10)


def test_gram_of_many_variants(storage):
    matrix, values = storage(random_calls(50, 9_001, missing=0))
    expected = centre(values) @ centre(values).T
    np.testing.assert_allclose(matrix.gram(np.ones(9_001), np.float32), expected, atol=1e-5 * expected.max())


@pytest.mark.skipif(not simd.VNNI, reason="the other tests already use this CPU's best kernels")
def test_kernels_compiled_for_avx2_alone():
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+popcnt"}
    command = [
        sys.executable,
        "-m",
        "pytest",
        __file__,
        "-q",
        "-p",
        "no:cacheprovider",
        "-k",
        "packed and not portable",
    ]
    run = subprocess.run(command, env=os.environ | older, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
