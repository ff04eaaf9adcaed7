"""One class a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sslcore.base.supervision.annotations import Annotations
from sslcore.base.supervision.labels import Labels
from sslcore.base.supervision.targets import relative_weights
from sslcore.base.types import Floats, Indices, Progress, within
from sslcore.geometry.graph.links import Links
from sslcore.pipeline.assessment import Assessment
from sslcore.pipeline.candidate import Candidate
from sslcore.pipeline.candidates import CANDIDATES
from sslcore.pipeline.candidates.larger_pool import UnheldRows
from sslcore.pipeline.candidates.links import link_candidates
from sslcore.pipeline.classes.assessment import assess_classes
from sslcore.pipeline.classes.growth import with_larger_pool
from sslcore.pipeline.classes.plan import ClassPlan, plan_for
from sslcore.pipeline.classes.refinement import ClassRefinement, refine_classes
from sslcore.pipeline.classes.selection import ClassChoice, select_classes
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.repeats import DistinctRows
from sslcore.pipeline.task import Task


@dataclass(frozen=True)
class Classes(Task[ClassPlan, ClassChoice, ClassRefinement]):
    """The `classes`, and what the user has said of them.

    `prior` (n_classes,) holds their shares of the pool, if those are known. `by_class` says that
    the labels' shares are known not to be those. costs[a, b] is that of predicting b for an a.
    """

    classes: NDArray[Any]
    prior: Floats | None = None
    by_class: bool = False
    costs: Floats | None = None
    links: Links | None = None
    unheld: UnheldRows | None = None

    def candidates(self, features: PreparedFeatures) -> Sequence[Candidate[Any]]:
        return [*CANDIDATES, *(link_candidates(self.links, features) if self.links else [])]

    def beside(self, unheld: UnheldRows) -> Self:
        return replace(self, unheld=unheld)

    def distinct_rows(self, features: PreparedFeatures, annotations: Annotations) -> DistinctRows:
        if self.links:  # Rows with equal columns differ in their links.
            return DistinctRows.all(features, annotations)
        return super().distinct_rows(features, annotations)

    def plan(
        self,
        features: PreparedFeatures,
        annotations: Annotations,
        candidates: Sequence[Candidate[Any]],
    ) -> ClassPlan:
        labels = self.labels(annotations, features.positions)
        return plan_for(features, annotations, labels, candidates)

    def select(self, plan: ClassPlan, progress: Progress) -> ClassChoice:
        choice = select_classes(plan, self.by_class, within(progress, 0, 0.7))
        choice = with_larger_pool(plan, choice, self.unheld, within(progress, 0.7, 1))
        if self.unheld is None:
            return choice
        quickest = choice.for_new_rows.quickest()  # Predicting will take most of the time.
        return replace(choice, for_training_rows=quickest, for_new_rows=quickest)

    def refine(
        self, plan: ClassPlan, selection: ClassChoice, progress: Progress
    ) -> ClassRefinement:
        return refine_classes(plan, selection, self.costs, self.links, progress)

    def assess(
        self, plan: ClassPlan, selection: ClassChoice, refinement: ClassRefinement
    ) -> Assessment:
        return assess_classes(plan, selection, refinement)

    def strata(self, annotations: Annotations) -> Indices:
        return annotations.values.argmax(axis=1)[annotations.codes]

    def labels(self, annotations: Annotations, positions: Indices) -> Labels:
        """Give each row the class that has most of its answers' weight."""
        labeled, votes, weights = annotations.by_row(positions)
        codes = np.full(len(positions), -1, np.intp)
        codes[labeled] = votes.argmax(axis=1)
        counts = np.bincount(codes[labeled], weights, len(self.classes)) + (not len(labeled))
        return Labels(
            classes=self.classes,
            codes=codes,
            prior=counts / counts.sum() if self.prior is None else self.prior,
            is_prior_given=self.prior is not None,
            weights=relative_weights(len(positions), labeled, weights),
        )
