"""The kernel in Numba."""

import os
from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy.sparse as sp

from .. import team
from . import shortlists
from .cells import STAGE, sweep_cells
from .interface import Counts, Side, Stretch, Sweep
from .lanes import padded_zeros
from .tables import WordTables, extrapolate
from .threads import Division, num_parts, run_parts

_RANKED_EVERY = int(os.environ.get("RE", 8))  # sweeps


class NumbaKernel:
    def __init__(self, counts: sp.csr_matrix, num_topics: int) -> None:
        self.num_topics, self._team = num_topics, team.current()
        num_docs, num_words = counts.shape
        words = counts.indices.astype(np.int32)
        self._cells = counts.indptr.astype(np.int64), words, counts.data.astype(np.float32)
        self._all_rows, self._sizes = np.arange(num_docs), np.diff(counts.indptr)
        self._tables = WordTables(num_words, num_topics)
        # Word counts are summed as integers, which add alike in any order: threads and processes change nothing.
        self._units = (2**30 / np.maximum(np.asarray(counts.sum(0)).ravel(), 1)).astype(np.float32)
        # Each thread fills a table of its own, and adding up more of those would outweigh the cells.
        parts = min(num_parts(counts.nnz), max(2, counts.nnz // num_words // self._team.size))
        self._sums = padded_zeros(parts * num_words, num_topics, np.int32).reshape(parts, num_words, -1)
        self._scratch = [padded_zeros(5 + STAGE, num_topics) for _ in range(parts)]
        self.shortlists: np.ndarray | None = None
        self._portions = np.empty((0, 2), np.float32)

    def sweep(
        self,
        docs: Side,
        words: Side,
        tilt: np.ndarray | None = None,
        rows: np.ndarray | None = None,
        by_word: bool = True,
    ) -> Sweep:
        rows = self._all_rows if rows is None else rows
        division = Division(self._sizes[rows], len(self._sums), self._team)
        own = self._pass(rows, division, docs, tilt, self._tables.pack(words), by_word)
        doc_counts, log_likelihood = map(division.joined, own)
        none = np.empty((0, self.num_topics), np.float32)
        return Sweep(doc_counts, self._tables.collect(self._summed(), self._units) if by_word else none, log_likelihood)

    def run(
        self,
        docs: Side,
        words: Side,
        latest: Counts,
        momenta: Sequence[float],
        tilt: np.ndarray | None = None,
        earlier: np.ndarray | None = None,
    ) -> Stretch:
        tables, division = self._tables, Division(self._sizes, len(self._sums), self._team)
        if self.shortlists is None and self.num_topics >= shortlists.FROM_TOPICS:
            self.shortlists = shortlists.empty(len(self._cells[1]), self.num_topics)
            self._portions = np.empty((len(self._cells[1]), 2), np.float32)
        packed, by_word = tables.pack(words), tables.padded("latest", latest.words)
        earlier = np.zeros((1, self.num_topics), np.float32) if earlier is None else earlier
        docs, by_doc = docs._replace(counts=docs.counts.copy()), latest.docs[division.own]
        ahead, log_likelihoods = docs.counts[division.own], np.empty((len(by_doc), len(momenta)))
        sweep = partial(self._pass, self._all_rows, division, docs, tilt, packed, True, self.shortlists)
        held = tables.padded("held", earlier)
        for step, momentum in enumerate(momenta):
            if self.shortlists is not None and (step % _RANKED_EVERY == 0 or not momenta[step - 1]):
                unlisted, exact = sweep(ranking=True)
                held = tables.padded("held", tables.collect(self._summed(), self._units) + earlier)
            new, log_likelihoods[:, step] = sweep()
            if self.shortlists is not None:
                new, log_likelihoods[:, step] = new + unlisted, exact
            tables.advance(self._summed(), self._units, held, by_word, momentum)
            extrapolate(new.ravel(), by_doc.ravel(), np.float32(momentum), ahead.ravel())
            by_doc = new
        return Stretch(
            Counts(division.joined(ahead), tables.unpadded(packed[0])),
            Counts(division.joined(by_doc), tables.unpadded(by_word)),
            division.joined(log_likelihoods).sum(0),
        )

    def _pass(
        self,
        rows: np.ndarray,
        division: Division,
        docs: Side,
        tilt: np.ndarray | None,
        words: tuple[np.ndarray, ...],
        by_word: bool,
        lists: np.ndarray | None = None,
        ranking: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The counts and log-likelihoods of this process's share of the rows. Word counts go to the sums."""
        tilt = np.ones((1, self.num_topics), np.float32) if tilt is None else tilt
        inputs, rows = (
            (*self._cells, *docs, tilt, *words, self._units, lists, self._portions, ranking),
            rows[division.own],
        )
        doc_counts, log_likelihood = np.empty((len(rows), self.num_topics), np.float32), np.empty(len(rows))

        def sweep_part(part: int) -> None:
            span = division.parts[part]
            outputs = doc_counts[span], self._sums[part] if by_word else None, log_likelihood[span]
            sweep_cells(rows[span], *inputs, *outputs, self._scratch[part])

        run_parts(sweep_part, len(division.parts))
        return doc_counts, log_likelihood

    def _summed(self) -> np.ndarray:
        """Tables that add up to the whole team's word counts."""
        if self._team.size == 1:
            return self._sums
        summed = self._team.sum(self._sums.sum(0, np.int32, keepdims=True))
        self._sums[:] = 0
        return summed
