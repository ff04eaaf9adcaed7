"""Names, votes and sets."""

import pickle
import re

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from sslkit import SemiSupervisedClassifier, TableEncoder, load, save, suggest

NAMES = ["billing", "login", "refund", "shipping"]


def default(**settings):
    return SemiSupervisedClassifier(random_state=0, **settings)


def mails(n=600, seed=0):
    """Texts of a class's own words and of common ones. A third hold the class's name."""
    rng, truth = np.random.default_rng(seed), np.resize(np.array(NAMES, object), n)
    letters = list("bcdfghjklmnpqrstvwxz")
    words = np.array(["".join(word) for word in np.random.default_rng(0).choice(letters, (100, 6))])
    texts = [
        " ".join([*rng.choice(words[15 * (row % 4) :][:15], 4), *rng.choice(words[60:], 3)])
        + f" {truth[row]}" * (rng.random() < 1 / 3)
        for row in range(n)
    ]
    return texts, truth


def embedded(names_fit, n=800):
    """Four clusters as texts' vectors. The names lie near the clusters, or anywhere."""
    rng, codes = np.random.default_rng(0), np.arange(n) % 4
    centres = rng.normal(size=(4, 64))
    rows = centres[codes] + 2.2 * rng.normal(size=(n, 64))
    names = names_fit * centres + 1.3 * rng.normal(size=(4, 64))
    texts = [f"the text of row {row}" for row in range(n)]
    known = dict(zip([*texts, *NAMES], [*rows, *names], strict=True))
    encoder = TableEncoder(
        kinds={0: "text"},
        embed=lambda texts: np.array([known[text] / np.linalg.norm(known[text]) for text in texts]),
    )
    nearest = (rows @ (names / np.linalg.norm(names, axis=1, keepdims=True)).T).argmax(axis=1)
    return texts, np.array(NAMES, object)[codes], encoder, np.mean(nearest != codes)


def guessed(truth, accuracy, coverage=1.0, seed=0, n_classes=3):
    rng = np.random.default_rng(seed)
    wrong = (truth + rng.integers(1, n_classes, len(truth))) % n_classes
    votes = np.where(rng.random(len(truth)) < accuracy, truth, wrong)
    return np.where(rng.random(len(truth)) < coverage, votes, np.nan)


def clouds(n=900, gap=1.6, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n)
    return rng.normal(size=(n, 5)) + gap * np.eye(5)[truth], truth


def first(truth, count):
    return np.where(np.arange(len(truth)) < count, truth, None)


def test_names_alone_label_texts_by_their_words_and_claim_nothing():
    texts, truth = mails()
    model = default(classes=NAMES[::-1]).fit(texts)
    assert model.classes_.tolist() == NAMES
    assert np.mean(model.transduction_ == truth) > 0.95
    assert model.score(*mails(100, seed=1)) > 0.95
    assert model.report_.accuracy is None
    assert not model.confident(0.3).any()
    assert "pretrained model" in " ".join(model.report_.advice)
    assert model.explain(texts[:1])[0].label == truth[0]
    assert len(set(truth[model.suggest(8)])) == 4
    assert "billing" in model.report_.to_html()


def test_descriptions_tell_classes_that_are_numbers():
    texts, truth = mails()
    model = default(classes=dict(enumerate(NAMES))).fit(texts, [-1] * len(texts))
    assert np.mean(np.array(NAMES)[model.transduction_] == truth) > 0.95


def test_the_pool_is_used_only_where_the_names_fit_its_clusters():
    texts, truth, encoder, nearest = embedded(names_fit=True)
    model = default(classes=NAMES, encoder=encoder).fit(texts)
    assert np.mean(model.transduction_ != truth) < nearest / 2
    texts, truth, encoder, nearest = embedded(names_fit=False)
    model = default(classes=NAMES, encoder=encoder).fit(texts)
    assert np.mean(model.transduction_ != truth) == pytest.approx(nearest, abs=0.01)
    assert "do not fit" in " ".join(model.report_.notes)


def test_names_that_mislead_lose_their_weight_to_labels():
    texts, truth, encoder, _ = embedded(names_fit=False)
    plain, named = (
        default(classes=classes, encoder=encoder).fit(texts, first(truth, 48))
        for classes in (None, NAMES)
    )
    assert named.score(texts, truth) > plain.score(texts, truth) - 0.015


@pytest.mark.parametrize("n_labels", [1, 3, 60])
def test_a_named_class_without_a_label_is_predicted_and_asked_about(n_labels):
    texts, truth = mails()
    y = np.where(truth == "refund", None, first(truth, n_labels))
    prior = dict.fromkeys(NAMES, 0.25) if n_labels == 3 else None
    model = default(classes=NAMES, class_prior=prior, costs={"refund": 2}).fit(texts, y)
    assert np.mean(model.transduction_ == truth) > 0.95
    assert np.mean(model.predict(texts) == truth) > 0.95
    assert "refund" in truth[model.suggest(4, audit=0)]
    assert_allclose(model.class_prior_, 0.25, atol=0.05)


def test_a_listed_class_of_which_nothing_is_known_is_never_predicted():
    X, truth = clouds()
    y = np.where(np.arange(900) < 90, truth, -1)
    model, plain = default(classes=[0, 1, 2, 7]).fit(X, y), default().fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 3], 0, atol=1e-9)
    assert np.mean(model.transduction_ == plain.transduction_) > 0.99
    assert "[7]" in " ".join(model.report_.advice)


@pytest.mark.parametrize(
    ("classes", "y", "message"),
    [
        (NAMES, ["Refunds", "login"], "'Refunds', which is not among .* nearest is 'refund'"),
        ("billing", [], "must be a list"),
        ([["a", "b"], ["c", "d"]], [], "one string or number"),
        (["a"], [], "two classes or more"),
        (["a", "b", "a"], [], "each once"),
        ({"a": 1, "b": 2}, [], "must be a string"),
        (["??", "!!"], [], "tell nothing"),
    ],
)
def test_bad_classes_are_refused(classes, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        default(classes=classes).fit(mails(40)[0], y + [None] * (40 - len(y)))


@pytest.fixture(scope="module")
def crowd():
    X, truth = clouds()
    rates = {"good": 0.9, "fair": 0.7, "poor": 0.55, "coin": 1 / 3}
    votes = pd.DataFrame(
        {name: guessed(truth, rate, 0.7, seed) for seed, (name, rate) in enumerate(rates.items())}
    )
    return X, truth, votes, default().fit(X, votes=votes)


def test_votes_alone_beat_their_majority_and_rank_their_sources(crowd):
    X, truth, votes, model = crowd
    majority = votes.mode(axis=1)[0]
    assert np.mean(model.transduction_ != truth) < 0.6 * np.mean(majority != truth)
    for name, (estimate, low, high) in model.report_.sources.items():
        assert low < (true := np.mean((votes[name] == truth)[votes[name].notna()])) < high
        assert estimate == pytest.approx(true, abs=0.08)
    assert "so drop them: 'coin'." in " ".join(model.report_.advice)
    assert model.report_.coverage["good"] == votes["good"].notna().mean()
    assert model.report_.accuracy is None
    assert not model.confident(0.2).any()
    peer = LogisticRegression().fit(X, truth)
    assert model.score(*clouds(seed=1)) > peer.score(*clouds(seed=1)) - 0.03
    assert votes.iloc[model.suggest(10)].notna().any(axis=None)


def test_copies_of_a_source_count_once(crowd):
    X, _, votes, model = crowd
    copied = default().fit(X, votes=votes.assign(**dict.fromkeys("abcde", votes["poor"])))
    assert np.mean(copied.transduction_ == model.transduction_) > 0.995
    assert "repeat each other, and count as one: 'poor', 'a'" in " ".join(copied.report_.advice)


@pytest.mark.parametrize(
    "form",
    [
        lambda votes: votes.fillna(-1).astype(int).to_numpy(),
        lambda votes: votes.astype("Int64"),
        lambda votes: votes.astype("Sparse[float]"),
        lambda votes: votes.astype("category"),
        pl.from_pandas,
    ],
)
def test_votes_in_any_container(crowd, form):
    X, _, votes, model = crowd
    assert_array_equal(default().fit(X, votes=form(votes)).transduction_, model.transduction_)


def test_the_features_overrule_one_source_and_rules_for_one_class_are_read():
    X, truth = clouds(gap=3.5)
    model = default().fit(X, votes=pd.Series(guessed(truth, 0.7, seed=1), name="model"))
    assert np.mean(model.transduction_ == truth) > 0.95
    assert model.report_.sources["model"].estimate == pytest.approx(0.7, abs=0.05)
    rules = pd.DataFrame({c: np.where(X[:, c] > 3.8, c, np.nan) for c in range(3)})
    assert np.mean(default().fit(X, votes=rules).transduction_ == truth) > 0.95


def test_a_broad_rule_does_not_overrule_narrow_ones():
    X, truth = clouds(gap=3)
    rules = {c: np.where(X[:, c] > 3.5, c, np.nan) for c in range(3)}
    rules["broad"] = np.where(X[:, 2] < 2.5, 0, np.nan)
    model = default().fit(X, votes=pd.DataFrame(rules))
    assert np.mean(model.transduction_ == truth) > 0.7
    assert model.report_.sources[1].estimate > 0.9


@pytest.mark.parametrize(("n_sources", "accuracy", "gap"), [(1, 0.9, 0), (1, 0.95, 2), (3, 0.8, 2)])
def test_votes_on_a_rare_class_are_not_made_worse(n_sources, accuracy, gap):
    rng = np.random.default_rng(4)
    truth = 1 * (rng.random(1000) < 0.1)
    X = rng.normal(size=(1000, 5)) + gap * np.eye(5)[truth]
    votes = np.transpose([guessed(truth, accuracy, 1, seed, 2) for seed in range(n_sources)])
    ours, majority = default().fit(X, votes=votes).transduction_, votes.mean(axis=1).round()
    assert f1_score(truth, ours) > f1_score(truth, majority) + (0.05 if gap else -0.05)


@pytest.mark.parametrize("accuracy", [0.85, 0.95])
def test_a_lone_source_is_not_blamed_for_classes_that_the_columns_confuse(accuracy):
    """Each cluster holds one class, but for a quarter of its rows that are of the last."""
    rng = np.random.default_rng(0)
    cluster = rng.integers(4, size=600)
    X = rng.normal(size=(600, 5)) + 4 * np.eye(5)[cluster]
    truth = np.where(rng.random(600) < 0.25, 3, cluster)
    votes = guessed(truth, accuracy, n_classes=4)
    model = default().fit(X, votes=votes)
    assert np.mean(model.transduction_ == truth) >= np.mean(votes == truth) - 0.005


def test_rules_that_fire_together_do_not_vouch_for_each_other():
    X, truth = clouds(gap=3)
    rules = {c: np.where(X[:, c] > 3, c, np.nan) for c in range(3)}
    for seed in range(5):  # They vote for the class 0 on the same rows, of which a third have it.
        fires = (X[:, 4] > 1) & (np.random.default_rng(seed).random(900) < 0.7)
        rules[f"astray {seed}"] = np.where(fires, 0, np.nan)
    sources = default().fit(X, votes=pd.DataFrame(rules)).report_.sources
    for name, (_, low, high) in sources.items():
        assert low <= np.mean((rules[name] == truth)[~np.isnan(rules[name])]) <= high


def test_votes_are_no_evidence_for_the_promises():
    """One source is sure of a wrong rule, which the features can learn."""
    n_covered = n_kept = 0
    for seed in range(6):
        X, truth = clouds(seed=seed)
        votes = {"rule": X[:, 2:].argmax(axis=1), "person": guessed(truth, 0.9, 0.5, seed)}
        model = default().fit(X, first(truth, 100), votes=pd.DataFrame(votes))
        report, is_wrong = model.report_, (model.transduction_ != truth)[100:]
        assert report.n_random == 100
        n_covered += report.accuracy.low < 1 - is_wrong.mean() < report.accuracy.high
        accepted = model.confident(0.1)[100:]
        n_kept += is_wrong[accepted].sum() <= 0.1 * accepted.sum()
        assert is_wrong.mean() < np.mean(default().fit(X, first(truth, 100)).predict(X) != truth)
        assert report.sources["rule"].low < np.mean(votes["rule"] == truth) < 0.5
        new_X, new_truth = clouds(seed=10 + seed)
        new = model.results(new_X, max_error=0.1)
        wrongly_accepted = (new["predicted"] != new_truth) & new["accepted"]
        assert wrongly_accepted.sum() <= 0.15 * new["accepted"].sum()
    assert min(n_covered, n_kept) >= 5


@pytest.fixture(scope="module")
def misled():
    """Three sources that share a mistake on half of the rows."""
    X, truth = clouds(seed=1)
    belief = np.where(X[:, 3] > 0, (truth + 1) % 3, truth)
    return X, truth, pd.DataFrame({seed: guessed(belief, 0.9, seed=seed) for seed in (5, 6, 7)})


def test_labels_without_votes_do_not_vouch_for_rows_with_votes(misled):
    X, truth, votes = misled
    y, on_pool = first(truth, 100), votes.copy()
    on_pool[:100] = np.nan
    model = default().fit(X, y, votes=on_pool)
    assert model.report_.accuracy is None
    assert not model.confident(0.2)[100:].any()
    assert "lack the unlabeled ones' votes" in " ".join(model.report_.advice)

    audited = model.suggest(50, audit=1)
    y[audited] = truth[audited]
    _, low, high = model.fit(X, y, votes=on_pool).report_.accuracy
    assert low < np.mean((model.transduction_ == truth)[pd.isna(y)]) < high
    on_pool.iloc[audited] = np.nan
    assert model.fit(X, y, votes=on_pool).report_.accuracy is None


def test_votes_on_the_labeled_rows_alone_do_not_flatter_the_figures():
    X, truth = clouds(gap=1)
    y = first(truth, 100)
    model = default().fit(X, y, votes=pd.DataFrame({"ann": y, "bob": y}))
    _, low, high = model.report_.accuracy
    assert low < np.mean((model.transduction_ == truth)[100:]) < high
    assert min(model.report_.class_errors.values()) > 0.15


def test_a_few_labels_outweigh_sources_that_agree_on_a_mistake():
    X, truth = clouds(300)
    votes = pd.DataFrame({s: guessed((truth + 1) % 3, 0.95, seed=s) for s in range(6)})
    y = np.full(300, None)
    rows = suggest(X, 5, audit=1)
    y[rows] = truth[rows]
    sources = default().fit(X, y, votes=votes).report_.sources
    assert [low < 0.1 for _, low, _ in sources.values()] == [True] * 6
    assert "agreement alone" in " ".join(default().fit(X, votes=votes).report_.notes)


def test_a_source_that_is_always_wrong_in_one_way_is_kept_and_new_rows_have_their_own_figure():
    X, truth = clouds(300)
    model = default().fit(X, first(truth, 50), votes=(truth + 1) % 3)
    assert np.mean(model.transduction_ == truth) > 0.97
    findings = {finding.code: finding.values for finding in model.report_.findings}
    assert "sources_useless" not in findings
    _, low, high = map(int, re.findall(r"\d+", findings["new_rows"]["accuracy"]))
    assert low < 100 * model.score(*clouds(seed=1)) < high < 97


def test_a_column_of_votes_is_no_feature_but_its_namesake_is(crowd):
    X, _, votes, model = crowd
    table = pd.DataFrame(X, columns=["good", *"bcde"])
    whole = table.assign(fair=votes["fair"], poor=votes["poor"])
    again = default().fit(whole, votes=votes)
    assert_array_equal(again.transduction_, model.transduction_)
    assert_array_equal(again.predict(table), again.predict(whole))


def test_gaps_in_the_votes_do_not_change_the_type_of_the_classes(crowd):
    X, truth, votes, model = crowd
    assert model.classes_.dtype.kind == "i"
    y = np.where(np.arange(900) < 2, truth == truth[0], None)
    assert default().fit(X, y, votes=votes.where(votes < 2)).classes_.dtype == bool


def test_votes_in_another_order_or_in_a_sparse_matrix_are_named(crowd):
    X, _, votes, _ = crowd
    with pytest.warns(UserWarning, match=r"pass votes.loc\[X.index\]"):
        default().fit(pd.DataFrame(X), votes={"good": votes["good"][::-1]})
    with pytest.raises(TypeError, match="cannot tell a gap from 0"):
        default().fit(X, votes=sp.csr_array(votes.fillna(0)))
    with pytest.raises(ValueError, match="no set that rules a class out"):
        default().fit(X, [{0, 1, 2}] * 900)


@pytest.mark.parametrize("n_sources", [0, 1])
def test_links_vouch_for_no_new_row(n_sources):
    X, truth = clouds(600, gap=1)
    is_near = np.random.default_rng(0).random((600, 600)) < 0.02
    links = sp.csr_array(1.0 * (is_near & (truth[:, None] == truth)))
    votes = guessed(truth, 0.6, 0.5) if n_sources else None
    model = default().fit(X, first(truth, 150), graph=links, votes=votes)
    assert model.confident(0.1).mean() > 0.95
    new_X, new_truth = clouds(2000, gap=1, seed=1)
    new = model.results(new_X, max_error=0.1)
    assert (new["accepted"] & (new["predicted"] != new_truth)).sum() <= 0.1 * new["accepted"].sum()


@pytest.mark.parametrize(
    ("votes", "message"),
    [
        ({"a": [0, 1]}, "votes has 2 rows"),
        ({"a": [0] * 900}, "it takes two"),
        ({"a": [0, "b"] * 450}, "all strings or all numbers"),
        ({"a": [[0], [1]] * 450}, "one class or a gap"),
        ({"a": [0.2, 0.9] * 450}, "'a' must be one class or a gap"),
        ({"a": [-1, 1] * 450}, "If -1 is a class, list it"),
    ],
)
def test_bad_votes_are_refused(votes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        default().fit(clouds()[0], votes=pd.DataFrame(votes))


def test_a_set_teaches_and_keeps_its_row_within_it():
    X, truth = clouds(gap=2)
    y = first(truth, 9)
    for row in range(9, 400):
        y[row] = {truth[row], (truth[row] + 1 + row % 2) % 3}
    y[9] = {0, 1, 2} - {truth[9]}
    model = default(costs={0: 50}).fit(X, y)
    assert all(model.transduction_[row] in y[row] for row in range(9, 400))
    assert model.report_.n_labeled == 9
    with_sets, without = default().fit(X, y), default().fit(X, first(truth, 9))
    assert_array_equal(suggest(X, 5, y, random_state=0), with_sets.suggest(5))
    errors = [np.mean(one.transduction_[400:] != truth[400:]) for one in (with_sets, without)]
    assert errors[0] < 0.85 * errors[1]


def test_a_class_is_split_without_labeling_its_rows_again():
    X, truth = clouds(gap=4)
    y = np.array([[{0, 1}, {0, 1}, 2][code] for code in truth[:150]] + [None] * 750)
    for code in (0, 1):
        y[np.flatnonzero(truth == code)[:2]] = code
    assert np.mean(default().fit(X, y).transduction_ == truth) > 0.96


def test_many_rows_and_dask_read_their_own_votes(monkeypatch):
    monkeypatch.setattr("sslkit.auto.sampling.MOST_ROWS", 1000)
    X, truth = clouds(3000, gap=0.5)
    votes = pd.DataFrame({seed: guessed(truth, 0.85, seed=seed) for seed in range(3)})
    model = default().fit(X, votes=votes)
    assert "only predicted" in " ".join(model.report_.notes)
    assert np.mean(model.transduction_ == truth) > 0.93
    lazy = default().fit(da.from_array(X, 700), votes=votes)
    assert_array_equal(lazy.transduction_.compute(), model.transduction_)


def test_a_few_votes_among_many_rows_all_teach(monkeypatch):
    monkeypatch.setattr("sslkit.auto.sampling.MOST_ROWS", 4000)
    X, truth = clouds(100_000, gap=3)
    model = default().fit(X, votes=np.where(np.arange(len(X)) < 60, truth, -1))
    assert model.report_.n_unlabeled == len(X)
    assert np.mean(model.transduction_ == truth) > 0.93


@pytest.mark.parametrize("n_labels", [0, 40])
def test_all_hints_together_are_stored_and_cloned(n_labels, tmp_path):
    texts, truth = mails(300)
    y, votes = (
        first(truth, n_labels),
        pd.DataFrame({"rule": np.where(truth == "login", truth, None)}),
    )
    y[50] = {truth[50], "billing"}
    model = default(classes=NAMES).fit(texts, y, votes=votes)
    assert np.mean(model.transduction_ == truth) > 0.95
    save(model, tmp_path / "model")
    copies = load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for copy in (*copies, clone(model).fit(texts, y, votes=votes)):
        assert_allclose(copy.predict_proba(texts), model.predict_proba(texts))
        assert str(copy.report_) == str(model.report_)


def test_many_classes_of_which_few_have_labels():
    """The folds score fewer rows of the pool when there are many classes."""
    X, truth = clouds(1200)
    model = default(classes=range(90)).fit(X, np.where(np.arange(1200) < 60, truth, -1))
    assert model.report_.accuracy.low < model.score(X, truth) < model.report_.accuracy.high
