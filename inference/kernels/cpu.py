"""The kernel in Numba."""

import math

import numpy as np
import scipy.sparse as sp

from .interface import Side, Sweep
from .lanes import (
    WIDTH,
    add_rounded,
    drain,
    load,
    load_first,
    padded_zeros,
    positive_part,
    prefetch,
    splat,
    store,
    store_first,
    total,
)
from .threads import balanced, compiled, inlined, num_parts, run_parts

_STAGE = 16  # cells that go through each stage together, so that their sums and divisions overlap
_DOC_COST = 2  # setting up a document takes about as long as this many cells


class WordTables:
    """The word side in padded rows, and one over each topic's size."""

    def __init__(self, num_words: int, num_topics: int) -> None:
        self.num_words, self.num_topics = num_words, num_topics
        self._buffers: dict[tuple[str, int], np.ndarray] = {}
        self._last: Side | None = None

    def pack(self, words: Side) -> tuple[np.ndarray, ...]:
        if words is not self._last:  # fixed topics are one object, step after step
            self._last, scale = words, 1 / words.column_totals(self.num_words)[None]
            self._packed = tuple(self._padded(*part) for part in {**words._asdict(), "scale": scale}.items())
        return self._packed

    def _padded(self, name: str, table: np.ndarray) -> np.ndarray:
        key = name, len(table)
        if key not in self._buffers:
            self._buffers[key] = padded_zeros(len(table), self.num_topics)
        self._buffers[key][:, : self.num_topics] = table
        return self._buffers[key]


class NumbaKernel:
    def __init__(self, counts: sp.csr_matrix, num_topics: int) -> None:
        self.num_topics = num_topics
        num_docs, num_words = counts.shape
        self._cells = counts.indptr.astype(np.int64), counts.indices.astype(np.int32), counts.data.astype(np.float32)
        self._all_rows, self._costs = np.arange(num_docs), np.diff(counts.indptr) + _DOC_COST
        self._tables = WordTables(num_words, num_topics)
        # Word counts are summed as integers, which add alike in any order: the number of threads changes nothing.
        self._units = (2**30 / np.maximum(np.asarray(counts.sum(0)).ravel(), 1)).astype(np.float32)
        # Each thread fills a table of its own, and adding up more of those would outweigh the cells.
        parts = min(num_parts(counts.nnz), max(2, counts.nnz // num_words))
        self._sums = padded_zeros(parts * num_words, num_topics, np.int32).reshape(parts, num_words, -1)
        self._scratch = [padded_zeros(5 + _STAGE, num_topics) for _ in range(parts)]

    def sweep(
        self,
        docs: Side,
        words: Side,
        tilt: np.ndarray | None = None,
        rows: np.ndarray | None = None,
        by_word: bool = True,
    ) -> Sweep:
        rows = self._all_rows if rows is None else rows
        tilt = np.ones((1, self.num_topics), np.float32) if tilt is None else tilt
        parts, num_words = self._sums.shape[:2]
        inputs = (*self._cells, *docs, tilt, *self._tables.pack(words), self._units)
        out = Sweep(
            np.empty((len(rows), self.num_topics), np.float32),
            np.empty((num_words * by_word, self.num_topics), np.float32),
            np.empty(len(rows)),
        )
        bounds = balanced(self._costs[rows], parts)

        def sweep_part(part: int) -> None:
            span = slice(bounds[part], bounds[part + 1])
            outputs = out.doc_counts[span], self._sums[part] if by_word else None, out.log_likelihood[span]
            _sweep(rows[span], *inputs, *outputs, self._scratch[part])

        def collect_part(part: int) -> None:
            _collect(part * num_words // parts, (part + 1) * num_words // parts, self._sums, self._units, out[1])

        run_parts(sweep_part, parts)
        if by_word:
            run_parts(collect_part, parts)
        return out


@inlined
def stride(table: np.ndarray) -> int:
    """The step from one row to the next: none where one row stands for all."""
    return table.shape[1] if len(table) > 1 else 0


@compiled
def _sweep(
    rows: np.ndarray,
    indptr: np.ndarray,
    cell_words: np.ndarray,
    cell_counts: np.ndarray,
    doc_counts: np.ndarray,
    doc_prior: np.ndarray,
    tilt: np.ndarray,
    word_counts: np.ndarray,
    word_prior: np.ndarray,
    topic_scale: np.ndarray,
    units: np.ndarray,
    doc_out: np.ndarray,
    word_out: np.ndarray | None,
    log_likelihood: np.ndarray,
    scratch: np.ndarray,
) -> None:
    num_topics, width = doc_out.shape[1], scratch.shape[1]
    at_counts, at_prior, at_weight, at_plug_in, at_sum, at_cells = 0, width, 2 * width, 3 * width, 4 * width, 5 * width
    counts_step, prior_step, last_cell = stride(word_counts), stride(word_prior), len(cell_words) - 1
    totals = np.empty(_STAGE, np.float32)
    for position in range(len(rows)):
        doc = rows[position]
        assigned = mass = tilted = splat(0)
        for k in range(0, width, WIDTH):
            n = load_first(doc_counts, doc * stride(doc_counts) + k, num_topics - k)
            alpha = load_first(doc_prior, doc * stride(doc_prior) + k, num_topics - k)
            lean = load_first(tilt, doc * stride(tilt) + k, num_topics - k)
            weight = lean * load(topic_scale, k)
            store(scratch, at_counts + k, n)
            store(scratch, at_prior + k, alpha)
            store(scratch, at_weight + k, weight)
            store(scratch, at_plug_in + k, (n + alpha) * weight)
            store(scratch, at_sum + k, splat(0))
            assigned, mass, tilted = assigned + n, mass + alpha, tilted + (n + alpha) * lean
        # What is left of the document's tilted pseudo-counts once a token is taken out.
        remaining = (max(total(assigned) - 1, 0) + total(mass)) / (total(assigned) + total(mass))
        normaliser, log_sum = np.float32(1 / (total(tilted) * remaining)), 0.0
        end = indptr[doc + 1]
        for first in range(indptr[doc], end, _STAGE):
            size = min(_STAGE, end - first)
            for j in range(size):
                word = cell_words[np.uintp(first + j)]
                ahead = cell_words[np.uintp(min(first + j + _STAGE, last_cell))]
                summed = splat(0)
                for k in range(0, width, WIDTH):
                    prefetch(word_counts, ahead * counts_step + k)
                    if word_out is None:
                        prefetch(word_prior, ahead * prior_step + k)
                    else:
                        prefetch(word_out, word * width + k)
                    pseudo = load(word_counts, word * counts_step + k) + load(word_prior, word * prior_step + k)
                    summed = summed + load(scratch, at_plug_in + k) * pseudo
                totals[j] = np.float32(1) / total(summed)
            for j in range(size):
                word = cell_words[np.uintp(first + j)]
                share, summed = splat(totals[j]), splat(0)
                for k in range(0, width, WIDTH):
                    m, eta = load(word_counts, word * counts_step + k), load(word_prior, word * prior_step + k)
                    own = load(scratch, at_plug_in + k) * (m + eta) * share
                    of_doc = positive_part(load(scratch, at_counts + k) - own) + load(scratch, at_prior + k)
                    joint = of_doc * (positive_part(m - own) + eta) * load(scratch, at_weight + k)
                    store(scratch, at_cells + j * width + k, joint)
                    summed = summed + joint
                totals[j] = total(summed)
            for j in range(size):
                word = cell_words[np.uintp(first + j)]
                share, unit = splat(cell_counts[np.uintp(first + j)] / totals[j]), splat(units[np.uintp(word)])
                for k in range(0, width, WIDTH):
                    expected = load(scratch, at_cells + j * width + k) * share
                    store(scratch, at_sum + k, load(scratch, at_sum + k) + expected)
                    if word_out is not None:
                        add_rounded(word_out, word * width + k, expected * unit)
            for j in range(size):
                log_sum += cell_counts[np.uintp(first + j)] * math.log(totals[j] * normaliser)
        for k in range(0, width, WIDTH):
            store_first(doc_out, position * num_topics + k, num_topics - k, load(scratch, at_sum + k))
        log_likelihood[position] = log_sum


@compiled
def _collect(first: int, end: int, sums: np.ndarray, units: np.ndarray, word_counts: np.ndarray) -> None:
    """Add up the threads' tables for these words, and clear them."""
    parts, num_words, width = sums.shape
    num_topics = word_counts.shape[1]
    for word in range(first, end):
        for k in range(0, width, WIDTH):
            summed = drain(sums, word * width + k, parts, num_words * width)
            store_first(word_counts, word * num_topics + k, num_topics - k, summed * splat(1 / units[word]))
