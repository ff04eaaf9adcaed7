"""The default with links between its rows."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

import sslkit
from sslkit import SemiSupervisedClassifier

N = 900
TRUTH = np.arange(N) % 3
Y = np.where(np.arange(N) < 90, TRUTH, -1)
X = np.random.default_rng(0).normal(size=(N, 6)) + 1.2 * np.eye(6)[TRUTH]


def links(shifts):
    """Each row links to four rows whose class is its own plus one of the shifts."""
    rng, sources = np.random.default_rng(1), np.arange(N).repeat(4)
    targets = 3 * rng.integers(N // 3, size=4 * N) + (sources + rng.choice(shifts, 4 * N)) % 3
    return sp.coo_array((np.ones(4 * N), (sources, targets)), shape=(N, N))


def fitted(graph, rows=X):
    return SemiSupervisedClassifier(random_state=0).fit(rows, Y, graph=graph)


def accuracy(found):
    return np.mean((found == TRUTH)[Y < 0])


@pytest.fixture(scope="module")
def unlinked():
    return accuracy(fitted(None).transduction_)


@pytest.fixture(scope="module")
def linked():
    return fitted(links([0]))


def test_links_within_classes_help_the_training_rows_and_spare_new_ones(unlinked, tmp_path):
    model = fitted(links([0] * 8 + [1, 2]))
    assert accuracy(model.transduction_) > max(unlinked + 0.2, 0.9)
    assert model.report_.accuracy.low < accuracy(model.transduction_) < model.report_.accuracy.high
    assert any(name.startswith("links") for name in model.report_.candidates)
    assert accuracy(model.predict(X)) > unlinked - 0.03
    sslkit.save(model, tmp_path / "model")
    assert_array_equal(sslkit.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(("shifts", "least_gain"), [([0, 1, 2], -0.02), ([1, 2], 0.0)])
def test_random_links_and_links_across_classes_do_no_harm(unlinked, shifts, least_gain):
    assert accuracy(fitted(links(shifts)).transduction_) > unlinked + least_gain


def test_links_alone_are_enough():
    noise = np.random.default_rng(0).normal(size=(N, 2))
    assert accuracy(fitted(links([0]), noise).transduction_) > 0.97


def test_direction_scale_form_and_loops_do_not_matter(linked):
    other = 1e-9 * (links([0]).T + sp.eye_array(N)).toarray()
    assert_array_equal(linked.transduction_, fitted(other).transduction_)


def test_a_frame_is_matched_by_its_labels(linked):
    names, order = [f"n{row}" for row in range(N)], np.random.default_rng(0).permutation(N)
    dense, named = links([0]).toarray(), pd.DataFrame(X, names)
    expected = linked.transduction_
    for rows, graph in [
        (named, pd.DataFrame(dense, names, names).iloc[order, ::-1]),
        (named, pd.DataFrame(dense)),
        (X, pd.DataFrame(dense).iloc[order, order]),
        (pd.DataFrame(X), pd.DataFrame(dense).rename(columns=str).iloc[order]),
    ]:
        assert_array_equal(fitted(graph, rows).transduction_, expected)
    with pytest.raises(ValueError, match="The index of graph is not that of X"):
        fitted(pd.DataFrame(dense, names, names), pd.DataFrame(X))


def test_cross_validation_scores_predict_which_reads_no_links():
    def scores(rows, **params):
        model = SemiSupervisedClassifier(random_state=0)
        return cross_val_score(model, rows, Y, cv=2, params=params, error_score="raise")

    expected = scores(X)
    assert_array_equal(scores(pd.DataFrame(X), graph=pd.DataFrame(links([0]).toarray())), expected)
    with pytest.warns(UserWarning, match="more columns than X has rows"):
        assert_array_equal(scores(X, graph=links([0])), expected)


def test_a_warm_start_notices_other_links(unlinked):
    model = SemiSupervisedClassifier(warm_start=True, random_state=0).fit(X, Y, graph=links([0]))
    assert accuracy(model.fit(X, Y).transduction_) == pytest.approx(unlinked, abs=0.02)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (np.zeros((50, 2), int), r"adjacency matrix of shape \(900, 900\)"),
        (-links([0]), "negative weights"),
        (links([0]) * np.nan, "NaN"),
    ],
)
def test_bad_graphs(graph, message):
    with pytest.raises(ValueError, match=message):
        fitted(graph)


def test_no_links_and_lazy_rows(unlinked):
    with pytest.warns(UserWarning, match="no link between two rows"):
        assert accuracy(fitted(sp.eye_array(N)).transduction_) == unlinked
    with pytest.raises(TypeError, match="must be in memory"):
        fitted(links([0]), da.from_array(X))
