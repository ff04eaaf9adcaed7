"""What must not matter, on classes that touch. The contract's tests cover threads."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.base import clone

from tests.estimators import CLASSIFIERS
from tests.problems import hide

N = 240


def problem(seed):
    rng, k = np.random.default_rng(seed), 2 + seed
    truth = rng.permutation(N) % k
    X = np.maximum(rng.normal(size=(N, 12)) + 2.5 * (np.arange(12) // 2 % k == truth[:, None]), 0)
    return X, hide(truth, 5), rng


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_order_names_scale_format_and_precision_change_next_to_nothing(model, seed):
    X, y, rng = problem(seed)
    order, names = rng.permutation(N), np.array([*"zyx"[: y.max() + 1], None])

    def labels(rows, y):
        return clone(model).set_params(random_state=0).fit(rows, y).transduction_

    expected = labels(X, y)
    assert np.sum(labels(X[order], y[order]) != expected[order]) <= 2  # A seed draws other rows.
    scaled = X * rng.uniform(1e3, 1e6)
    assert_array_equal(labels(sp.csr_array(scaled), y), expected)
    assert_array_equal(labels(X.astype(np.float32), names[y]), names[expected])
