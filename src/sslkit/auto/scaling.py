"""Which rescaling of the columns to learn on."""

import numpy as np

from sslcore._base.types import Floats, Matrix, no_progress
from sslcore.embedding.columns import Scaling, scalings_for
from sslcore.supervision.labels import Labels
from sslcore.supervision.sampling import stratified_sample
from sslkit.auto.candidate import View
from sslkit.auto.supervised import KernelSvm
from sslkit.auto.trial import Trial

MAX_LABELS = 600
MIN_LEAD, STANDARD_ERRORS = 1.0, 2.0  # of the Brier loss, both of which it takes to overrule


def choose_scaling(X: Matrix, labels: Labels, rng: np.random.Generator) -> Scaling:
    """The likeliest by the look of X, unless the kernel SVM plainly prefers another."""
    scalings = scalings_for(X)
    if len(scalings) == 1:
        return scalings[0]
    known = np.flatnonzero(~labels.pool)
    known = known[stratified_sample(labels.codes[known], MAX_LABELS, rng)]
    trial = Trial.of(labels.of_rows(known).without_prior(), rng)
    if not trial.importance.any():
        return scalings[0]

    def losses(scaling: Scaling) -> Floats:
        entries = trial.enter([KernelSvm], View(scaling(X[known])), no_progress)
        return trial.blend(entries).losses[0]

    table = np.array([losses(scaling) for scaling in scalings])
    leads = table[0] - table
    doubts = np.maximum(STANDARD_ERRORS * leads.std(axis=1) * table.shape[1] ** 0.5, MIN_LEAD)
    return scalings[np.argmax(leads.sum(axis=1) * (leads.sum(axis=1) > doubts))]
