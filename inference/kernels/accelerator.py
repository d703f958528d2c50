"""The kernel in JAX: for accelerators, and the reference that the Numba kernel is tested against."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from .interface import Side, Sweep

_CHUNK = 2**15  # cells at a time, so that no array of tokens x topics exists


class JaxKernel:
    def __init__(self, counts: sp.csr_matrix, num_topics: int) -> None:
        self.counts, self.num_topics = counts, num_topics
        self._size = min(_CHUNK, 1 << counts.nnz.bit_length())
        self._all_chunks = self._chunks(np.arange(counts.shape[0]))

    def sweep(
        self,
        docs: Side,
        words: Side,
        tilt: np.ndarray | None = None,
        rows: np.ndarray | None = None,
        by_word: bool = True,
    ) -> Sweep:
        num_docs, num_words = self.counts.shape
        tilt = np.ones((1, self.num_topics), np.float32) if tilt is None else tilt
        inputs = jax.device_put((docs, words, tilt, 1 / words.column_totals(num_words)))
        shapes = (num_docs, self.num_topics), (num_words, self.num_topics), (num_docs,)
        sums = [jnp.zeros(shape, jnp.float32) for shape in shapes]
        for chunk in self._all_chunks if rows is None else self._chunks(rows):
            sums = _add_chunk(sums, chunk, *inputs)
        doc_counts, word_counts, log_likelihood = map(np.array, sums)
        wanted = slice(None) if rows is None else rows
        return Sweep(doc_counts[wanted], word_counts, log_likelihood[wanted].astype(float))

    def _chunks(self, rows: np.ndarray) -> list[tuple[Array, ...]]:
        cells = self.counts[rows].tocoo()
        columns = rows[cells.row].astype(np.int32), cells.col.astype(np.int32), cells.data.astype(np.float32)
        padded = [np.pad(column, (0, -cells.nnz % self._size)).reshape(-1, self._size) for column in columns]
        return jax.device_put(list(zip(*padded, strict=True)))


@partial(jax.jit, donate_argnums=0)
def _add_chunk(
    sums: list[Array], chunk: tuple[Array, ...], docs: Side, words: Side, tilt: Array, topic_scale: Array
) -> list[Array]:
    doc, word, count = chunk
    n, alpha, lean = (table[doc % len(table)] for table in (*docs, tilt))
    m, eta = (table[word % len(table)] for table in words)
    own = (n + alpha) * (m + eta) * lean * topic_scale
    own /= own.sum(1, keepdims=True)
    joint = (jnp.maximum(n - own, 0) + alpha) * (jnp.maximum(m - own, 0) + eta) * lean * topic_scale
    expected = joint * (count / joint.sum(1))[:, None]
    remaining = (jnp.maximum(n.sum(1) - 1, 0) + alpha.sum(1)) / (n + alpha).sum(1)
    log_likelihood = count * jnp.log(joint.sum(1) / (((n + alpha) * lean).sum(1) * remaining))
    return [sums[0].at[doc].add(expected), sums[1].at[word].add(expected), sums[2].at[doc].add(log_likelihood)]
