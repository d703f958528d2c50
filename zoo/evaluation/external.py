"""Topics from another library, as a model that is scored like any other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd

from topiczoo.models import priors
from topiczoo.models.corpus import Corpus
from topiczoo.models.likelihood import observe_words

_LEAST = 1e-12  # a word that no topic can give would make every perplexity infinite


def given_topics(topic_word: Any, vocab: Iterable[str] | None = None) -> Callable[..., None]:
    """LDA with these (topic, word) weights fixed, and `alpha` learned. Words are matched by spelling.

    Without `vocab`, the columns are a DataFrame's or DataArray's own labels, or else the corpus's words in order.
    """
    table = topic_word.to_pandas() if hasattr(topic_word, "coords") else topic_word
    weights = np.asarray(table, float)
    labels = vocab if vocab is not None else table.columns if isinstance(table, pd.DataFrame) else None
    words = None if labels is None else pd.Index(list(map(str, labels)))
    if weights.ndim != 2 or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.sum(1).all()):
        raise ValueError("topic_word must be a (topic, word) matrix of weights: none negative, and no row all zero.")
    if words is not None and (len(words) != weights.shape[1] or words.has_duplicates):
        raise ValueError(
            f"topic_word has shape {weights.shape}, and the vocabulary has {words.nunique()} different words. Give one "
            "for each column, or transpose the matrix."
        )

    def given_topics(corpus: Corpus, alpha: priors.Concentration = "asymmetric") -> None:
        own = weights[:, _columns(words, weights.shape, corpus)]
        own = own / np.maximum(own.sum(1, keepdims=True), 1e-300) + _LEAST
        observe_words(corpus, priors.doc_topic(corpus, len(own), alpha), jnp.asarray(own / own.sum(1, keepdims=True)))

    return given_topics


@dataclass(frozen=True)
class External:
    """Another library in `compare`: `train(corpus, num_topics, seed)` gets each training part.

    It returns the arguments of `given_topics`: a matrix, or a matrix and its words.
    """

    train: Callable[[Corpus, int, int], Any]

    def model(self, corpus: Corpus, num_topics: int, seed: int) -> Callable[..., None]:
        trained = self.train(corpus, num_topics, seed)
        return given_topics(*trained) if isinstance(trained, tuple) else given_topics(trained)


def _columns(words: pd.Index | None, shape: tuple[int, ...], corpus: Corpus) -> np.ndarray:
    if words is None:
        if shape[1] != corpus.num_words:
            raise ValueError(
                f"topic_word has shape {shape}, and the corpus has {corpus.num_words} words. Pass the matrix's own "
                "words as `vocab`, or transpose it."
            )
        return np.arange(shape[1])
    columns = words.get_indexer(corpus.vocab)
    if (missing := np.flatnonzero(columns < 0)).size:
        raise ValueError(
            f"The given topics lack {len(missing)} of the corpus's words, such as {corpus.vocab[missing[0]]!r}, and "
            "all models must score the same tokens. Train them on the corpus's own vocabulary, without pruning it."
        )
    return columns
