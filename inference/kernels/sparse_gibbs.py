"""Collapsed Gibbs sampling at a cost in the topics that each word has, not in all of them.

A token's weights split into a part for its word's own topics and a part for the prior, which is seldom drawn (Yao,
Mimno and McCallum, 2009). Documents and words are cut into blocks, and blocks that share neither are sampled side by
side. They see each other's changes to the topics' sizes late, so this is for estimates, and not for exact MCMC.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..progress import require_topics
from .cells import cut_by_word
from .hashing import uniform
from .lanes import WIDTH, load, prefetch, total
from .threads import THREADS, balanced, compiled, inlined, run_parts, run_rows

_CELLS_PER_BLOCK, _MOST_BLOCKS = 64, 16  # of a document; the number of blocks must not depend on that of threads


class SparseChain:
    CHANGING = ("_topics", "_listed", "_held", "_lengths", "doc_counts", "_sizes")

    def __init__(self, counts: sp.csr_matrix, topics: np.ndarray, num_topics: int) -> None:
        """`topics` has one for each token, document after document. Each row's words must be in order."""
        self._cells, self._topics = (counts.indices.astype(np.int32), counts.data.astype(np.int32)), topics
        self._first_token = np.r_[0, np.cumsum(counts.data, dtype=np.int64)]
        totals, blocks = np.asarray(counts.sum(0)).ravel(), counts.nnz // counts.shape[0] // _CELLS_PER_BLOCK
        self._blocks = int(np.clip(blocks // 2 * 2, 2, _MOST_BLOCKS))
        self._docs = list(pairwise(balanced(np.asarray(counts.sum(1)).ravel() + 1, self._blocks)))
        word_bounds = balanced(totals * np.minimum(totals, num_topics) ** 0.5 + 1, self._blocks)
        self._cuts = cut_by_word(counts.indptr.astype(np.int64), self._cells[0], word_bounds)
        # Each word lists its topics and their counts, the largest near the front.
        self._room = np.r_[0, np.cumsum(np.minimum(totals, num_topics), dtype=np.int64)]
        self._listed, self._held = np.zeros(self._room[-1] + 1, np.uint16), np.zeros(self._room[-1] + 1, np.float32)
        self._lengths = np.zeros(len(totals), np.int32)
        self.doc_counts = np.zeros((counts.shape[0], num_topics), np.float32)
        _count(counts.indptr.astype(np.int64), *self._cells, topics, *self._words, self.doc_counts)
        self._sizes = self.doc_counts.sum(0, dtype=float)

    def restored(self) -> None:
        for topics in (self._topics, self._listed):
            require_topics(topics, 0, len(self._sizes))
        if (self._lengths < 0).any() or (self._lengths > np.diff(self._room)).any():
            raise ValueError("The saved progress is damaged: a word has more topics than tokens.")

    @property
    def _words(self) -> tuple[np.ndarray, ...]:
        return self._room, self._lengths, self._listed, self._held

    def sweep(self, doc_prior: np.ndarray, word_prior: np.ndarray, seed: int) -> float:
        """`word_prior` has a value for each word, shared by the topics. Returns the leave-one-out log-likelihood."""
        logs, priors = np.zeros((self._blocks, self._blocks)), (doc_prior, word_prior, word_prior.sum(dtype=float))
        for shift in range(self._blocks):
            sizes = np.tile(self._sizes, (self._blocks, 1))

            def sample(part: int, shift: int = shift, sizes: np.ndarray = sizes) -> None:
                for block in range(part, self._blocks, THREADS):
                    words = (block + shift) % self._blocks
                    cells = *self._cuts[words : words + 2], *self._cells, self._first_token
                    counts = self._topics, *self._words, self.doc_counts, sizes[block]
                    logs[shift, block] = _sample(*self._docs[block], *cells, *priors, seed, *counts)

            run_parts(sample, min(THREADS, self._blocks))
            self._sizes = self._sizes + (sizes - self._sizes).sum(0)
        return logs.sum()

    def word_counts(self, total: np.ndarray | None = None) -> np.ndarray:
        """The whole counts, added to `total` if it is given."""
        table = np.zeros((len(self._lengths), len(self._sizes)), np.float32) if total is None else total
        run_rows(lambda *span: _spread(*span, *self._words, table), len(table), len(self._held) / 16)
        return table


@inlined
def _add(listed: np.ndarray, held: np.ndarray, first: int, at: int) -> None:
    """Add a token to a word's list, and move its topic one place towards the front if it has earned that."""
    here, before = np.uintp(at), np.uintp(max(at - 1, first))
    held[here] += 1
    if held[here] > held[before]:
        listed[here], listed[before], held[here], held[before] = listed[before], listed[here], held[before], held[here]


@inlined
def _enter(listed: np.ndarray, held: np.ndarray, first: int, end: int, topic: int) -> int:
    """Add a token of a topic that may not be listed yet. Returns the list's new end."""
    at = first
    while at < end and listed[np.uintp(at)] != topic:
        at += 1
    if at == end:
        listed[np.uintp(at)], held[np.uintp(at)] = topic, 0
    _add(listed, held, first, at)
    return max(end, at + 1)


@compiled
def _count(
    starts: np.ndarray,
    cell_words: np.ndarray,
    cell_counts: np.ndarray,
    topics: np.ndarray,
    room: np.ndarray,
    lengths: np.ndarray,
    listed: np.ndarray,
    held: np.ndarray,
    doc_counts: np.ndarray,
) -> None:
    token = 0
    for doc in range(len(doc_counts)):
        for cell in range(starts[doc], starts[doc + 1]):
            first, word = room[cell_words[cell]], cell_words[cell]
            for _ in range(cell_counts[cell]):
                lengths[word] = _enter(listed, held, first, first + lengths[word], topics[token]) - first
                doc_counts[doc, topics[token]] += 1
                token += 1


@compiled
def _spread(
    first: int, end: int, room: np.ndarray, lengths: np.ndarray, listed: np.ndarray, held: np.ndarray, table: np.ndarray
) -> None:
    for word in range(first, end):
        for at in range(room[word], room[word] + lengths[word]):
            table[word, listed[at]] += held[at]


@compiled
def _sample(
    first_doc: int,
    end_doc: int,
    starts: np.ndarray,
    ends: np.ndarray,
    cell_words: np.ndarray,
    cell_counts: np.ndarray,
    first_token: np.ndarray,
    doc_prior: np.ndarray,
    word_prior: np.ndarray,
    prior_mass: float,
    seed: int,
    topics: np.ndarray,
    room: np.ndarray,
    lengths: np.ndarray,
    listed: np.ndarray,
    held: np.ndarray,
    doc_counts: np.ndarray,
    sizes: np.ndarray,
) -> float:
    num_topics, log_sum = len(sizes), 0.0
    rates = np.zeros(num_topics + WIDTH, np.float32)  # each topic's weight in this document, per count of a word
    for doc in range(first_doc, end_doc):
        counts, alpha = doc_counts[doc], doc_prior[doc % len(doc_prior)]
        all_rates, others = 0.0, -1.0
        for k in range(num_topics if starts[doc] < ends[doc] else 0):
            rates[k] = (counts[k] + alpha[k]) / np.float32(max(sizes[k], 0) + prior_mass)
            all_rates, others = all_rates + rates[k], others + np.float64(counts[k]) + alpha[k]
        for cell in range(starts[doc], ends[doc]):
            word, later = cell_words[np.uintp(cell)], room[cell_words[np.uintp(min(cell + 4, len(cell_words) - 1))]]
            prefetch(listed, later)
            prefetch(held, later)
            first, of_word, likelihood = room[np.uintp(word)], 0.0, 1.0
            end, eta = first + lengths[np.uintp(word)], word_prior[np.uintp(word)]
            # In double precision: a sum that drifted above the list's would give tokens to masked topics.
            for at in range(first, end):
                of_word += np.float64(held[np.uintp(at)]) * rates[listed[np.uintp(at)]]
            for token in range(first_token[np.uintp(cell)], first_token[np.uintp(cell + 1)]):
                topic, at = np.uintp(topics[np.uintp(token)]), first
                while listed[np.uintp(at)] != topic and at < end - 1:
                    at += 1
                # The token leaves its topic, draws another, and joins that.
                for change in (np.float32(-1), np.float32(1)):
                    before = np.float64(held[np.uintp(at)])
                    of_word, all_rates = of_word - before * rates[topic], all_rates - rates[topic]
                    counts[topic] += change
                    sizes[topic] += change
                    rates[topic] = (counts[topic] + alpha[topic]) / np.float32(max(sizes[topic], 0) + prior_mass)
                    of_word, all_rates = of_word + (before + change) * rates[topic], all_rates + rates[topic]
                    if change > 0:
                        _add(listed, held, first, at)
                        break
                    held[np.uintp(at)] = before - 1
                    if before == 1:
                        end -= 1
                        listed[np.uintp(at)], held[np.uintp(at)] = listed[np.uintp(end)], held[np.uintp(end)]
                    of_word = max(of_word, 0.0) if end > first else 0.0
                    whole = of_word + eta * np.float32(max(all_rates, 1e-25))
                    target, likelihood = (
                        (np.float64(uniform(seed, token)) + 2.0**-25) * whole,
                        likelihood * whole / others,
                    )
                    if target < of_word:
                        at = first
                        target -= np.float64(held[np.uintp(at)]) * rates[listed[np.uintp(at)]]
                        while target > 0 and at < end - 1:
                            at += 1
                            target -= np.float64(held[np.uintp(at)]) * rates[listed[np.uintp(at)]]
                        topic = np.uintp(listed[np.uintp(at)])
                    else:
                        topic, at = np.uintp(_by_prior(rates, (target - of_word) / eta, num_topics, topic)), first
                        while at < end and listed[np.uintp(at)] != topic:
                            at += 1
                        if at == end:
                            listed[np.uintp(at)], held[np.uintp(at)], end = topic, 0, end + 1
                topics[np.uintp(token)] = topic
                if likelihood < 1e-200:
                    log_sum, likelihood = log_sum + np.log(likelihood), 1.0
            lengths[np.uintp(word)] = end - first
            log_sum += np.log(likelihood)
    return log_sum


@inlined
def _by_prior(weights: np.ndarray, target: np.float32, num_topics: int, fallback: int) -> Any:
    """The topic at which the running sum passes `target`; `fallback` if rounding leaves none."""
    k = 0
    while k + WIDTH < num_topics and total(load(weights, k)) <= target:
        target, k = target - total(load(weights, k)), k + WIDTH
    while k < num_topics and weights[np.uintp(k)] <= target:
        target, k = target - weights[np.uintp(k)], k + 1
    return k if k < num_topics else np.intp(fallback)
