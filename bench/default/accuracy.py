"""The default on users' tables, embeddings and texts, beside what they would use instead."""

from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from bench.tools import jobs
from bench.tools.datasets import draws, load, mean_pool_error, transductive
from bench.tools.jobs import (
    Job,
    against,
    fitted_default,
    is_design_set,
    pool_auc_loss,
    pool_error,
    removed,
)
from bench.tools.measure import print_row, run_tables, start_table
from sslkit import LinearTSVM, SemiSupervisedClassifier, TableEncoder

Method = Callable[[Job, np.ndarray], np.ndarray]


def ours(job: Job, y: np.ndarray, **settings: Any) -> np.ndarray:
    return fitted_default(job.X, y, **settings).label_distributions_


def labels_alone(job: Job, y: np.ndarray) -> np.ndarray:
    """The default without the pool: what it gains by blending alone."""
    known = job.rows(np.flatnonzero(y >= 0))
    return fitted_default(known.X, known.truth).predict_proba(job.X)


def logistic(job: Job, y: np.ndarray) -> np.ndarray:
    return jobs.peer_probabilities(job, y, LogisticRegression(max_iter=1000))


def catboost(job: Job, y: np.ndarray) -> np.ndarray:
    """Untuned, on the forest's features."""
    from catboost import CatBoostClassifier

    peer = CatBoostClassifier(verbose=False, allow_writing_files=False, thread_count=1)
    return jobs.peer_probabilities(job, y, peer)


def judge(
    sets: Iterable[Job], count: Callable[[Job], int], n_draws: int, others: dict[str, Method]
) -> None:
    """Print each set's errors, and then each method against the peer."""
    methods = {"peer": jobs.peer_probabilities, **others, "ours": ours}
    start_table("set", "labels", *methods, "peer, 1 - AUC", "ours, 1 - AUC")
    names, table = [], []
    for job in sets:
        draws = [job.random_labels(count(job), seed) for seed in range(n_draws)]
        results = [[(y, method(job, y)) for y in draws] for method in methods.values()]
        figures = [
            [(pool_error(job, *draw), pool_auc_loss(job, *draw)) for draw in result]
            for result in results
        ]
        names.append(job.name)
        table.append(row := np.mean(figures, axis=1))
        print_row(job.name, count(job), *(f"{x:.1f}" for x in [*row[:, 0], *row[[0, -1], 1]]))
    is_design = np.array(list(map(is_design_set, names)))
    start_table("method", "sets", "errors removed", "1 - AUC removed", "sets won")
    for place, method in list(enumerate(methods))[1:]:
        parts = {"all": is_design | True, "design": is_design, "others": ~is_design}
        for part, rows in list(parts.items())[: 3 if method == "ours" else 1]:
            if rows.any():
                errors, peer = np.array(table)[rows, place].T, np.array(table)[rows, 0].T
                figures = against(errors[0], peer[0]), f"{removed(errors[1], peer[1]):.1%}"
                print_row(method, part, *figures, f"{np.sum(errors[0] < peer[0])} of {rows.sum()}")


def all_tables() -> Iterable[Job]:
    return map(jobs.table, jobs.names_in("classification"))


def tables() -> None:
    others = {"logistic": logistic, "labels alone": labels_alone}
    judge(
        all_tables(),
        lambda _: 100,
        3,
        others | ({"CatBoost": catboost} if find_spec("catboost") else {}),
    )


def tables_30() -> None:
    judge(all_tables(), lambda _: 30, 3, {})


def tables_1000() -> None:
    """A set of under 2,000 rows has half of them labeled."""
    judge(all_tables(), lambda job: min(1000, len(job.truth) // 2), 1, {})


def embeddings() -> None:
    sets = map(jobs.embedding, jobs.names_in("embeddings"))
    judge(sets, lambda job: max(50, 5 * job.n_classes), 2, {"labels alone": labels_alone})


def texts() -> None:
    sets = map(jobs.texts, jobs.names_in("text"))
    judge(sets, lambda job: max(100, 5 * job.n_classes), 1, {"labels alone": labels_alone})


def few_labels_of_text() -> None:
    """Two classes, in eight draws with as many labels of each, and in eight at random."""
    start_table("set", "labels", "drawn", "LinearTSVM", "ours")
    for name, count in [("text", 10), ("text", 20), ("book_text", 10)]:
        job = Job(name, load(name)["X"], load(name)["y"].astype(np.intp))
        at_random = (np.flatnonzero(job.random_labels(count, seed) >= 0) for seed in range(8))
        for way, splits in {
            "by class": list(draws(name, count, 8)),
            "at random": [transductive(job.X, job.truth, rows) for rows in at_random],
        }.items():
            models = LinearTSVM(), SemiSupervisedClassifier(random_state=0)
            print_row(name, count, way, *(mean_pool_error(model, splits) for model in models))


def embedded_texts() -> None:
    """What a sentence model gains over tf-idf, on 1,500 rows of each set. It downloads one."""
    encoders = None, TableEncoder(embed="all-MiniLM-L6-v2")
    start_table("set", "labels", "tf-idf", "all-MiniLM-L6-v2")
    table = []
    for job in (jobs.texts(name).shuffled(1500) for name in jobs.names_in("text")):
        y = job.random_labels(count := max(100, 3 * job.n_classes), 0)
        table.append([pool_error(job, y, ours(job, y, encoder=encoder)) for encoder in encoders])
        print_row(job.name, count, *(f"{error:.1f}" for error in table[-1]))
    print(f"\nErrors removed: {against(*np.transpose(table)[::-1])}")


if __name__ == "__main__":
    run_tables(
        __doc__,
        tables,
        tables_30,
        tables_1000,
        embeddings,
        texts,
        few_labels_of_text,
        embedded_texts,
    )
