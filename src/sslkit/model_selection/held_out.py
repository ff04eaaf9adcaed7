"""Cross-validation of any estimator, pipeline or search. X is only ever indexed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable

from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Indices
from sslcore.pipeline.classes.trial import ClassTrial
from sslcore.pipeline.evaluation.cross_validation import Folds
from sslcore.pipeline.evaluation.folds import stratified_folds
from sslkit._base.labels import read_labels
from sslkit._base.nesting import final_step, scores_of, setting_of, settings_of
from sslkit._base.rows import rows_of
from sslkit._base.validation import check_count, check_label_count, in_memory, seed_from
from sslkit.model_selection.folds import LabeledKFold
from sslkit.model_selection.scoring import METHODS, HeldOutPredictions


@dataclass(frozen=True)
class EstimatorFolds:
    """A user's estimator and data, with the labels and folds to cross-validate it on."""

    estimator: Any
    X: Any
    y: Any
    trial: ClassTrial

    @classmethod
    def of(
        cls, estimator: Any, X: Any, y: Any, cv: Any, random_state: Any, fitted: Any = None
    ) -> Self:
        """Read y and cv. An estimated prior comes from a fit on all rows, which `fitted` may be."""
        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise TypeError(f"estimator must be one classifier or pipeline, got {estimator!r}.")
        if y is None:
            raise ValueError("This requires y to be passed, but the target y is None.")
        prior = setting_of(estimator, "class_prior", None)
        if isinstance(prior, str) and prior == "estimate":
            fitted = clone(estimator).fit(X, y) if fitted is None else fitted
            prior = final_step(fitted).class_prior_
        labels = read_labels(y, setting_of(estimator, "unlabeled", "auto"), prior)
        check_label_count(X, labels.codes)
        X, y = indexable(in_memory(X), in_memory(y))
        rows, given = np.arange(len(labels.codes)), _splits(cv, X, labels.codes, random_state)
        splits = [(rows[train], rows[test][~labels.pool[test]]) for train, test in given]
        folds = Folds([(train, test) for train, test in splits if len(test)])
        return cls(estimator, X, y, ClassTrial(labels, folds))

    @property
    def labels(self) -> Labels:
        return self.trial.labels

    def predictions(self, folds: Folds, *, with_scores: bool) -> HeldOutPredictions:
        """The held-out rows' classes, and if asked, the kinds of score that every fold gives."""
        classes, by_fold = self.labels.classes, []
        for split in folds.splits:
            model, X = self._fit(*split)
            names = METHODS if with_scores and len(model.classes_) == len(classes) else METHODS[:1]
            by_fold.append(
                {name: getattr(model, name)(X) for name in names if hasattr(model, name)}
            )
        common = [name for name in METHODS if all(name in fold for fold in by_fold)]
        outputs = {name: np.concatenate([fold[name] for fold in by_fold]) for name in common}
        return HeldOutPredictions(classes, outputs)

    def scores(self, folds: Folds) -> Floats:
        """The held-out rows' scores, with a column for each class."""
        width = len(self.labels.classes)
        return folds.held_out(lambda *split: self.scores_by(*self._fit(*split)), width)

    def scores_by(self, model: Any, X: Any) -> Floats:
        self._check_classes_of(model)
        if len(model.classes_) < len(self.labels.classes):
            raise ValueError("Each training set of cv must have a label of every class.")
        return scores_of(model, X)

    def _fit(self, train: Indices, test: Indices) -> tuple[Any, Any]:
        """A fit on the training rows, and the test rows of X. It reads y as it would all of y."""
        model, y = clone(self.estimator), rows_of(self.y, train)
        if not self.labels.pool[train].any():
            model.set_params(**dict.fromkeys(settings_of(model, "unlabeled")))
            y = self.labels.classes[self.labels.codes[train]]
        known, new = (_safe_indexing(self.X, rows) for rows in (train, test))
        if get_tags(model).input_tags.pairwise:
            known, new = (_safe_indexing(rows, train, axis=1) for rows in (known, new))
        self._check_classes_of(model.fit(known, y))
        return model, new

    def _check_classes_of(self, model: Any) -> None:
        if extra := set(model.classes_.tolist()) - set(self.labels.classes.tolist()):
            raise ValueError(
                f"The estimator learned {extra.pop()!r} as a class, but in y it marks unlabeled "
                "rows. Use an estimator that knows them, such as those of sslkit."
            )


def _is_split(split: Any) -> bool:
    return np.iterable(split) and [np.ndim(rows) for rows in split] == [1, 1]


def _splits(cv: Any, X: Any, codes: Indices, random_state: Any) -> Iterable[Any]:
    """Any splitter but ours sees only the labeled rows, and the others always train."""
    if isinstance(cv, LabeledKFold):
        return cv._split_codes(codes)
    if hasattr(cv, "get_n_splits"):
        known, pool = np.flatnonzero(codes >= 0), np.flatnonzero(codes < 0)
        splits = cv.split(_safe_indexing(X, known), codes[known])
        return [(np.union1d(known[train], pool), known[test]) for train, test in splits]
    if np.iterable(cv) and not isinstance(cv, str):
        splits = list(cv)
        if all(_is_split(split) for split in splits):
            return splits
    check_count("cv, unless it is a splitter or splits,", cv, least=2)
    rng = np.random.default_rng(seed_from(random_state))
    return Folds.of(len(codes), stratified_folds(codes, int(cv), rng)).splits
