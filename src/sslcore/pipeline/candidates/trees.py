"""The tree ensembles, and the column weights that other candidates learn from them."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sslcore.base.supervision.targets import Targets
from sslcore.base.types import Floats, Indices, Matrix
from sslcore.methods.predictors import Predictor
from sslcore.methods.predictors.composed import Composed, Sum
from sslcore.methods.predictors.outputs import Affine
from sslcore.methods.predictors.scaling import ColumnScaling
from sslcore.methods.trees.boosting import LossName, boost
from sslcore.methods.trees.forest import ForestFit, grow_forest
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.prepared import PreparedFeatures

MAX_COLUMNS = 512  # Of more, the trees read those whose class means differ most.
LEAST_LABELS = 12
MAX_CLASSES = 30  # With more classes, searching for the best split is slow and gains nothing.
FULLY_GROWN = 2000  # Beyond so many labels, leaves grow with them, which bounds the model's size.
N_RANKING = 30  # So many extra trees are enough to rank the columns.
N_COMPONENTS = 20
FOREST_HEAD_START = 0.9  # On a table, as forests need no scaling and ignore useless columns.
ROUNDING = 1e-5  # A component that is so much weaker than the first ones may be rounding error.


class ExtraTrees(Candidate[Targets]):
    """Extremely randomised trees, of which half split the principal components.

    Splits on components follow an oblique boundary, which correlated columns often have.
    """

    name = "extra trees"
    table_head_start = FOREST_HEAD_START

    def applies(self, data: PreparedFeatures, labels: Targets) -> bool:
        return not data.is_embedding and can_rank_columns(labels)

    def fit(self, request: FitRequest[Targets]) -> CandidateFit:
        data, (rows, ranking) = request.data, request.shared(_ranking_trees)
        n_trees = N_RANKING * (1 if request.is_fold else 2)
        plain = ranking if request.is_fold else _extra_trees(request, rows.X, n_trees)
        Z = data.Z[~request.labels.pool, :N_COMPONENTS]
        spreads = Z.std(axis=0)
        Z = Z * (spreads > ROUNDING * np.median(spreads[:2]))
        oblique = Composed(data.pca, _extra_trees(request, Z, n_trees).trees)
        both = Sum([rows.reading(plain.trees), oblique])
        return CandidateFit(Affine(both, 0.5, np.zeros(request.labels.n_outputs)))


class RandomForest(Candidate[Targets]):
    """Breiman's forest."""

    name = "random forest"
    table_head_start = FOREST_HEAD_START

    def applies(self, data: PreparedFeatures, labels: Targets) -> bool:
        return data.is_table and can_rank_columns(labels) and labels.n_outputs <= MAX_CLASSES

    def fit(self, request: FitRequest[Targets]) -> CandidateFit:
        rows = training_rows(request)
        n_trees, n_tried = 50 if request.is_fold else 100, round(len(rows.columns) ** 0.5)
        forest = _grow(request, rows.X, n_trees, n_tried, is_random=False)
        return CandidateFit(rows.reading(forest.trees))


class BoostedTrees(Candidate[Targets]):
    """Gradient boosting, whose trees get deeper with the number of labels."""

    name = "boosted trees"
    predicts_quickly = True
    loss: LossName = "softmax"
    n_rounds, learning_rate, column_share = 100, 0.1, 0.3

    def applies(self, data: PreparedFeatures, labels: Targets) -> bool:
        return data.is_table and can_rank_columns(labels) and labels.n_outputs <= MAX_CLASSES

    def fit(self, request: FitRequest[Targets]) -> CandidateFit:
        rows, n = training_rows(request), request.labels.n_labels
        boosted = boost(
            rows.X,
            rows.labels.tree_targets,
            rows.labels.label_weights,
            loss=self.loss,
            n_rounds=self.n_rounds,
            learning_rate=self.learning_rate,
            max_depth=int(np.clip(np.log2(n) / 2, 3, 7)),
            min_leaf=max(min(3, n // 6), round(n**0.5 / 5), 1),
            l2=1,
            subsample=0.7,
            max_features=max(2, round(self.column_share * len(rows.columns))),
            seed=request.data.seed,
            n_classes=rows.labels.n_outputs,
            progress=request.progress,
        )
        return CandidateFit(rows.reading(boosted.trees), n_iter=self.n_rounds)


def can_rank_columns(labels: Targets) -> bool:
    """Whether there are labels enough to tell a useful column from a lucky one."""
    return labels.n_labels >= max(LEAST_LABELS, 1.5 * (labels.strata.max() + 1))


def learned_scaling(request: FitRequest[Targets], power: float) -> ColumnScaling:
    """Scales under which each column's variance is in proportion to its importance to this power.

    The importances are those of the extra trees on the same labels. The variances sum to 1.
    """
    rows, forest = request.shared(_ranking_trees)
    return scaling_to(forest.importances**power, rows.columns, request.data)


def scaling_to(shares: Floats, columns: Indices, data: PreparedFeatures) -> ColumnScaling:
    """Scales that give the `columns` variances in these proportions, with the sum 1."""
    variances = data.variances(columns)
    kept = np.flatnonzero((shares > 1e-6 * shares.max()) & (variances > 0))
    if len(kept) == 0:  # No column tells the labeled rows apart.
        return ColumnScaling(columns[:1], np.zeros(1))
    scales = np.sqrt(shares[kept] / shares[kept].sum()) / np.sqrt(variances[kept])
    return ColumnScaling(columns[kept], scales)


@dataclass(frozen=True)
class TreeInput:
    """The labeled rows in the chosen `columns`, as a dense array of shape (n_labeled, n_chosen)."""

    X: Floats
    labels: Targets
    columns: Indices
    is_whole: bool

    def reading(self, trees: Predictor) -> Predictor:
        """A predictor that was fitted on these columns, as one that reads all the features."""
        choice = ColumnScaling(self.columns, np.ones(len(self.columns)))
        return trees if self.is_whole else Composed(choice, trees)


def training_rows(request: FitRequest[Targets]) -> TreeInput:
    X, labels = request.labeled_rows()
    is_whole = X.shape[1] <= MAX_COLUMNS
    columns = np.arange(X.shape[1])
    if not is_whole:
        columns = request.shared(_best_columns)
    return TreeInput(ColumnScaling(columns, np.ones(len(columns)))(X), labels, columns, is_whole)


def _best_columns(request: FitRequest[Targets]) -> Indices:
    """The columns with the largest share of their variance that the labels explain.

    A column that most rows use goes first, so that a table's numbers are not lost among its words.
    """
    X, labels = request.labeled_rows()
    used = np.union1d(X.indices, [0]) if sp.issparse(X) else np.arange(X.shape[1])
    X, n = sp.csr_array(X[:, used], dtype=np.float64), X.shape[0]
    X.eliminate_zeros()
    correction = X.sum(axis=0) ** 2 / n
    between = ((labels.contrasts @ X) ** 2).sum(axis=0) - correction
    total = X.power(2).sum(axis=0) - correction
    shares = np.divide(between, total, out=np.zeros(len(used)), where=total > 1e-12 * correction)
    uses = np.bincount(X.indices, minlength=len(used))
    merits = np.round(shares, 9) + (uses > 1) + (uses > n / 4)
    return np.sort(used[np.argsort(-merits, kind="stable")[:MAX_COLUMNS]]).astype(np.intp)


def _ranking_trees(request: FitRequest[Targets]) -> tuple[TreeInput, ForestFit]:
    rows = training_rows(request)
    return rows, _extra_trees(request, rows.X, N_RANKING)


def _extra_trees(request: FitRequest[Targets], X: Matrix, n_trees: int) -> ForestFit:
    n_tried = max(round(min(X.shape[1], 100) / 2), 1)
    return _grow(request, X, n_trees, n_tried, is_random=True)


def _grow(
    request: FitRequest[Targets], X: Matrix, n_trees: int, n_tried: int, is_random: bool
) -> ForestFit:
    """A forest on X, which holds some features of the labeled rows."""
    labels = request.labels.without_pool()
    return grow_forest(
        X,
        labels.tree_targets,
        labels.label_weights,
        n_trees=n_trees,
        max_features=n_tried,
        min_leaf=1 + len(X) // FULLY_GROWN,
        bootstrap=not is_random,
        random_thresholds=is_random,
        seed=request.data.seed,
        n_classes=labels.n_outputs,
        progress=request.progress,
    )
