"""Compiled functions that release the GIL, run side by side.

Plain threads sleep between calls. OpenMP's would spin against JAX's, and Numba's parallel loops
take several times longer to compile.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numba
import numpy as np

from ..team import Team

compiled: Callable[..., Any] = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
inlined: Callable[..., Any] = numba.njit(inline="always", fastmath=True, error_model="numpy")

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_DOC_COST = 2  # setting up a document takes about as long as this many cells
_WORK_PER_THREAD = 4096  # cells; waking a thread for fewer costs more than it saves


@cache
def _pool(process: int) -> ThreadPoolExecutor:  # keyed by process: a forked child inherits no threads
    return ThreadPoolExecutor(thread_name_prefix="topiczoo", max_workers=THREADS)


def num_parts(work: float) -> int:
    return int(np.clip(work // _WORK_PER_THREAD, 1, THREADS))


def balanced(costs: np.ndarray, parts: int) -> np.ndarray:
    """The bounds of `parts` runs of items with about equal cost."""
    ends = np.cumsum(costs)
    return np.r_[0, np.searchsorted(ends, costs.sum() * np.arange(1, parts) / parts), len(costs)]


class Division:
    """Documents with these numbers of cells or tokens, divided among processes, and then among threads."""

    def __init__(self, sizes: np.ndarray, parts: int, team: Team) -> None:
        self._team, self.bounds = team, balanced(sizes + _DOC_COST, team.size)
        self.own = slice(*self.bounds[team.rank : team.rank + 2])
        self.parts = [slice(*ends) for ends in pairwise(balanced(sizes[self.own] + _DOC_COST, parts))]  # within `own`

    def joined(self, own_rows: np.ndarray) -> np.ndarray:
        return self._team.joined(own_rows, self.bounds)


def run_parts(work: Callable[[int], object], parts: int) -> None:
    others = [_pool(os.getpid()).submit(work, part) for part in range(1, parts)]
    work(0)
    for other in others:
        other.result()


def run_rows(work: Callable[[int, int], object], rows: int, cells: float) -> None:
    """`work(first, end)` on even runs of the rows, with as many threads as that many `cells` are worth."""
    parts = num_parts(cells)
    run_parts(lambda part: work(part * rows // parts, (part + 1) * rows // parts), parts)
