import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from sslcore.algebra.kernels._dense import DenseMatrix
from sslcore.algebra.kernels._sparse import BandedMatrix, SparseMatrix
from sslcore.algebra.kernels.functions import Custom, Polynomial, Rbf, linear_gram, precomputed_gram
from sslcore.algebra.kernels.moments import moments_of
from sslcore.base import blocks
from tests.reference import kernels as reference

DTYPES = [np.float32, np.float64]
FORMS = {
    "dense": lambda X: X + 1,
    "fortran": lambda X: np.asfortranarray(X + 1),
    "mostly zero": lambda X: X,
    "csr": sp.csr_array,
}


def rows(n, d, dtype=np.float64, seed=0):
    """Mostly zeros, with an empty row and an empty column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.15)
    X[n // 2] = X[:, 0] = 0
    return X.astype(dtype)


def whole(gram):
    return gram.matrix.combine_rows(np.eye(gram.matrix.n_rows)) * gram.unit


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("n", "d"), [(3, 2), (601, 37), (70, 1100)])
def test_gram_matrices_equal_the_reference(n, d, form, dtype):
    X = FORMS[form](rows(n, d, dtype))
    assert_allclose(whole(Rbf(2 / d).gram(X)), reference.rbf(X, X, 2 / d), atol=5e-6)
    expected = reference.poly(X, X, 1 / d, 3, 0.5)
    assert_allclose(whole(Polynomial(1 / d, 3, 0.5).gram(X)), expected, rtol=2e-5, atol=1e-6)
    centring = np.eye(n) - 1 / n
    expected = centring @ reference.poly(X, X, 1, 1, 0) @ centring
    assert_allclose(centring @ whole(linear_gram(X)) @ centring, expected, atol=1e-6 * d)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@pytest.mark.parametrize("query_form", ["dense", "csr"])
@pytest.mark.parametrize("form", FORMS)
def test_expansions_equal_the_reference(form, query_form, dtype, tolerance, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 9000)
    basis, X = FORMS[form](rows(530, 30, dtype)), FORMS[query_form](rows(700, 30, dtype, seed=1))
    coef = rows(3, 530, seed=2)
    for kernel, K in [
        (Rbf(0.05), reference.rbf(basis, X, 0.05)),
        (Polynomial(0.03, 2, 1), reference.poly(basis, X, 0.03, 2, 1)),
        (Custom(lambda A, B: reference.rbf(A, B, 0.2)), reference.rbf(basis, X, 0.2)),
    ]:
        assert_allclose(kernel.expand(coef, basis, X), coef @ K, atol=tolerance)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_vector_exp_is_good_to_a_few_ulps_and_then_zero(dtype):
    # With gamma = ½ and one basis row at 0, the exponent x² / 2 of these x is exact.
    x = (np.arange(2**12) / 2**8).astype(dtype)
    exponent = x.astype(np.float64) ** 2 / 2
    got = Rbf(0.5).expand(np.ones((1, 1)), np.zeros((1, 1), dtype), x[:, None])[0]
    assert_allclose(got, np.exp(-exponent) * (exponent < 60), rtol=3 * np.finfo(dtype).eps)


@pytest.mark.parametrize("form", ["dense", "csr"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_sums_over_one_triangle_equal_the_product_on_any_number_of_threads(form, dtype):
    X, weights = FORMS[form](rows(1300, 12, dtype)), rows(1, 1300)[0] + np.sin(np.arange(1300))
    results = []
    for n_threads in (1, 3):
        with threadpool_limits({"openmp": n_threads, "blas": 1}):
            results.append(Rbf(30.0).gram(X).matrix.symmetric_product(weights))
    assert_array_equal(*results)
    assert_allclose(results[0], reference.rbf(X, X, 30.0) @ weights, atol=2e-3)


def test_mostly_zero_rows_take_the_sparse_loop_unless_they_need_centring():
    X = rows(100, 40)
    assert isinstance(Rbf(0.1).gram(X).matrix, SparseMatrix)
    X[:, 3] += 1e6
    gram = Rbf(0.1).gram(X)
    assert isinstance(gram.matrix, DenseMatrix)
    assert_allclose(whole(gram), reference.rbf(X, X, 0.1), atol=2e-6)


def test_float64_is_narrowed_only_where_that_costs_no_accuracy(monkeypatch):
    X = rows(100, 5) + 1
    assert Rbf(1.0).gram(X).matrix.wide
    monkeypatch.setattr("sslcore.algebra.kernels.packing.NARROW_ABOVE", 0)
    for narrowed in (X, X - 1, sp.csr_array(X)):
        gram = Rbf(1.0).gram(narrowed)
        assert not gram.matrix.wide
        assert_allclose(whole(gram), reference.rbf(X, X, 1.0), atol=1e-5)
    X[:50] += 1e3
    gram = Rbf(1.0).gram(X)
    assert gram.matrix.wide
    assert_allclose(whole(gram), reference.rbf(X, X, 1.0), atol=1e-8)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("n_basis", [1, 17, 33, 64, 65, 598])
def test_banded_products_equal_the_reference_whichever_rows_are_in_the_panel(
    n_basis, dtype, tolerance
):
    rng = np.random.default_rng(0)
    X = (rng.random((601, 300)) * (rng.random((601, 300)) < rng.random((601, 1)) / 3)).astype(dtype)
    X[5], X[6, :128] = 0, 0
    S, kernel = sp.csr_array(X), Polynomial(1.0, 1, 0.0)
    assert isinstance(kernel.gram(S).matrix, BandedMatrix)
    expected = X[:n_basis].astype(float) @ X.T.astype(float)
    assert_allclose(kernel.values(S[:n_basis], S), expected, rtol=tolerance)


def test_features_past_32_bits_cost_no_memory():
    basis, X = rows(40, 20), rows(30, 20, seed=1)
    basis[:, 5:9] = 0  # features that only the queries have

    def spread_out(A):
        A = sp.csr_array(A)
        return sp.csr_array(
            (A.data, A.indices.astype(np.int64) << 35, A.indptr), (len(A.indptr) - 1, 1 << 40)
        )

    assert_allclose(whole(Rbf(0.1).gram(spread_out(basis))), reference.rbf(basis, basis, 0.1), 1e-5)
    got = Rbf(0.1).expand(np.eye(40), spread_out(basis), spread_out(X))
    assert_allclose(got, reference.rbf(basis, X, 0.1))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(300, 130), (4, 900)])
def test_moments_equal_numpys(form, shape):
    X = FORMS[form](rows(*shape))
    moments, values = moments_of(X), reference.dense(X)
    assert moments.spread == pytest.approx(values.var(axis=0).sum())
    assert moments.entry_variance == pytest.approx(values.var())
    assert moments.density == pytest.approx(np.mean(values != 0))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_precomputed_matrix_comes_back(form):
    K = 7 * reference.rbf(rows(600, 5), rows(600, 5), 1.0)
    assert_allclose(whole(precomputed_gram(form(K))), K)
