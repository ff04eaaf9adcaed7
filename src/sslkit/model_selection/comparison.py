"""Did the unlabeled rows help?"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from sslcore._base.types import Floats, Indices, Mask
from sslcore.evaluation.calibration import Calibration, span_of
from sslcore.evaluation.paired import GainInterval
from sslkit._base.nesting import settings_of
from sslkit._base.validation import check_number, check_pairing
from sslkit.model_selection.held_out import CrossValidation


@dataclass(frozen=True)
class Comparison:
    """Error rates on the same held-out labels, with the unlabeled rows and without them."""

    error: float
    supervised_error: float
    gain: float
    interval: tuple[float, float]
    confidence: float
    verdict: str

    _HEADLINES: ClassVar[dict[str, str]] = {
        "helped": "The unlabeled rows helped.",
        "hurt": "The unlabeled rows hurt.",
        "no difference": "The unlabeled rows changed the error by less than a point.",
        "too few labels": "There are too few labels to tell whether the unlabeled rows helped.",
    }

    @classmethod
    def of(cls, wrong: Mask, baseline: Mask, weights: Floats, confidence: float = 0.95) -> Self:
        ours, theirs = (float(np.average(one, weights=weights)) for one in (wrong, baseline))
        gain = GainInterval.of(wrong, baseline, weights, confidence)
        return cls(ours, theirs, theirs - ours, (gain.low, gain.high), confidence, gain.verdict)

    def __str__(self) -> str:
        return f"{self._HEADLINES[self.verdict]}\n{self._figures}"

    @property
    def _figures(self) -> str:
        low, high = (f"{100 * end:+.1f}" for end in self.interval)
        return (
            f"Error {self.error:.1%}, and {self.supervised_error:.1%} without them. Gain: "
            f"{low} to {high} points, at {100 * self.confidence:g}% confidence."
        )


def compare(
    estimator: Any, X: Any, y: Any, *, cv: Any = 5, confidence: float = 0.95, random_state: Any = 0
) -> Comparison:
    """Cross-validate an estimator beside its supervised counterpart, on the same held-out labels.

    The counterpart is the same estimator, fitted on the labeled rows alone. If the estimator has a
    `class_prior`, the counterpart's scores are moved to it, and the held-out labels weighted to it.

    Parameters
    ----------
    estimator : a semi-supervised classifier, or a pipeline that ends in one
    X, y
        As for its `fit`. X is only indexed, so it may be a list of texts.
    cv : int, splitter or list of splits, default=5
        A number makes a shuffled `LabeledKFold`. A splitter splits the labeled rows, and the others
        always train. Splits are taken as they are, but unlabeled test rows are skipped.
    confidence : float, default=0.95
    random_state : int, RandomState or None, default=0
        For the folds.

    Returns
    -------
    A result to print, with `error`, `supervised_error`, their difference `gain`, its `interval`,
    and the `verdict`: "helped", "hurt", "no difference" (within a point) or "too few labels".

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sslkit import LinearTSVM
    >>> X, y = make_moons(500, noise=0.05, random_state=0)
    >>> y[20:] = -1
    >>> compare(LinearTSVM(), X, y).verdict
    'too few labels'
    """
    check_number("confidence", confidence, "(0, 1)")
    held = held_out_for_comparing(estimator, X, y, cv, random_state)
    return compare_on(held, held.trains, float(confidence))


def held_out_for_comparing(
    estimator: Any, X: Any, y: Any, cv: Any, random_state: Any
) -> CrossValidation:
    check_pairing(X, y, stacklevel=4)
    held = CrossValidation.of(estimator, X, y, cv, random_state)
    if not held.labels.pool.any():
        raise ValueError("y has no unlabeled row, so there is nothing to compare.")
    if not held.importance(held.labels.prior).any():
        raise ValueError("Too few labels can be held out. Label two rows in each of two classes.")
    return held


def compare_on(
    held: CrossValidation, trains: list[Indices], confidence: float = 0.95
) -> Comparison:
    baseline = _supervised_mistakes(held, [train[~held.labels.pool[train]] for train in trains])
    weights = held.importance(held.given_prior)
    return Comparison.of(held.mistakes(trains), baseline, weights, confidence)


def _supervised_mistakes(held: CrossValidation, trains: list[Indices]) -> Mask:
    """With no pool, a prior does nothing. So it is applied here, or its worth would be put down
    to the unlabeled rows."""
    if held.given_prior is None:
        return held.mistakes(trains)
    blind, seen = clone(held.estimator), held.labels.without_prior()
    blind.set_params(**dict.fromkeys(settings_of(blind, "class_prior")))
    scores, weights = replace(held, estimator=blind).scores(trains), held.importance(None)
    calibration = Calibration.of(
        scores, held.answers, weights, seen.prior_belief.masses, span_of(scores)
    )
    return calibration.moved(seen.prior, held.given_prior)(scores).argmax(axis=1) != held.answers
