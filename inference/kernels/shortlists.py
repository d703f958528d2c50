"""With many topics, each cell lists the few blocks of sixteen that hold nearly all of its probability.

A block is one vector and one cache line, so a listed block costs no more than a single topic would. All lists lie in
one array: `SLOTS` for each cell, of which the first is the length, and then the list of all blocks.
"""

import os

import numpy as np

from .lanes import WIDTH, load, total
from .threads import inlined

FROM_TOPICS = int(os.environ.get("FT", 192))  # with fewer, the lists cost more than they save
SLOTS = int(os.environ.get("SL", 16))
_LEAST_SHARE = np.float32(os.environ.get("LS", 0.01))  # of a cell's probability, for a block to be listed
_MOST_LOST = np.float32(os.environ.get("ML", 0.2))


def empty(num_cells: int, num_topics: int) -> np.ndarray:
    """A length of zero stands for all blocks."""
    blocks = -(-num_topics // WIDTH)
    lists = np.zeros(num_cells * SLOTS + blocks, np.min_scalar_type(blocks))
    lists[-blocks:] = np.arange(blocks)
    return lists


@inlined
def locate(lists: np.ndarray, cell: int, blocks: int, everything: bool) -> tuple[int, int]:
    """Where a cell's blocks are listed, and their number."""
    number = np.intp(lists[np.uintp(cell * SLOTS)])
    return (len(lists) - blocks, blocks) if everything or not number else (cell * SLOTS + 1, number)


@inlined
def rank(
    scratch: np.ndarray, at: int, whole: np.float32, masses: np.ndarray, lists: np.ndarray, cell: int
) -> np.float32:
    """List a cell's blocks by the weights in `scratch`, which sum to `whole`. Returns the share that is listed."""
    for block in range(len(masses)):
        masses[block] = total(load(scratch, at + block * WIDTH))
    least = whole * _LEAST_SHARE
    while True:
        number, kept = 0, np.float32(0)
        for block in range(len(masses)):
            listed = masses[block] >= least
            number, kept = number + listed, kept + masses[block] * np.float32(listed)
        if not kept >= whole * (1 - _MOST_LOST) or not least > 0:
            lists[np.uintp(cell * SLOTS)] = 0
            return np.float32(1)
        if number < SLOTS:
            break
        least *= np.float32(1.5)
    slot = 1
    for block in range(len(masses)):
        # Without a branch: a block that is not wanted is overwritten, or lands on the length, which is written last.
        lists[np.uintp(cell * SLOTS + slot % SLOTS)] = block
        slot += masses[block] >= least
    lists[np.uintp(cell * SLOTS)] = number
    return kept / whole
