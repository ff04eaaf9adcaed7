"""What a tagger says of its own sentences: their tags, and which of them to ask about."""

import numpy as np

from sslcore.base.blocks import unit_rows
from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Floats, Indices, Progress
from sslcore.methods.tagging.crf import Lattice
from sslcore.methods.tagging.sentences import Sentences, sentence_ids, tokens_of
from sslcore.pipeline.active.query import QueryPool
from sslcore.pipeline.tagging.fit import allowed_tags
from sslcore.pipeline.tagging.model import TaggingModel

SENTENCE_COST = 3  # Turning to a sentence takes as long as tagging so many tokens.


def transduce(
    model: TaggingModel,
    sentences: Sentences,
    annotations: Annotations,
    seed: int,
    progress: Progress,
) -> tuple[Indices, QueryPool]:
    """Return each token's tag, which keeps to the annotations, and the sentences to ask about.

    A sentence is worth its expected number of wrong tags, over what it costs to tag. It lies where
    its doubtful tokens do, so that the picks are in doubt about different things.
    """
    n, tags = len(sentences), np.empty(len(sentences.words), np.intp)
    Z = np.zeros((n, model.pca.n_components), np.float32)
    is_settled, uncertainty = np.ones(n, bool), np.zeros(n)
    for block in sentences.blocks():
        tokens, starts = tokens_of(sentences.starts, block)
        allowed = allowed_tags(annotations, model.crf.scheme, tokens, starts)
        features, firsts = model.encoder(sentences[block]), starts[:-1]
        free = model.lattice(features)
        bound = free.within(allowed)
        is_tagged = np.logical_or.reduceat(~allowed.all(axis=1), firsts)[sentence_ids(starts)]
        tags[tokens] = np.where(is_tagged, bound.best_path(), model.decide(free))

        is_settled[block] = np.maximum.reduceat(allowed.sum(axis=1), firsts) == 1
        n_wrong = np.add.reduceat(_uncertainties(bound), firsts)
        uncertainty[block] = n_wrong / (np.diff(starts) + SENTENCE_COST)
        # These ignore the given tags and are rounded, so that copies of a sentence coincide.
        weights = _uncertainties(free).round(2)[:, None] + 0.01
        Z[block] = unit_rows(np.add.reduceat(weights * model.pca(features.dense), firsts))
        progress((block[-1] + 1) / n)
    return tags, QueryPool(np.arange(n), Z, is_settled, uncertainty, np.zeros(n), seed)


def _uncertainties(lattice: Lattice) -> Floats:
    """Return the probability that each token's likeliest tag is wrong."""
    return np.maximum(1 - lattice.marginals().max(axis=1), 0)
