"""LinearTSVM beside SVMlin, and on all 1.27 million rows of SecStr."""

from functools import partial
from itertools import islice

import numpy as np

from bench import cases, peers
from bench.datasets import Task, secstr, splits
from bench.measure import peak_megabytes, print_row, run_tables, start_table, timed, unit
from sslkit import LinearTSVM

SOLVERS = ["multiswitch", "annealing"]
ALL_EXTRA_ROWS = 1_189_472


def svmlin_objective(model: LinearTSVM, task: Task) -> float:
    """What SVMlin prints: λ times our objective, plus a penalty on the bias."""
    f = model.decision_function(task.X)
    margins = np.where(task.labeled, (2 * task.y - 1) * f, np.abs(f))
    losses = np.maximum(0, 1 - margins) ** 2
    norm = np.square(model.coef_).sum() + model.intercept_[0] ** 2
    return (cases.LAMBDA * norm + losses[task.labeled].mean() + losses[~task.labeled].mean()) / 2


def beside_svmlin() -> None:
    start_table(
        "set", "solver", "error", "objective", "cost, G", "two threads, times one",
        "SVMlin's error", "its objective", "its cost, G", "times ours",
    )  # fmt: skip
    texts = islice(splits("book_text", "labeled_100"), 3)
    tasks = {"book_secstr": secstr()} | {f"book_text {i}": task for i, task in enumerate(texts)}
    for name, task in tasks.items():
        for solver in SOLVERS:
            model = cases.like_svmlin(task, solver)
            one, two = (timed(partial(model.fit, task.X, task.y), n) for n in (1, 2))
            theirs = peers.svmlin(task, model)
            print_row(
                name, solver, task.error(model), f"{svmlin_objective(model, task):.5f}",
                f"{one.cost:.3f}", one.wall / two.wall,
                *([theirs.error, f"{theirs.objective:.5f}", theirs.cpu / unit(),
                   f"{theirs.cpu / one.cpu:.1f}"] if theirs else ["not on PATH", "", "", ""]),
            )  # fmt: skip


def at_scale() -> None:
    start_table("solver", "error", "cost, G", "times proportional", "peak memory, times the data")
    small, large = secstr(), secstr(ALL_EXTRA_ROWS)
    n_bytes = sum(array.nbytes for array in (large.X.data, large.X.indices, large.X.indptr))
    for solver in SOLVERS:
        model = cases.like_svmlin(large, solver)
        # As many rows on either side, so that the machine's moods fall on both alike.
        fits = [partial(cases.like_svmlin(small, solver).fit, small.X, small.y)] * 15
        short = sum(timed(fit).cpu for fit in fits) / len(fits)
        long = timed(partial(model.fit, large.X, large.y))
        peak = n_bytes + 2**20 * peak_megabytes(partial(model.fit, large.X, large.y))
        growth = long.cpu / short * len(small.y) / len(large.y)
        print_row(solver, large.error(model), long.cost, growth, peak / n_bytes)


if __name__ == "__main__":
    run_tables(__doc__, beside_svmlin, at_scale)
