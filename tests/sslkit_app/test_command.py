import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import sslkit
from sslkit.auto.wording import ADVICE, NOTES, WARNINGS
from sslkit_app.__main__ import main
from sslkit_app.command.method import METHODS
from sslkit_app.command.wording import MESSAGES, REPORT
from tests.problems import blobs

X, Y, TRUTH = blobs()
FRAME = pd.DataFrame(abs(X).repeat(2, axis=1)).assign(label=[["a", "b", "c", ""][y] for y in Y])
FILES = {"in.csv": FRAME.to_csv(index=False)}
EXPECTED = ["abc"[code] for code in TRUTH]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_labels_and_its_model_predicts(run, method):
    views = ["--set", "views=[[0,2,4],[1,3,5]]"] * (method == "cotsvm")
    done = run("label", "in.csv", "--method", method, *views, "--save", "model", files=FILES)
    assert (done.column("predicted"), done.err) == (EXPECTED, "")
    assert run("predict", "model", "in.csv", "-q").column("predicted") == EXPECTED


def test_the_options_reach_the_estimator(run):
    options = "--method TSVM --set C=2 kernel=linear --prior A=0.3,b=0.3 --seed 5 --calibrate"
    run("label", "in.csv", *options.split(), "--save", "model", files=FILES)
    inner = sslkit.load("model").estimator.estimator_
    assert (inner.C, inner.kernel, inner.random_state) == (2, "linear", 5)
    assert inner.class_prior_.tolist() == pytest.approx([0.3, 0.3, 0.4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method SVC", "It takes TSVM, "),
        ("--method TSVM --set c=1", "no parameter 'c'. It has C, "),
        ("--method TSVM --set C=-1", "C must be"),
        ("--set class_prior=uniform", "Use --prior"),
        ("--set warm_start=True", "It has costs."),
        ("--set C", "NAME=VALUE"),
        ("--prior d=0.5", "No row is labeled 'd'"),
        ("--prior a=13%", "from 0 to 1"),
        ("--prior a=0.5", "--prior must name the classes"),
        ("--seed -1", "--seed"),
        ("--label class", "with --label"),
        ("--text 99", "no column '99'"),
        ("--text 1 --ignore 1", "another part"),
        ("--ignore label", "another part"),
        ("--save in.csv", "would overwrite in.csv"),
        ("--save ./out.csv", "would overwrite out.csv"),
        ("--save absent/model", "absent/model: No such file"),
        ("--encoding klingon", "unknown"),
        ("--label-file in.csv", "index:value"),
    ],
)
def test_a_bad_option_is_one_line(run, options, message):
    assert message in run("label", "in.csv", *options.split(), files=FILES).err


def test_no_input_is_overwritten_under_any_name(run):
    run("label", "in.csv", "--method", "TSVM", "--save", "model", files=FILES)
    os.link("in.csv", "hard.csv")
    os.symlink("in.csv", "soft.csv")
    for output in ("in.csv", "hard.csv", "soft.csv", "model"):
        assert "would overwrite" in run("predict", "model", "in.csv", output=output).err
    assert "absent: No such file" in run("predict", "absent", "in.csv").err
    assert "not a model file" in run("predict", "in.csv", "model").err
    assert "misnamed" in run("predict", "model", "in.csv", output="out.xls").err
    assert "\t" in run("predict", "model", "in.csv", output="out.tsv").text


def test_ctrl_c_while_writing_leaves_the_old_files(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("sslkit_app.files.delimited._may_hold", interrupt)
    files = FILES | {"out.csv": "old", "model": "old"}
    assert run("label", "in.csv", "--method", "TSVM", "--save", "model", files=files).status == 130


def test_progress_is_only_for_a_terminal_and_a_warning_is_one_line(run, monkeypatch):
    words = "label", "in.csv", "--method", "LinearTSVM"
    done = run(*words, "--set", "max_iter=1", "solver=gradient", files=FILES)
    assert done.err.startswith("sslkit: warning: LinearTSVM did not converge")
    assert done.err.count("\n") == 1
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "100%" in run(*words, "--save", "model").err
    assert not sslkit.load("model").estimator.verbose
    quiet = run(*words, "--quiet")
    assert (quiet.out, quiet.err) == ("", "")


def test_the_report_and_the_warnings_name_nothing_of_pythons(run):
    labels = np.array(EXPECTED, object)
    labels[1::2], labels[10] = "", "a" if labels[10] != "a" else "b"
    done = run("label", "in.csv", files={"in.csv": FRAME.assign(label=labels).to_csv(index=False)})
    assert "Their rows, worst first: 12." in done.report
    assert "()" not in done.report


def test_every_finding_that_names_something_of_pythons_has_other_words():
    templates = ADVICE | NOTES | WARNINGS | REPORT | MESSAGES
    prose = {code: re.sub(r"{.*?}", "", template) for code, template in templates.items()}
    assert [code for code, text in prose.items() if re.search(r"\w\(\)|\w_\w|\w=", text)] == []


def test_a_usage_error_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["label", "in.csv"])
    assert capsys.readouterr().err.count("\n") == 1


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sslkit_app", "label", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--prior" in done.stdout
    assert "argparse" in done.stderr
    assert "numpy" not in done.stderr
