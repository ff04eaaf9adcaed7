"""What the two mixtures share: the weight of the pool, and the record of the climb."""

from typing import Any

from sslcore._base.types import Floats
from sslcore.mixture.em import EMResult
from sslkit._base.estimator import FitResult, as_scores
from sslkit._base.probabilistic import BaseProbabilistic
from sslkit._base.validation import check_count, check_number

TABLES = 8  # of a float64 for each row and component, at the peak


class BaseEM(BaseProbabilistic):
    unlabeled_weight: float
    tol: float
    max_iter: int

    _takes_sets = True

    def _check_params(self) -> None:
        check_number("unlabeled_weight", self.unlabeled_weight, "[0, 1e6]")
        check_number("tol", self.tol, "[0, inf)")
        check_count("max_iter", self.max_iter)

    def _outcome(self, climb: EMResult[Any], logits: Floats) -> FitResult:
        self.log_likelihoods_ = climb.likelihoods
        n_iter, objective = len(climb.likelihoods), -float(climb.likelihoods[-1])
        return FitResult(as_scores(logits), n_iter, climb.status, objective)
