"""Which labels are held out, and what each stands for."""

import numpy as np

from sslcore._base.types import Floats, Indices


def stratified_folds(
    codes: Indices, n_folds: int, rng: np.random.Generator | None
) -> list[Indices]:
    """The labeled rows, dealt class by class like cards. There are fewer folds if they run out.

    A class's only label is in no fold, since a fit without it would not know the class.
    """
    labeled = np.flatnonzero(codes >= 0)
    labeled = labeled[np.bincount(codes[labeled])[codes[labeled]] > 1]
    if rng is not None:
        labeled = rng.permutation(labeled)
    deck = labeled[np.argsort(codes[labeled], kind="stable")]
    return [np.sort(deck[first::n_folds]) for first in range(min(n_folds, len(deck)))]


def stratified_order(codes: Indices, rng: np.random.Generator) -> Indices:
    """A permutation that starts with a row of each class, and then keeps to their shares."""
    places = np.empty(len(codes))
    for code in np.unique(codes):
        members = np.flatnonzero(codes == code)
        places[members] = rng.permutation(len(members)) / len(members)
    return np.lexsort((rng.random(len(codes)), places))


def importance(answers: Indices, prior: Floats) -> Floats:
    """Weights that give these labels the prior's shares.

    They sum to the number of equal weights that would be as informative (Kish). Labels of one
    class alone say nothing, since a constant gets them right: they weigh 0.
    """
    weights = prior[answers] / np.bincount(answers)[answers]
    if len(np.unique(answers[weights > 0])) < 2:
        return np.zeros(len(answers))
    return weights * weights.sum() / (weights @ weights)
