"""Fitting any estimator, pipeline or search on some of the rows. X is only ever indexed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable

from sslcore._base.types import Floats, Indices, Mask
from sslcore.evaluation.folds import importance, splits_of
from sslcore.supervision.labels import Labels
from sslkit._base.labels import read_labels
from sslkit._base.nesting import final_step, scores_of, setting_of, settings_of
from sslkit._base.validation import check_count, check_label_count, seed_from
from sslkit.model_selection.folds import LabeledKFold


@dataclass(frozen=True)
class CrossValidation:
    """`splits` are pairs of training rows and test rows. The latter are labeled."""

    estimator: Any
    X: Any
    y: Any
    labels: Labels
    splits: list[tuple[Indices, Indices]]

    @classmethod
    def of(
        cls, estimator: Any, X: Any, y: Any, cv: Any, random_state: Any, fitted: Any = None
    ) -> Self:
        """An estimated prior is that of a fit on all rows: `fitted`, if there is one."""
        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise TypeError(f"estimator must be one classifier or pipeline, got {estimator!r}.")
        if y is None:
            raise ValueError("This requires y to be passed, but the target y is None.")
        prior = setting_of(estimator, "class_prior", None)
        if isinstance(prior, str) and prior == "estimate":
            prior = final_step(
                clone(estimator).fit(X, y) if fitted is None else fitted
            ).class_prior_
        labels = read_labels(y, setting_of(estimator, "unlabeled", "auto"), prior)
        check_label_count(X, labels.codes)
        X, y = indexable(X, y)
        rows, given = np.arange(len(labels.codes)), _splits(cv, X, labels.codes, random_state)
        splits = [(rows[train], rows[test][~labels.pool[test]]) for train, test in given]
        return cls(estimator, X, y, labels, [(train, test) for train, test in splits if len(test)])

    @property
    def trains(self) -> list[Indices]:
        return [train for train, _ in self.splits]

    @property
    def answers(self) -> Indices:
        return self.labels.codes[self._rows]

    def importance(self, prior: Floats | None) -> Floats:
        """Weights that give the test rows these shares. One that is tested twice counts once."""
        rows, where, repeats = np.unique(self._rows, return_inverse=True, return_counts=True)
        if prior is None:
            return 1 / repeats[where]
        return (importance(self.labels.codes[rows], prior) / repeats)[where]

    @property
    def given_prior(self) -> Floats | None:
        return self.labels.prior if self.labels.is_prior_given else None

    def mistakes(self, trains: list[Indices]) -> Mask:
        """On each split's test rows, after a fit on the corresponding training rows."""
        guesses = [model.predict(X) for model, X in self._fits(trains)]
        return np.concatenate(guesses) != self.labels.classes[self.answers]

    def scores(self, trains: list[Indices]) -> Floats:
        found = [self.scores_by(model, X) for model, X in self._fits(trains)]
        return np.vstack([np.empty((0, len(self.labels.classes))), *found])

    def scores_by(self, model: Any, X: Any) -> Floats:
        self._check_classes_of(model)
        if len(model.classes_) < len(self.labels.classes):
            raise ValueError("Each training set of cv must have a label of every class.")
        return scores_of(model, X)

    @property
    def _rows(self) -> Indices:
        return np.concatenate([np.empty(0, np.intp), *(test for _, test in self.splits)])

    def _fits(self, trains: list[Indices]) -> Iterator[tuple[Any, Any]]:
        """Each fit, with its test rows. It reads its labels as it would among all of y."""
        for train, (_, test) in zip(trains, self.splits, strict=True):
            model, y = clone(self.estimator), _safe_indexing(self.y, train)
            if not self.labels.pool[train].any():
                model.set_params(**dict.fromkeys(settings_of(model, "unlabeled")))
                y = self.labels.classes[self.labels.codes[train]]
            known, new = (_safe_indexing(self.X, rows) for rows in (train, test))
            if get_tags(model).input_tags.pairwise:
                known, new = (_safe_indexing(rows, train, axis=1) for rows in (known, new))
            self._check_classes_of(model.fit(known, y))
            yield model, new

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
    return splits_of(codes, int(cv), np.random.default_rng(seed_from(random_state)))
