"""What the default costs, beside a random forest."""

import time
from functools import partial
from statistics import median

import numpy as np

from bench.tools import jobs
from bench.tools.jobs import (
    Job,
    pool_auc_loss,
    pool_error,
)
from bench.tools.measure import print_row, run_tables, start_table, timed
from sslkit import SemiSupervisedClassifier

SMALL_TABLES = "adult", "spambase", "churn", "optdigits"


def default() -> SemiSupervisedClassifier:
    return SemiSupervisedClassifier(random_state=0)


def beside_forest(job: Job, n_labels: int, repeats: int) -> list[float]:
    """The forest's seconds and ours, and then their AUCs and errors, as means of three draws.

    The forest's time is that of its fit and its predictions, on columns that are encoded already.
    """
    X, table = jobs.peer_features(job), []
    for seed in range(3):
        y, model = job.random_labels(n_labels, seed), default()
        forest = partial(jobs.peer_probabilities, job, y, X=X)
        times = [timed(run, repeats=repeats).cpu for run in (forest, partial(model.fit, job.X, y))]
        both = forest(), model.label_distributions_
        aucs = [100 - pool_auc_loss(job, y, probabilities) for probabilities in both]
        table.append(
            [*times, *aucs, *(pool_error(job, y, probabilities) for probabilities in both)]
        )
    return np.mean(table, axis=0).tolist()


def forest() -> None:
    figures = "forest, s", "ours, s", "its AUC", "ours", "its error", "ours", "times the forest"
    start_table("set", "rows", "labels", *figures)
    cases = [(jobs.table(name), 100, 2) for name in SMALL_TABLES]
    for job, n_labels, repeats in [*cases, (jobs.flights(300_000), 1000, 1)]:
        measured = beside_forest(job, n_labels, repeats)
        print_row(job.name, f"{len(job.truth):,}", n_labels, *measured, measured[1] / measured[0])


def many_classes() -> None:
    job = jobs.embedding("clinc150")
    start_table("draw", "rows", "classes", "error", "cost, G")
    for seed in range(2):
        y, model = job.random_labels(5 * job.n_classes, seed), default()
        cost = timed(partial(model.fit, job.X, y)).cost
        print_row(seed, len(y), job.n_classes, pool_error(job, y, model.label_distributions_), cost)


def one_row() -> None:
    """The median time to predict a DataFrame of one row, over 200 rows."""
    start_table("set", "columns", "ms")
    for job in [*map(jobs.table, SMALL_TABLES), jobs.flights(20_000)]:
        model, times = default().fit(job.X, job.random_labels(100, 0)), []
        for row in (job.X.iloc[[place]] for place in range(200)):
            start = time.perf_counter()
            model.predict(row)
            times.append(time.perf_counter() - start)
        print_row(job.name, job.X.shape[1], 1000 * median(times))


if __name__ == "__main__":
    run_tables(__doc__, forest, many_classes, one_row)
