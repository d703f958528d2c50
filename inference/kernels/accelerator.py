"""The kernel in JAX: for accelerators, and the reference that the Numba kernel is tested against.

The cells are sharded over the devices, and the tables are on each. A stretch of sweeps is one compiled loop.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from .. import team
from .interface import LEAST_KEPT, Counts, Side, Stretch, Sweep, rare_words

Cells = tuple[Array, Array, Array, Array]  # documents, words, counts and rarity, as (chunk, cell)

_AXIS = "cells"
_CHUNK = {"cpu": 2**20, "other": 2**25}  # cells x topics at a time, so that no array of tokens x topics exists
_MOMENTA = 128  # they are padded to a multiple of this length, so that the loop is compiled once


class JaxKernel:
    def __init__(self, counts: sp.csr_matrix, num_topics: int) -> None:
        self.counts, self.num_topics, self._team = counts, num_topics, team.current()
        self._mesh = Mesh(np.array(jax.devices() if self._team.size > 1 else jax.local_devices()), (_AXIS,))
        most = _CHUNK.get(jax.default_backend(), _CHUNK["other"]) // num_topics
        self._size = 1 << min(most.bit_length() - 1, (counts.nnz // self._mesh.size).bit_length())
        self._rare = rare_words(np.asarray(counts.sum(0)).ravel())
        self._all_cells = self._cells(np.arange(counts.shape[0]))

    def sweep(
        self,
        docs: Side,
        words: Side,
        tilt: np.ndarray | None = None,
        rows: np.ndarray | None = None,
        by_word: bool = True,
    ) -> Sweep:
        cells, wanted = (self._all_cells, slice(None)) if rows is None else (self._cells(rows), rows)
        doc_counts, word_counts, log_likelihood = self._call(_sweep, cells, docs, words, self._tilt(tilt))
        return Sweep(doc_counts[wanted], word_counts, log_likelihood[wanted].astype(float))

    def run(
        self,
        docs: Side,
        words: Side,
        latest: Counts,
        momenta: Sequence[float],
        tilt: np.ndarray | None = None,
        earlier: np.ndarray | None = None,
    ) -> Stretch:
        padded = np.pad(np.array(momenta, np.float32), (0, -len(momenta) % _MOMENTA))
        earlier = np.zeros((1, self.num_topics), np.float32) if earlier is None else earlier
        inputs = docs, words, self._tilt(tilt), latest, earlier, padded, np.int32(len(momenta))
        found = self._call(_run, self._all_cells, *inputs)
        return found._replace(log_likelihoods=found.log_likelihoods[: len(momenta)].astype(float))

    def _tilt(self, tilt: np.ndarray | None) -> np.ndarray:
        return np.ones((1, self.num_topics), np.float32) if tilt is None else tilt

    def _call(self, function: Callable[..., Any], cells: Cells, *tables: Any) -> Any:
        compiled, tables = _sharded(function, self._mesh, self.counts.shape), self._put(tables, PartitionSpec())
        return self._team.awaited(lambda: jax.tree.map(np.array, compiled(cells, tables)))

    def _cells(self, rows: np.ndarray) -> Cells:
        cells = self.counts[rows].tocoo()
        docs, words = rows[cells.row].astype(np.int32), cells.col.astype(np.int32)
        columns = docs, words, cells.data.astype(np.float32), self._rare[words]
        padding = (0, -max(cells.nnz, 1) % (self._size * self._mesh.size) + (not cells.nnz))
        return self._put(tuple(np.pad(each, padding).reshape(-1, self._size) for each in columns), PartitionSpec(_AXIS))

    def _put(self, arrays: Any, layout: PartitionSpec) -> Any:
        sharding = NamedSharding(self._mesh, layout)
        return jax.tree.map(lambda each: jax.make_array_from_callback(each.shape, sharding, each.__getitem__), arrays)


@cache
def _sharded(function: Callable[..., Any], mesh: Mesh, shape: tuple[int, int]) -> Callable[..., Any]:
    layouts: Any = {"in_specs": (PartitionSpec(_AXIS), PartitionSpec()), "out_specs": PartitionSpec()}
    on_each = jax.shard_map(
        lambda cells, tables: function(shape, cells, *tables), mesh=mesh, check_vma=False, **layouts
    )
    return jax.jit(on_each)


def _run(
    shape: tuple[int, int],
    cells: Cells,
    docs: Side,
    words: Side,
    tilt: Array,
    latest: Counts,
    earlier: Array,
    momenta: Array,
    steps: Array,
) -> Stretch:
    def step(index: Array, before: Any) -> Any:
        sides = docs._replace(counts=before.ahead.docs), words._replace(counts=before.ahead.words)
        by_doc, by_word, log_likelihood = _sweep(shape, cells, *sides, tilt)
        new = Counts(by_doc, by_word + earlier)
        ahead = jax.tree.map(partial(_extrapolated, momenta[index]), new, before.latest)
        return Stretch(ahead, new, before.log_likelihoods.at[index].set(log_likelihood.sum()))

    start: Any = Counts(docs.counts, words.counts), latest, jnp.zeros_like(momenta)
    return jax.lax.fori_loop(0, steps, step, Stretch(*start))


def _extrapolated(momentum: Array, new: Array, old: Array) -> Array:
    return jnp.maximum(new + momentum * (new - old), LEAST_KEPT * new)


def _normalised(rows: Array) -> Array:
    return rows / rows.sum(1, keepdims=True)


def _sweep(shape: tuple[int, int], cells: Cells, docs: Side, words: Side, tilt: Array) -> Any:
    topic_scale = 1 / sum(table.sum(0) * (shape[1] / len(table)) for table in words)

    def add(sums: list[Array], chunk: Cells) -> tuple[list[Array], None]:
        doc, word, count, rare = chunk
        n, alpha, lean = (jnp.asarray(table)[doc % len(table)] for table in (*docs, tilt))
        m, eta = (jnp.asarray(table)[word % len(table)] for table in words)

        def without(own: Array | int) -> Array:
            return (jnp.maximum(n - own, 0) + alpha) * (jnp.maximum(m - own, 0) + eta) * lean * topic_scale

        own = _normalised(without(0))
        if len(words.counts) > 1:
            own = jnp.where(rare[:, None], (own + _normalised(without(own))) / 2, own)
        joint = without(own)
        expected = joint * (count / joint.sum(1))[:, None]
        remaining = (jnp.maximum(n.sum(1) - 1, 0) + alpha.sum(1)) / (n + alpha).sum(1)
        logs = count * jnp.log(joint.sum(1) / (((n + alpha) * lean).sum(1) * remaining))
        return [sums[0].at[doc].add(expected), sums[1].at[word].add(expected), sums[2].at[doc].add(logs)], None

    shapes = (shape[0], tilt.shape[1]), (shape[1], tilt.shape[1]), shape[:1]
    return jax.lax.psum(jax.lax.scan(add, [jnp.zeros(each, jnp.float32) for each in shapes], cells)[0], _AXIS)
