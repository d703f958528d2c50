"""Tables with a row for each document, kept in temporary files so that they take no memory."""

import tempfile
from collections.abc import Callable

import numpy as np

from .kernels import of_rows
from .pseudo_counts import PseudoCounts

_BLOCK = 2**22  # values at a time


class DiskTable:
    """Pages count as the process's memory for as long as they are mapped, so each use maps the file anew."""

    CHANGING = ("values",)

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self._file = shape, tempfile.TemporaryFile(prefix="topiczoo-")  # noqa: SIM115
        # Written out, since a full disk would kill the process if it were first met through the map.
        for rows in self.blocks():
            self._file.write(bytes(4 * (rows.stop - rows.start) * shape[1]))
        self._file.flush()

    def __del__(self) -> None:
        self._file.close()  # a map outlives it

    @property
    def values(self) -> np.ndarray:
        return np.memmap(self._file, np.float32, "r+", shape=self.shape)

    @values.setter
    def values(self, table: np.ndarray) -> None:
        self.fill(table.__getitem__)

    def blocks(self) -> list[slice]:
        size = max(_BLOCK // self.shape[1], 1)
        return [slice(first, min(first + size, self.shape[0])) for first in range(0, self.shape[0], size)]

    def fill(self, block: Callable[[slice], np.ndarray]) -> DiskTable:
        for rows in self.blocks():
            self.values[rows] = block(rows)
        return self


class DiskCounts(PseudoCounts):
    """A collapsed site whose counts are in `table`, and whose summaries are mapped from files too."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__((1, shape[1]), collapsed=True, messaged=False)
        self.table = DiskTable(shape)
        self._mean: DiskTable | None = None

    def write(self, rows: np.ndarray, counts: np.ndarray) -> None:
        self.table.values[rows], self._mean = counts, None

    def total(self) -> np.ndarray:
        return DiskTable(self.table.shape).fill(self._total).values

    def mean(self, dtype: type = np.float32) -> np.ndarray:
        def shares(rows: slice) -> np.ndarray:
            return (total := self._total(rows)) / total.sum(1, keepdims=True)

        self._mean = self._mean or DiskTable(self.table.shape).fill(shares)
        return self._mean.values

    def _total(self, rows: slice) -> np.ndarray:
        return self.table.values[rows] + of_rows(self.prior, rows)
