"""Sparse priors in unconstrained space. Single precision rounds their values to 0 or 1, and would cut off the tails."""

from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.nn import log_sigmoid
from jax.scipy.special import betaln, gammaln


def log_density(distribution: Any, raw: Array) -> Array | None:
    """With the Jacobian of NumPyro's own transform. None for a distribution that needs no such care."""
    if type(distribution) is dist.Beta:
        ones, zeros = distribution.concentration1, distribution.concentration0
        return ones * log_sigmoid(raw) + zeros * log_sigmoid(-raw) - betaln(ones, zeros)
    if type(distribution) is dist.Gamma:
        shape, rate = distribution.concentration, distribution.rate
        return shape * (raw + jnp.log(rate)) - rate * jnp.exp(raw) - gammaln(shape)
    if type(distribution) is dist.Dirichlet:
        alpha = distribution.concentration
        return (alpha * log_simplex(raw) - gammaln(alpha)).sum(-1) + gammaln(alpha.sum(-1))
    return None


def log_simplex(raw: Array) -> Array:
    """The log of NumPyro's stick-breaking transform."""
    breaks, edges = raw - jnp.log(jnp.arange(raw.shape[-1], 0, -1)), [(0, 0)] * (raw.ndim - 1)
    return jnp.pad(log_sigmoid(breaks), [*edges, (0, 1)]) + jnp.pad(log_sigmoid(-breaks).cumsum(-1), [*edges, (1, 0)])
