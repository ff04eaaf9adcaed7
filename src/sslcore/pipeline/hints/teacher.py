"""One model of all the hints: a row's class probabilities are in proportion to

    prior × what the names say × what the features say × the likelihood of its votes and its set.

EM alternates between the rows' classes, the sources' tables, and a learner from the features. The
learner predicts each row from the other rows alone, so it is one more witness and not an echo.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from sslcore.base.caching import cached_property
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Indices, Mask, Matrix
from sslcore.methods.predictors import Predictor
from sslcore.methods.predictors.composed import Sum
from sslcore.methods.predictors.linear import Linear
from sslcore.methods.predictors.outputs import Affine
from sslcore.pipeline.candidate import CandidateFit
from sslcore.pipeline.evaluation.calibration import log_of
from sslcore.pipeline.hints.learners import LeaveOneOutRidge, fit_to_guesses
from sslcore.pipeline.hints.lone_votes import weigh_views
from sslcore.pipeline.hints.names import NamedClasses
from sslcore.pipeline.hints.posterior import HintedRows, Stacking
from sslcore.pipeline.hints.sources import RowHints, Trust
from sslcore.pipeline.prepared import SAMPLE_ROWS, PreparedFeatures
from sslcore.pipeline.validation import scores_of

RIDGE_ROWS = 3000  # The time of the ridge regression grows with their cube.
N_ROUNDS, N_ROUNDS_FOR_SETS = 4, 8  # Within a set the classes start level, and part slowly.
MISSED = 0.3  # The share of a class that its rules are taken to miss, if another class has none.
LEAST_GUESSED = 20  # The second learner takes at least so many rows.
NO_ROWS = np.empty(0, np.intp)


@dataclass(frozen=True)
class TeacherFit:
    """The logits of the features, for new rows and as `scores` for the teacher's own rows.

    They leave out the prior, which the `trust` holds, and each row's own hints.
    """

    predictor: Predictor
    scores: Floats
    trust: Trust


@dataclass(frozen=True)
class Teacher:
    """All the rows' `features`, `labels` and `hints`, and those that it learns from: its `rows`."""

    features: PreparedFeatures
    labels: Labels
    hints: RowHints
    names: Matrix | None
    rows: Indices
    _fits: dict[bytes, TeacherFit] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls, features: PreparedFeatures, labels: Labels, hints: RowHints, names: Matrix | None
    ) -> Self:
        groups = ~labels.pool, hints.has_hint, np.ones(len(features), bool)
        rows = _sample_of_groups(groups, SAMPLE_ROWS, features.seed)
        return cls(features, labels, hints, names, rows)

    @cached_property
    def named(self) -> NamedClasses | None:
        return None if self.names is None else NamedClasses.of(self._data, self.names)

    @property
    def knows_anything(self) -> bool:
        return self.names is not None or bool(self.hints.has_hint.any())

    def fit(self, hidden: Indices = NO_ROWS) -> TeacherFit:
        """Learn without the labels of these sorted rows. The result is kept."""
        if (key := hidden.tobytes()) not in self._fits:
            self._fits[key] = self._fit(self.labels.hiding(hidden).of_rows(self.rows))
        return self._fits[key]

    def scores_of(self, fit: TeacherFit, rows: Indices) -> Floats:
        """The logits of any of the rows, of shape (len(rows), n_classes)."""
        places = np.minimum(self.rows.searchsorted(rows), len(self.rows) - 1)
        scores, is_other = fit.scores[places], self.rows[places] != rows
        if is_other.any():
            scores[is_other] = scores_of(CandidateFit(fit.predictor), self.features, rows[is_other])
        return scores

    def trust_beside(self, probabilities: Floats, hidden: Indices = NO_ROWS) -> Trust:
        """Judge the sources by all their votes, and a model's `probabilities` of all rows."""
        trust, labels = self.fit(hidden).trust, self.labels.hiding(hidden)
        if not self.hints.votes.nnz:
            return trust
        rows = np.flatnonzero(self._is_hinted | ~labels.pool)
        evidence = HintedRows(self.hints[rows], labels.of_rows(rows), self._abstention)
        for _ in range(N_ROUNDS):
            trust = evidence.updated_trust(trust, log_of(probabilities[rows]) - log_of(trust.prior))
        return trust

    @cached_property
    def _data(self) -> PreparedFeatures:
        return self.features.of_rows(self.rows)

    @cached_property
    def _hints(self) -> RowHints:
        return self.hints[self.rows]

    @cached_property
    def _abstention(self) -> Floats:
        """The log-likelihood of having no hint. It speaks for the classes that no hint names."""
        hints = self.hints
        is_named = hints.counts.sum(axis=0) + hints.sets.sum(axis=0) @ hints.members > 0
        return np.log(MISSED) * is_named * (not is_named.all())

    @cached_property
    def _is_hinted(self) -> Mask:
        """The rows of which the hints say something."""
        is_any_row = self.names is not None or self._abstention.any()
        return self.hints.has_hint | is_any_row

    @cached_property
    def _first_trust(self) -> Trust:
        return Trust.at_first(self.hints, self.labels.n_labels)

    @cached_property
    def _ridge(self) -> tuple[Indices, LeaveOneOutRidge]:
        groups = ~self.labels.pool[self.rows], self._is_hinted[self.rows]
        rows = _sample_of_groups(groups, RIDGE_ROWS, self.features.seed)
        return rows, LeaveOneOutRidge.of(self._data, rows)

    def _fit(self, labels: Labels) -> TeacherFit:
        data, hints, trust, k = self._data, self._hints, self._first_trust, labels.n_outputs
        views = []
        if self.named:
            views.append(self.named.fit(labels, hints.log_likelihood(trust.log_ratios)))
        if not hints.has_hint.any():
            blank = CandidateFit(Linear(np.zeros((k, data.X.shape[1])), np.zeros(k)))
            view = views[0] if views else blank
            return TeacherFit(view.predictor, scores_of(view, data), trust)

        rows, ridge = self._ridge
        evidence = HintedRows(hints[rows], labels.of_rows(rows), self._abstention)
        by_names = [scores_of(view, data, rows) for view in views]
        tables = np.array([*by_names, np.zeros((len(rows), k))])
        stacking = Stacking(np.ones(len(views)), np.zeros(k)).with_one_more()
        for _ in range(N_ROUNDS if hints.votes.nnz else N_ROUNDS_FOR_SETS):
            tables[-1] = ridge.scores(targets := evidence.targets(trust, stacking(tables)))
            trust, stacking = evidence.em_steps(trust, tables, stacking)
        scores = scores_of(CandidateFit(predictor := ridge.predictor(targets)), data)
        scores[rows] = tables[-1]
        views.append(CandidateFit(predictor, scores=scores))
        return self._completed(views, stacking, labels, trust)

    def _completed(
        self, views: list[CandidateFit], stacking: Stacking, labels: Labels, trust: Trust
    ) -> TeacherFit:
        """Weigh the views on all hinted rows, and add a second learner where the ridge is weak."""
        data, rows = self._data, np.flatnonzero(self._is_hinted[self.rows] | ~labels.pool)
        evidence = HintedRows(self._hints[rows], labels.of_rows(rows), self._abstention)
        tables = np.array([scores_of(view, data) for view in views])
        trust, stacking = weigh_views(evidence, trust, tables[:, rows], stacking)
        if len(rows) >= LEAST_GUESSED and (data.is_table or len(rows) > RIDGE_ROWS):
            posterior = evidence.posterior(trust, stacking(tables[:, rows]))
            if second := fit_to_guesses(data, rows, posterior):
                views, tables = [*views, second], np.array([*tables, second.scores])
                stacking = stacking.with_one_more()
                trust, stacking = weigh_views(evidence, trust, tables[:, rows], stacking)
        pairs = zip(views, stacking.scales.tolist(), strict=True)
        offsets = stacking.offsets / len(views)
        predictor = Sum([Affine(view.predictor, scale, offsets) for view, scale in pairs])
        return TeacherFit(predictor, stacking(tables), trust)


def _sample_of_groups(groups: tuple[Mask, ...], size: int, seed: int) -> Indices:
    """At most `size` sorted rows. Each group may fill half of the room left, and then any may."""
    order = np.random.default_rng(seed).permutation(len(groups[0]))
    is_taken, shares = np.zeros_like(groups[0]), [0.5] * len(groups) + [1]
    for is_member, share in zip([*groups, np.any(groups, axis=0)], shares, strict=True):
        waiting = order[(is_member & ~is_taken)[order]]
        is_taken[waiting[: int(share * (size - is_taken.sum()))]] = True
    return np.flatnonzero(is_taken)
