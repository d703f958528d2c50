"""The likelihood of documents under fixed topics."""

import math

import numpy as np
import scipy.sparse as sp

from .kernels import FLOOR
from .kernels.hashing import document_keys, new_key, uniform
from .kernels.threads import balanced, compiled, inlined, num_parts, run_parts

_CHUNK = 2**14  # cells at a time
_GROWTH = 1.1  # a Gibbs pass renews the particles each time that the text so far has grown by this factor
_LEAST_PARTICLES, _MOST_PARTICLES, _PARTICLE_TOKENS = 32, 2048, 40_000  # a short document can afford more


def log_likelihoods(doc_topic: np.ndarray, topic_word: np.ndarray, counts: sp.csr_matrix) -> np.ndarray:
    """Each document's log-likelihood, given its proportions."""
    cells, word_topic = counts.tocoo(), np.ascontiguousarray(topic_word.T)
    probabilities = np.empty(cells.nnz)
    for first in range(0, cells.nnz, _CHUNK):
        part = slice(first, first + _CHUNK)
        probabilities[part] = np.einsum("nk,nk->n", doc_topic[cells.row[part]], word_topic[cells.col[part]])
    return np.bincount(cells.row, cells.data * np.log(probabilities), counts.shape[0])


def left_to_right(counts: sp.csr_matrix, concentration: np.ndarray, topic_word: np.ndarray, seed: int) -> np.ndarray:
    """Each document's log-likelihood with Dirichlet proportions integrated out, by a particle filter.

    The estimate of the likelihood is unbiased, so that of its log is a little low.
    """
    lengths = np.asarray(counts.sum(1), np.int64).ravel()
    first, words = np.r_[0, np.cumsum(lengths)], np.repeat(counts.indices, counts.data).astype(np.int32)
    keys = document_keys(counts) + new_key(np.random.default_rng(seed))
    alpha = np.array(np.broadcast_to(concentration, (len(lengths), len(topic_word))), np.float32, order="C")
    word_topic, results = np.maximum(topic_word.T, FLOOR, dtype=np.float32, order="C"), np.zeros(len(lengths))
    particles = np.clip(_PARTICLE_TOKENS // np.maximum(lengths, 1), _LEAST_PARTICLES, _MOST_PARTICLES)
    bounds = balanced(lengths * particles + 1, num_parts(lengths @ particles))

    def work(part: int) -> None:
        for doc in range(*bounds[part : part + 2]):
            own = words[first[doc] : first[doc + 1]]
            results[doc] = _filter(own, alpha[doc], word_topic, particles[doc], keys[doc])

    run_parts(work, len(bounds) - 1)
    return results


@inlined
def _draw(counts: np.ndarray, alpha: np.ndarray, of_word: np.ndarray, fraction: np.float32) -> tuple[int, np.float32]:
    mass = np.float32(0)
    for k in range(len(alpha)):
        mass += (counts[k] + alpha[k]) * of_word[k]
    left, topic = fraction * mass, 0
    while topic < len(alpha) - 1:
        left -= (counts[topic] + alpha[topic]) * of_word[topic]
        if left < 0:
            break
        topic += 1
    return topic, mass


@compiled
def _filter(words: np.ndarray, alpha: np.ndarray, word_topic: np.ndarray, particles: int, key: int) -> float:
    """`words` are shuffled in place: in the order of the vocabulary, the early ones would mislead."""
    length, number = len(words), 0
    for token in range(length - 1, 0, -1):
        other, number = int(uniform(key, number) * np.float64(token + 1)), number + 1
        words[token], words[other] = words[other], words[token]
    topics, counts = np.zeros((particles, length), np.int16), np.zeros((particles, len(alpha)), np.float32)
    weights, log_likelihood, renewed = np.full(particles, 1 / particles), 0.0, 1
    for token in range(length):
        for each in range(particles):
            topic, mass = _draw(counts[each], alpha, word_topic[words[token]], uniform(key, number + each))
            topics[each, token] = topic
            counts[each, topic] += 1
            weights[each] *= mass
        log_likelihood += math.log(weights.sum() / (token + alpha.sum()))
        weights /= weights.sum()
        number += particles + 1
        if particles * (weights**2).sum() > 2:  # systematic resampling, once half of them count for nothing
            points = (np.arange(particles) + uniform(key, number - 1)) / particles
            parents = np.minimum(np.searchsorted(np.cumsum(weights), points), particles - 1)
            topics[:, : token + 1], counts = topics[:, : token + 1][parents], counts[parents]
            weights[:] = 1 / particles
        if renewed * _GROWTH <= token + 1 < length:
            renewed = token + 1
            for each in range(particles):
                own = counts[each]
                for earlier in range(renewed):
                    own[topics[each, earlier]] -= 1
                    topic, _ = _draw(own, alpha, word_topic[words[earlier]], uniform(key, number))
                    topics[each, earlier], number = topic, number + 1
                    own[topic] += 1
    return log_likelihood
