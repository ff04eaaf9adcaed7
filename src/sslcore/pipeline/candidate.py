"""The interface between the default model and the methods that it tries."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

from sslcore.base.status import Status
from sslcore.base.supervision.targets import Targets
from sslcore.base.types import Floats, Matrix, Progress, no_progress
from sslcore.methods.predictors import Predictor
from sslcore.pipeline.prepared import PreparedFeatures

T = TypeVar("T")
TargetsT = TypeVar("TargetsT", bound=Targets, covariant=True)
TakenT = TypeVar("TakenT", bound=Targets, contravariant=True)

TABLE_HANDICAP, WIDE_HEAD_START, ENOUGH_LABELS = 1.5, 2.0, 60
PROMISING = 0.15


@dataclass(frozen=True)
class CandidateFit:
    """A fitted candidate. Its predictor reads the features X or, if `reads_projection`, Z.

    `scores`, of shape (n_rows, n_outputs), are the predictor's on the training rows. A candidate
    gives them if it has them already, so that they need not be computed again. `head_start` is
    added to its log-odds in the blend, if the pool itself bears out what the candidate assumes.
    """

    predictor: Predictor
    reads_projection: bool = False
    scores: Floats | None = None
    n_iter: int = 1
    status: Status = Status.CONVERGED
    head_start: float = 0.0

    def on_new_rows(self) -> Self:
        """The fit without its scores, which are of other rows."""
        return replace(self, scores=None)


@dataclass(frozen=True)
class FitRequest(Generic[TargetsT]):
    """What one fit of a candidate is given. The labels carry the rows' weights.

    `prepared` is the result of the candidate's own `prepare`. A fit that `is_fold` only serves to
    judge the method, so it may be rougher than the last one.
    """

    data: PreparedFeatures
    labels: TargetsT
    prepared: Any = None
    progress: Progress = no_progress
    memo: dict[Hashable, Any] = field(default_factory=dict)
    is_fold: bool = False

    def shared(self, compute: Callable[[Self], T], *key: Hashable) -> T:
        """compute(self), which runs once among all the fits on these labels with this `key`."""
        key = compute, self.labels.pool.tobytes(), *key
        if key not in self.memo:
            self.memo[key] = compute(self)
        result: T = self.memo[key]
        return result

    def labeled_rows(self) -> tuple[Matrix, TargetsT]:
        """The features and labels of the labeled rows alone, for a supervised method."""
        X, known = self.data.X, ~self.labels.pool
        return X if known.all() else X[known], self.labels.without_pool()


class Candidate(ABC, Generic[TakenT]):
    """A method with fixed settings. It holds no state, and is fitted once for each fold."""

    name: str
    uses_unlabeled = False
    needs_prior = False  # It holds the pool to the class prior, so a wrong prior misleads it.
    reads_links = False  # It scores the training rows alone, and always learns on all of them.
    predicts_quickly = False  # It costs a row far less than a forest or a kernel does.
    is_users = False  # The user's estimator, links or hints: it gets the smallest handicap of all.
    # Log-odds for a method that is known to suit bags of words, or narrow tables.
    text_head_start = table_head_start = 0.0
    follows: tuple[str, ...] = ()  # A costly method waits to see how well these do.

    def applies(self, data: PreparedFeatures, labels: TakenT) -> bool:
        """Whether the method suits a problem of this size and form."""
        return True

    def is_promising(self, data: PreparedFeatures, merit: float) -> bool:
        """Whether to try it, if one that it `follows` has this weight by its merit alone."""
        return merit >= PROMISING

    def handicap(self, data: PreparedFeatures, labels: TakenT) -> float:
        """How far its log-odds in the blend start behind, before any label is held out.

        A negative handicap is a head start. Most narrow tables have no clusters, so there the
        semi-supervised methods fall behind as labels come. Wide rows cannot be learned from a few
        labels alone, so there the methods that use the class prior start ahead until labels come.
        """
        enough = min(labels.n_labels / ENOUGH_LABELS, 1)
        if data.is_wide:
            head_start = WIDE_HEAD_START * self.needs_prior + self.text_head_start * data.is_text
            return -head_start * (1 - enough)
        return TABLE_HANDICAP * self.uses_unlabeled * enough - self.table_head_start

    def prepare(self, data: PreparedFeatures, labels: TakenT) -> Any:
        """Do the work that the folds share. It may read which rows are labeled, but not as what."""
        return None

    def prepare_more(self, prepared: Any, data: PreparedFeatures, labels: TakenT) -> Any:
        """The same for all the rows, given what was `prepared` for their sample."""
        return self.prepare(data, labels)

    @abstractmethod
    def fit(self, request: FitRequest[TakenT]) -> CandidateFit:
        """Learn from the request's labels. The scores may have any scale: they are calibrated."""
