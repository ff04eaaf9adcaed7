import bz2
import io
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

import sslkit
from tests.problems import topics

FAST = "--method", "LinearTSVM"
X, Y, TRUTH = topics(n=80, n_topics=2, n_words=100)
X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # for the writer
SIGNS = np.array([-1, 1, 0])[Y]


def lines_of(y=SIGNS, **settings):
    dump_svmlight_file(X, y, stream := io.BytesIO(), **{"zero_based": False} | settings)
    return stream.getvalue().decode().splitlines()


def label(run, lines, *options):
    return run("label", "train", *FAST, *options, files={"train": "\n".join(lines)})


def test_zero_is_unlabeled_and_the_result_is_the_librarys(run):
    done = label(run, lines_of(), "--set", "C=0.5", "solver=annealing", "--prior=+1=0.4")
    model = sslkit.LinearTSVM(0.5, solver="annealing", class_prior=[0.6, 0.4], unlabeled=0)
    assert done.column("predicted") == [str(sign) for sign in model.fit(X, SIGNS).transduction_]
    assert done.column("label") == [str(sign) for sign in SIGNS]


@pytest.mark.parametrize(
    "lines",
    [
        lines_of(zero_based=True),
        lines_of(query_id=np.arange(80), comment="made: today"),
        [f"{line} # row: 1\r" for line in lines_of()],
        ["\ufeff# a comment", "", *lines_of()[:5], "  ", *lines_of()[5:], "", ""],
        [line.replace(" ", "\t") for line in lines_of()],
    ],
    ids=["from 0", "qid", "comments and CRLF", "mark and blank lines", "tabs"],
)
def test_other_forms_give_the_same(run, lines):
    assert label(run, lines).text.lstrip("\ufeff") == label(run, lines_of()).text


def test_svmlins_pair_of_files_with_an_empty_row(run):
    lines = [*lines_of()[:40], "0", *lines_of()[40:]]
    rows, labels = [line.partition(" ")[2] for line in lines], [line.split()[0] for line in lines]
    expected = label(run, lines, "--save", "model").text
    files = {"rows": "\n".join(rows) + "\n\n", "labels": "\n".join(labels), "few": "1\n-1\n"}
    assert run("label", "rows", *FAST, "--label-file", "labels", files=files).text == expected
    assert "--label-file" in run("label", "rows").err
    assert "81 lines, but few has 2" in run("label", "rows", "--label-file", "few").err
    assert "its own labels" in run("label", "train", "--label-file", "labels").err
    assert run("predict", "model", "rows").text.splitlines()[0] == "predicted,confidence"


def test_predict_takes_narrower_and_wider_files_and_counts_errors(run):
    label(run, lines_of(), "--save", "model")
    truth = lines_of(sslkit.LinearTSVM(unlabeled=0).fit(X, SIGNS).predict(X))
    flipped = [*truth[:-1], f"{-int(truth[-1].split()[0]):+} {truth[-1].partition(' ')[2]} 900:5"]
    done = run("predict", "model", "test", files={"test": "\n".join(flipped)})
    assert "indices 1 to 100. Values outside them were left out: 1." in done.err
    assert "1.25%, 1 of 80" in done.report
    (expected,) = sslkit.load("model").predict(np.eye(1, 100))
    assert run("predict", "model", "test", files={"test": "0 1:1"}).column("predicted") == [
        expected
    ]


def test_a_model_from_python_reads_a_file_as_scikit_learn_does(run):
    sslkit.save(model := sslkit.LinearTSVM(unlabeled=0).fit(X, SIGNS), "model")
    for zero_based in (False, True):
        lines = lines_of(0 * SIGNS, zero_based=zero_based)
        done = run("predict", "model", "test", files={"test": "\n".join(lines)})
        assert done.column("predicted") == [str(sign) for sign in model.predict(X)]
        assert "Error" not in done.report
    assert len(run("predict", "model", "test", files={"test": "1\n"}).column("predicted")) == 1


def test_a_model_keeps_the_first_index_of_its_own_file(run):
    fitted = label(run, lines_of(zero_based=True), "--save", "model").column("confidence")
    row = next(row for row in range(80) if X[row, 0] == 0 and Y[row] < 0)
    done = run("predict", "model", "test", files={"test": lines_of(zero_based=True)[row]})
    assert done.column("confidence") == [fitted[row]]


def test_other_markers_and_many_classes(run):
    expected = label(run, lines_of()).column("predicted")
    universvm = lines_of(np.array([-1, 1, -3])[Y])
    assert label(run, universvm, "--unlabeled", "-3").column("predicted") == expected
    assert "--unlabeled='-1'" in label(run, lines_of(np.array([1, 2, -1])[Y])).err
    assert "nothing, as every row has a label" in label(run, lines_of(TRUTH)).report


@pytest.mark.parametrize(
    ("line", "message", "place"),
    [
        ("1 5:1 2:1", "sorted", 1),
        ("1 2:0,5", "0,5", 37),
        ("1 2:nan", "NaN", 80),
        ("spam 2:1", "spam", 1),
        ("1 -2:1", "index", 37),
        ("1 2000000000:1", "over 33,554,432", 80),
        ("1 99999999999999999999:1", "over 33,554,432", 37),
    ],
)
def test_a_fault_is_named_with_its_line_before_memory_is_taken(run, line, message, place):
    lines = ["# comment", *lines_of()[:place], line, *lines_of()[place:]]
    label(run, lines)  # which imports
    tracemalloc.start()
    error, peak = label(run, lines).err, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert f"Line {place + 2} of train" in error
    assert message in error
    assert peak < 10**7


def test_where_both_first_indices_fit_a_comment_or_the_option_settles_it(run):
    padded = sp.hstack([sp.csr_array((80, 1)), X], format="csr")
    padded.indices, padded.indptr = padded.indices.astype(np.int32), padded.indptr.astype(np.int32)
    sslkit.save(model := sslkit.LinearTSVM(unlabeled=0).fit(padded, SIGNS), "model")
    dump_svmlight_file(padded, SIGNS, "bare")
    dump_svmlight_file(padded, SIGNS, "stated", comment="ours")
    assert "pass --first-index 0" in run("predict", "model", "bare").err
    for words in (["bare", "--first-index", "0"], ["stated"]):
        done = run("predict", "model", *words)
        assert (done.column("predicted"), done.err) == ([*map(str, model.predict(padded))], "")
    assert "Line 1 of train: an index is 0" in label(run, ["1 0:1"], "--first-index", "1").err


def test_each_programs_mark_gets_its_own_advice(run):
    assert "--unlabeled='-3'" in label(run, lines_of(np.array([-1, 1, -3])[Y])).err
    assert "--unlabeled='0'" in label(run, lines_of(np.array([1, 2, 0])[Y])).err


def test_costs_are_weights_and_the_file_may_be_compressed(run):
    costs = 1 + 9 * (np.arange(80) % 3 == 0)
    lines = [
        one.replace(" ", " cost:10 " if c > 1 else " ", 1)
        for one, c in zip(lines_of(), costs, strict=True)
    ]
    files = {"train.bz2": bz2.compress("\n".join(lines).encode())}
    run("label", "train.bz2", *FAST, "--save", "model", files=files)
    expected = sslkit.LinearTSVM(unlabeled=0).fit(X, SIGNS, sample_weight=costs)
    assert np.allclose(sslkit.load("model").estimator.coef_, expected.coef_)
    assert "Line 2 of train: a cost is negative" in label(run, ["1 1:1", "1 cost:-1 1:1"]).err
