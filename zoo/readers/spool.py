"""Counts that wait in a temporary file until their vocabulary is known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import IO

import numpy as np
import scipy.sparse as sp


class Spool:
    """Words are numbered as they come. Only their tallies stay in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._num_blocks = file, 0
        self._places: dict[str, int] = defaultdict(count().__next__)
        self.num_docs = self.num_filled = 0  # all documents, and those with a word
        self.frequency, self.totals = np.zeros(0, np.int64), np.zeros(0, np.int64)  # in documents, and in tokens

    @property
    def words(self) -> np.ndarray:
        return np.fromiter(self._places, object, len(self._places))

    def numbered(self, words: Iterable[str]) -> np.ndarray:
        numbers = np.fromiter(map(self._places.__getitem__, words), np.int32)
        if new := len(self._places) - len(self.totals):
            self.frequency, self.totals = np.pad(self.frequency, (0, new)), np.pad(self.totals, (0, new))
        return numbers

    def add(self, counts: sp.csr_matrix, numbers: np.ndarray) -> None:
        """`numbers` has the number of each column's word."""
        for array in (counts.data, numbers[counts.indices], counts.indptr):
            np.save(self._file, array)
        self.frequency[numbers] += counts.getnnz(0)
        self.totals[numbers] += np.ones(counts.shape[0], np.int64) @ counts
        self.num_docs += counts.shape[0]
        self.num_filled += int(np.count_nonzero(counts.getnnz(1)))
        self._num_blocks += 1

    def blocks(self, kept: np.ndarray) -> Iterator[sp.csr_matrix]:
        """The counts again, with a column for each of the `kept` word numbers."""
        columns = np.full(len(self._places), -1, np.int32)
        columns[kept] = np.arange(len(kept))
        self._file.seek(0)
        for _ in range(self._num_blocks):
            counts, numbers, starts = (np.load(self._file) for _ in range(3))
            words = columns[numbers]
            counts[words < 0] = 0
            block = sp.csr_matrix((counts, np.maximum(words, 0), starts), (len(starts) - 1, len(kept)))
            block.eliminate_zeros()
            block.sort_indices()
            yield block
