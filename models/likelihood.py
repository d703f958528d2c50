"""The word likelihood, with each token's topic summed out."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from numpyro.distributions import Distribution, constraints

from .corpus import Corpus

_CHUNK = 8192  # cells at a time, so that no array of tokens x topics exists


def observe_words(corpus: Corpus, doc_topic: Array, topic_word: Array) -> Array:
    """Observe the corpus's words; return each document's shares of assigned topics, (doc, topic).

    Stock NumPyro inference gets the expectation of the shares. A document without words has its `doc_topic`.
    """
    words = Words(corpus, doc_topic, topic_word)
    value = numpyro.sample("words", words, obs=corpus.tokens if corpus.observed else None)
    return words.expected_shares(value) if words.shares is None else words.shares


class Words(Distribution):
    """One word number for each token of a corpus, document after document, with the lengths fixed."""

    pytree_data_fields = ("doc_topic", "topic_word")
    pytree_aux_fields = ("corpus",)
    shares: Array | None = None  # set by whatever assigns topics: `sample`, or an engine

    def __init__(self, corpus: Corpus, doc_topic: Array, topic_word: Array) -> None:
        docs, words = jnp.shape(doc_topic), jnp.shape(topic_word)
        if len(docs) != 2 or (docs[0], words) != (corpus.num_docs, (docs[1], corpus.num_words)):
            raise ValueError(
                f"observe_words needs doc_topic of shape ({corpus.num_docs}, topics) and topic_word of shape (topics, "
                f"{corpus.num_words}), but got {docs} and {words}. Sample them in the plates 'doc' and 'topic', sized "
                "by corpus.num_docs and num_topics, and pass them in that order."
            )
        self.corpus, self.doc_topic, self.topic_word = corpus, doc_topic, topic_word
        super().__init__(event_shape=(int(corpus.lengths.sum()),), validate_args=False)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.independent(constraints.integer_interval(0, self.corpus.num_words - 1), 1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        docs = self._token_docs()
        for_topics, for_words = jax.random.uniform(key, (2, *sample_shape, len(docs)))
        topics = _inverse_cdf(self.doc_topic, docs, for_topics)
        if not sample_shape:
            self.shares = self._as_shares(jnp.zeros(jnp.shape(self.doc_topic)).at[docs, topics].add(1))
        return _inverse_cdf(self.topic_word, topics, for_words)

    def log_prob(self, value: Any) -> Array:
        if jnp.ndim(value) > 1:
            return jax.vmap(self.log_prob)(value)
        return self._fold(value, lambda total, _, counts, joint: total + counts @ jnp.log(joint.sum(1)), jnp.zeros(()))

    def expected_shares(self, value: Any) -> Array:
        def add(assigned: Array, docs: Array, counts: Array, joint: Array) -> Array:
            return assigned.at[docs].add(joint * (counts / joint.sum(1))[:, None])

        return self._as_shares(self._fold(value, add, jnp.zeros(jnp.shape(self.doc_topic))))

    def _as_shares(self, assigned: Array) -> Array:
        lengths = self.corpus.lengths[:, None]
        return jnp.where(lengths > 0, assigned / np.maximum(lengths, 1), self.doc_topic)

    def _token_docs(self) -> np.ndarray:
        return np.repeat(np.arange(self.corpus.num_docs, dtype=np.int32), self.corpus.lengths)

    def _fold(self, value: Any, add: Callable[..., Array], start: Array) -> Array:
        """Accumulate `add(total, docs, counts, P(word, topic))` over the non-zero cells."""
        if value is self.corpus.tokens:
            cells = self.corpus.counts.tocoo()
            docs, words, counts = cells.row, cells.col, cells.data
        else:
            docs, words, counts = self._token_docs(), value, np.ones(len(value), np.int32)
        if not len(docs):
            return start
        size = min(_CHUNK, len(docs))
        padding = (0, -len(docs) % size)
        chunks = jnp.pad(docs, padding, "edge"), jnp.pad(words, padding, "edge"), jnp.pad(counts, padding)
        doc_topic, word_topic = jnp.asarray(self.doc_topic), jnp.asarray(self.topic_word).T

        @jax.checkpoint
        def step(total: Array, chunk: tuple[Array, Array, Array]) -> tuple[Array, None]:
            docs, words, counts = chunk
            return add(total, docs, counts, doc_topic[docs] * word_topic[words]), None

        return jax.lax.scan(step, start, tuple(chunk.reshape(-1, size) for chunk in chunks))[0]


@jax.jit
def _inverse_cdf(probabilities: Array, rows: Array, uniform: Array) -> Array:
    """A draw from each named row, by bisection: gathering the rows would take tokens x columns of memory."""
    cdf = jnp.cumsum(probabilities, 1)
    target, columns = uniform * cdf[rows, -1], cdf.shape[1]
    low, high = jnp.zeros(uniform.shape, int), jnp.full(uniform.shape, columns - 1)
    for _ in range((columns - 1).bit_length()):
        middle = (low + high) // 2
        above = cdf[rows, middle] > target
        low, high = jnp.where(above, low, jnp.minimum(middle + 1, high)), jnp.where(above, middle, high)
    return low
