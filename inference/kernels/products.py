"""A sparse matrix times a dense one, on all threads. SciPy's product has one thread and no wide vectors."""

import numpy as np
import scipy.sparse as sp

from .lanes import WIDTH, load, load_first, padded_zeros, prefetch, splat, store
from .threads import balanced, compiled, num_parts, run_parts

_AHEAD = 8  # cells


class Multiplier:
    """Threads take rows or columns of the result, so their number changes nothing."""

    def __init__(self, matrix: sp.csr_matrix) -> None:
        self._shape, self._parts = matrix.shape, num_parts(matrix.nnz / 4)
        self._cells = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)

    def times(self, dense: np.ndarray) -> np.ndarray:
        return self._product(dense, False)

    def transposed_times(self, dense: np.ndarray) -> np.ndarray:
        return self._product(dense, True)

    def _product(self, dense: np.ndarray, transposed: bool) -> np.ndarray:
        dense, out = np.ascontiguousarray(dense, np.float32), padded_zeros(self._shape[transposed], dense.shape[1])
        if transposed:
            blocks = np.arange(self._parts + 1) * (out.shape[1] // WIDTH) // self._parts * WIDTH
            spans = [(0, self._shape[0], *blocks[part : part + 2]) for part in range(self._parts)]
        else:
            rows = balanced(np.diff(self._cells[0]), self._parts)
            spans = [(*rows[part : part + 2], 0, out.shape[1]) for part in range(self._parts)]
        run_parts(lambda part: _add(*spans[part], *self._cells, dense, transposed, out), self._parts)
        return out[:, : dense.shape[1]]


@compiled
def _add(
    first_row: int,
    end_row: int,
    first_column: int,
    end_column: int,
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    dense: np.ndarray,
    transposed: bool,
    out: np.ndarray,
) -> None:
    columns, width = dense.shape[1], out.shape[1]
    for row in range(first_row, end_row if first_column < end_column else 0):
        for cell in range(starts[row], starts[row + 1]):
            index, value = indices[np.uintp(cell)], splat(values[np.uintp(cell)])
            ahead = indices[np.uintp(min(cell + _AHEAD, len(indices) - 1))]
            source, target = (row * columns, index * width) if transposed else (index * columns, row * width)
            for k in range(first_column, end_column, WIDTH):
                if transposed:
                    prefetch(out, ahead * width + k)
                else:
                    prefetch(dense, ahead * columns + k)
                store(out, target + k, load(out, target + k) + value * load_first(dense, source + k, columns - k))
