"""Priors that models share. A concentration is always per coordinate, never a sum."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from .corpus import Corpus

Concentration = str | float | Any  # "symmetric" or "asymmetric" to learn it, or its value

# Where learning starts, and how far the data may take it: two standard deviations are a factor of 20.
_TYPICAL_ALPHA, _TYPICAL_ETA, _LOG_SPREAD = 0.1, 0.05, 1.5


def topic_word(corpus: Corpus, num_topics: int, eta: Concentration = "symmetric") -> Array:
    """Each topic's distribution over words, from a Dirichlet whose concentration is `eta`."""
    concentration = _concentration("eta", eta, _TYPICAL_ETA, "word", (num_topics, corpus.num_words))
    with numpyro.plate("topic", num_topics):
        return numpyro.sample("topic_word", dist.Dirichlet(concentration), infer={"event_dims": ["word"]})


def doc_topic(corpus: Corpus, num_topics: int, alpha: Concentration = "asymmetric") -> Array:
    """Each document's topic proportions, from a Dirichlet whose concentration is `alpha`."""
    concentration = _concentration("alpha", alpha, _TYPICAL_ALPHA, "topic", (corpus.num_docs, num_topics))
    with numpyro.plate("doc", corpus.num_docs):
        return numpyro.sample("doc_topic", dist.Dirichlet(concentration), infer={"event_dims": ["topic"]})


def log_linear(corpus: Corpus, num_topics: int, formula: str, scale: float | None = None) -> Array:
    """A (doc, topic) concentration, `alpha * exp(centred covariates @ weights)`.

    `weights` are per unit of each covariate. `scale` is their prior standard deviation on standardised
    covariates; by default each term of the formula learns its own, so a useless one shrinks away.
    """
    design = corpus.design_info(formula)
    columns = [column for column, term in enumerate(design.terms) if term != "1"]
    alpha = _concentration("alpha", "asymmetric", _TYPICAL_ALPHA, "topic", (corpus.num_docs, num_topics))
    if not columns:
        return jnp.broadcast_to(alpha, (corpus.num_docs, num_topics))
    terms, term_of = np.unique(np.array(design.terms)[columns], return_inverse=True)
    if scale is None:
        labels = {"event_dims": ["term"], "coords": {"term": terms.tolist()}}
        spread = numpyro.sample("weight_scale", dist.HalfNormal(np.ones(len(terms))).to_event(1), infer=labels)[term_of]
    else:
        spread = _positive("scale", scale)
    unit = design.scale[columns, None]
    prior = dist.Normal(0, jnp.reshape(spread, (-1, 1)) / unit).expand([len(columns), num_topics]).to_event(2)
    labels = {"event_dims": ["covariate", "topic"], "coords": {"covariate": [design.names[i] for i in columns]}}
    weights = numpyro.sample("weights", prior, infer=labels)
    covariates = np.column_stack([np.ones(corpus.num_docs, np.float32), design.matrix[:, columns]])
    # The bounds keep an outlying covariate within float32.
    return jnp.exp(jnp.clip(covariates @ jnp.vstack([jnp.log(alpha), weights * unit]), -20, 12))


def free_simplex(name: str, plate: str, shape: tuple[int, int]) -> Array:
    """Rows that sum to 1 and have no prior: parameters, for maximum likelihood."""
    # Equal rows would be a saddle point for stock SVI.
    start = jax.nn.softmax(0.1 * jax.random.normal(jax.random.key(0), shape))
    with numpyro.plate(plate, shape[0]):
        return numpyro.param(name, start, constraint=dist.constraints.simplex, event_dim=1)


def _concentration(name: str, value: Concentration, typical: float, axis: str, shape: tuple[int, int]) -> Array:
    if isinstance(value, str):
        prior = dist.LogNormal(np.log(typical), _LOG_SPREAD)
        if value == "asymmetric":
            return numpyro.sample(name, prior.expand(shape[1:]).to_event(1), infer={"event_dims": [axis]})
        if value != "symmetric":
            raise ValueError(f"{name} must be 'symmetric', 'asymmetric' or a positive number, not {value!r}.")
        value = numpyro.sample(name, prior)
    elif not isinstance(value, Array):
        value = _positive(name, value)
    if jnp.shape(value) not in [(), shape[1:], shape, (shape[0], 1), (1, shape[1])]:
        raise ValueError(f"{name} has shape {jnp.shape(value)}. Give one number, or shape {shape[1:]} or {shape}.")
    return jnp.broadcast_to(value, (*jnp.shape(value)[:-1], shape[1]))


def _positive(name: str, value: Any) -> np.ndarray:
    values = np.asarray(value, float)
    if not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(f"{name} must be positive and finite, but it holds {values.min()}.")
    return values
