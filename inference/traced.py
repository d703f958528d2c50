"""A function traced once: what each output depends on, and compiled functions built on it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from .compilation import Jitted

_SUMS = {"add", "add_any", "cumsum", "reduce_sum", "scatter-add"}
_SELECTIONS = {"dynamic_slice", "dynamic_update_slice", "gather", "scatter", "select_n", "slice", "split"}
_ARRANGEMENTS = {"broadcast_in_dim", "concatenate", "pad", "reshape", "rev", "squeeze", "stack", "tile", "transpose"}
MOVES = _SELECTIONS | _ARRANGEMENTS  # each output element is a copy of an input element
LINEAR = _SUMS | MOVES | {"convert_element_type", "copy"}


class Traced:
    """The function's Python runs once, and the data that it closes over stays out of what XLA must compile."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        closed, self.shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        self._jaxpr, self._arguments = closed.jaxpr, arguments
        self._constants = [jax.device_put(constant) for constant in closed.consts]

    def compile(self, build: Callable[..., Any], once: bool = False) -> Callable[..., Any]:
        """Compile `build(function, *arguments)`. What runs only `once` is not worth optimising."""
        options = {"xla_backend_optimization_level": 0} if once else None
        function = Jitted(lambda fixed, *rest: build(partial(self._call, fixed), *rest), options)
        return partial(function, self._constants)

    def __call__(self, values: dict[str, Any]) -> Any:
        return self._call(self._constants, values)

    def dependence(self) -> Any:
        """The outputs' tree, holding for each the keys of the first argument that reach it."""
        return self._propagate(lambda name: frozenset([name]), frozenset(), lambda _, sets: frozenset().union(*sets))

    def degree(self, *names: str) -> Any:
        """The outputs' tree, holding 0 where these inputs have no effect, 1 where they enter linearly, else more."""
        return self._propagate(lambda key: int(key in names), 0, _degree)

    def _propagate(self, of_input: Callable[[str], Any], constant: Any, rule: Callable[[str, list[Any]], Any]) -> Any:
        outputs = _walk(self._jaxpr, [of_input(name) for name in sorted(self._arguments[0])], constant, rule)
        return jax.tree.unflatten(jax.tree.structure(self.shapes), outputs)

    def _call(self, constants: list[Any], values: dict[str, Any] | None = None) -> Any:
        outputs = jax.core.eval_jaxpr(self._jaxpr, constants, *self._inputs(values))
        return jax.tree.unflatten(jax.tree.structure(self.shapes), outputs)

    def _inputs(self, values: dict[str, Any] | None) -> list[Any]:
        """An input that is left out is NaN, so that no output can depend on it unnoticed."""
        return [
            jnp.asarray(values[name], kind.dtype)
            if values and name in values
            else jnp.full(kind.shape, np.nan if kind.dtype.kind == "f" else 0, kind.dtype)
            for argument in self._arguments
            for name, kind in sorted(argument.items())
        ]


def _walk(jaxpr: Any, inputs: list[Any], constant: Any, rule: Callable[[str, list[Any]], Any]) -> list[Any]:
    known = dict(zip(jaxpr.invars, inputs, strict=True))

    def of(variables: Any) -> list[Any]:
        return [constant if isinstance(each, Literal) else known.get(each, constant) for each in variables]

    for equation in jaxpr.eqns:
        if equation.primitive.name == "jit":
            outputs = _walk(equation.params["jaxpr"].jaxpr, of(equation.invars), constant, rule)
        else:
            outputs = [rule(equation.primitive.name, of(equation.invars))] * len(equation.outvars)
        known.update(zip(equation.outvars, outputs, strict=True))
    return of(jaxpr.outvars)


def _degree(primitive: str, degrees: list[int]) -> int:
    if primitive in ("mul", "dot_general"):
        return sum(degrees)
    if primitive in LINEAR or (primitive in ("div", "sub") and not degrees[1]):
        return max(degrees)
    return 2 if any(degrees) else 0
