"""`explain` names the columns and words that decided, for every form of input."""

import dataclasses
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError

import sslkit
from sslcore.pipeline.evaluation.attribution import attribute
from sslkit import SemiSupervisedClassifier, TableEncoder

N, N_LABELS = 160, 60
TRUTH = np.arange(N) % 2
FILLERS = [f"{a}{b}" for a in ("ta", "mo", "ki", "lu", "se") for b in ("ran", "bel", "dox", "vim")]


def fit(X, **params):
    y = np.array(["no", "yes", None])[np.where(np.arange(N) < N_LABELS, TRUTH, 2)]
    return SemiSupervisedClassifier(random_state=0, **params).fit(X, y)


def numbers(width=6, planted=3):
    X = np.random.default_rng(0).normal(size=(N, width))
    X[:, planted] += 6 * TRUTH
    return X


def texts():
    rng = np.random.default_rng(0)
    keys = np.array(["Thanks", "Refund"])[TRUTH]
    return [" ".join(rng.permutation([*rng.choice(FILLERS, 6), key])) + "!" for key in keys]


def table():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "id": np.arange(N),
            "age": np.where(rng.random(N) < 0.1, np.nan, rng.normal(40, 9, N)),
            "plan": np.array(["free", "paid"])[TRUTH],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, N), "D"),
            "note": [" ".join(rng.choice(FILLERS, 7)) for _ in range(N)],
        }
    )


def bag(texts):
    codes = [[zlib.crc32(word.encode()) % 64 for word in text.strip("!").split()] for text in texts]
    return [np.bincount(np.array(own, int), minlength=64) for own in codes]


@pytest.fixture(scope="module")
def of_table():
    return fit(table())


@pytest.fixture(scope="module")
def of_texts():
    return fit(texts())


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_it_finds_a_planted_column_in_frames_of_any_library_and_order(of_table, library):
    X = table()[-4:].reset_index(drop=True).iloc[:, ::-1]
    found = of_table.explain(library(X))
    assert [(one.reasons[0].column, one.reasons[0].value) for one in found] == [
        ("plan", plan) for plan in X["plan"]
    ]
    assert [one.label for one in found] == of_table.predict(X).tolist()
    assert [one.probability for one in found] == pytest.approx(of_table.predict_proba(X).max(1))
    assert "plan = paid (+" in str(found[-1])
    with pytest.raises(dataclasses.FrozenInstanceError):
        found[0].label = "yes"


def test_it_finds_a_planted_word_as_the_user_wrote_it(of_texts):
    found = of_texts.explain(texts()[-4:])
    assert [one.reasons[0].word for one in found] == ["Thanks", "Refund"] * 2
    effects = [reason.effect for reason in found[0].reasons]
    assert effects == sorted(effects, reverse=True)


def test_it_finds_a_word_beside_other_columns():
    X = table().drop(columns="plan").assign(title=texts())
    best = fit(X).explain(X[-1:])[0].reasons[0]
    assert (best.column, best.word) == ("title", "Refund")


def test_it_finds_a_word_through_an_embedding():
    model = fit(texts(), encoder=TableEncoder(embed=bag))
    assert [one.reasons[0].word for one in model.explain(texts()[-2:])] == ["Thanks", "Refund"]


def test_a_vector_column_counts_as_one():
    X = pd.DataFrame({"noise": numbers()[:, 0], "vector": list(numbers()[:, 2:])})
    assert fit(X).explain(X[-1:])[0].reasons[0].column == "vector"


@pytest.mark.parametrize("fitted", [np.asarray, sp.csr_array])
def test_arrays_name_positions(fitted):
    model = fit(fitted(numbers()))
    for form in (np.asarray, sp.csr_array, sp.coo_matrix, np.ndarray.tolist):
        assert [one.reasons[0].column for one in model.explain(form(numbers()[-4:]))] == [3] * 4


def test_a_very_wide_sparse_matrix_keeps_its_positions():
    rng = np.random.default_rng(0)
    columns = np.column_stack([rng.integers(0, 300, (N, 4)) * 1000, 900_001 + TRUTH]).ravel()
    X = sp.csr_array((np.ones(5 * N), (np.repeat(np.arange(N), 5), columns)), (N, 1 << 20))
    for own, one in zip(columns.reshape(N, 5)[-4:], fit(X).explain(X[-4:]), strict=True):
        assert one.reasons[0].column in (900_001, 900_002)
        assert {own[-1]} <= {reason.column for reason in one.reasons} <= {*own, 900_001, 900_002}


def test_removing_the_named_column_changes_the_answer_most():
    X = np.random.default_rng(0).normal(size=(N, 8))
    X[:, :3] += 1.5 * TRUTH[:, None]
    model, rows, losses = fit(X), X[-20:], []
    for row, one in zip(rows, model.explain(rows), strict=True):
        changed = np.where(np.eye(8, dtype=bool), np.median(X, axis=0), row)
        loss = one.probability - model.predict_proba(changed)[:, int(one.label == "yes")]
        named = [reason.column for reason in one.reasons]
        losses.append([loss[named[0]], np.delete(loss, named[0]).mean()])
    named, others = np.transpose(losses)
    assert np.mean(named > others) >= 0.9
    assert named.mean() > 3 * abs(others.mean())


def test_removing_the_named_word_changes_the_answer_most(of_texts):
    for text, one in zip(texts()[-6:], of_texts.explain(texts()[-6:]), strict=True):
        words = text.strip("!").split()
        left = of_texts.predict_proba([text.replace(word, "") for word in words])
        assert words[left[:, int(one.label == "yes")].argmin()] == one.reasons[0].word


def test_the_neighbours_are_the_nearest_labeled_rows(monkeypatch):
    X = numbers()
    nearest = np.argsort(np.linalg.norm(X[:N_LABELS] - X[-1], axis=1))[:3]
    for most in (2000, 10):
        monkeypatch.setattr("sslcore.pipeline.prepared.MAX_INDEXED", most)
        (one,) = fit(X).explain(X[-1:])
        assert one.neighbors == tuple(nearest)
        assert one.neighbor_labels == tuple(np.array(["no", "yes"])[TRUTH[nearest]])


def test_redundant_columns_are_still_named():
    X = numbers(30)
    X[:, 10:] += 12 * TRUTH[:, None]
    for one in fit(X).explain(X[-2:]):
        assert one.reasons
        assert all(r.effect > 0 and (r.column >= 10 or r.column == 3) for r in one.reasons)


def test_parts_that_stand_in_for_each_other_are_tried_alone():
    def ask(masks):
        return masks[:, [2, 5]].all(axis=1).astype(float)

    found = attribute(ask, 9, 5, 64)
    assert (found.parts.tolist(), found.effects.tolist(), found.redundant) == ([2, 5], [1, 1], True)


def test_thousands_of_parts_take_few_questions():
    asked = []

    def ask(masks):
        asked.append(len(masks))
        return masks[:, [77, 4321]] @ [0.2, 0.4]

    assert attribute(ask, 10_000, 5, 64).parts.tolist() == [4321, 77]
    assert sum(asked) < 300


def test_long_empty_and_unknown_texts(of_texts):
    long = " ".join(f"{number}" for number in range(1500)) + " Refund"
    found = of_texts.explain([long, "", None, "zzzz"])
    assert found[0].reasons[0].word == "Refund"
    assert [one.reasons for one in found[1:]] == [()] * 3
    assert "none is alike" in str(found[1])
    assert "of no labeled class" in str(found[3])


def test_costs_choose_the_class_that_is_explained():
    X = np.random.default_rng(0).normal(size=(N, 3)) + TRUTH[:, None]
    model = fit(X, costs={"yes": 8})
    found = model.explain(X[-20:])
    assert [one.label for one in found] == model.predict(X[-20:]).tolist()
    assert min(one.probability for one in found) < 0.5
    assert all(one.reasons for one in found)


def test_a_loaded_model_explains_alike(of_table, tmp_path):
    sslkit.save(of_table, tmp_path / "model")
    assert sslkit.load(tmp_path / "model").explain(table()[:2]) == of_table.explain(table()[:2])


def test_unfitted_and_old_models_say_what_to_do():
    with pytest.raises(NotFittedError):
        SemiSupervisedClassifier().explain([[0.0]])
    old = Path(__file__).parents[1] / "persistence/format1/SemiSupervisedClassifier.sslkit"
    with pytest.raises(ValueError, match=r"earlier sslkit.*Fit it again"):
        sslkit.load(old).explain(np.zeros((1, 5)))
