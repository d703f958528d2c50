"""Which rows of an input a log density ties together, so that rows which it does not can be updated at once."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from ..kernels.threads import compiled
from ..traced import LINEAR
from .circuit import Circuit, Node
from .links import MOST_ENTRIES, link

_BLOCKS = 64  # where every row is tied to every other, they are accepted in this many blocks
type Rows = sp.csr_matrix | None  # (elements of a wire, rows that each reads); None: too many, or not known


class Interactions:
    """The density is split into a weighted sum of pieces, each of few rows: one for each edge of a graph, say.

    Rows of one colour share no piece, so one evaluation gives the change that each of them makes.
    """

    def __init__(self, circuit: Circuit, name: str) -> None:
        """The density is the sum of `circuit`'s outputs. Rows are along the last axis of its input `name`."""
        self._circuit, self._name = circuit, name
        self._shape = circuit.types[circuit.inputs[name]].shape
        pieces = _pieces(circuit, name)
        self._wires, num_rows = list(pieces), int(np.prod(self._shape[:-1]))
        self._blocked = any(rows is None for rows in pieces.values())
        if not self._blocked:
            reads = sp.vstack(list(pieces.values()), "csr")
            self._blocked = (np.diff(reads.indptr).astype(float) ** 2).sum() > MOST_ENTRIES
        if self._blocked:
            colours, pairs = np.arange(num_rows) % _BLOCKS, (np.zeros(0, int),) * 2
        else:
            ties = (reads.T @ reads).tocsr()
            colours, pairs = _colour(ties.indptr, ties.indices), reads.nonzero()
        self.colours, self.num_colours = colours, int(colours.max()) + 1
        self._layout = jax.device_put((colours, *pairs))
        self._accept = circuit.compile(self._visit_colours)

    def accept(self, values: dict[str, Any], proposed: np.ndarray, log_ratios: np.ndarray, rng: Any) -> np.ndarray:
        """Metropolis-Hastings for each row. `log_ratios` hold all of each row's ratio but this density's part."""
        noise = rng.standard_exponential(len(log_ratios), np.float32)
        return np.asarray(self._accept(values, proposed, np.asarray(log_ratios, np.float32), noise, *self._layout))

    def _visit_colours(
        self,
        evaluate: Callable[..., list[Array]],
        values: dict[str, Any],
        proposed: Array,
        log_ratios: Array,
        noise: Array,
        colours: Array,
        elements: Array,
        rows: Array,
    ) -> Array:
        def total(pieces: list[Array]) -> Array:
            outputs = evaluate(values, self._circuit.outputs, dict(zip(self._wires, pieces, strict=True)))
            return sum((output.sum() for output in outputs), jnp.zeros(()))

        def flat(pieces: list[Array]) -> Array:
            return jnp.concatenate([piece.ravel() for piece in pieces])

        start = evaluate(values, self._wires)
        weights = flat(jax.grad(total)(start))

        def visit(colour: Array, carried: tuple[Array, Array]) -> tuple[Array, Array]:
            (accepted, before), own = carried, colours == colour
            trial = jnp.where((accepted | own).reshape(*self._shape[:-1], 1), proposed, values[self._name])
            after = flat(evaluate({**values, self._name: trial}, self._wires))
            changes = jnp.where((after == before) | (weights == 0), 0, weights * (after - before))
            if self._blocked:
                taken = changes.sum() + jnp.where(own, log_ratios, 0).sum() + noise[colour] > 0
                return accepted | (own & taken), jnp.where(taken, after, before)
            taken = own & (jax.ops.segment_sum(changes[elements], rows, len(own)) + log_ratios + noise > 0)
            moved = jnp.zeros(len(after), bool).at[elements].max(taken[rows], indices_are_sorted=True)
            return accepted | taken, jnp.where(moved, after, before)

        return jax.lax.fori_loop(0, self.num_colours, visit, (jnp.zeros(len(colours), bool), flat(start)))[0]


def _pieces(circuit: Circuit, name: str) -> dict[int, Rows]:
    """The wires that the outputs are linear in, taken as far back as makes their elements read fewer rows."""
    source = circuit.inputs[name]
    size, length = circuit.types[source].size, circuit.types[source].shape[-1]
    rows: dict[int, Rows] = {source: sp.csr_matrix((np.ones(size, bool), np.arange(size) // length, range(size + 1)))}
    pieces = {source: {source}}
    widths = {source: 1.0}
    for node in circuit.nodes(circuit.outputs):
        positions = [position for position, wire in enumerate(node.operands) if wire in rows]
        for output, wire in enumerate(node.results if positions else []):
            rows[wire] = found = _rows(circuit, node, positions, output, rows)
            widths[wire] = np.inf if found is None else np.diff(found.indptr).max(initial=0)
            earlier = set().union(*(pieces[node.operands[position]] for position in positions))
            narrower = max(widths[each] for each in earlier) < widths[wire]
            pieces[wire] = earlier if narrower and _is_linear(circuit, node, positions) else {wire}
    return {wire: rows[wire] for output in circuit.outputs for wire in sorted(pieces.get(output, ()))}


def _rows(circuit: Circuit, node: Node, positions: list[int], output: int, rows: dict[int, Rows]) -> Rows:
    parts: list[sp.csr_matrix] = []
    for position in positions:
        operand, result = node.operands[position], node.results[output]
        if (earlier := rows[operand]) is None or (found := link(circuit, node, position, output)) is None:
            return None
        if found.results.size == earlier.shape[0] == circuit.types[result].size and (found[0] == found[1]).all():
            parts.append(earlier)
        elif np.diff(earlier.indptr)[found.operands].sum() > MOST_ENTRIES:
            return None
        else:
            parts.append(found.matrix(circuit, result, operand) @ earlier)
    return sum(parts[1:], parts[0])


def _is_linear(circuit: Circuit, node: Node, positions: list[int]) -> bool:
    wires = [*(node.operands[position] for position in positions), *node.results]
    if any(circuit.types[wire].dtype.kind != "f" for wire in wires):
        return False
    if node.name in ("mul", "dot_general"):
        return len(positions) == 1
    return node.name in (*LINEAR, "neg", "sub") or (node.name == "div" and positions == [0])


@compiled
def _colour(indptr: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Greedily, the best connected first."""
    colours, barred_for = np.full(len(indptr) - 1, -1), np.full(len(indptr) + 1, -1)
    for row in np.argsort(indptr[:-1] - indptr[1:]):
        for neighbour in neighbours[indptr[row] : indptr[row + 1]]:
            barred_for[colours[neighbour]] = row
        colour = 0
        while barred_for[colour] == row:
            colour += 1
        colours[row] = colour
    return colours
