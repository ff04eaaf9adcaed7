"""Two moons with one label each: the optimiser decides the result."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

from sslkit import TSVM, s3vm_objective

SOLVERS = ["cccp", "switch", "annealing", "gradient", "continuation", "exact"]
COLOURS = np.array(["tab:blue", "tab:orange"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", default="moons.png")
    picture = parser.parse_args().picture

    X, truth = make_moons(200, noise=0.07, random_state=0)
    y = np.full(len(X), -1)
    y[[truth.argmin(), truth.argmax()]] = 0, 1
    grid = np.meshgrid(np.linspace(-1.4, 2.4, 190), np.linspace(-0.9, 1.4, 115))
    points = np.column_stack([axis.ravel() for axis in grid])

    figure = Figure(figsize=(11, 5.2), layout="constrained")
    for solver, axes in zip(SOLVERS, figure.subplots(2, 3).flat, strict=True):
        model = TSVM(gamma=4, C=100, C_unlabeled=100, solver=solver).fit(X, y)
        error = np.mean((model.transduction_ != truth)[y < 0])
        title = f"{solver}: objective {s3vm_objective(model, X, y):.1f}, error {error:.0%}"
        print(title)

        f = model.decision_function(points).reshape(grid[0].shape)
        axes.contourf(*grid, f, levels=[-np.inf, 0, np.inf], colors=COLOURS, alpha=0.15)
        axes.contour(*grid, f, levels=[0], colors="black", linewidths=1)
        axes.scatter(*X.T, s=8, color=COLOURS[truth])
        axes.scatter(*X[y >= 0].T, s=220, color=COLOURS[y[y >= 0]], marker="*", edgecolor="black")
        axes.set(title=title, xticks=[], yticks=[], aspect="equal")
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main()
