"""Accuracy on public data, by the protocols of docs/benchmarks.md."""

import os
import re
import runpy

import numpy as np
import pytest
from sklearn.svm import SVC

from bench.default.classifier import calibration_error
from bench.default.hints import voted
from bench.papers import others, zien
from bench.papers.linear import mean_auc, spam_model, svmlin_objective
from bench.papers.solvers import PUBLISHED, PUBLISHED_GRADIENT, mean_error, moons_model
from bench.tools import cases, jobs
from bench.tools.datasets import (
    all_of_mnist,
    draws,
    inboxes,
    mean_pool_error,
    mnist,
    newsgroups,
    stored_splits,
    supervised_error,
    two_moons,
)
from bench.tools.suite import SUITE, svc_error
from sslkit import (
    ClusterKernelSVC,
    EMNaiveBayes,
    LandmarkTSVM,
    LinearTSVM,
    SemiSupervisedClassifier,
)

pytestmark = pytest.mark.usefixtures("real_data")


@pytest.mark.parametrize(
    ("name", "at_most"), [("g50c", 5.88), ("text", 6.0), ("uspst", 19.08), ("coil20", 18.28)]
)
@pytest.mark.slow
def test_the_small_sets_come_near_the_published_errors(name, at_most):
    key, params, _ = PUBLISHED[name]
    assert mean_error(stored_splits(name, key), **params) <= at_most


@pytest.mark.parametrize(
    ("size", "objective", "error"),
    [(2000, 139.10, 4.94), (5000, 147.46, 4.54), (11_882, 147.01, 3.28)],
)
def test_cccp_on_mnist_ends_where_universvm_does(size, objective, error):
    task, model = cases.cccp(size)
    model.fit(task.X, task.y)
    assert model.objective_ == pytest.approx(objective, rel=0.01)
    assert task.error(model) <= error + 0.5


def test_switching_on_mnist_is_as_accurate_as_svmlight():
    task, model = cases.switch(5000)
    assert task.error(model.fit(task.X, task.y)) <= 4.23 + 0.5


@pytest.mark.parametrize("name", ["g50c", "text"])
def test_the_gradient_solver_comes_within_a_point_of_its_published_error(name):
    key, params, _ = PUBLISHED[name]
    error = mean_error(stored_splits(name, key), **params, solver="gradient")
    assert error <= PUBLISHED_GRADIENT[name] + 1


@pytest.mark.parametrize(
    ("case", "svmlin"), [(cases.multiswitch, 0.33057), (cases.annealing, 0.33054)]
)
def test_secstr_ends_where_svmlin_does(case, svmlin):
    task, model = case()
    model.fit(task.X, task.y)
    assert svmlin_objective(model, task) == pytest.approx(svmlin, rel=0.002)
    assert model.objective_ * cases.LAMBDA == pytest.approx(svmlin, rel=0.002)


@pytest.mark.parametrize(
    ("solver", "at_least"),
    [("switch", 92.3), ("multiswitch", 92.3), ("gradient", 93.5), ("continuation", 93.5)],
)
def test_spam_reaches_the_published_auc(solver, at_least):
    assert mean_auc(spam_model(solver), list(inboxes())) >= at_least


@pytest.mark.slow
def test_the_spam_example_shows_cross_validation_mislead(capsys, monkeypatch):
    file = f"{os.environ['SSLKIT_DATA']}/ecml_spam_b.npz"
    monkeypatch.setattr("sys.argv", ["spam.py", file, "--inboxes", "2"])
    runpy.run_module("examples.spam", run_name="__main__")
    _, guessed, tuned = np.reshape(
        re.findall(r"([\d.]+)%", capsys.readouterr().out), (3, 2)
    ).astype(float)
    assert tuned[0] > guessed[0]
    assert tuned[1] < guessed[1]


def test_annealing_on_twenty_newsgroups():
    task, model = cases.twenty_classes()
    assert task.error(model.fit(task.X, task.y)) <= 20


@pytest.mark.parametrize("seed", range(3))
def test_branch_and_bound_proves_the_two_moons(seed):
    task = two_moons(seed)
    model = moons_model(task, "exact").fit(task.X, task.y)
    assert task.error(model) == 0
    assert model.gap_ <= 1e-3


@pytest.mark.slow
def test_all_of_mnist_from_a_hundred_labels_and_from_ten():
    task, model = cases.propagation()
    assert task.pool_error(model.fit(task.X, task.y)) <= 5
    assert model.graph_.recall_ >= 0.95
    task = all_of_mnist(1)
    assert task.pool_error(model.set_params(graph=model.graph_).fit(task.X, task.y)) <= 15


@pytest.mark.filterwarnings("ignore:TSVM collapsed")  # as the SVM does with ten labels
@pytest.mark.parametrize("name", zien.ROWS)
@pytest.mark.slow
def test_book_text_comes_within_two_points_of_ziens_errors(name):
    model, published = zien.ROWS[name]
    for n_labeled, error in zip((10, 100), published[:2], strict=True):
        assert zien.measure(model, n_labeled)[0] <= error + 2


@pytest.mark.parametrize("name", others.GAINS)
def test_each_further_method_beats_its_supervised_counterpart_somewhere(name):
    supervised, ours = others.errors(*others.GAINS[name])
    assert ours < 0.8 * supervised


def test_em_removes_a_quarter_of_naive_bayes_errors_on_twenty_newsgroups():
    task = newsgroups(as_counts=True)
    before, after = (EMNaiveBayes(unlabeled_weight=w).fit(task.X, task.y) for w in (0, 1))
    assert task.error(after) <= 0.75 * task.error(before)


def test_the_cluster_kernel_halves_the_svms_error_on_text():
    tasks = list(draws("text", 16, 10))
    error = mean_pool_error(ClusterKernelSVC(random_state=0), tasks)
    assert error <= supervised_error(SVC(C=10), tasks) / 2


def test_the_spectral_kernel_counts_the_clusters_of_g241c():
    model = ClusterKernelSVC("spectral")
    assert mean_pool_error(model, list(stored_splits("book_g241c", "labeled_100"))) < 14


@pytest.mark.slow
def test_landmarks_on_mnist_beat_the_published_tsvm():
    task = mnist(list(range(10)), 1000, 40_000)
    assert task.error(LandmarkTSVM(random_state=0).fit(task.X, task.y)) <= 3.3


def test_the_default_classifier_gains_under_each_assumption_and_loses_under_none():
    rows = []
    for name in ("text", "uspst", "book_g241c", "book_bci"):
        task = SUITE[name]()[0]
        model = jobs.fitted_default(task.X, task.y)
        rows.append([task.error(model), svc_error(task), calibration_error(model, task)])
    ours, theirs, gaps = np.transpose(rows)
    assert (ours[:3] < 0.7 * theirs[:3]).all()
    assert ours[3] < theirs[3] + 1
    assert gaps.mean() < 0.08


@pytest.mark.filterwarnings("ignore:.*collapsed")  # 100 labels may not tell a rare class
def test_the_default_classifier_beats_the_forest_on_tables_that_chose_no_setting():
    """The README's first claim, on every third such table. Of these it removes 11.5%."""
    names = [name for name in jobs.names_in("classification") if not jobs.is_design_set(name)]
    errors = []
    for job in map(jobs.table, names[::3]):
        y = job.random_labels(100, 0)
        both = jobs.fitted_default(job.X, y).label_distributions_, jobs.peer_probabilities(job, y)
        errors.append([jobs.pool_error(job, y, probabilities) for probabilities in both])
    ours, forest = np.transpose(errors)
    assert jobs.removed(ours, forest) > 0.09
    assert np.max(ours - forest) < 1


def test_one_hot_columns_with_many_zero_singular_values_are_fitted():
    """LAPACK's divide-and-conquer SVD does not converge on one fold of these labels."""
    y = (job := jobs.table("splice")).random_labels(1000, 0)
    assert jobs.pool_error(job, y, jobs.fitted_default(job.X, y).label_distributions_) < 5


def test_with_ten_labels_of_text_the_default_keeps_up_with_the_linear_tsvm():
    tasks = list(draws("text", 10, 2))
    theirs = mean_pool_error(LinearTSVM(), tasks)
    for seed in (0, 1):
        assert mean_pool_error(SemiSupervisedClassifier(random_state=seed), tasks) < theirs + 1


@pytest.mark.filterwarnings("ignore:.*collapsed")
def test_a_column_of_many_categories_does_not_cost_the_forests_their_lead():
    """The 51 states of churn must not make it count as wide, which costs three points of AUC."""
    job, gaps = jobs.table("churn"), []
    for y in (job.random_labels(100, seed) for seed in range(2)):
        model = jobs.fitted_default(job.X, y)
        assert "prototypes" not in model.report_.candidates
        both = model.label_distributions_, jobs.peer_probabilities(job, y)
        gaps.append(np.subtract(*(jobs.pool_auc_loss(job, y, table) for table in both)))
    assert np.mean(gaps) < 2.5


def test_a_rare_class_is_not_blown_up_where_the_other_counts_look_even():
    job, votes = voted("trec")  # Its first class has 49 of the 3,000 rows, and one label here.
    model = SemiSupervisedClassifier(random_state=0)
    assert np.sum(model.fit(job.X, job.random_labels(50, 0), votes=votes).transduction_ == 0) < 250


def test_ten_labels_do_not_let_the_text_methods_outrun_good_rules():
    job, votes = voted("youtube")  # The rules alone end at 5.7%.
    for y in (job.random_labels(10, seed) for seed in range(2)):
        model = SemiSupervisedClassifier(random_state=0).fit(job.X, y, votes=votes)
        assert np.mean(model.transduction_ != job.truth) < 0.07


def test_five_labels_of_each_class_do_not_split_a_pool_that_is_mostly_one():
    job, rng = voted("sms")[0].shuffled(1200), np.random.default_rng(1)  # An eighth is spam.
    y = job.labeling(
        np.hstack([rng.permutation(np.flatnonzero(job.truth == c))[:5] for c in (0, 1)])
    )
    assert jobs.pool_error(job, y, jobs.fitted_default(job.X, y).label_distributions_) < 6


def test_noise_in_the_counts_of_many_classes_is_not_taken_for_their_shares():
    """Held-out labels favour the classes that drew more of them. That cost 1.6 points here."""
    job = jobs.embedding("clinc150")
    y = job.random_labels(5 * job.n_classes, 0)
    assert jobs.pool_error(job, y, jobs.fitted_default(job.X, y).label_distributions_) < 14.7
