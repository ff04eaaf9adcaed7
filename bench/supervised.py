"""MNIST, even against odd, all 10,000 rows labeled: fit and predict beside other SVMs."""

from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
from sklearn.svm import SVC

from bench import cases
from bench.measure import print_row, start_table, timed


def main() -> None:
    task, ours = cases.supervised()
    models = {"sslkit": ours}
    if find_spec("sklearnex"):
        import sklearnex.svm

        models["scikit-learn-intelex"] = sklearnex.svm.SVC(gamma=cases.GAMMA, C=cases.C, n_jobs=1)
    else:
        print("scikit-learn-intelex is not installed; it is in the bench extra.")
    X64, X_test64 = task.X.astype(np.float64), task.X_test.astype(np.float64)
    tasks = {
        "float32": task,
        "float32, without zeros": cases.without_zeros(task),
        "float64": replace(task, X=X64, X_test=X_test64),
    }
    runs = [(rows, name, model) for rows in tasks for name, model in models.items()]
    runs.append(("float32", "scikit-learn", SVC(gamma=cases.GAMMA, C=cases.C)))

    start_table("rows", "program", "error", "fit, G", "predict, G")
    for rows, name, model in runs:
        task = tasks[rows]
        fit = timed(partial(model.fit, task.X, task.y), repeats=3)
        predict = timed(partial(model.predict, task.X_test), repeats=3)
        print_row(rows, name, task.error(model), fit.cost, predict.cost)


if __name__ == "__main__":
    main()
