"""SemiSupervisedClassifier: where it gains, where it must not lose, and what it costs."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from bench.cluster import supervised_error
from bench.datasets import Task, mnist, transductive
from bench.measure import peak_megabytes, print_row, run_tables, start_table, timed
from bench.suite import NO_HELP, SUITE, UNSEEN, skewed, svc_error
from sslkit import SemiSupervisedClassifier

N_BINS = 15
SKEWED = {  # labels a class
    **dict.fromkeys(["g50c", "text", "book_digit1", "book_coil", "fashion_mnist"], 10),
    **dict.fromkeys(["uspst", "mnist", "newsgroups20"], 5),
    **dict.fromkeys(["book_text", "book_g241c", "sms_spam"], 25),
}


def fitted(task: Task, **settings: Any) -> SemiSupervisedClassifier:
    return SemiSupervisedClassifier(random_state=0, **settings).fit(task.X, task.y)


def calibration_error(model: Any, task: Task) -> float:
    """The gap between the top class's probability and its hit rate, over bins of equal width."""
    probabilities = model.predict_proba(task.X_test)
    top, is_right = probabilities.max(axis=1), probabilities.argmax(axis=1) == task.y_test
    bins = np.minimum(top * N_BINS, N_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, top - is_right)).sum() / len(top))


def standardised_svc_error(task: Task) -> float:
    if not isinstance(task.X, np.ndarray):
        return svc_error(task)
    return supervised_error(make_pipeline(StandardScaler(), SVC(C=10)), [task])


def judge(sets: dict[str, Callable[[], list[Task]]], baseline: Callable[[Task], float]) -> None:
    start_table("set", "L", "SVC", "error", "calibration error", "cost, G")
    model, table = SemiSupervisedClassifier(random_state=0), []
    for name, make in sets.items():
        rows = []
        for task in make():
            cost = timed(partial(model.fit, task.X, task.y)).cost
            rows.append([baseline(task), task.error(model), calibration_error(model, task), cost])
        table.append(row := np.mean(rows, axis=0))
        print_row(
            name, task.labeled.sum(), f"{row[0]:.1f}", f"{row[1]:.1f}", f"{row[2]:.3f}", row[3]
        )
    theirs, ours, gaps, _ = np.transpose(table)
    print(
        f"\nRemoved {np.mean(1 - ours / theirs):.1%} of SVC's errors; worst "
        f"{np.max(ours - theirs):+.1f} points; calibration error {gaps.mean():.3f}"
    )


def suite() -> None:
    judge(SUITE, svc_error)


def unseen() -> None:
    """Most are tables, so SVC gets the better of raw and standardised columns in each draw."""
    judge(UNSEEN, lambda task: min(svc_error(task), standardised_svc_error(task)))


def no_help() -> None:
    start_table("problem", "L", "SVC", "on the labels alone", "on all rows")
    for name, make in NO_HELP.items():
        rows = []
        for task in make():
            alone = replace(task, X=task.X[task.labeled], y=task.y[task.labeled])
            rows.append([svc_error(task), task.error(fitted(alone)), task.error(fitted(task))])
        print_row(name, task.labeled.sum(), *(f"{error:.1f}" for error in np.mean(rows, axis=0)))


def priors() -> None:
    start_table("pool", "SVC", "default", "warned", '"estimate"', "off by", "true shares")
    for ratio in (1, 3, 9):
        rows = []
        for name, per_class in SKEWED.items():
            whole = SUITE[name]()[0]
            for task in (skewed(whole, per_class, ratio, seed) for seed in range(3)):
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    default = task.error(fitted(task))
                warned = any("contradict" in str(one.message) for one in caught)
                shares = np.bincount(task.y_test) / len(task.y_test)
                guessed, told = (fitted(task, class_prior=prior) for prior in ("estimate", shares))
                off = 50 * np.abs(guessed.class_prior_ - shares).sum()
                errors = task.error(guessed), off, task.error(told)
                rows.append([svc_error(task), default, 100 * warned, *errors])
        print_row(f"{ratio} to 1", *(f"{figure:.1f}" for figure in np.mean(rows, axis=0)))


def suggestions() -> None:
    """Each round adds a quarter of L. Error is on the rows that neither way has labeled."""
    start_table("set", "random", "suggested")
    n_wins = 0
    for name, make in SUITE.items():
        errors = []
        for seed, task in enumerate(make()):
            known, step = np.flatnonzero(task.labeled), task.labeled.sum() // 4
            pool = np.random.default_rng(seed).permutation(np.flatnonzero(~task.labeled))
            drawn = np.append(known, pool[: 2 * step])
            for _ in range(2):
                model = fitted(transductive(task.X, task.truth, known))
                known = np.append(known, model.suggest(step))
            models = [fitted(transductive(task.X, task.truth, rows)) for rows in (drawn, known)]
            wrong = np.array([model.transduction_ != task.truth for model in models])
            errors.append(100 * np.delete(wrong, np.union1d(drawn, known), axis=1).mean(axis=1))
        by_chance, by_advice = np.mean(errors, axis=0)
        n_wins += by_advice < by_chance
        print_row(name, f"{by_chance:.1f}", f"{by_advice:.1f}")
    print(f"\nSuggestions win on {n_wins} of {len(SUITE)} sets")


def all_mnist() -> None:
    start_table("draw", "SVC", "test error", "calibration error", "cost, G")
    model = SemiSupervisedClassifier(random_state=0)
    for seed in range(3):
        task = mnist(list(range(10)), 100, 60_000, seed)
        cost = timed(partial(model.fit, task.X, task.y)).cost
        print_row(
            seed, svc_error(task), task.error(model), f"{calibration_error(model, task):.3f}", cost
        )
    print(f"\nPeak beyond X: {peak_megabytes(partial(model.fit, task.X, task.y))} MB")


if __name__ == "__main__":
    run_tables(__doc__, suite, unseen, no_help, priors, suggestions, all_mnist)
