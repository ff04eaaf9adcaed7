"""The contract of docs/contract.md. Every classifier in sslkit.__all__ is in, with its defaults."""

import _thread
import copy
import operator
import pickle
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import sslkit
from sslcore.algebra.kernels._cache import RowCache
from sslcore.algebra.kernels.functions import Rbf
from sslcore.algebra.optim._assignment import Assignment
from sslcore.algebra.svm.machine import set_hinge
from sslcore.algebra.svm.qp import QPSolver
from sslcore.base import _openmp
from sslcore.base.status import Status
from sslcore.geometry.clustering._lloyd import Lloyd
from sslcore.geometry.neighbors.points import Points
from sslkit._base.estimator import BaseSemiSupervised
from tests.estimators import DEFAULTS, VARIANTS, blobs, run_scikit_learns_checks
from tests.problems import N_THREADS, hide


def noise_for(model, shape, dtype=np.float64):
    X = np.random.default_rng(0).standard_normal(shape, dtype=dtype)
    return np.exp(X) if isinstance(model, sslkit.EMNaiveBayes) else X


@pytest.fixture(params=DEFAULTS + VARIANTS, ids=repr)
def model(request):
    return clone(request.param).set_params(random_state=0)


def only(models):
    """Run a test on these models alone, because the others share the code that it tests."""
    return pytest.mark.parametrize("model", models, indirect=True, ids=repr)


def overriding(*names):
    """LinearTSVM, for the base class's version of these members, and whatever overrides one."""
    return [
        model
        for model in DEFAULTS
        if type(model) is sslkit.LinearTSVM
        or any(getattr(type(model), n, None) is not getattr(BaseSemiSupervised, n) for n in names)
    ]


def reads_x_as_its_default_does(model):
    """Whether this variant only solves another problem on the same graph or kernel."""
    defaults = type(model)().get_params()
    changed = {name for name, value in defaults.items() if value != getattr(model, name)}
    return type(model) is not sslkit.LinearTSVM and changed <= {"method", "n_steps", "solver"}


READERS_OF_X = DEFAULTS + [model for model in VARIANTS if not reads_x_as_its_default_does(model)]


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(n_class=4, return_X_y=True)
    return X, hide(truth, 4)


@only(DEFAULTS)
@pytest.mark.filterwarnings("ignore")  # its noise, and its labels -1 and 1, earn our warnings
def test_scikit_learns_checks(model, monkeypatch):
    # The check of row order shuffles with NumPy's global generator, which nothing seeds.
    monkeypatch.setattr(np.random, "permutation", np.random.default_rng(0).permutation)
    # How many checks run depends on scikit-learn's version and on the environment.
    passed = run_scikit_learns_checks(model)
    assert {"check_classifiers_train", "check_estimators_pickle", "check_fit_idempotent"} <= passed


@only(VARIANTS)
@pytest.mark.filterwarnings("ignore")
def test_a_variant_takes_the_small_noisy_problems_of_those_checks(model):
    for X in noise_for(model, (10, 1)), noise_for(model, (12, 3)).round().astype(int):
        assert np.isfinite(model.fit(X, np.arange(len(X)) % 3).decision_function(X)).all()


@pytest.mark.parametrize("n_classes", [2, 5])
def test_what_a_fit_leaves(model, n_classes):
    X, y, truth = blobs(n_classes)
    assert model.fit(X, y) is model
    assert_array_equal(model.classes_, range(n_classes))
    assert_allclose(model.class_prior_, np.full(n_classes, 1 / n_classes))
    assert_array_equal(model.transduction_, truth)
    assert_array_equal(model.predict(X + 0.01), truth)
    assert model.decision_function(X).shape == ((150,) if n_classes == 2 else (150, 5))
    assert model.n_iter_ >= 1
    assert np.isfinite(getattr(model, "objective_", 0))


def test_transduction_keeps_given_labels_and_predicts_the_rest(model):
    X, y, _ = blobs(per_class=10)
    y[np.flatnonzero(y == 0)[0]] = 1
    model.fit(X, y)
    assert_array_equal(model.transduction_, np.where(y < 0, model.predict(X), y))


def test_one_label_a_class_and_rows_in_any_order(model):
    X, y, truth = blobs(per_class=1)
    order = np.random.default_rng(0).permutation(len(y))
    assert_array_equal(model.fit(X[order], y[order]).transduction_, truth[order])


@only(DEFAULTS)
def test_a_pipeline_on_a_data_frame_answers_in_the_users_labels(model):
    X, y, truth = blobs()
    names = np.array(["cat", "ant", "bee", None])
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    pipeline = make_pipeline(FunctionTransformer(np.abs).set_output(transform="pandas"), model)
    pipeline.fit(frame, pd.Series(names[y]))
    assert_array_equal(pipeline.predict(frame), names[truth])
    assert_array_equal(model.feature_names_in_, frame.columns)


def test_a_named_marker_and_a_given_prior(model):
    X, y, truth = blobs(2)
    model.set_params(unlabeled=0, class_prior={1: 0.52, -1: 0.48})
    model.fit(X, np.array([-1, 1, 0])[y])
    assert_array_equal(model.classes_, [-1, 1])
    assert_allclose(model.class_prior_, [0.48, 0.52])
    assert np.mean(model.transduction_ == 2 * truth - 1) > 0.95


def test_the_prior_moves_the_pool(model):
    X = noise_for(model, (300, 4))
    y = hide((noise_for(None, X.shape)[:, 0] > 0).astype(int), 3)
    if isinstance(model, sslkit.EMNaiveBayes):  # whose default would outweigh the prior on noise
        model.set_params(length=10)
    shares = [
        model.set_params(class_prior=[1 - p, p]).fit(X, y).transduction_.mean() for p in (0.2, 0.8)
    ]
    # A fixed intercept is a weak lever on a linear model of four features.
    is_weak = isinstance(model, sslkit.LinearTSVM) and model.solver == "continuation"
    assert shares[0] + (0.1 if is_weak else 0.15) < shares[1]


@only(overriding("score"))
def test_score_skips_unlabeled_rows(model):
    X, y, _ = blobs()
    model.fit(X, y)
    wrong = np.flatnonzero(y == 0)[:3]
    y[wrong] = 1
    assert model.score(X, y) == 9 / 12
    assert model.score(X, y, sample_weight=1 + 2 * np.isin(range(150), wrong)) == 9 / 18
    with pytest.raises(ValueError, match="no labeled row"):
        model.score(X, np.full(150, -1))


def untidy_csr(X):
    """Each value as two halves, with each row's indices out of order."""
    n, d = X.shape
    values, features = np.tile(X[:, ::-1] / 2, 2).ravel(), np.tile(np.arange(d)[::-1], 2 * n)
    return sp.csr_matrix((values, features, 2 * d * np.arange(n + 1)), X.shape)


# Forms that reach the compiled code as they are.
NATIVE_FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X[:, ::-1], 2, axis=1)[:, ::-2],
    "csr": sp.csr_array,
    "csr float32": lambda X: sp.csr_array(X, dtype=np.float32),
}
# Forms that validation turns into an ndarray or a canonical CSR array.
CONVERTED_FORMS = {
    "lists": np.ndarray.tolist,
    "csr_matrix": sp.csr_matrix,
    "untidy csr": untidy_csr,
    "csc": sp.csc_array,
    "coo": sp.coo_array,
    "lil": sp.lil_array,
    "dok": sp.dok_array,
    "bsr": sp.bsr_array,
}


@only(READERS_OF_X)
def test_a_native_form_of_x_gives_the_same_model_and_is_left_alone(model):
    check_forms(model, NATIVE_FORMS)


@only(overriding("fit", "_check_rows"))
def test_a_converted_form_of_x_gives_the_same_model_and_is_left_alone(model):
    check_forms(model, CONVERTED_FORMS)


def check_forms(model, forms):
    X, y, _ = blobs()
    expected = clone(model).fit(X, y).decision_function(X)
    for name, convert in forms.items():
        given = convert(X)
        before = copy.deepcopy((given, y))
        model.fit(given, y)
        assert_allclose(model.decision_function(given), expected, atol=0.02, err_msg=name)
        assert_allclose(model.decision_function(X), expected, atol=0.02, err_msg=name)
        assert_array_equal(y, before[1], name)
        if sp.issparse(given):
            assert ((given != before[0]).nnz, given.nnz) == (0, before[0].nnz), name
        else:
            assert_array_equal(given, before[0], name)


@only(READERS_OF_X)
def test_a_read_only_memory_map(model, tmp_path):
    X, y, truth = blobs()
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y.flags.writeable = False
    assert_array_equal(model.fit(X, y).predict(X), truth)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@only(VARIANTS + [model for model in DEFAULTS if "views" in model.get_params()])
def test_sparse_stays_sparse(model):
    """For the others, test_unused_columns_cost_nothing allows less memory for more columns."""
    X, y, _ = blobs(2, n=400)
    X = sp.hstack([sp.csr_array(X), sp.csr_array((400, 500_000))], format="csr")
    with threadpool_limits(2):
        assert peak_bytes(lambda: model.fit(X, y).predict(X)) < 400 * 500_000 * 8 / 20


@only([m for m in READERS_OF_X if "Bagged" not in repr(m)])  # ClusterKernelSVC() has that kernel.
def test_float32_is_not_copied_to_float64(model, monkeypatch):
    is_by_pairs = isinstance(model, sslkit.LowDensitySeparation)  # of blocks, so it gets fewer
    monkeypatch.setattr("sslcore.base.blocks.BLOCK_VALUES", 1 << (20 if is_by_pairs else 19))
    X, y, _ = blobs(2, n=200)
    X = np.tile(X.astype(np.float32), 5_000)
    if "n_rounds" in model.get_params():  # Later rounds allocate what the first did.
        model.set_params(n_rounds=2)
    with threadpool_limits(2):
        assert peak_bytes(lambda: model.fit(X, y)) < 1.9 * X.nbytes


def test_predictions_depend_on_neither_the_batch_nor_the_scale_of_x(model, digits):
    X, y = (part[:300] for part in digits)
    expected = clone(model).fit(X, y)
    together = expected.decision_function(X)
    alone = [expected.decision_function(X[[row]])[0] for row in range(0, len(X), 37)]
    # Its candidates' rows are float32, whose products some BLAS kernels round by the batch's shape.
    is_narrow = isinstance(model, sslkit.SemiSupervisedClassifier)
    assert_allclose(alone, together[::37], atol=1e-6 if is_narrow else 1e-10)
    for factor in 1e-40, 1e40:
        assert_array_equal(model.fit(factor * X, y).transduction_, expected.transduction_)
        assert_array_equal(model.predict(factor * (X + 1)), expected.predict(X + 1))


def test_a_fit_repeats_exactly_on_any_number_of_threads_and_beside_others(model, digits):
    X, y = digits

    def scores(_=None):
        return clone(model).fit(X, y).decision_function(X)

    with threadpool_limits(1):
        expected = scores()
    # OpenMP's number of threads belongs to the calling thread, so each of the two sets its own.
    with (
        threadpool_limits(N_THREADS),
        ThreadPoolExecutor(2, initializer=_openmp.set_n_threads, initargs=[N_THREADS]) as threads,
    ):
        for result in threads.map(scores, range(2)):
            assert_allclose(result, expected, atol=1e-10)


@pytest.mark.parametrize(("form", "n_classes"), [(np.asarray, 2), (sp.csr_array, 3)])
def test_a_pickle_and_a_model_file_predict_the_same(model, form, n_classes, tmp_path):
    X, y, _ = blobs(n_classes)
    expected = model.fit(form(X), y).decision_function(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), expected)
    sslkit.save(model, tmp_path / "model")
    assert_allclose(sslkit.load(tmp_path / "model").decision_function(X), expected, atol=1e-12)


def corrupt_csc(X):
    X = sp.csc_array(X)
    X.indices[3] = 10**6
    return X


@only(overriding("fit", "_check_rows"))
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: np.where(X > 9, -np.inf, X), "infinity"),
        (lambda X: sp.csr_array(np.where(X > 9, np.inf, X)), "infinity"),
        (lambda X: X[:-1], "inconsistent numbers of samples"),
        (lambda X: X[:, 0], "2D array"),
        (corrupt_csc, "corrupt"),
    ],
)
def test_bad_rows_are_refused_and_leave_the_model_as_it_was(model, spoil, message):
    check_refusal(model, spoil, message)


@only(READERS_OF_X)
@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_rows_out_of_range_are_refused_and_leave_the_model_as_it_was(model, factor):
    """The core raises this error, part of the way through each method's own fit."""
    check_refusal(model, lambda X: factor * X, "Rescale X")


def check_refusal(model, spoil, message):
    X, y, truth = blobs()
    with pytest.raises(ValueError, match=message):
        model.fit(spoil(X), y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.fit(X, y)
    with pytest.raises(ValueError, match=message):
        model.fit(spoil(X[:, :4]), y)
    assert_array_equal(model.predict(X), truth)


@pytest.mark.filterwarnings("ignore:No label reaches")
def test_constant_rows_give_finite_scores_and_a_warning_of_collapse(model):
    _, y, _ = blobs()
    X = np.full((150, 3), 2.0)
    with pytest.warns(UserWarning, match="collapsed to one class") as caught:
        model.fit(X, y)
    assert caught[-1].filename == __file__
    assert np.isfinite(model.decision_function(X + 1)).all()


def report_trouble(model, monkeypatch, **trouble):
    fit = type(model)._fit
    monkeypatch.setattr(type(model), "_fit", lambda *args: replace(fit(*args), **trouble))


@only([sslkit.LinearTSVM()])
@pytest.mark.parametrize(
    ("trouble", "category", "message"),
    [
        *[
            ({"status": s}, ConvergenceWarning, s.value)
            for s in Status
            if s is not Status.CONVERGED
        ],
        ({"n_unreached": 4}, UserWarning, "No label reaches 4"),
    ],
)
def test_trouble_in_the_core_becomes_a_warning(model, trouble, category, message, monkeypatch):
    report_trouble(model, monkeypatch, **trouble)
    with pytest.warns(category, match=message):
        model.fit(*blobs()[:2])


@only([m for m in overriding("_cure_for", "_cure_for_unreached") if hasattr(m, "_cure_for")])
def test_an_estimators_own_advice_completes_the_warnings(model, monkeypatch):
    report_trouble(model, monkeypatch, status=Status.MAX_ITER, n_unreached=4)
    with (
        pytest.warns(ConvergenceWarning, match=r"reached max_iter\. \w+"),
        pytest.warns(UserWarning, match=r"Label some of them, or \w+"),
    ):
        model.fit(*blobs()[:2])


@only(DEFAULTS)
def test_only_verbose_shows_a_bar(model, capsys):
    X, y, _ = blobs()
    model.fit(X, y)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=True).fit(X, y)
    assert "100%" in capsys.readouterr().err


@pytest.fixture
def ctrl_c_raises():
    """A process that was started in the background ignores SIGINT."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_stops_a_fit_and_leaves_the_model_unfitted(model, monkeypatch):
    """Ctrl-C comes at the first report of progress. bench.scale.interrupt times the answer."""
    X, y, truth = blobs()
    first_report = threading.Lock()

    def press_ctrl_c(done):
        if first_report.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)

    before = dict(vars(model))
    with monkeypatch.context() as patch:
        patch.setattr("sslkit._base.estimator.no_progress", press_ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    assert vars(model) == before
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert model.fit(X, y).score(X, truth) == 1


# Each gives one compiled call, which runs no Python or NumPy, and a test of whether it has worked.
def smo_call():
    X, _, truth = blobs(2)
    solver = QPSolver(RowCache(Rbf(0.1).gram(X).matrix, 1e6), np.arange(len(X)))
    set_hinge(solver, 2.0 * truth - 1, 1.0)
    return partial(solver.smo.solve, 1e-3), solver.a.any


def lloyd_call():
    X = blobs()[0]
    state = Lloyd(Points.of(X), 3)
    state.place(X[:3])
    return state.assign, lambda: (state.labels >= 0).any()


def switching_call():
    assignment = Assignment([1, 0], 2)
    return partial(assignment.switch, np.eye(2), 0), lambda: assignment.labels[0] == 0


COMPILED_CALLS = [smo_call, lloyd_call, switching_call]


@pytest.mark.usefixtures("ctrl_c_raises")
@pytest.mark.parametrize("prepare", COMPILED_CALLS)
def test_a_compiled_loop_looks_for_ctrl_c(prepare):
    call, has_worked = prepare()
    # map runs no bytecode between the two calls, so only the compiled loop can see the signal.
    with pytest.raises(KeyboardInterrupt):
        list(map(operator.call, [_thread.interrupt_main, call]))
    assert not has_worked()
    call()
    assert has_worked()


@pytest.mark.parametrize("prepare", COMPILED_CALLS)
def test_a_compiled_loop_releases_the_gil(prepare):
    """With forced thread switches off, the other thread runs only if the call releases the GIL."""
    call, _ = prepare()
    call()
    go, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and has_run.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        give_up = time.monotonic() + 60  # only so that a failure ends
        while not has_run.is_set() and time.monotonic() < give_up:
            call()
        assert has_run.is_set()
    finally:
        sys.setswitchinterval(interval)
        other.join()
