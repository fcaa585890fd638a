import numpy as np
import pytest

from locuswise.stats.linear import orthonormal_basis


@pytest.mark.parametrize("n", [50, 3000])
@pytest.mark.parametrize("apart", [1, 1e-3, 1e-7, 0])
def test_the_basis_is_orthonormal_and_spans_the_columns_in_turn(n, apart):
    x, z, other = np.random.default_rng(0).normal(size=(3, n))
    design = np.column_stack([np.ones(n), 1e6 * x, x + apart * z, np.zeros(n), other])
    basis = orthonormal_basis(design)
    expected = np.linalg.qr(np.column_stack([np.ones(n), x, *[z] * bool(apart), other]))[0]
    np.testing.assert_allclose(basis.T @ basis, np.eye(expected.shape[1]), atol=1e-13)
    np.testing.assert_allclose(np.abs(basis), np.abs(expected), atol=1e-7)
