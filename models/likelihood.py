"""The word likelihood, with each token's topic summed out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from numpyro.distributions import Distribution, constraints

from .corpus import Corpus
from .versions import Versions

_CHUNK = 8192  # cells at a time, so that no array of tokens x topics exists
_UNREAD = ContextVar("words_unread", default=False)


class ShapeError(ValueError):
    """A part of a model has the wrong shape. An engine that knows which site `value` is can name it."""

    def __init__(self, message: str, value: Any = None) -> None:
        super().__init__(message)
        self.value = value


@contextmanager
def words_unread() -> Iterator[None]:
    """For an engine that counts the words itself and sets `Words.shares`: the site's value takes no memory."""
    before = _UNREAD.set(True)
    try:
        yield
    finally:
        _UNREAD.reset(before)


def observe_words(corpus: Corpus, doc_topic: Array, topic_word: Array, version: Any = None) -> Array:
    """Observe the corpus's words; return each document's shares of assigned topics, (doc, topic).

    Where topics are worded differently in different documents, `topic_word` is (version, topic, word), and `version`
    gives each document's. Stock NumPyro inference gets the expectation of the shares. A document without words has its
    `doc_topic`.
    """
    words = Words(corpus, doc_topic, topic_word, version)
    if _UNREAD.get():
        numpyro.sample("words", words, obs=np.broadcast_to(np.int32(0), words.event_shape))
        return words.expected_shares(corpus.tokens) if words.shares is None else words.shares
    value = numpyro.sample("words", words, obs=corpus.tokens if corpus.observed else None)
    return words.expected_shares(value) if words.shares is None else words.shares


def observe_counts(corpus: Corpus, doc_weights: Array, word_weights: Array, size: Array | None = None) -> Array:
    """Observe each count as Poisson with mean `doc_weights @ word_weights`, at a cost in non-zero cells only.

    Where both already have rows that sum to 1, give each document's expected `size`, which multiplies its means:
    the engine then counts them, and needs no gradients.
    """
    if size is None:
        tokens = doc_weights * word_weights.sum(1)
        size = tokens.sum(1)
        doc_weights, word_weights = tokens / size[:, None], word_weights / word_weights.sum(1, keepdims=True)
    # Poisson counts are a Poisson length, and the words given that. The orderings of the words are not counted.
    with numpyro.plate("doc", corpus.num_docs):
        numpyro.factor(
            "lengths", jax.scipy.special.xlogy(corpus.lengths * 1.0, size) - size - corpus.log_factorials.copy()
        )
    return observe_words(corpus, doc_weights, word_weights)


class Words(Distribution):
    """One word number for each token of a corpus, document after document, with the lengths fixed.

    Versions of the topics lie side by side in `topic_word`, as if each had a vocabulary of its own.
    """

    pytree_data_fields = ("doc_topic", "topic_word")
    pytree_aux_fields = ("corpus", "versions")
    shares: Array | None = None  # set by whatever assigns topics: `sample`, or an engine

    def __init__(self, corpus: Corpus, doc_topic: Array, topic_word: Array, version: Any = None) -> None:
        _require_shapes(corpus, doc_topic, topic_word, version is not None)
        self.versions = None if version is None else Versions.of(version, len(topic_word), corpus.num_docs)
        if self.versions:
            topic_word = jnp.moveaxis(topic_word, 0, 1).reshape(jnp.shape(topic_word)[1], -1) / len(topic_word)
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
        rows = topics * len(self.versions.labels) + self.versions.codes[docs] if self.versions else topics
        return _inverse_cdf(jnp.reshape(self.topic_word, (-1, self.corpus.num_words)), rows, for_words)

    def log_prob(self, value: Any) -> Array:
        if jnp.ndim(value) > 1:
            return jax.vmap(self.log_prob)(value)
        return self._fold(value, lambda total, _, counts, joint: total + counts @ jnp.log(joint.sum(1)), jnp.zeros(()))

    def expected_shares(self, value: Any) -> Array:
        def add(assigned: Array, docs: Array, counts: Array, joint: Array) -> Array:
            joint += 1e-30  # a draw from a sparse prior can give a word no probability at all
            return assigned.at[docs].add(joint / joint.sum(1, keepdims=True) * counts[:, None])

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
        word_topic = jnp.asarray(self.topic_word).T
        if self.versions:
            words = words + self.versions.codes[docs] * self.corpus.num_words
            word_topic *= len(self.versions.labels)
        size = min(_CHUNK, len(docs))
        padding = (0, -len(docs) % size)
        chunks = jnp.pad(docs, padding, "edge"), jnp.pad(words, padding, "edge"), jnp.pad(counts, padding)
        doc_topic = jnp.asarray(self.doc_topic)

        @jax.checkpoint
        def step(total: Array, chunk: tuple[Array, Array, Array]) -> tuple[Array, None]:
            docs, words, counts = chunk
            return add(total, docs, counts, doc_topic[docs] * word_topic[words]), None

        return jax.lax.scan(step, start, tuple(chunk.reshape(-1, size) for chunk in chunks))[0]


def _require_shapes(corpus: Corpus, doc_topic: Array, topic_word: Array, versioned: bool) -> None:
    docs, words = jnp.shape(doc_topic), jnp.shape(topic_word)
    if (
        len(docs) == 2
        and docs[0] != corpus.num_docs
        and docs[1] == corpus.num_words
        and words[:1] == (corpus.num_docs,)
    ):
        raise ShapeError("observe_words got topic_word before doc_topic. Pass them in the other order.")
    topics = docs[-1] if docs[:1] == (corpus.num_docs,) or len(docs) == 1 else "topics"
    needs = [
        ("doc_topic", doc_topic, docs, (corpus.num_docs, topics), "numpyro.plate('doc', corpus.num_docs)"),
        ("topic_word", topic_word, words[versioned:], (topics, corpus.num_words), "numpyro.plate('topic', num_topics)"),
    ]
    for side, value, shape, wanted, plate in needs:
        if shape != wanted:
            if len(shape) < 2:
                remedy = f"Sample it inside {plate}"
            elif len(shape) > 2:
                remedy = "Take it out of any other plate; if it is (version, topic, word), pass `version` too"
            elif shape[::-1] == wanted or (topics == "topics" and shape[1] == corpus.num_docs):
                remedy = "It is transposed: pass its .T, if its rows then sum to 1"
            else:
                remedy = "Take the sizes from corpus.num_docs, corpus.num_words and num_topics"
            needed = ", ".join(map(str, ["versions"] * (versioned and side == "topic_word") + [*wanted]))
            raise ShapeError(
                f"observe_words needs {side} of shape ({needed}), and got {jnp.shape(value)}. {remedy}.", value
            )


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
