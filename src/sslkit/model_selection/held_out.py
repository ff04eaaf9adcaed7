"""Fitting any estimator, pipeline or search on some of the rows. X is only ever indexed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, indexable

from sslcore._base.types import Floats, Indices, Mask
from sslcore.evidence.folds import importance, splits_of
from sslkit.labels import Labels, read_labels
from sslkit.nesting import setting_of, settings_of
from sslkit.validation import check_count, seed_from


@dataclass(frozen=True)
class HeldOut:
    """`splits` are pairs of training rows and test rows. The latter are labeled."""

    estimator: Any
    X: Any
    y: Any
    labels: Labels
    splits: list[tuple[Indices, Indices]]

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, cv: Any, random_state: Any) -> Self:
        if y is None:
            raise ValueError("This requires y to be passed, but the target y is None.")
        prior = setting_of(estimator, "class_prior", None)
        prior = None if isinstance(prior, str) and prior == "estimate" else prior
        labels = read_labels(y, setting_of(estimator, "unlabeled", "auto"), prior)
        X, _ = indexable(X, labels.codes)
        rows, given = np.arange(len(labels.codes)), _splits(cv, X, y, labels.codes, random_state)
        splits = [(rows[train], rows[test][~labels.pool[test]]) for train, test in given]
        splits = [(train, test) for train, test in splits if len(test)]
        return cls(estimator, X, y, labels, splits)

    @property
    def rows(self) -> Indices:
        return np.concatenate([np.empty(0, np.intp), *(test for _, test in self.splits)])

    @property
    def importance(self) -> Floats:
        """Under a given prior, weights that give the test rows its shares.

        A row that is tested several times still counts once.
        """
        rows, where, repeats = np.unique(self.rows, return_inverse=True, return_counts=True)
        if not self.labels.is_prior_given:
            return 1 / repeats[where]
        return (importance(self.labels.codes[rows], self.labels.prior) / repeats)[where]

    def fitted(self, train: Indices) -> Any:
        """A clone, fitted on these rows. It reads their labels as it would among all of y."""
        model = clone(self.estimator)
        if not self.labels.pool[train].any():
            model.set_params(**dict.fromkeys(settings_of(model, "unlabeled")))
            y = self.labels.classes[self.labels.codes[train]]
        else:
            y = _safe_indexing(self.y, train)
        self.check_classes_of(model.fit(_safe_indexing(self.X, train), y))
        return model

    def check_classes_of(self, model: Any) -> None:
        if extra := set(model.classes_.tolist()) - set(self.labels.classes.tolist()):
            raise ValueError(
                f"The estimator learned {extra.pop()!r} as a class, but in y it marks unlabeled "
                "rows. Use an estimator that knows them, such as those of sslkit."
            )

    def mistakes(self, trains: list[Indices]) -> Mask:
        """On each split's test rows, after a fit on the corresponding training rows."""
        tests = (_safe_indexing(self.X, test) for _, test in self.splits)
        guesses = [self.fitted(train).predict(X) for train, X in zip(trains, tests, strict=True)]
        return np.concatenate(guesses) != self.labels.classes[self.labels.codes[self.rows]]


def _splits(cv: Any, X: Any, y: Any, codes: Indices, random_state: Any) -> Iterable[Any]:
    if hasattr(cv, "get_n_splits"):
        return cv.split(X, y)
    if np.iterable(cv) and not isinstance(cv, str):
        return list(cv)
    check_count("cv, unless it is a splitter or splits,", cv, least=2)
    return splits_of(codes, int(cv), np.random.default_rng(seed_from(random_state)))
