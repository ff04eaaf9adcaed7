"""Which labels look wrong, from probabilities that were predicted without them."""

import numpy as np

from sslcore._base.types import Floats, Indices


def label_margins(probabilities: Floats, codes: Indices) -> Floats:
    """Each label's probability less that of the best other class, from -1 to 1.

    `probabilities` has the shape (n, n_classes), and `codes` (n,).
    """
    is_given = codes[:, None] == np.arange(probabilities.shape[1])
    return probabilities[is_given] - np.where(is_given, 0, probabilities).max(axis=1)


def with_conflicts(margins: Floats, codes: Indices, original: Indices) -> Floats:
    """The margins, lowered where equal rows have different labels. All arrays have the shape (n,).

    `original` is the first row equal to each. A label that is not the clear majority of its copies
    becomes negative, and the one that the model believes least comes lowest.
    """
    pairs, pair_of, votes = np.unique(
        np.column_stack([original, codes]), axis=0, return_inverse=True, return_counts=True
    )
    totals = np.bincount(pairs[:, 0], votes)[original]
    is_contested = 2 * votes[pair_of.ravel()] <= totals
    return np.where(is_contested, np.minimum(margins, (margins - 1.5) / 2.5), margins)
