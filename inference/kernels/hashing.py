"""Random numbers that depend on a document's own words, not on its neighbours or on the thread that draws them."""

import numpy as np
import scipy.sparse as sp

from .threads import compiled, inlined


@inlined
def _mix(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def two_uniforms(key: int, draw: int) -> tuple[np.float32, np.float32]:
    bits = _mix(np.uint64(key) + np.uint64(draw) * np.uint64(0x9E3779B97F4A7C15))
    high, low = np.int64(bits >> np.uint64(40)), np.int64(bits & np.uint64(2**24 - 1))
    return np.float32(high) * np.float32(2.0**-24), np.float32(low) * np.float32(2.0**-24)


@inlined
def uniform(key: int, draw: int) -> np.float32:
    return two_uniforms(key, draw)[0]


def new_key(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


def document_keys(counts: sp.csr_matrix) -> np.ndarray:
    """A hash of each document, below 2**62 so that a seed can be added."""
    return _hash(counts.indptr.astype(np.int64), counts.indices.astype(np.int32), counts.data.astype(np.int32))


def apart(keys: np.ndarray) -> np.ndarray:
    """Copies of a document get keys of their own. Drawing alike, they would clump the counts and bias the priors."""
    order = np.argsort(keys, kind="stable")
    ordered, copies_before = keys[order], np.empty_like(keys)
    copies_before[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return keys + copies_before


@compiled
def _hash(indptr: np.ndarray, cell_words: np.ndarray, cell_counts: np.ndarray) -> np.ndarray:
    keys = np.empty(len(indptr) - 1, np.int64)
    for doc in range(len(keys)):
        key = np.uint64(1)
        for cell in range(indptr[doc], indptr[doc + 1]):
            key = _mix(key + (np.uint64(cell_words[cell]) << np.uint64(32)) + np.uint64(cell_counts[cell]))
        keys[doc] = key >> np.uint64(2)
    return keys
