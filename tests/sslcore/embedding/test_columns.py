import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine
from sklearn.feature_extraction.text import TfidfTransformer

from sslcore.embedding.columns import AsGiven, Table, Words, scalings_for
from tests.problems import topics


def kinds(X):
    return [type(scaling) for scaling in scalings_for(X)]


def test_which_scaling_is_the_likeliest():
    counts = topics()[0]
    assert kinds(load_digits().data) == [AsGiven, Table]
    assert kinds(load_wine().data) == [Table, AsGiven]
    assert kinds(counts) == kinds(counts.toarray()) == [Words, AsGiven, Table]
    assert kinds(sp.csr_array(TfidfTransformer().fit_transform(counts))) == [AsGiven, Table]
    assert kinds(np.ones((5, 3))) == [AsGiven]


def test_words_are_scikit_learns_sublinear_tf_idf_even_if_unseen():
    counts = topics()[0]
    seen = sp.csr_array(counts[:300] * (np.arange(900) % 7 > 0))
    seen.eliminate_zeros()
    expected = TfidfTransformer(sublinear_tf=True).fit(seen).transform(counts).toarray()
    assert_allclose(scalings_for(0.5 * seen)[0](0.5 * counts).toarray(), expected)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_a_table_ignores_units_and_format_and_is_left_alone(form):
    X = load_wine().data
    X[::3, :4] = 0
    given = form(X * np.geomspace(1e-9, 1e9, 13))
    before = given.copy()
    found = scalings_for(given)[0](given)
    assert_allclose(sp.csr_array(found).toarray(), scalings_for(X)[0](X), atol=1e-12)
    assert (given != before).sum() == 0


def test_neither_an_outlier_nor_a_rare_flag_takes_over_a_table():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(500, 2)), np.arange(500) < 2, np.full(500, 7.0)])
    X[0, 0] = 1e6
    scaled = scalings_for(X)[0](X)
    assert_allclose(scaled[1:, :2].std(axis=0), 0.62, atol=0.05)
    assert scaled.max() < 20
    assert_array_equal(np.unique(scaled[:, 2:]), [0, np.arcsinh(0.5)])
