"""Setting some of each document's tokens aside."""

import numpy as np
import scipy.sparse as sp

from .kernels.hashing import document_keys, uniform
from .kernels.threads import compiled


def split_tokens(counts: sp.csr_matrix, share: float, seed: int) -> tuple[sp.csr_matrix, sp.csr_matrix]:
    """(kept, set aside), each token set aside with probability `share`.

    A document's split depends on its own words and the seed alone, not on the documents beside it.
    """
    aside, keys = (
        counts.astype(np.int32, copy=True),
        document_keys(counts) + np.random.default_rng(seed).integers(2**62),
    )
    _thin(counts.indptr.astype(np.int64), aside.data, keys, share)
    kept = counts - aside
    kept.eliminate_zeros()
    aside.eliminate_zeros()
    return kept, aside


@compiled
def _thin(indptr: np.ndarray, cell_counts: np.ndarray, keys: np.ndarray, share: float) -> None:
    for doc in range(len(keys)):
        token = 0
        for cell in range(indptr[doc], indptr[doc + 1]):
            count, cell_counts[cell] = cell_counts[cell], 0
            for _ in range(count):
                cell_counts[cell] += uniform(keys[doc], token) < share
                token += 1
