"""A few numbers that tell one model from another, whatever its code is called."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .program import Program
from .sites import Model
from .surveying import survey

Signature = dict[str, list[float]]


def signature(model: Model) -> Signature:
    """Each site's shape, and what the model computes at one arbitrary point."""
    found = survey(model)
    parts: Signature = {name: list(site.shape) for name, site in found.sites.items()}
    if found.obstacle:
        return parts
    program = Program(model, found, {name for name, site in found.sites.items() if site.countable})

    def evaluate(run: Any) -> dict[str, Any]:
        outputs = run({name: _point(program, name) for name in program.input_types})
        inputs = {f"the {side} of observe_words": value for side, value in outputs.inputs.items()}
        return jax.tree.map(_moments, outputs.terms | outputs.concentrations | inputs)

    for name, moments in program.compile(evaluate, once=True)().items():
        parts[name] = parts.get(name, []) + moments.tolist()
    return parts


def difference(one: Signature, other: Signature) -> str | None:
    """The first site at which two models differ."""
    for name in one | other:
        first, second = one.get(name), other.get(name)
        if first is None or second is None or len(first) != len(second):
            return name
        if not np.allclose(first, second, rtol=1e-3, atol=1e-6):
            return name
    return None


def _pattern(shape: tuple[int, ...]) -> Any:
    return 1 + (jnp.arange(np.prod(shape, dtype=int)) % 7).reshape(shape) / 7


def _point(program: Program, name: str) -> Any:
    pattern, site = _pattern(program.input_types[name].shape), program.sites.get(name)
    if site is None or site.countable:
        return pattern / pattern.sum(-1, keepdims=True)
    return jnp.full(site.shape, site.choices[-1] if site.choices else 0) if site.discrete else pattern - 1.3


def _moments(values: Any) -> Any:
    sizes = jnp.log1p(jnp.abs(jnp.nan_to_num(values, posinf=0, neginf=0)))
    return jnp.stack([sizes.sum() / max(sizes.size, 1), (sizes * _pattern(sizes.shape)).max(initial=0)])
