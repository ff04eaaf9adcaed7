"""Two models of a class by its mean, fitted to labeled and unlabeled rows by soft assignments.

In both, the labels together weigh a fixed share of the pool, so that a large pool cannot carry the
means away. The soft assignments are held to the class prior, or a large class would be split.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslcore.base.blocks import row_maxima
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Mask, Matrix
from sslcore.methods.predictors.linear import Linear

LOGIT_SPAN = 6.0  # A median row's logits span this much, from its best prototype to its worst.
EM_STEPS = 8
SPAN_ROWS = 500  # About so many rows give that median.
SELF_SHARE = 0.5  # The rest of a row's smoothed score is its neighbours' mean.


@dataclass(frozen=True)
class PrototypeSettings:
    """`label_mass` is the labels' total weight over the pool's.

    With `leaves_out`, a row is not compared with its own part of a prototype. In sparse text that
    part would otherwise keep it in its first class.
    """

    n_steps: int
    label_mass: float
    leaves_out: bool = False


def fit_prototypes(
    X: Matrix,
    mean: Floats,
    labels: Labels,
    settings: PrototypeSettings,
    precision: Floats | None = None,
    averaging: Matrix | None = None,
) -> tuple[Linear, Floats, Floats]:
    """Soft spherical k-means about `mean`, started from the labels' class means.

    X has the shape (n, d). `precision`, of shape (d, d), is the inner product, and `averaging`, of
    shape (n, n), takes the mean over each row's neighbours. Returns the part of the logits that
    comes from a row itself, the part from its neighbours, and their sum, both (n, n_classes).
    """
    given = _label_masses(labels, settings.label_mass).astype(X.dtype)
    assignments, prior = given, labels.prior_belief.shrunk_shares
    self_share = 1.0 if averaging is None else SELF_SHARE
    self_products = _square_norms(X)[:, None] if settings.leaves_out else None
    for step in range(settings.n_steps):
        sums = X.T @ assignments if step else X[~labels.pool].T @ given[~labels.pool]
        sums = sums - np.outer(mean, np.ones(len(given), X.dtype) @ assignments)
        directions = sums if precision is None else precision @ sums
        lengths = np.sqrt(np.einsum("dc,dc->c", sums, directions))
        lengths[lengths == 0] = np.inf
        directions /= lengths
        scores = X @ directions.astype(X.dtype) - (mean @ directions).astype(X.dtype)
        left_out = scores
        if self_products is not None:
            left_out = scores - assignments * self_products / lengths.astype(X.dtype)
        linked = 0 * left_out if averaging is None else averaging @ ((1 - self_share) * left_out)
        logits = self_share * left_out + linked
        sample = logits[:: 1 + len(logits) // SPAN_ROWS]
        gain = LOGIT_SPAN / (float(np.median(row_maxima(sample) + row_maxima(-sample))) or np.inf)
        assignments, offsets = balanced_softmax(gain * logits, labels.pool, prior, n_steps=6)
        assignments[~labels.pool] = given[~labels.pool]
    coef = gain * self_share * directions.T
    total = gain * (self_share * scores + linked).astype(np.float64) + offsets
    return Linear(coef, offsets - coef @ mean), gain * linked.astype(np.float64), total


def fit_tied_gaussians(Z: NDArray[Any], labels: Labels) -> Linear:
    """EM for a Gaussian a class with one shared covariance, whose logits are linear in the rows.

    Z has the shape (n, d). The first step sees the labels alone, and so shrinks the covariance
    more.
    """
    centre = Z.mean(axis=0, dtype=np.float64)
    exact = Z - centre
    Z, given = exact.astype(Z.dtype), _label_masses(labels, 0.5).astype(Z.dtype)
    ridge = (exact.var(axis=0).mean() or 1.0) * np.eye(Z.shape[1])
    assignments, log_prior = given, np.log(np.maximum(labels.prior, 1e-12))
    for step in range(EM_STEPS):
        if step < 2:  # From the second step on, each row's total weight stays the same.
            scatter = (exact.T * assignments.sum(axis=1)) @ exact
        sizes = (np.ones(len(Z), Z.dtype) @ assignments).astype(np.float64)
        means = assignments.T @ Z / sizes[:, None]
        covariance = (scatter - (means.T * sizes) @ means) / sizes.sum()
        coef = np.linalg.solve(covariance + (0.05 if step else 0.5) * ridge, means.T).T
        intercept = log_prior - np.einsum("cd,cd->c", coef, means) / 2
        logits = Z @ coef.T.astype(Z.dtype) + intercept.astype(Z.dtype)
        assignments, _ = balanced_softmax(logits, labels.pool, labels.prior, 2)
        assignments[~labels.pool] = given[~labels.pool]
    return Linear(coef, intercept - coef @ centre)


def balanced_softmax(
    logits: NDArray[Any], pool: Mask, prior: Floats, n_steps: int
) -> tuple[NDArray[Any], Floats]:
    """softmax(logits + offsets), and the offsets that move the pool's mean toward the prior.

    `logits` has the shape (n, n_classes). Each of Sinkhorn's steps rescales the classes and then
    the rows. The floor on the odds keeps a class within reach of every row.
    """
    odds = logits - row_maxima(logits)[:, None]
    np.exp(np.maximum(odds, -25, out=odds), out=odds)
    members, factors = (pool / pool.sum()).astype(odds.dtype), np.ones(len(prior), odds.dtype)
    for _ in range(n_steps):
        factors = np.maximum(prior, 1e-6) / ((members / (odds @ factors)) @ odds)
        factors = np.maximum(factors / factors.max(), 1e-12).astype(odds.dtype)
    odds *= (1 / (odds @ factors))[:, None]
    odds *= factors
    return odds, np.log(factors, dtype=np.float64)


def _label_masses(labels: Labels, share: float) -> Floats:
    """The labels' weights in their classes, of shape (n, n_classes), with zeros in the pool."""
    masses, weights = np.zeros((len(labels.codes), len(labels.classes))), labels.label_weights
    factor = max(1.0, share * labels.pool.sum() / weights.sum())
    masses[~labels.pool, labels.codes[~labels.pool]] = factor * weights
    return masses


def _square_norms(X: Matrix) -> NDArray[Any]:
    return np.einsum("ij,ij->i", X, X) if isinstance(X, np.ndarray) else X.power(2).sum(axis=1)
