"""The matrix by which a site is mixed linearly into an input of observe_words."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..traced import LINEAR
from .circuit import Circuit, Node
from .links import link


class Mixing:
    def __init__(self, circuit: Circuit, site: str) -> None:
        """`circuit` has one output, of degree 1 in `site`."""
        self._circuit, self._site = circuit, site
        self._steps = []
        for node in circuit.nodes(circuit.outputs):
            for position, wire in enumerate(node.operands):
                for output, result in enumerate(node.results if site in circuit.reads[wire] else []):
                    found = link(circuit, node, position, output)
                    if found is None or (node.name == "select_n" and circuit.reads[node.operands[0]]):
                        raise self.refusal(f"cannot follow it through the operation {node.name!r}")
                    self._steps.append((node, position, result, found))
        self._partners = [node.operands[1 - position] for node, position, *_ in self._steps if _scales(node)]
        self._read = circuit.reader(self._partners)
        self._constant = not any(circuit.reads[wire] for wire in self._partners)
        self._last: sp.csr_matrix | None = None

    def matrix(self, values: dict[str, Any]) -> sp.csr_matrix:
        """(elements of the input, elements of the site), given the other sites."""
        if self._constant and self._last is not None:
            return self._last
        circuit, partners = self._circuit, dict(zip(self._partners, self._read(values), strict=True))
        source = circuit.inputs[self._site]
        matrices = {source: sp.identity(circuit.types[source].size, np.float32, "csr")}
        for node, position, result, found in self._steps:
            weights: Any = np.ravel(partners[node.operands[1 - position]])[found.partners] if _scales(node) else 1
            weights = np.float32(1 / weights if node.name == "div" else weights)
            part = found.matrix(circuit, result, node.operands[position], weights) @ matrices[node.operands[position]]
            matrices[result] = matrices[result] + part if result in matrices else part
        self._last = matrix = matrices[circuit.outputs[0]]
        return matrix

    def refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"Site {self._site!r} is mixed into the words, but tz.MCMC {reason}. Write the mixture as a sum of "
            "non-negative parts, or use tz.NUTS if the corpus is small."
        )


def _scales(node: Node) -> bool:
    return node.name not in (*LINEAR, "sub")
