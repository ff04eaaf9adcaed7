"""The library's abilities as options, and files of more rows than the sample."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import sslkit

N = 300
RNG = np.random.default_rng(0)
TRUTH = np.resize(["ham", "spam"], N)
FRAME = pd.DataFrame(RNG.normal(size=(N, 2)) + 4 * (TRUTH == "spam")[:, None], columns=["a", "b"])
LABELS = np.where(np.arange(N) < 60, TRUTH, None)


def files_of(frame=FRAME, **columns):
    return {"in.csv": frame.assign(**{"label": LABELS} | columns).to_csv(index=False)}


def chances(done, name="confidence"):
    return np.array(done.column(name), float)


def test_weights_and_costs_give_what_the_library_gives(run):
    weights = np.where(np.arange(N) < 60, 1 + np.arange(N) % 3, np.nan)
    options = "--weights", "W", "--costs", "spam=20", "--save", "model"
    done = run("label", "in.csv", *options, files=files_of(w=weights))
    model = sslkit.SemiSupervisedClassifier(costs={"spam": 20}, random_state=0)
    model.fit(FRAME, LABELS, sample_weight=np.nan_to_num(weights))
    assert done.column("predicted") == model.transduction_.tolist()
    assert_allclose(sslkit.load("model").predict_proba(FRAME), model.predict_proba(FRAME))
    assert "Columns, weights: 'w'" in done.report
    for weight in ("", "-1", "much"):
        files = files_of(w=np.where(np.arange(N) == 5, weight, "1"))
        assert f"Row 7 has {weight!r}" in run("label", "in.csv", "--weights", "w", files=files).err


def test_positives_alone(run):
    files = files_of(label=np.where(LABELS == "spam", "Spam", "0"))
    done = run("label", "in.csv", "--positive", "spam", "--save", "model", files=files)
    expected = sslkit.PositiveUnlabeledClassifier(random_state=0).fit(FRAME, LABELS == "spam")
    names = np.array(["not Spam", "Spam"])
    assert done.column("predicted") == names[expected.transduction_.astype(int)].tolist()
    assert f"Roughly {expected.class_prior_[1]:.1%} of the" in done.report
    later = names[expected.predict(FRAME).astype(int)].tolist()
    assert run("predict", "model", "in.csv").column("predicted") == later
    assert sslkit.load("model").predict(FRAME).tolist() == later
    run("label", "in.csv", "--positive", "spam", "--prior", "spam=0.3", "--save", "model")
    assert sslkit.load("model").estimator.class_prior_[1] == 0.3
    one_class = files_of(label=np.where(LABELS == "spam", "spam", ""))
    assert "--positive 'spam'" in run("label", "in.csv", files=one_class).err


def test_the_columns_of_doubt_and_the_page(run):
    frame, labels = FRAME.copy(), LABELS.copy()
    frame.iloc[-1], labels[10] = [60, -60], "spam"
    options = "--novelty", "--suspects", "--review", "10%", "--report", "page.html", "--save", "m"
    done = run("label", "in.csv", *options, files=files_of(frame, label=labels))
    model = sslkit.load("m").estimator
    assert_allclose(chances(done, "novelty"), model.novelty_, atol=1e-4)
    assert model.novelty_[-1] > 0.9
    assert np.flatnonzero(np.array(done.column("suspect_label")) == "true").tolist() == [10]
    assert done.column("needs_review") == [str(not sure).lower() for sure in model.confident(0.1)]
    assert f"'needs_review': {np.sum(~model.confident(0.1))}." in done.report
    page = Path("page.html").read_text("utf-8")
    assert re.search(r"Suspect labels.*as a spreadsheet does.*?<tr><td[^>]*>12<", page)
    assert not re.search(r"\w\(\)", page)
    again = run(
        "predict", "m", "out.csv", "--replace", "--novelty", "--review", ".1", output="2.csv"
    )
    assert again.text.startswith("a,b,label,predicted,confidence,novelty,needs_review\r\n")
    assert again.column("needs_review")[60:] == done.column("needs_review")[60:]


@pytest.mark.parametrize("options", ["", "--method LinearTSVM", "--positive spam", "--task tags"])
def test_each_class_has_its_probability_which_a_later_run_does_not_learn_from(run, options):
    words = [*options.split(), "--probabilities", "--save", "model"]
    done = run("label", "in.csv", *words, files=files_of())
    model = sslkit.load("model")
    names = [f"probability:{name}" for name in model.classes_]
    written = np.column_stack([chances(done, name) for name in names])
    assert written[1].tolist() == [0, 1]
    assert roc_auc_score(TRUTH == "spam", written[:, 1]) > 0.9
    again = run("predict", "model", "out.csv", "--probabilities", "--replace", output="2.csv")
    assert again.text.splitlines()[0] == done.text.splitlines()[0]
    assert_allclose(chances(again, names[1]), model.predict_proba(FRAME)[:, 1], atol=1e-4)
    later = run("label", "out.csv", "--method", "LinearTSVM", "--replace", output="3.csv")
    assert later.text.startswith("a,b,label,predicted,confidence\r\n")
    assert "Columns, numbers: 'a', 'b'." in later.report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--novelty --method TSVM", "--novelty needs the default method"),
        ("--report page.html --calibrate", "--report needs the default method"),
        ("--report in.csv", "would overwrite in.csv"),
        ("--costs spam=2 --method TSVM", "--costs needs the default method"),
        ("--costs spam=high", "--costs takes numbers"),
        ("--costs spam=0 ham=0", "--costs must be finite"),
        ("--positive spam --method TSVM", "takes no --method"),
        ("--positive eggs", "No row is labeled 'eggs'"),
        ("--weights label", "another part"),
        ("--weights a --calibrate", "takes no --weights"),
        ("--probabilities --task number", "--probabilities is for classes and tags"),
        ("--suspects --method TSVM", "--suspects needs the default method"),
        ("--prior ham=0.9 spam=0.9", "--prior must sum to 1, but sum to 1.8"),
        ("--positive spam --prior spam=1", "the share in --prior lies between 0 and 1"),
        ("--sheet 1", "--sheet is for a workbook"),
        ("--first-index 0", "--first-index is for rows of index:value"),
        ("--prior estimate --method TSVM", "takes --prior estimate. Leave out --method."),
    ],
)
def test_options_that_do_not_fit_are_named(run, options, message):
    assert message in run("label", "in.csv", *options.split(), files=files_of()).err


@pytest.mark.parametrize("mark", ["None", "-", "TBD"])
def test_a_likely_mark_for_no_label_is_named(run, mark):
    files = files_of(label=np.where(np.arange(N) < 60, TRUTH, mark))
    said = run("label", "in.csv", "--method", "LinearTSVM", "-q", files=files).err
    assert f"pass --unlabeled={mark.lower()!r}" in said


def test_labels_that_differ_in_a_last_zero_stay_apart(run):
    labels = np.where(np.arange(N) < 60, np.resize(["1.1", "1.10", "1.2", "#REF!"], N), "")
    done = run("label", "in.csv", "--method", "LinearTSVM", files=files_of(label=labels))
    assert (
        "Labels: '1.1' 15, '1.10' 15, '1.2' 15. Labels that are a spreadsheet's error"
        in done.report
    )
    assert "near '1.1'" in done.err


@pytest.fixture
def small_limits(monkeypatch):
    for name, value in {"MOST_ROWS": 160, "LEAST_ROWS": 160}.items():
        monkeypatch.setattr(f"sslkit.auto.sampling.{name}", value)
    monkeypatch.setattr("sslkit_app.files.grid.BATCH_CELLS", 100)
    monkeypatch.setattr("sslkit_app.files.formats.SPOOL_BYTES", 1000)
    monkeypatch.setattr("sslcore.pipeline.active.top_rows.N_KEPT", 20)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("method", ["SemiSupervisedClassifier", "LinearTSVM"])
def test_many_rows_are_sampled_and_then_labeled_by_batches(run, method):
    frame = FRAME[::-1].astype(object)
    frame.iloc[::50, 0] = "#N/A"
    files = files_of(frame, label=LABELS[::-1])
    done = run("label", "in.csv", "--method", method, "--save", "model", files=files)
    model = sslkit.load("model")
    assert ("The other rows were only predicted" in done.report) == (method != "LinearTSVM")
    with pytest.warns(UserWarning, match="taken as gaps: 6"):
        probabilities = model.predict_proba(frame)
    assert_allclose(chances(done)[:-60], probabilities.max(axis=1)[:-60], atol=1e-4)
    assert (done.column("predicted")[-60:], {*chances(done)[-60:]}) == ([*LABELS[59::-1]], {1})
    assert np.mean(done.column("predicted") == TRUTH[::-1]) > 0.97
    assert "Odd cells, taken as gaps: 6 in 'a'." in done.report
    assert method == "LinearTSVM" or "of the 240 unlabeled rows" in done.report


@pytest.mark.usefixtures("small_limits")
def test_suggest_finds_doubtful_rows_outside_the_sample(run):
    frame = FRAME.where(FRAME.sub(2).abs() > 1, 4.0 * (TRUTH == "spam")[:, None].repeat(2, 1))
    frame.iloc[200:208] = 2 + 0.2 * np.arange(-4, 4)[:, None] * [1, -1]
    done = run("suggest", "in.csv", "-n", "40", files=files_of(frame))
    assert len({*range(202, 210)} & set(map(int, done.column("row")))) >= 6
    rows = np.array(done.column("row"), int) - 2
    assert_allclose(np.array(done.column("a"), float), frame["a"][rows])
    assert (
        len(
            run("suggest", "in.csv", "-n", "5", files=files_of(label=""), output="2.csv").column(
                "row"
            )
        )
        == 5
    )


def test_progress_shows_for_reading_and_writing(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    said = run("label", "in.csv", "--method", "LinearTSVM", files=files_of()).err
    assert re.search(r"(?s)Reading in.csv: 100%.*LinearTSVM: 100%.*Writing out.csv: 100%", said)


@pytest.mark.skipif(sys.platform == "win32", reason="It needs POSIX's signals.")
def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "in.csv").write_text(files_of()["in.csv"])
    words = [sys.executable, "-m", "sslkit_app", "label", "in.csv", "--method", "LinearTSVM"]
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE) | {"cwd": tmp_path}
    with subprocess.Popen([*words, "-o", "out.csv"], **pipes) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)
