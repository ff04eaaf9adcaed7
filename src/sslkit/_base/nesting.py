"""Looking into pipelines, searches and wrappers."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from sslcore._base.types import Floats
from sslcore.evaluation.calibration import by_class

LEAST_LIKELY = 1e-12


def settings_of(estimator: Any, name: str) -> dict[str, Any]:
    """Every parameter of this name, however deep it lies, as `set_params` takes it."""
    return {key: v for key, v in estimator.get_params().items() if key.split("__")[-1] == name}


def setting_of(estimator: Any, name: str, default: Any) -> Any:
    """The outermost."""
    found = settings_of(estimator, name)
    return found[min(found, key=lambda key: key.count("__"))] if found else default


def final_step(fitted: Any) -> Any:
    """The classifier at the end of it all."""
    while isinstance(fitted, Pipeline) or hasattr(fitted, "best_estimator_"):
        fitted = fitted[-1] if isinstance(fitted, Pipeline) else fitted.best_estimator_
    return fitted


def check_gives_scores(estimator: Any) -> None:
    ranks = hasattr(estimator, "decision_function") or hasattr(estimator, "predict_proba")
    if not ranks or isinstance(estimator, type):
        raise TypeError(
            "estimator must be a classifier with decision_function or predict_proba, such as "
            f"LinearTSVM() or LogisticRegression(); got {estimator!r}."
        )


def scores_of(model: Any, X: Any) -> Floats:
    """A column for each class, from any classifier."""
    if hasattr(model, "decision_function"):
        return by_class(model.decision_function(X))
    check_gives_scores(model)
    return by_class(np.log(np.maximum(model.predict_proba(X), LEAST_LIKELY)))
