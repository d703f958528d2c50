"""Which elements of an operand each element of an operation's result is made from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp

from ..traced import MOVES
from .circuit import Circuit, Node

MOST_ENTRIES = 50_000_000
_DIGIT = 4096  # element numbers pass through float32 operations in two digits
_ELEMENTWISE = {
    *("add", "add_any", "sub", "mul", "div", "neg", "rem", "pow", "integer_pow", "square", "sqrt", "rsqrt", "cbrt"),
    *("exp", "exp2", "expm1", "log", "log1p", "logistic", "tanh", "sin", "cos", "acos", "asin", "atan", "atan2"),
    *("erf", "erfc", "erf_inv", "lgamma", "digamma", "abs", "sign", "floor", "ceil", "round", "max", "min", "clamp"),
    *("lt", "le", "gt", "ge", "eq", "ne", "and", "or", "not", "xor", "is_finite", "select_n"),
    *("convert_element_type", "copy", "stop_gradient"),
}


class Link(NamedTuple):
    """Pairs of flat element numbers. In a product, each pair also has an element of the other operand."""

    results: np.ndarray
    operands: np.ndarray
    partners: np.ndarray | None = None

    def matrix(self, circuit: Circuit, result: int, operand: int, weights: Any = True) -> sp.csr_matrix:
        shape = circuit.types[result].size, circuit.types[operand].size
        return sp.csr_matrix((np.broadcast_to(weights, len(self.results)), self[:2]), shape)


def link(circuit: Circuit, node: Node, position: int, output: int = 0) -> Link | None:
    """None where that cannot be told, or is too large to list."""
    shapes = [circuit.types[wire].shape for wire in node.operands]
    result = circuit.types[node.results[output]]
    if node.name in (*MOVES, "scatter-add"):
        controls = [wire for wire in node.operands if circuit.types[wire].dtype.kind != "f"]
        if result.dtype.kind == "f" and not any(circuit.reads[wire] for wire in controls):
            return _by_trial(circuit, node, position, output, controls)
    if node.name in _ELEMENTWISE:
        spread = [np.broadcast_to(_numbers(shape), result.shape).ravel() for shape in shapes]
        return Link(_numbers(result.shape).ravel(), spread[position], spread[position - 1])
    if node.name.startswith(("reduce_", "arg")) and "axes" in node.params:
        results = np.broadcast_to(np.expand_dims(_numbers(result.shape), node.params["axes"]), shapes[0])
        return Link(results.ravel(), _numbers(shapes[0]).ravel())
    return _contraction(circuit, node, position) if node.name == "dot_general" else None


def _numbers(shape: tuple[int, ...]) -> np.ndarray:
    return np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)


def _by_trial(circuit: Circuit, node: Node, position: int, output: int, controls: list[int]) -> Link:
    """Send element numbers through an operation that copies, or backwards through one that adds up."""
    backwards, own = node.name == "scatter-add", circuit.types[node.operands[position]]
    sent = circuit.types[node.results[output]] if backwards else own

    def trial(evaluate: Callable[..., list[Any]], digits: np.ndarray) -> list[Any]:
        known = dict(zip(controls, evaluate({}, controls), strict=True))
        blank = [known.get(w, jnp.zeros(circuit.types[w].shape, circuit.types[w].dtype)) for w in node.operands]

        def forwards(value: Any) -> Any:
            return node.apply(*blank[:position], value, *blank[position + 1 :])[output]

        send = (lambda value: jax.vjp(forwards, blank[position])[1](value)[0]) if backwards else forwards
        # A fill value arrives whatever is sent.
        return [jnp.nan_to_num(send(digit) - send(0 * digit)).astype(int) for digit in digits]

    digits = np.array(np.divmod(_numbers(sent.shape) + 1, _DIGIT), own.dtype)
    high, low = (np.asarray(digit).ravel() for digit in circuit.compile(trial)(digits))
    arrived = high * _DIGIT + low - 1
    places = np.flatnonzero(arrived >= 0)
    return Link(arrived[places], places) if backwards else Link(places, arrived[places])


def _contraction(circuit: Circuit, node: Node, position: int) -> Link | None:
    """A constant partner's zeros link nothing, as in a matrix of authors or neighbours."""
    summed, batched = node.params["dimension_numbers"]

    def arranged(side: int) -> np.ndarray:  # (batch, summed, free)
        numbers, leading = _numbers(circuit.types[node.operands[side]].shape), [*batched[side], *summed[side]]
        sizes = [np.prod([numbers.shape[axis] for axis in axes], dtype=int) for axes in (batched[side], summed[side])]
        return np.moveaxis(numbers, leading, range(len(leading))).reshape(*sizes, -1)

    own, other, partner = arranged(position), arranged(1 - position), node.operands[1 - position]
    live = np.ones(other.size, bool) if circuit.reads[partner] else np.ravel(circuit.reader([partner])({})[0]) != 0
    if live.sum() * own.shape[2] > MOST_ENTRIES:
        return None
    batch, term, free = np.nonzero(live[other])
    left, right = (own, other) if position == 0 else (other, own)
    results = _numbers((len(own), left.shape[2], right.shape[2]))
    results = results[batch, :, free] if position == 0 else results[batch, free]
    return Link(results.ravel(), own[batch, term].ravel(), np.repeat(other[batch, term, free], own.shape[2]))
