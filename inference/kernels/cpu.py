"""The kernel in Numba."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from .. import team
from . import shortlists
from .cells import STAGE, cut_by_word, sweep_cells, unrolled
from .interface import Counts, Side, Stretch, Sweep, rare_words
from .lanes import padded_zeros
from .tables import WordTables, extrapolate
from .threads import Division, num_parts, run_parts

_TILE_BYTES, _LEAST_CELLS = 2**22, 24  # of the word counts, and of each document, in a tile


class NumbaKernel:
    def __init__(self, counts: sp.csr_matrix, num_topics: int) -> None:
        self.num_topics, self._team = num_topics, team.current()
        (num_docs, num_words), self._many_topics = counts.shape, num_topics >= shortlists.FROM_TOPICS
        self._starts = counts.indptr.astype(np.int64)
        self._cells = counts.indices.astype(np.int32), counts.data.astype(np.float32)
        self._all_rows, self._sizes = np.arange(num_docs), np.diff(counts.indptr)
        self._tables = WordTables(num_words, num_topics)
        # Word counts are summed as integers, which add alike in any order: threads and processes change nothing.
        totals = np.asarray(counts.sum(0)).ravel()
        self._units, self._rare = (2**30 / np.maximum(totals, 1)).astype(np.float32), rare_words(totals)
        # Each thread fills a table of its own, and adding up more of those would outweigh the cells.
        parts = min(num_parts(counts.nnz), max(2, counts.nnz // num_words // self._team.size))
        self._sums = padded_zeros(parts * num_words, num_topics, np.int32).reshape(parts, num_words, -1)
        self._scratch = [padded_zeros(5 + 2 * STAGE, num_topics) for _ in range(parts)]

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
        packed, by_word = tables.pack(words), tables.padded("latest", latest.words)
        held = earlier = tables.padded("earlier", np.zeros((1, self.num_topics)) if earlier is None else earlier)
        docs, by_doc = docs._replace(counts=docs.counts.copy()), latest.docs[division.own]
        ahead, log_likelihoods = docs.counts[division.own], np.empty((len(by_doc), len(momenta)))
        sweep, ranked = partial(self._pass, self._all_rows, division, docs, tilt, packed, True), None
        for step, momentum in enumerate(momenta):
            # Lists would soon be stale while the counts jump, and are not worth making for a sweep or two.
            worthwhile = self._many_topics and momentum and len(momenta) - step > 2
            if worthwhile and (ranked is None or step >= ranked + shortlists.RANKED_EVERY):
                ranked, (unlisted, exact) = step, sweep(self._shortlists, ranking=True)
                held = tables.held(self._summed(), self._units, earlier)
            if ranked is None:
                new, log_likelihoods[:, step] = sweep()
            else:
                new, log_likelihoods[:, step] = sweep(self._shortlists)[0] + unlisted, exact
            tables.advance(self._summed(), self._units, held, by_word, momentum)
            extrapolate(new.ravel(), by_doc.ravel(), np.float32(momentum), ahead.ravel())
            by_doc = new
        return Stretch(
            Counts(division.joined(ahead), tables.unpadded(packed[0])),
            Counts(division.joined(by_doc), tables.unpadded(by_word)),
            division.joined(log_likelihoods).sum(0),
        )

    @cached_property
    def _shortlists(self) -> tuple[np.ndarray, np.ndarray]:
        return shortlists.empty(len(self._cells[0]), self.num_topics)

    @cached_property
    def _tiles(self) -> np.ndarray:
        """Where each document's cells pass from one range of words to the next. A range's rows stay in the cache."""
        number = max(min(self._sums[0].nbytes // _TILE_BYTES, int(self._sizes.mean()) // _LEAST_CELLS), 1)
        return cut_by_word(self._starts, self._cells[0], np.arange(number + 1) * self._sums.shape[1] // number)

    def _pass(
        self,
        rows: np.ndarray,
        division: Division,
        docs: Side,
        tilt: np.ndarray | None,
        words: tuple[np.ndarray, ...],
        by_word: bool,
        lists: tuple[np.ndarray | None, np.ndarray] = shortlists.NONE,
        ranking: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The counts and log-likelihoods of this process's share of the rows. Word counts go to the sums."""
        tilt = np.ones((1, self.num_topics), np.float32) if tilt is None else tilt
        inputs = *self._cells, *docs, tilt, *words, self._units, self._rare & (len(words[0]) > 1), *lists, ranking
        rows = rows[division.own]
        doc_counts, log_likelihood = np.zeros((len(rows), self.num_topics), np.float32), np.zeros(len(rows))
        tiled = by_word and self._many_topics and (ranking or lists[0] is None)
        cuts = self._tiles if tiled else (self._starts[:-1], self._starts[1:])

        def sweep_part(part: int) -> None:
            span = division.parts[part]
            outputs = doc_counts[span], self._sums[part] if by_word else None, log_likelihood[span]
            for tile in pairwise(cuts):
                sweep_cells(rows[span], *tile, *inputs, *outputs, self._scratch[part], unrolled(self.num_topics))

        run_parts(sweep_part, len(division.parts))
        return doc_counts, log_likelihood

    def _summed(self) -> np.ndarray:
        """Tables that add up to the whole team's word counts."""
        if self._team.size > 1:
            unpadded = self._sums[..., : self.num_topics]
            unpadded[0] = self._team.sum(unpadded.sum(0, np.int32) if len(unpadded) > 1 else unpadded[0])
            unpadded[1:] = 0
        return self._sums
