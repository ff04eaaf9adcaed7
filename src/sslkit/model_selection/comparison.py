"""Did the unlabeled rows help?"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sslcore._base.types import Floats, Indices, Mask
from sslcore.evidence.paired import Gain
from sslkit.model_selection.held_out import HeldOut
from sslkit.validation import check_number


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
        gain = Gain.of(wrong, baseline, weights, confidence)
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

    The counterpart is the same estimator, fitted on the labeled rows alone. If the estimator is
    given a `class_prior`, the held-out labels are weighted to those shares.

    Parameters
    ----------
    estimator : a semi-supervised classifier, or a pipeline that ends in one
    X, y
        As for its `fit`. X is only indexed, so it may be a list of texts.
    cv : int, splitter or list of splits, default=5
        A number makes a shuffled `LabeledKFold`. Unlabeled test rows are skipped.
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
    return compare_on(held, [train for train, _ in held.splits], float(confidence))


def held_out_for_comparing(estimator: Any, X: Any, y: Any, cv: Any, random_state: Any) -> HeldOut:
    held = HeldOut.of(estimator, X, y, cv, random_state)
    if not held.labels.pool.any():
        raise ValueError("y has no unlabeled row, so there is nothing to compare.")
    if not held.splits:
        raise ValueError("No label can be held out. Label two rows of a class at least.")
    return held


def compare_on(held: HeldOut, trains: list[Indices], confidence: float = 0.95) -> Comparison:
    labeled = [train[~held.labels.pool[train]] for train in trains]
    return Comparison.of(held.mistakes(trains), held.mistakes(labeled), held.importance, confidence)
