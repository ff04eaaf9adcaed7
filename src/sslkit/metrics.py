"""ROC50, which measures the top of a ranking."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from sslcore.pipeline.evaluation.roc import truncated_roc_area
from sslkit._base.labels import read_answers
from sslkit._base.nesting import final_step, setting_of
from sslkit._base.validation import check_count, paired


def roc50_score(y_true: Any, y_score: Any, *, n_false_positives: int = 50) -> float:
    """The area under the ROC curve up to the 50th false positive, as a share of the most possible.

    It is 1 if every positive ranks first, and 0 if 50 negatives do (Gribskov and Robinson 1996).
    With no more negatives than that it is the whole area. Tied scores count as in random order.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        Two classes, with no unlabeled row. The greater is the positive one.
    y_score : array-like of shape (n_rows,)
        Higher for the positive class.
    n_false_positives : int, default=50

    Examples
    --------
    >>> roc50_score([1, 0, 1, 0, 0], [5, 4, 3, 2, 1], n_false_positives=2)
    0.75
    """
    check_count("n_false_positives", n_false_positives)
    answers, has_label = read_answers(y_true, None, np.array([]))
    classes, codes = np.unique(answers, return_inverse=True)
    if len(classes) != 2 or not has_label.all():
        raise ValueError(
            f"ROC50 needs two classes and no unlabeled row, but y_true has {len(classes)} classes "
            f"and {np.sum(~has_label)} missing values. roc50_scorer skips unlabeled rows."
        )
    scores = check_array(column_or_1d(y_score), ensure_2d=False)
    check_consistent_length(codes, scores)
    return truncated_roc_area(codes == 1, scores, n_false_positives)


def roc50_scorer(estimator: Any, X: Any, y: Any) -> float:
    """ROC50 of a fitted classifier on the labeled rows of y, for scikit-learn's `scoring=`.

    Of more than two classes, it is the mean over those in y, each against the rest.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.model_selection import cross_val_score
    >>> from sslkit import ClusterKernelSVC
    >>> X, y = make_blobs(300, centers=2, random_state=1)
    >>> y[30:] = -1
    >>> cross_val_score(ClusterKernelSVC(), X, y, cv=3, scoring=roc50_scorer).tolist()
    [1.0, 1.0, 1.0]
    """
    has_margins = hasattr(estimator, "decision_function")
    scores = estimator.decision_function(X) if has_margins else estimator.predict_proba(X)
    classes, inner = np.asarray(estimator.classes_), final_step(estimator)
    if len(classes) > 2 and getattr(inner, "decision_function_shape", None) == "ovo":
        raise ValueError("ROC50 needs a score for each class: set decision_function_shape='ovr'.")
    answers, rows = read_answers(paired(X, y)[0], setting_of(inner, "unlabeled", "auto"), classes)
    check_consistent_length(scores, rows)
    present = [c for c, name in enumerate(classes) if (answers == name).any()]
    if len(present) < 2 or not np.isin(answers, classes).all():
        raise ValueError(
            f"ROC50 needs labeled rows of two or more of the classes {classes.tolist()}, and of no "
            f"other; y has {np.unique(answers).tolist()}."
        )
    scores = np.asarray(scores).reshape(len(rows), -1)[rows]
    if len(classes) == 2:
        return roc50_score(answers == classes[1], scores[:, -1])
    return float(np.mean([roc50_score(answers == classes[c], scores[:, c]) for c in present]))
