"""One sampled topic for each token. Whole counts are needed wherever expected counts would understate the spread."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import team
from ..progress import require_topics
from .hashing import uniform
from .interface import Side
from .lanes import (
    WIDTH,
    count_at_most,
    larger,
    load,
    load_first,
    one_hot,
    padded_zeros,
    pick,
    prefetch,
    running_sum,
    splat,
    store,
    store_first,
    total,
)
from .tables import WordTables, stride
from .threads import Division, compiled, inlined, num_parts, run_parts, run_rows


class Assignments:
    """A Gibbs chain within each document, given the topics as the kernel sees them."""

    CHANGING = ("_topics", "doc_counts")

    def __init__(self, counts: sp.csr_matrix, num_topics: int, keys: np.ndarray) -> None:
        self._counts, self._num_topics = counts, num_topics
        self._cells = counts.indptr.astype(np.int64), counts.indices.astype(np.int32), counts.data.astype(np.int32)
        lengths = np.asarray(counts.sum(1)).ravel()
        self._first_token = np.r_[0, np.cumsum(lengths)]
        self._team = team.current()
        self._division = Division(lengths, num_parts(lengths.sum()), self._team)
        self._topics = np.full(lengths.sum(), -1, np.int16)
        self._tables = WordTables(counts.shape[1], num_topics)
        self._keys = keys
        self.doc_counts = np.zeros((counts.shape[0], num_topics), np.float32)

    @property
    def topics(self) -> np.ndarray:
        return self._topics

    def restored(self) -> None:
        require_topics(self._topics, -1, self._num_topics)

    def resample(self, docs: Side, words: Side, tilt: np.ndarray | None, seed: int, passes: int = 1) -> None:
        self._passes(docs, words, tilt, seed, passes, np.empty((0, self._num_topics), np.float32))

    def averaged(self, docs: Side, words: Side, tilt: np.ndarray | None, seed: int, passes: int) -> np.ndarray:
        """Resample, and return each document's expected counts: every token's conditional, averaged over the passes."""
        self._passes(docs, words, tilt, seed, passes, expected := np.empty_like(self.doc_counts))
        return self._division.joined(expected[self._division.own])

    def _passes(
        self, docs: Side, words: Side, tilt: np.ndarray | None, seed: int, passes: int, expected: np.ndarray
    ) -> None:
        division = self._division
        tilt = np.ones((1, self._num_topics), np.float32) if tilt is None else tilt
        inputs = (*self._cells, self._first_token, self._keys + seed, *docs, tilt, *self._tables.pack(words), passes)

        def resample_part(part: int) -> None:
            span, scratch = division.parts[part], padded_zeros(7, self._num_topics).ravel()
            ends = division.own.start + span.start, division.own.start + span.stop
            _resample(*ends, *inputs, self._topics, self.doc_counts, expected, scratch)

        run_parts(resample_part, len(division.parts))
        self.doc_counts = division.joined(self.doc_counts[division.own])

    def word_counts(self) -> np.ndarray:
        whole, own = np.zeros((self._counts.shape[1], self._num_topics), np.float32), self._division.own
        cells = slice(*self._cells[0][[own.start, own.stop]])
        tokens = self._cells[1][cells], self._cells[2][cells], self._topics[self._first_token[own.start] :]
        run_rows(lambda *words: _count_words(*words, *tokens, whole), len(whole), whole.size / 256)
        return self._team.sum(whole)

    def gather(self) -> None:
        """Bring in the other processes' tokens, which only a checkpoint needs."""
        bounds, rank = self._first_token[self._division.bounds], self._team.rank
        self._topics = self._team.joined(self._topics[bounds[rank] : bounds[rank + 1]], bounds)


def count_tables(whole: np.ndarray, concentration: np.ndarray) -> np.ndarray:
    """`a * (digamma(a + n) - digamma(a))`, summed over the axes along which the 2-D concentration `a` is shared."""
    tables = np.zeros(concentration.shape)
    _count_tables(whole, np.array(concentration, np.float32, order="C"), tables)
    return tables


@inlined
def choose(
    scratch: np.ndarray, at_sums: int, width: int, summed: Any, fraction: np.float32, num_topics: int
) -> tuple[int, np.float32]:
    """A topic by its weight, and the total weight. `scratch` holds the vectors of weights, each added to the last.

    First a lane is chosen by its total, then a vector by the running sum within that lane.
    """
    through = running_sum(summed)
    mass = pick(through, WIDTH - 1)
    target = fraction * mass
    topic = lane = min(count_at_most(through, target), WIDTH - 1, num_topics - 1)
    target -= pick(through - summed, lane)
    for k in range(0, width - WIDTH, WIDTH):
        topic += WIDTH * (scratch[np.uintp(at_sums + k + lane)] <= target)
    return topic - WIDTH * (topic >= num_topics), mass  # only rounding reaches the padding


@inlined
def _add_token(scratch: np.ndarray, at: int, topic: int, change: float) -> None:
    """A topic of -1 is none."""
    block = max(topic, 0) // WIDTH * WIDTH
    store(scratch, at + block, load(scratch, at + block) + one_hot(topic - block) * splat(change))


@compiled
def _resample(
    first_doc: int,
    end_doc: int,
    indptr: np.ndarray,
    cell_words: np.ndarray,
    cell_counts: np.ndarray,
    first_token: np.ndarray,
    keys: np.ndarray,
    doc_counts: np.ndarray,
    doc_prior: np.ndarray,
    tilt: np.ndarray,
    word_counts: np.ndarray,
    word_prior: np.ndarray,
    topic_scale: np.ndarray,
    passes: int,
    topics: np.ndarray,
    whole: np.ndarray,
    expected: np.ndarray,
    scratch: np.ndarray,
) -> None:
    num_topics, width = whole.shape[1], topic_scale.shape[1]
    at_whole, at_prior, at_weight, at_plug_in = 0, width, 2 * width, 3 * width
    at_word, at_sums, at_expected = 4 * width, 5 * width, 6 * width
    counts_step, prior_step = stride(word_counts), stride(word_prior)
    # Where doc_topic is given and not collapsed, a document's tokens do not attract each other.
    attraction = splat(1.0 if len(doc_counts) == len(whole) else 0.0)
    for doc in range(first_doc, end_doc):
        for k in range(0, width, WIDTH):
            n = load_first(doc_counts, doc * stride(doc_counts) + k, num_topics - k)
            alpha = load_first(doc_prior, doc * stride(doc_prior) + k, num_topics - k)
            weight = load_first(tilt, doc * stride(tilt) + k, num_topics - k) * load(topic_scale, k)
            store(scratch, at_whole + k, load_first(whole, doc * num_topics + k, num_topics - k))
            store(scratch, at_prior + k, alpha)
            store(scratch, at_weight + k, weight)
            store(scratch, at_plug_in + k, (n + alpha) * weight)
            store(scratch, at_expected + k, splat(0))
        draws = 0
        for _ in range(passes):
            token = first_token[doc]
            for cell in range(indptr[doc], indptr[doc + 1]):
                word, summed = cell_words[np.uintp(cell)], splat(0)
                ahead = cell_words[np.uintp(min(cell + 4, len(cell_words) - 1))]
                for k in range(0, width, WIDTH):
                    prefetch(word_counts, ahead * counts_step + k)
                    pseudo = load(word_counts, word * counts_step + k) + load(word_prior, word * prior_step + k)
                    summed = summed + load(scratch, at_plug_in + k) * pseudo
                share = splat(np.float32(1) / total(summed))
                for k in range(0, width, WIDTH):
                    m, eta = load(word_counts, word * counts_step + k), load(word_prior, word * prior_step + k)
                    own = load(scratch, at_plug_in + k) * (m + eta) * share
                    store(scratch, at_word + k, (larger(m - own, splat(0)) + eta) * load(scratch, at_weight + k))
                for _ in range(cell_counts[np.uintp(cell)]):
                    previous, summed = topics[np.uintp(token)], splat(0)
                    _add_token(scratch, at_whole, previous, -1)
                    for k in range(0, width, WIDTH):
                        of_doc = load(scratch, at_whole + k) * attraction + load(scratch, at_prior + k)
                        summed = summed + of_doc * load(scratch, at_word + k)
                        store(scratch, at_sums + k, summed)
                    topic, mass = choose(scratch, at_sums, width, summed, uniform(keys[doc], draws), num_topics)
                    _add_token(scratch, at_whole, topic, 1)
                    weight, before = splat(np.float32(1) / (mass * np.float32(passes))), splat(0)
                    for k in range(0, width if len(expected) else 0, WIDTH):
                        chance, before = (load(scratch, at_sums + k) - before) * weight, load(scratch, at_sums + k)
                        store(scratch, at_expected + k, load(scratch, at_expected + k) + chance)
                    topics[np.uintp(token)] = topic
                    token, draws = token + 1, draws + 1
        for k in range(0, width, WIDTH):
            store_first(whole, doc * num_topics + k, num_topics - k, load(scratch, at_whole + k))
            if len(expected):
                store_first(expected, doc * num_topics + k, num_topics - k, load(scratch, at_expected + k))


@compiled
def _count_words(
    first: int, end: int, cell_words: np.ndarray, cell_counts: np.ndarray, topics: np.ndarray, whole: np.ndarray
) -> None:
    token = 0
    for cell in range(len(cell_words)):
        if first <= cell_words[cell] < end:
            for each in range(token, token + cell_counts[cell]):
                whole[cell_words[cell], topics[each]] += 1
        token += cell_counts[cell]


@compiled
def _count_tables(whole: np.ndarray, concentration: np.ndarray, tables: np.ndarray) -> None:
    by_row, by_column = len(tables) > 1, tables.shape[1] > 1
    for row in range(whole.shape[0]):
        for column in range(whole.shape[1]):
            if whole[row, column] > 0:
                a, summed = concentration[row * by_row, column * by_column], 1.0
                for seated in range(1, int(whole[row, column])):
                    summed += a / (a + seated)
                tables[row * by_row, column * by_column] += summed
