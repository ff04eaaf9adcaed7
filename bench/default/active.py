"""From no label on: rounds of `suggest`, beside random picks and scikit-activeml's strategies."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np

from bench.tools import jobs
from bench.tools.jobs import Job, against, fitted_default, label_ten_more, the_eight
from bench.tools.measure import print_row, run_tables, start_table, timed
from sslkit import SemiSupervisedClassifier, suggest

SEEDS = 0, 1
ROUNDS = {30: [10] * 3, 100: [20] * 5, 300: [20] * 5 + [50] * 4}
Strategy = Callable[[Job, np.ndarray, int, int], np.ndarray]


def ours(job: Job, y: np.ndarray, n: int, seed: int) -> np.ndarray:
    return suggest(job.X, n, y, random_state=seed)


def at_random(job: Job, y: np.ndarray, n: int, seed: int) -> np.ndarray:
    order = np.random.default_rng(seed).permutation(len(y))
    return order[y[order] < 0][:n]


def margin(job: Job, y: np.ndarray, n: int, seed: int) -> np.ndarray:
    """scikit-activeml's margin sampling on the peer's probabilities, after a random first batch."""
    from skactiveml.pool import uncertainty_scores

    if len(np.unique(y[y >= 0])) < 2:
        return at_random(job, y, n, seed)
    uncertainty = uncertainty_scores(jobs.peer_probabilities(job, y), method="margin_sampling")
    return np.argsort(np.where(y < 0, -uncertainty, np.inf), kind="stable")[:n]


def typiclust(job: Job, y: np.ndarray, n: int, seed: int) -> np.ndarray:
    from skactiveml.pool import TypiClust

    strategy = TypiClust(
        missing_label=-1, random_state=seed, cluster_algo_dict={"random_state": seed}
    )
    return strategy.query(jobs.peer_features(job), y, batch_size=n)


def labeled_by(strategy: Strategy, job: Job, sizes: list[int], seed: int) -> np.ndarray:
    y = np.full(len(job.truth), -1)
    for size in sizes:
        rows = strategy(job, y, size, seed)
        y[rows] = job.truth[rows]
    return y


def error(job: Job, y: np.ndarray, *, is_ours: bool) -> float:
    """The error in percent over all rows, in which the labeled ones count as right."""
    guesses = (
        fitted_default(job.X, y).transduction_
        if is_ours
        else jobs.peer_probabilities(job, y).argmax(1)
    )
    return 100 * float(np.mean(np.where(y < 0, guesses, y) != job.truth))


def compare_at(n_labels: int) -> None:
    sizes = ROUNDS[n_labels]
    runs = {
        "suggest": (ours, sizes, True),
        "ours, random picks": (at_random, [n_labels], True),
        "peer, three times as many random picks": (at_random, [3 * n_labels], False),
    }
    if find_spec("skactiveml"):
        runs |= {"margin sampling": (margin, sizes, False), "TypiClust": (typiclust, sizes, False)}
    start_table(f"set, {n_labels} labels", *runs)
    table = []
    for job in the_eight():
        table.append(
            [
                np.mean(
                    [error(job, labeled_by(strategy, job, n, s), is_ours=is_ours) for s in SEEDS]
                )
                for strategy, n, is_ours in runs.values()
            ]
        )
        print_row(job.name, *(f"{figure:.1f}" for figure in table[-1]))
    suggested, *others = np.transpose(table)
    print_row("errors removed", "", *(against(suggested, other) for other in others))


def labels_30() -> None:
    compare_at(30)


def labels_100() -> None:
    compare_at(100)


def labels_300() -> None:
    compare_at(300)


def discovery() -> None:
    """The labels that it takes to meet all 77 intents of banking77, in rounds of 40."""
    job = jobs.embedding("banking77")

    def needed(order: np.ndarray) -> int:
        return 1 + np.unique(job.truth[order], return_index=True)[1].max()

    start_table("seed", "suggest", "random picks, mean of 200")
    by_chance = np.mean(
        [needed(np.random.default_rng(s).permutation(len(job.X))) for s in range(200)]
    )
    for seed in range(6):
        order = np.empty(0, np.intp)
        while len(np.unique(job.truth[order])) < job.n_classes:
            order = np.append(order, ours(job, job.labeling(order), 40, seed))
        print_row(seed, needed(order), f"{by_chance:.0f}")


def a_round() -> None:
    """Ten more labels, a warm fit, and the next suggestions, seven times over."""
    start_table("set", "labels", "first fit, G", "median round, G", "mean round, G")
    flights = jobs.flights(100_000)
    for job, count in [(jobs.embedding("banking77"), 300), (flights, 100), (flights, 1000)]:
        model = SemiSupervisedClassifier(warm_start=True, random_state=0)
        one_round = partial(label_ten_more, job, job.random_labels(count, 0), model)
        first, *later = (timed(one_round).cost for _ in range(8))
        print_row(job.name, count, first, np.median(later), np.mean(later))


if __name__ == "__main__":
    run_tables(__doc__, labels_30, labels_100, labels_300, discovery, a_round)
