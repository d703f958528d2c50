"""Setting some of each document's tokens aside."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .kernels.hashing import document_keys, new_key, uniform
from .kernels.threads import compiled


def split_tokens(counts: sp.csr_matrix, share: float, seed: int) -> tuple[sp.csr_matrix, sp.csr_matrix]:
    """(kept, set aside), each token set aside with probability `share`.

    A document's split depends on its own words and the seed alone, not on the documents beside it.
    """
    return _split(counts, share, None, seed)


def split_off(counts: sp.csr_matrix, numbers: np.ndarray, seed: int) -> tuple[sp.csr_matrix, sp.csr_matrix]:
    """(kept, set aside), with exactly `numbers` of each document's tokens set aside, chosen at random."""
    return _split(counts, 0.0, np.asarray(numbers, np.int64), seed)


def _split(counts: sp.csr_matrix, share: float, numbers: np.ndarray | None, seed: int) -> tuple[Any, Any]:
    aside = counts.astype(np.int32, copy=True)
    keys = document_keys(counts) + new_key(np.random.default_rng(seed))
    _thin(counts.indptr.astype(np.int64), aside.data, keys, share, numbers)
    kept = counts - aside
    kept.eliminate_zeros()
    aside.eliminate_zeros()
    return kept, aside


@compiled
def _thin(
    indptr: np.ndarray, cell_counts: np.ndarray, keys: np.ndarray, share: float, numbers: np.ndarray | None
) -> None:
    for doc in range(len(keys)):
        token, taken, length = 0, 0, cell_counts[indptr[doc] : indptr[doc + 1]].sum()
        for cell in range(indptr[doc], indptr[doc + 1]):
            count, cell_counts[cell] = cell_counts[cell], 0
            for _ in range(count):
                chance = share if numbers is None else (numbers[doc] - taken) / (length - token)
                chosen = uniform(keys[doc], token) < chance
                cell_counts[cell] += chosen
                token, taken = token + 1, taken + chosen
