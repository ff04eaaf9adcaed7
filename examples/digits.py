"""Five labels a class on scikit-learn's digits: what do the unlabeled rows add?"""

import argparse
import time
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE
from sklearn.svm import SVC

from sslkit import SemiSupervisedClassifier

LABELS_A_CLASS = 5
DRAWS = 5


def hide_labels(truth: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    y = np.full(len(truth), -1)
    for digit in range(10):
        y[rng.choice(np.flatnonzero(truth == digit), LABELS_A_CLASS, replace=False)] = digit
    return y


def fit_and_predict(model: Any, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    rows = y >= 0 if isinstance(model, SVC) else slice(None)
    start = time.perf_counter()
    predicted = model.fit(X[rows], y[rows]).predict(X)
    return predicted, time.perf_counter() - start


def draw(X: np.ndarray, y: np.ndarray, truth: np.ndarray, guesses: dict[str, np.ndarray]) -> Figure:
    points = TSNE(max_iter=500, random_state=0).fit_transform(X)
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    for axes, (name, predicted) in zip(figure.subplots(1, 2), guesses.items(), strict=True):
        wrong = (predicted != truth) & (y < 0)
        axes.scatter(*points.T, s=6, color="0.78", label="unlabeled, right")
        axes.scatter(*points[wrong].T, s=10, color="tab:red", label="unlabeled, wrong")
        axes.scatter(*points[y >= 0].T, s=45, color="black", marker="*", label="labeled")
        axes.set_title(f"{name}: {wrong.sum()} mistakes")
        axes.set_axis_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", default="demo.png")
    picture = parser.parse_args().picture

    X, truth = load_digits(return_X_y=True)
    draws = [hide_labels(truth, seed) for seed in range(DRAWS)]
    print(
        f"{len(X)} digits, {10 * LABELS_A_CLASS} labeled. Error on the rest, mean of {DRAWS} draws:"
    )
    ours, guesses = SemiSupervisedClassifier(random_state=0), {}
    for name, model in {"SVC, labeled rows only": SVC(C=10), "sslkit, all rows": ours}.items():
        predictions, seconds = zip(*(fit_and_predict(model, X, y) for y in draws), strict=True)
        errors = [np.mean((p != truth)[y < 0]) for p, y in zip(predictions, draws, strict=True)]
        print(f"  {name:24}{np.mean(errors):6.1%}  in {np.mean(seconds):.2f} s")
        guesses[name] = predictions[0]
    print(f"\nThe last fit's report:\n\n{ours.report_}\n")
    draw(X, draws[0], truth, guesses).savefig(picture, dpi=110)
    print(f"The first draw's mistakes, on a t-SNE map: {picture}")


if __name__ == "__main__":
    main()
