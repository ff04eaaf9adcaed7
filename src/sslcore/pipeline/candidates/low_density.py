"""The candidate that assumes that a plane parts the classes where few rows lie."""

import scipy.sparse as sp

from sslcore.algebra.optim.problem import SolverSettings
from sslcore.base.supervision.labels import Labels
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.candidates.svm import fit_linear_svm
from sslcore.pipeline.prepared import PreparedFeatures

MAX_CLASSES = 64  # The time to balance the classes grows with their square.
ROUGH_TOL = 0.03  # A finer tolerance takes twice as long or more, and gains nothing.
PROMISING_ON_TEXT = 0.05  # It is under an equal share, which is all that few labels give.


class LowDensity(Candidate[Labels]):
    """The linear S3VM, by deterministic annealing. It reads sparse rows as they are."""

    name = "low density"
    uses_unlabeled = needs_prior = True
    text_head_start = 4.0
    follows = ("prototypes", "prototypes and neighbours")

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        return len(labels.classes) <= MAX_CLASSES and (data.is_sparse or not data.is_table)

    def is_promising(self, data: PreparedFeatures, merit: float) -> bool:
        return merit >= PROMISING_ON_TEXT if data.is_text else super().is_promising(data, merit)

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        data, labels, is_dense = request.data, request.labels, not sp.issparse(request.data.X)
        rows, settings = data.Z if is_dense else data.X, SolverSettings(ROUGH_TOL)
        linear, solution = fit_linear_svm(rows, labels, "annealing", settings, request.progress)
        return CandidateFit(linear, is_dense, None, solution.n_iter, solution.status)
