"""With many topics, each cell lists the few blocks of sixteen that hold most of its probability.

Sweeps then share out only that portion among only those blocks. The other topics keep the counts that they had when the
lists were made, so the fixed point is that of full sweeps (the sparse EM of Neal and Hinton, 1998). A block is one
vector and one cache line, so it costs no more than a single topic would.
"""

from typing import Any

import numpy as np

from .lanes import WIDTH, load, total
from .threads import inlined

FROM_TOPICS = 256  # with fewer, the lists cost more than they save
RANKED_EVERY = 8  # sweeps
NONE = None, np.empty((0, 3), np.float32)

_SLOTS = 16  # for each cell: the length of its list, and then the blocks
_LEAST_SHARE = np.float32(0.01)  # of a cell's probability, for a block to be listed


def empty(num_cells: int, num_topics: int) -> tuple[np.ndarray, np.ndarray]:
    """The lists, and the listed portions of each cell's probability: with its own share, without, and in the end."""
    lists = np.zeros((num_cells, _SLOTS), np.min_scalar_type(num_topics // WIDTH))
    return lists, np.empty((num_cells, 3), np.float32)


@inlined
def rank(scratch: np.ndarray, at: int, whole: np.float32, masses: np.ndarray, lists: np.ndarray, cell: int) -> Any:
    """List a cell's blocks by the weights in `scratch`, which sum to `whole`. Returns the portion that is listed."""
    for block in range(len(masses)):
        masses[block] = total(load(scratch, at + block * WIDTH))
    least, number, kept = max(whole * _LEAST_SHARE, np.float32(1e-37)), np.int32(_SLOTS), np.float32(0)
    for _ in range(8):
        number, kept = np.int32(0), np.float32(0)
        for block in range(len(masses)):
            number += np.int32(masses[block] >= least)
            kept += masses[block] if masses[block] >= least else np.float32(0)
        if number < _SLOTS:
            break
        least *= np.float32(1.5)
    slot = np.uintp(1)
    for block in range(len(masses)):
        # Without a branch: a block that is not wanted is overwritten, or lands on the length, which is written last.
        lists[np.uintp(cell), slot % np.uintp(_SLOTS)] = block
        slot += np.uintp(masses[block] >= least)
    lists[np.uintp(cell), 0] = number if number < _SLOTS else 0  # only if the weights are not finite
    return kept / whole
