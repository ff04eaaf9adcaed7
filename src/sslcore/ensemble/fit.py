"""The default classifier from encoded rows to a predictor, with the stages in their order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Matrix, Progress, in_stages, within
from sslcore.ensemble.candidate import Candidate
from sslcore.ensemble.predictor import BlendedPredictor
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.ensemble.refit import Refit, extreme_rows, refit
from sslcore.ensemble.selection import Selection, select
from sslcore.ensemble.task import Classification
from sslcore.supervision.labels import Labels
from sslcore.supervision.sampling import stratified_sample

SAMPLE_ROWS = 10_000  # The candidates are cross-validated on at most this many rows.


@dataclass(frozen=True)
class EnsembleFit:
    """The predictor, its logits of the training rows, and the evidence that chose it.

    `labels` hold the prior that was used. `drifted` names the winners that kept their fit on the
    sample.
    """

    predictor: BlendedPredictor
    logits: Floats
    data: PreparedFeatures
    labels: Labels
    selection: Selection
    drifted: list[str]


def fit_ensemble(
    X: Matrix,
    labels: Labels,
    candidates: Sequence[Candidate],
    estimates_prior: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> EnsembleFit:
    """Prepare X, of shape (n_rows, n_features), cross-validate the candidates, and blend them."""
    sample = np.union1d(stratified_sample(labels.codes, SAMPLE_ROWS, rng), extreme_rows(X))
    is_whole = len(sample) == X.shape[0]
    with serial_blas():
        data = PreparedFeatures.of(X if is_whole else X[sample], rng)
        task = Classification.of(labels.of_rows(sample), rng)
        suited = [one for one in candidates if one.applies(data, labels)]
        stage = within(progress, 0, 1 if is_whole else 0.4)
        selection = select(suited, data, task, estimates_prior, stage)
        labels, winners = replace(labels, prior=selection.task.labels.prior), selection.winners
        if is_whole:
            fits = [Refit(one.predictor, one.outputs) for one in winners]
        else:
            data = PreparedFeatures(X, data.pca, data.seed)
            stages = zip(winners, in_stages(within(progress, 0.4, 1), len(winners)), strict=True)
            fits = [refit(one, selection.task, sample, data, labels, at) for one, at in stages]

    weights = selection.weights[selection.weights > 0]
    predictor = BlendedPredictor(data.pca, [fit.predictor for fit in fits], weights)
    logits = np.tensordot(weights, [fit.outputs for fit in fits], 1)
    names = [one.candidate.name for one in winners]
    drifted = [name for name, fit in zip(names, fits, strict=True) if fit.has_drifted]
    return EnsembleFit(predictor, logits, data, labels, selection, drifted)
