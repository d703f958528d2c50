"""Tokens with a topic each: drawn with their words, or given them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from topiczoo.models.versions import Versions

from ..kernels.gibbs import Tokens
from ..kernels.hashing import new_key


class Assigned(NamedTuple):
    """One element for each token, in any order. Where topics have versions, `words` are columns of `topic_word`."""

    docs: np.ndarray
    topics: np.ndarray
    words: np.ndarray

    def counts(self, num_docs: int, num_words: int) -> sp.csr_matrix:
        kind = key_type(num_docs * num_words)
        cells, counts = np.unique(self.docs.astype(kind) * num_words + self.words % num_words, return_counts=True)
        first = cells.searchsorted(np.arange(num_docs + 1, dtype=kind) * num_words)
        return sp.csr_matrix((counts.astype(np.int32), cells % num_words, first), (num_docs, num_words))

    def shares(self, doc_topic: np.ndarray) -> np.ndarray:
        """An empty document has its row of `doc_topic`."""
        cells = self.docs * np.int64(doc_topic.shape[1]) + self.topics
        counts = np.bincount(cells, minlength=doc_topic.size).reshape(doc_topic.shape)
        lengths = counts.sum(1, keepdims=True)
        return np.where(lengths > 0, counts / np.maximum(lengths, 1), doc_topic).astype(doc_topic.dtype)


def draw_tokens(
    lengths: np.ndarray,
    doc_topic: np.ndarray,
    topic_word: np.ndarray,
    versions: Versions | None,
    rng: np.random.Generator,
) -> Assigned:
    """Each topic's words are one multinomial draw, dealt out to its tokens at random."""
    codes = versions.codes if versions else np.zeros(len(lengths), int)
    order, number = np.argsort(codes, kind="stable").astype(np.int32), len(versions.labels) if versions else 1
    counts = rng.multinomial(lengths[order], _exact(doc_topic[order])).T
    sizes = counts @ sp.csr_matrix(
        (np.ones(len(order), int), (np.arange(len(order)), codes[order])), (len(order), number)
    )
    columns, words = np.arange(topic_word.shape[1], dtype=np.int32).reshape(number, -1), []
    for (topic, version), size in np.ndenumerate(sizes):
        own = columns[version]
        words.append(np.repeat(own, rng.multinomial(size, _exact(topic_word[topic, own]))))
        rng.shuffle(words[-1])
    topics = np.repeat(np.arange(len(counts), dtype=np.int16), counts.sum(1))
    return Assigned(np.repeat(np.tile(order, len(counts)), counts.ravel()), topics, np.concatenate(words))


class Assigner:
    """Draws topics for the tokens of one corpus, again and again."""

    def __init__(self, cells: sp.csr_matrix, num_topics: int) -> None:
        self._tokens = Tokens(cells, num_topics)
        self._docs = np.repeat(np.arange(cells.shape[0], dtype=np.int32), self._tokens.lengths)
        self._words = np.repeat(cells.indices, cells.data)

    def __call__(self, doc_topic: np.ndarray, topic_word: np.ndarray, rng: np.random.Generator) -> Assigned:
        self._tokens.docs.set(doc_topic, False)
        self._tokens.words.set(topic_word.T, False)
        self._tokens.sweep(new_key(rng))
        return Assigned(self._docs, self._tokens.topics.copy(), self._words)


def key_type(size: int) -> type[np.signedinteger]:
    """For numbers up to `size` that are to be sorted: narrow ones sort faster."""
    return np.int32 if size < 2**31 else np.int64


def _exact(rows: np.ndarray) -> np.ndarray:
    """NumPy refuses probabilities whose sum is off by single precision's rounding."""
    rows = np.maximum(rows, 1e-300, dtype=float)
    return rows / rows.sum(-1, keepdims=True)
