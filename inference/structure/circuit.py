"""A traced function as a flat list of operations, any of whose intermediate values can be read or replaced."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
from jax.extend.core import Literal

from ..traced import Traced

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


class Node(NamedTuple):
    """Its operands and results are wires, by number."""

    primitive: Any
    params: dict[str, Any]
    operands: list[int]
    results: list[int]

    @property
    def name(self) -> str:
        return self.primitive.name

    def apply(self, *operands: Any) -> list[Any]:
        results = self.primitive.bind(*operands, **self.params)
        return results if self.primitive.multiple_results else [results]


class Circuit(Traced):
    """`function` takes a dict of arrays and returns a list. What is compiled gets `evaluate(values, wires, given)`."""

    def __init__(self, function: Callable[..., list[Any]], inputs: dict[str, Any]) -> None:
        super().__init__(function, inputs)
        self.types: list[Any] = []
        self._nodes: list[Node] = []
        self._literals: dict[int, Any] = {}
        self._closed_over = [self._wire(each) for each in self._jaxpr.constvars]
        self.inputs = dict(zip(sorted(inputs), map(self._wire, self._jaxpr.invars), strict=True))
        self.outputs = self._open(self._jaxpr, self._closed_over, list(self.inputs.values()))
        self.reads = [frozenset[str]()] * len(self.types)  # the inputs that reach each wire
        for name, wire in self.inputs.items():
            self.reads[wire] = frozenset([name])
        for node in self._nodes:
            for wire in node.results:
                self.reads[wire] = frozenset().union(*(self.reads[operand] for operand in node.operands))

    def nodes(self, wires: Iterable[int], known: Iterable[int] = ()) -> list[Node]:
        """The operations that give these wires, in order."""
        known, needed = set(known), []
        wanted = set(wires) - known
        for node in reversed(self._nodes):
            if wanted.intersection(node.results):
                needed.append(node)
                wanted |= set(node.operands) - known
        return needed[::-1]

    def reader(self, wires: list[int]) -> Callable[..., list[Any]]:
        return self.compile(lambda evaluate, values: evaluate(values, wires))

    def _call(  # type: ignore[override]
        self, constants: list[Any], values: dict[str, Any], wires: list[int], given: Mapping[int, Any] | None = None
    ) -> list[Any]:
        sources = [*self._closed_over, *self.inputs.values()]
        known = {**self._literals, **dict(zip(sources, [*constants, *self._inputs(values)], strict=True))}
        known |= given or {}
        for node in self.nodes(wires, known):
            results = node.apply(*(known[wire] for wire in node.operands))
            known = dict(zip(node.results, results, strict=True)) | known
        return [jax.numpy.asarray(known[wire]) for wire in wires]

    def _wire(self, variable: Any, *value: Any) -> int:
        self.types.append(variable.aval)
        if value:
            self._literals[len(self.types) - 1] = value[0]
        return len(self.types) - 1

    def _open(self, jaxpr: Any, constants: list[int], arguments: list[int]) -> list[int]:
        wires = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))
        find = partial(self._find, wires)
        for equation in jaxpr.eqns:
            operands = list(map(find, equation.invars))
            if equation.primitive.name in _CALLS:
                inner = equation.params[_CALLS[equation.primitive.name]]
                own = list(map(self._wire, inner.jaxpr.constvars, inner.consts, strict=True))
                results = self._open(inner.jaxpr, own, operands)
            else:
                results = list(map(self._wire, equation.outvars))
                self._nodes.append(Node(equation.primitive, equation.params, operands, results))
            wires.update(zip(equation.outvars, results, strict=True))
        return list(map(find, jaxpr.outvars))

    def _find(self, wires: dict[Any, int], variable: Any) -> int:
        return self._wire(variable, variable.val) if isinstance(variable, Literal) else wires[variable]
