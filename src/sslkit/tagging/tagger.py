"""The estimator that gives each token of a sentence a tag."""

from collections.abc import Callable
from copy import copy
from itertools import chain, pairwise
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from sslcore.base.schema import array, shares, stored
from sslcore.base.types import Floats, Indices, within
from sslcore.methods.tagging.sentences import Sentences, sentence_ids, starts_of
from sslcore.pipeline.active.query import QueryPool
from sslcore.pipeline.tagging.fit import fit_tagger
from sslcore.pipeline.tagging.model import TaggingModel
from sslcore.pipeline.tagging.transduction import transduce
from sslkit._base.estimator import progress_bar
from sslkit._base.labels import read_answers
from sslkit._base.validation import all_or_nothing, paired, seed_from
from sslkit.auto.base import pick_from
from sslkit.encoding.embedding import embedder_for
from sslkit.encoding.pretrained import PretrainedModel
from sslkit.tagging.reading import read_cells, read_sentences, read_tags
from sslkit.tagging.spans import is_bio, scheme_of, span_f1
from sslkit.tagging.token_vectors import token_vectors


@stored()
class SequenceTagger(BaseEstimator):
    """A tagger of tokens, which learns from a few tagged sentences and many untagged ones.

    It is a linear-chain CRF on the spelling of the words around a token. The untagged sentences
    give it word vectors and a graph over tokens, each of which is used if it helps on tagged
    sentences that are hidden from the fit. See docs/tokens.md.

    Parameters
    ----------
    embed : str, path, callable or None, default=None
        A pretrained model whose token vectors are added to the features: its name on Hugging Face,
        or its folder. Or a function from a list of sentences to a list of arrays, each of shape
        (n_tokens, n_features).
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    classes_ : ndarray of shape (n_tags,)
        The tags, sorted.
    transduction_ : list of lists
        The tags of the sentences that `fit` was given: the given ones, or else the predicted.

    Examples
    --------
    >>> texts = ["fly to new york", "fly to rome now", "a train to paris", "a train to new delhi"]
    >>> tags = [["O", "O", "B-city", "I-city"], ["O", "O", "B-city", "O"], ["O", "O", None, None]]
    >>> tagger = SequenceTagger(random_state=0).fit([t.split() for t in texts], [*tags, None])
    >>> tagger.transduction_[3]
    ['O', 'O', 'O', 'B-city', 'I-city']
    """

    classes_: Annotated[NDArray[Any], array("k+")]
    transduction_: list[list[Any]]
    _model: Annotated[TaggingModel, shares("k")]
    _embedder: PretrainedModel | Callable[..., Any] | None
    _queries: Annotated[QueryPool, shares("n rows=n")]

    def __init__(
        self, *, embed: Any = None, verbose: bool = False, random_state: Any = None
    ) -> None:
        self.embed = embed
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, sentences: Any, tags: Any) -> Self:
        """Fit on tagged, partly tagged and untagged sentences, in any order.

        Parameters
        ----------
        sentences : list of lists of str
        tags : list
            For each sentence None, or a list with an entry for each token: its tag, a set of tags
            of which one is right, or None.
        """
        with all_or_nothing(self):
            tags, _ = paired(sentences, tags)
            seed, lists = seed_from(self.random_state), read_sentences(sentences)
            self.classes_, annotations = read_tags(lists, tags)
            self._embedder = embedder_for(self.embed, "text")
            if self.embed is not None and self._embedder is None:
                raise ValueError(f"embed={self.embed!r} names no model that reads texts.")
            tokens = self._tokens(lists, None)
            tagged = tokens[np.unique(sentence_ids(tokens.starts)[annotations.rows])]
            scheme = scheme_of(
                self.classes_.tolist(), has_gaps=len(annotations) < len(tagged.words)
            )
            with progress_bar(type(self).__name__, self.verbose) as progress:
                self._model = fit_tagger(
                    tokens, annotations, scheme, seed, within(progress, 0, 0.8)
                )
                codes, self._queries = transduce(
                    self._model, tokens, annotations, seed, within(progress, 0.8, 1)
                )
            self.transduction_ = _by_sentence(self.classes_[codes].tolist(), tokens.starts)
        return self

    def predict(self, sentences: Any) -> list[list[Any]]:
        """Return a list of tags for each sentence. BIO tags always form valid spans."""
        tokens = self._new_tokens(sentences)
        return _by_sentence(self.classes_[self._model.predict(tokens)].tolist(), tokens.starts)

    def predict_proba(self, sentences: Any) -> list[Floats]:
        """Return for each sentence its tokens' marginals, of shape (n_tokens, n_tags)."""
        tokens = self._new_tokens(sentences)
        return _by_sentence(self._model.predict_proba(tokens), tokens.starts)

    def score(self, sentences: Any, tags: Any) -> float:
        """Return the F1 of whole spans if the tags are BIO, and otherwise the tokens' accuracy.

        The F1 counts only the sentences that have one tag for each token. The accuracy counts every
        token that has one tag.
        """
        check_is_fitted(self)
        tags, _ = paired(sentences, tags)
        listed, cells = read_cells(lists := read_sentences(sentences), tags)
        answers, is_known = read_answers(cells, "auto", self.classes_)
        predictions = self.predict([lists[number] for number in listed])
        if not is_bio(self.classes_.tolist()):
            predicted = np.array(list(chain.from_iterable(predictions)), self.classes_.dtype)
            return float(accuracy_score(answers, predicted[is_known]))
        cells[is_known], cells[~is_known] = answers, None
        given = _by_sentence(cells.tolist(), starts_of(np.fromiter(map(len, predictions), np.intp)))
        whole = [place for place, known in enumerate(given) if known and None not in known]
        return span_f1([given[place] for place in whole], [predictions[place] for place in whole])

    def suggest(self, n: int = 10, *, skip: Any = ()) -> Indices:
        """Return the sentences to tag next, as positions among those that `fit` was given.

        They are doubtful for their length, and unlike each other and the tagged ones. They are no
        random sample, so a score on them does not tell how right the tagger is. The positions in
        `skip` are not asked about.
        """
        check_is_fitted(self)
        return pick_from(self._queries, n, audit=0, skip=skip)

    def __sklearn_clone__(self) -> Self:
        """Share `embed`, since a copy of a method would copy its whole model or client."""
        bare = copy(self).set_params(embed=None)
        return BaseEstimator.__sklearn_clone__(bare).set_params(embed=self.embed)

    def _tokens(self, lists: list[list[str]], width: int | None) -> Sentences:
        embedder = self._embedder
        return Sentences.of(
            lists, None if embedder is None else token_vectors(embedder, lists, width)
        )

    def _new_tokens(self, sentences: Any) -> Sentences:
        check_is_fitted(self)
        return self._tokens(read_sentences(sentences), len(self._model.encoder.embedded_mean))


def _by_sentence(values: Any, starts: Indices) -> list[Any]:
    return [values[first:end] for first, end in pairwise(starts.tolist())]
