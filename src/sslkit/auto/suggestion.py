"""Which rows to label, from before the first label on."""

from functools import partial
from typing import Any

import numpy as np

from sslcore.base.shards import Marks
from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Indices
from sslcore.geometry.neighbors.index import row_hashes
from sslcore.pipeline.active.audit import AUDIT_SHARE
from sslcore.pipeline.active.outliers import FIRST_SHARE, Outliers, Standardisation
from sslcore.pipeline.active.query import QueryPool
from sslcore.pipeline.active.top_rows import TopRows
from sslkit._base.labels import read_classes
from sslkit._base.markers import as_vector
from sslkit._base.rows import Batch, rows_from, sized
from sslkit._base.validation import check_count, check_label_count, paired, seed_from
from sslkit.auto.answers import Answers
from sslkit.auto.base import pick_from
from sslkit.auto.classifier import SemiSupervisedClassifier
from sslkit.auto.fitted import encoded
from sslkit.auto.preparation import prepare_rows
from sslkit.auto.sampling import all_rows, draw_sample, is_large
from sslkit.encoding import TableEncoder


def suggest(
    X: Any,
    n: int,
    y: Any = None,
    *,
    audit: float | None = None,
    skip: Any = (),
    encoder: TableEncoder | None = None,
    random_state: Any = None,
) -> Indices:
    """Return the positions of the n rows of X that are most worth labeling, the best first.

    With no label, or labels of one class, they are typical rows that cover X. With two classes or
    more, it fits a `SemiSupervisedClassifier` and returns its `suggest(n)`.

    Parameters
    ----------
    X : DataFrame, list of texts, array or sparse matrix
        As for `SemiSupervisedClassifier`.
    n : int
    y : array-like of shape (n_rows,) or None, default=None
        The labels or sets so far. A missing value marks an unlabeled row, or -1 if none is missing.
    audit : float or None, default=None
        The share of the rows that is drawn at random, and by which later fits are judged. None is
        a quarter. These rows depend only on their positions, and not on `random_state`.
    skip : positions, default=()
        Rows not to ask about, such as those that nobody could answer.
    encoder : TableEncoder or None, default=None
        How columns become features. A copy is fitted on X. None is `TableEncoder()`.
    random_state : int, RandomState or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, truth = make_blobs(500, centers=4, cluster_std=0.3, random_state=0)
    >>> sorted(truth[suggest(X, 4, random_state=0)].tolist())
    [0, 1, 2, 3]
    """
    check_count("n", n)
    X = sized(X)
    labeled = np.empty(0, np.intp)
    if y is not None:
        classes, codes, _ = read_classes(*as_vector(paired(X, y)[0]), "auto", may_be_one=True)
        if len(classes) > 1:
            model = SemiSupervisedClassifier(encoder=encoder, random_state=random_state)
            return model.fit(X, y).suggest(n, audit=audit, skip=skip)
        check_label_count(range(rows_from(X).shape[0]), codes)
        labeled = np.flatnonzero(codes >= 0)
    pool, _ = covering_pool(X, labeled, encoder, random_state)
    return pick_from(pool, n, AUDIT_SHARE if audit is None else audit, skip)


def covering_pool(
    X: Any, labeled: Indices, encoder: TableEncoder | None, random_state: Any
) -> tuple[QueryPool, TableEncoder]:
    """Return the rows to pick from before there is a model, and the encoder that read them."""
    # Every row is then in the same doubt, so a sample serves as well, but for the outliers.
    rows = rows_from(X)
    answers = Answers(Annotations.of(labeled, np.ones((1, 1)), np.zeros(len(labeled), np.intp)))
    if is_large(X):
        sample = draw_sample(rows, answers, lambda annotations: annotations.codes)
    else:
        sample = all_rows(X, answers)
    preparation = prepare_rows(sample, encoder, seed_from(random_state))
    features = preparation.features
    is_labeled, ones = np.isin(features.positions, labeled), np.ones(len(features))
    outliers = Outliers.of(features, is_labeled, FIRST_SHARE)
    pool = QueryPool(
        features.positions, features.Z, is_labeled, ones, 0 * ones, features.seed, outliers
    )
    if outliers and len(features) < rows.shape[0]:
        work = partial(_outlying, preparation.encoder, outliers.standardise)
        sought = np.setdiff1d(rows.shards().sum(work)[0].rows, np.append(pool.rows, labeled))
        if len(sought):
            far, ones = encoded(preparation.encoder, rows.take(sought).X)[0], np.ones(len(sought))
            pool = pool.joined(sought, far, features.pca(far), ones, 0 * ones)
    return pool, preparation.encoder


def _outlying(
    encoder: TableEncoder, standardise: Standardisation, batch: Batch, _: Marks
) -> tuple[TopRows]:
    X = encoded(encoder, batch.X)[0]
    return (TopRows.of(batch.positions, standardise.priorities(X), row_hashes(X)),)
