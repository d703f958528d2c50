"""Counts that stay on disk, as the two long arrays of a CSR matrix."""

import mmap
import threading
import weakref
import zlib
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

BLOCK_CELLS = 1_000_000


def damaged(path: Path, fault: str) -> ValueError:
    return ValueError(f"The stored corpus is damaged: {path} {fault}. Copy the folder again, or store the corpus anew.")


def index_type(num_cells: int) -> np.dtype:
    """SciPy wants one type for a matrix's indices and its row starts."""
    return np.dtype("<i4" if num_cells < 2**31 else "<i8")


def row_blocks(starts: np.ndarray) -> Iterator[np.ndarray]:
    """Runs of rows with about `BLOCK_CELLS` cells each, from a matrix's row `starts`."""
    cuts = np.searchsorted(starts, np.arange(BLOCK_CELLS, starts[-1], BLOCK_CELLS))
    return (np.arange(*ends) for ends in pairwise(np.unique(np.r_[0, cuts, len(starts) - 1])))


class ArrayFile:
    """Raw numbers. The file is held open, so they stay the same if the folder is moved or replaced."""

    def __init__(self, path: Path, dtype: np.dtype, checksum: int) -> None:
        self.path, self.dtype, self.checksum = path, dtype, checksum
        self._file, self._lock = path.open("rb"), threading.Lock()
        weakref.finalize(self, self._file.close)

    def mapped(self, size: int) -> np.ndarray:
        pages = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) if size else b""
        return np.frombuffer(pages, self.dtype, size)

    def read(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """These ranges, end to end. Pages that were touched through the map would count as the process's memory."""
        values = np.empty((ends - starts).sum(), self.dtype)
        unfilled, size = values.view(np.uint8).data, self.dtype.itemsize
        with self._lock:
            for start, length in zip((starts * size).tolist(), ((ends - starts) * size).tolist(), strict=True):
                self._file.seek(start)
                if self._file.readinto(unfilled[:length]) != length:
                    raise damaged(self.path, "is cut short")
                unfilled = unfilled[length:]
        return values


class StoredCounts:
    """What `Corpus.stored` holds."""

    def __init__(
        self, words: ArrayFile, counts: ArrayFile, starts: np.ndarray, lengths: np.ndarray, word_totals: np.ndarray
    ) -> None:
        self.lengths, self.word_totals, self.shape = lengths, word_totals, (len(lengths), len(word_totals))
        self._words, self._counts, self._starts, self._checked = words, counts, starts.astype(np.int64), False

    @property
    def fingerprint(self) -> list[Any]:
        """What tells these counts from others, without reading them."""
        return [self._words.checksum, self._counts.checksum, self._starts]

    def mapped(self) -> sp.csr_matrix:
        """The whole matrix, none of it read yet. It carries `self`, which no matrix that is made from it does."""
        matrix, size = sp.csr_matrix(self.shape, dtype=np.int32), int(self._starts[-1])
        # The constructor would scan the indices, and perhaps copy them.
        matrix.data, matrix.indices = self._counts.mapped(size), self._words.mapped(size)
        matrix.indptr = self._starts.astype(self._words.dtype)
        matrix.indptr.flags.writeable = False
        matrix.has_canonical_format, matrix.stored = True, self
        return matrix

    def rows(self, rows: np.ndarray) -> sp.csr_matrix:
        """A checked copy of these rows. Each run of consecutive ones takes one read of each file."""
        rows = np.asarray(rows, np.int64)
        if not len(rows):
            return sp.csr_matrix((0, self.shape[1]), dtype=np.int32)
        if rows.min() < 0 or rows.max() >= self.shape[0]:
            raise IndexError(f"The rows must be from 0 to {self.shape[0] - 1}; got {rows.min()} to {rows.max()}.")
        starts, ends = self._starts[rows], self._starts[rows + 1]
        gaps = starts[1:] != ends[:-1]
        runs = starts[np.r_[True, gaps]], ends[np.r_[gaps, True]]
        words, counts = self._words.read(*runs), self._counts.read(*runs)
        if words.size and not 0 <= words.min() <= words.max() < self.shape[1]:
            raise damaged(self._words.path, "names a word that is not in the vocabulary")
        if counts.min(initial=1) < 1:
            raise damaged(self._counts.path, "has a count below 1")
        matrix = sp.csr_matrix((counts, words, np.r_[0, np.cumsum(ends - starts)]), (len(rows), self.shape[1]))
        if not matrix.has_canonical_format:
            raise damaged(self._words.path, "has a document's words out of order")
        return matrix

    def blocks(self) -> Iterator[sp.csr_matrix]:
        """All rows in order, a few megabytes at a time."""
        return map(self.rows, row_blocks(self._starts))

    def check(self) -> None:
        """Read everything, the first time only. After that, SciPy and the kernels can be trusted with the map."""
        if self._checked:
            return
        words = counts = 0
        for block in self.blocks():
            words = zlib.crc32(np.asarray(block.indices, self._words.dtype).data, words)
            counts = zlib.crc32(block.data, counts)
        for file, checksum in [(self._words, words), (self._counts, counts)]:
            if checksum != file.checksum:
                raise damaged(file.path, "has changed since it was written")
        self._checked = True

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or deep copy of the matrix has the counts in memory, and None in place of this."""
        self.check()
        return type(None), ()
