"""Distances between rows of topic proportions. Values and gradients are finite at ties and at zeros."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

Distance = Callable[[Array, Array], Array]

_FLOOR = 1e-10
_ROUNDING = 0.05  # a square root has no gradient at a tie: below this distance it is rounded to a parabola


def squared_hellinger(p: Array, q: Array) -> Array:
    return 0.5 * jnp.sum((jnp.sqrt(p + _FLOOR) - jnp.sqrt(q + _FLOOR)) ** 2, -1)


def hellinger(p: Array, q: Array) -> Array:
    return _root(squared_hellinger(p, q))


def bhattacharyya(p: Array, q: Array) -> Array:
    return -jnp.log(jnp.sum(jnp.sqrt(p + _FLOOR) * jnp.sqrt(q + _FLOOR), -1))


def euclidean(p: Array, q: Array) -> Array:
    return _root(jnp.sum((p - q) ** 2, -1))


def logit_euclidean(p: Array, q: Array) -> Array:
    """Euclidean distance between centred log proportions."""
    gap = jnp.log(p + _FLOOR) - jnp.log(q + _FLOOR)
    return _root(jnp.sum((gap - gap.mean(-1, keepdims=True)) ** 2, -1))


def _root(squared: Array) -> Array:
    return jnp.sqrt(squared + _ROUNDING**2) - _ROUNDING


DISTANCES: dict[str, Distance] = {
    distance.__name__: distance
    for distance in (squared_hellinger, hellinger, bhattacharyya, euclidean, logit_euclidean)
}
