"""What the estimators for a quantity and for tags have in common."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator

from sslkit import MultiLabelClassifier, SemiSupervisedRegressor
from sslkit._base import dataset
from sslkit.auto import sampling, scoring

BOTH = pytest.mark.parametrize("kind", [SemiSupervisedRegressor, MultiLabelClassifier])
UNLIKE_COPIES = dict.fromkeys(
    (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")),
    "A copy of a row changes the folds and the graph, and a weight does not.",
)


@BOTH
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(kind):
    results = check_estimator(kind(), expected_failed_checks=UNLIKE_COPIES, on_fail=None)
    assert len(results) > 40
    assert [one["check_name"] for one in results if one["status"] == "failed"] == []


@BOTH
def test_many_rows_are_learned_from_a_sample_and_predicted_by_blocks(kind, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 500)
    monkeypatch.setattr(dataset, "BLOCK_ROWS", 700)
    monkeypatch.setattr(scoring, "FEW_ROWS", 100)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)), columns=["a", "b"])
    truth = X["a"].to_numpy() if kind is SemiSupervisedRegressor else 1.0 * (X.to_numpy() > 0)
    y, is_labeled = truth.copy(), np.arange(3000) % 30 == 0
    y[~is_labeled] = np.nan
    model = kind(random_state=0).fit(X, y)
    assert model.score(X, truth) > 0.95
    assert (model.report_.n_labeled, model.report_.n_unlabeled) == (100, 2900)
    assert "only predicted" in str(model.report_)
    assert_allclose(model.transduction_[is_labeled], truth[is_labeled])
    assert_allclose(model.transduction_[~is_labeled], model.predict(X)[~is_labeled])
    assert not is_labeled[model.suggest(10)].any()
    with dask.config.set(scheduler="synchronous"):
        lazy = kind(random_state=0).fit(rows := dd.from_pandas(X, npartitions=4), y)
        assert_allclose(lazy.transduction_.compute(), model.transduction_)
        assert_allclose(lazy.predict(rows).compute(), model.predict(X))
