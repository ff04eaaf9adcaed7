"""Learning from a pool that lies apart from the labeled rows, such as mail from another source.

Hidden labels cannot vouch for such a pool. If it has the same classes, it holds their clusters in
directions of its own, which the labeled rows hardly use. Prototypes of those clusters then correct
the pool's logits, and leave the labeled rows' almost as they are. In a pool of other things they
change both alike, and are not used.
"""

import numpy as np

from sslcore._base.types import Floats
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.evaluation.calibration import by_class
from sslcore.kernels.moments import moments_of
from sslcore.mixture.class_means import PrototypeSettings, fit_prototypes
from sslcore.predictors.linear import Linear
from sslcore.supervision.labels import Labels

SETTINGS = PrototypeSettings(n_steps=15, label_mass=0.1, leaves_out=True)
MOST_SPILL = (
    0.6  # The correction's spread on the labeled rows, over that on the pool, is under this.
)
LEAST_AGREEMENT = 0.2  # On the pool, its correlation with the labels' own logits is over this.


def pool_correction(data: PreparedFeatures, labels: Labels, logits: Floats) -> Linear | None:
    """What to add to the supervised `logits`, of shape (n_rows, n_classes), if the pool is shifted."""
    pool = labels.pool
    linear, _, scores = fit_prototypes(data.X, moments_of(data.X[pool]).full_mean, labels, SETTINGS)
    scores, logits = by_class(scores), by_class(logits)
    on_pool, on_labels = (scores[rows] - scores[rows].mean(axis=0) for rows in (pool, ~pool))
    supervised = logits[pool] - logits[pool].mean(axis=0)
    spill = on_labels.std() / (on_pool.std() or 1.0)
    agreement = np.mean(on_pool * supervised) / (on_pool.std() * supervised.std() or 1.0)
    return linear if spill < MOST_SPILL and agreement > LEAST_AGREEMENT else None
