"""Error against the number of labels, or of unlabeled rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sslcore.base.types import Indices
from sslcore.pipeline.evaluation.folds import stratified_order
from sslkit._base.validation import check_choice, check_number, seed_from
from sslkit.model_selection.comparison import compare_on, held_out_for_comparing


def plot_learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    vary: str = "labeled",
    shares: Sequence[float] = (0.125, 0.25, 0.5, 1),
    cv: Any = 5,
    ax: Any = None,
    random_state: Any = 0,
) -> Any:
    """Draw `compare`'s two errors as more rows are used. It needs matplotlib, the `plot` extra.

    The band is the gain's 95% interval, measured down from the supervised curve. Where that curve
    lies above the band, the unlabeled rows helped.

    Parameters
    ----------
    estimator, X, y, cv, random_state
        As in `compare`. Every point is scored on the same held-out labels.
    vary : {"labeled", "unlabeled"}, default="labeled"
        Which training rows to thin out. Every class keeps a label.
    shares : sequence of floats in (0, 1], default=(0.125, 0.25, 0.5, 1)
        Of those rows, at each point.
    ax : matplotlib Axes or None, default=None
        None makes a new figure.

    Returns
    -------
    The Axes. Their two lines hold the figures, in percent.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_digits
    >>> from sslkit import GraphPropagation
    >>> X, y = load_digits(n_class=5, return_X_y=True)
    >>> y[50:] = -1
    >>> ax = plot_learning_curve(GraphPropagation(), X, y, ax=Figure().subplots())
    >>> ax.lines[0].get_xdata().tolist()
    [5.0, 10.0, 20.0, 40.0]
    """
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install 'sslkit[plot]'.") from error
    check_choice("vary", vary, ("labeled", "unlabeled"))
    if np.ndim(shares) != 1 or len(shares) == 0:
        raise ValueError(f"shares must be a list of numbers in (0, 1], got {shares!r}.")
    for share in shares:
        check_number("Each of shares", share, "(0, 1]")
    tests = held_out_for_comparing(estimator, X, y, cv, random_state)
    codes, rng = tests.labels.codes, np.random.default_rng(seed_from(random_state))
    is_varied = tests.labels.pool == (vary == "unlabeled")

    def in_order(train: Indices) -> Indices:
        varied = train[is_varied[train]]
        return varied[stratified_order(codes[varied], rng)]

    orders, sizes, results = list(map(in_order, tests.trial.folds.trains)), [], []
    for share in sorted(shares):
        counts = [max(round(share * len(rows)), len(np.unique(codes[rows]))) for rows in orders]
        trains = [
            np.setdiff1d(train, rows[count:])
            for train, rows, count in zip(tests.trial.folds.trains, orders, counts, strict=True)
        ]
        sizes.append(np.mean(counts))
        results.append(compare_on(tests, tests.trial.folds.training_on(trains)))

    ax = pyplot.subplots()[1] if ax is None else ax
    ours, theirs = 100 * np.array([(result.error, result.supervised_error) for result in results]).T
    band = np.clip(theirs - 100 * np.array([result.interval for result in results]).T, 0, 100)
    (line,) = ax.plot(sizes, ours, "o-", label="with the unlabeled rows")
    ax.plot(sizes, theirs, "s--", color="0.4", label="labeled rows alone")
    ax.fill_between(sizes, *band, color=line.get_color(), alpha=0.15, linewidth=0)
    ax.set(xlabel=f"{vary} rows in training", ylabel="error on held-out labels, %", xscale="log")
    ax.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
    ax.minorticks_off()
    ax.legend()
    return ax
