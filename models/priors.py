"""Priors that models share. A concentration is always per coordinate, never a sum."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from .corpus import Corpus
from .formulas import Design
from .likelihood import ShapeError

Concentration = str | float | Any  # "symmetric" or "asymmetric" to learn it, or its value

# Where learning starts, and how far the data may take it: two standard deviations are a factor of 20.
_TYPICAL_ALPHA, _TYPICAL_ETA, _LOG_SPREAD = 0.1, 0.05, 1.5


class Restricted(dist.Dirichlet):
    """A Dirichlet of which only the `allowed` coordinates are used, renormalised: they are Dirichlet among themselves.

    An engine that can give the others no mass in the first place says so by setting `exact`.
    """

    allowed: np.ndarray
    exact = False


def topic_word(
    corpus: Corpus, num_topics: int, eta: Concentration = "symmetric", boost: Any = None, names: Sequence[str] = ()
) -> Array:
    """Each topic's distribution over words, from a Dirichlet(`eta` + `boost`). `names` are the first topics'."""
    concentration = _concentration("eta", eta, _TYPICAL_ETA, "word", (num_topics, corpus.num_words))
    labels = {
        "event_dims": ["word"],
        "coords": {"topic": [*names, *[None] * (num_topics - len(names))]} if names else {},
    }
    with numpyro.plate("topic", num_topics):
        return numpyro.sample(
            "topic_word", dist.Dirichlet(concentration if boost is None else concentration + boost), infer=labels
        )


def doc_topic(corpus: Corpus, num_topics: int, alpha: Concentration = "asymmetric", allowed: Any = None) -> Array:
    """Each document's topic proportions, from a Dirichlet(`alpha`) over the topics that a (doc, topic) mask allows."""
    shape = corpus.num_docs, num_topics
    concentration = _concentration("alpha", alpha, _TYPICAL_ALPHA, "topic", shape)
    prior = dist.Dirichlet(concentration) if allowed is None else Restricted(jnp.broadcast_to(concentration, shape))
    if allowed is not None:
        prior.allowed = allowed = np.asarray(allowed, bool)
        if allowed.shape != shape or not allowed.any(1).all():
            raise ValueError(f"`allowed` must have shape {shape}, not {allowed.shape}, and a true value in every row.")
    with numpyro.plate("doc", corpus.num_docs):
        shares = numpyro.sample("doc_topic", prior, infer={"event_dims": ["topic"]})
    return shares if allowed is None or prior.exact else shares * allowed / (shares * allowed).sum(1, keepdims=True)


def topic_shares(name: str, plate: str, labels: Sequence[Any], num_topics: int, alpha: Concentration = 0.1) -> Array:
    """Topic proportions for something other than documents, such as authors."""
    concentration = _concentration("alpha", alpha, _TYPICAL_ALPHA, "topic", (len(labels), num_topics))
    with numpyro.plate(plate, len(labels)):
        return numpyro.sample(
            name, dist.Dirichlet(concentration), infer={"event_dims": ["topic"], "coords": {plate: labels}}
        )


def log_linear(
    corpus: Corpus, num_topics: int, formula: str, scale: float | None = None, random: str | None = None
) -> Array:
    """A (doc, topic) concentration, `alpha * exp(effects)`."""
    alpha = _concentration("alpha", "asymmetric", _TYPICAL_ALPHA, "topic", (corpus.num_docs, num_topics))
    # The bounds keep an outlying covariate within float32.
    return jnp.exp(jnp.clip(effects(corpus, num_topics, formula, scale, random, jnp.log(alpha)), -20, 12))


def effects(
    corpus: Corpus,
    num_topics: int,
    formula: str,
    scale: float | None = None,
    random: str | None = None,
    base: Any = 0.0,
) -> Array:
    """(doc, topic): `base + centred covariates @ weights`, plus an effect for each value of the column `random`.

    `weights` are per unit of each covariate. `scale` is their prior standard deviation on standardised
    covariates; by default each term of the formula learns its own, so a useless one shrinks away.
    """
    design, rows = corpus.design_info(formula), [jnp.broadcast_to(base, num_topics)]
    columns = [column for column, term in enumerate(design.terms) if term != "1"]
    if columns:
        rows.append(_weights(design, columns, num_topics, scale))
    fixed = np.column_stack([np.ones(corpus.num_docs, np.float32), design.matrix[:, columns]]) @ jnp.vstack(rows)
    return fixed if random is None else fixed + _random_effects(corpus, num_topics, random)


def _weights(design: Design, columns: list[int], num_topics: int, scale: float | None) -> Array:
    """Per unit of the standardised columns."""
    terms, term_of = np.unique(np.array(design.terms)[columns], return_inverse=True)
    if scale is None:
        labels = {"event_dims": ["term"], "coords": {"term": terms.tolist()}}
        spread = numpyro.sample("weight_scale", dist.HalfNormal(np.ones(len(terms))).to_event(1), infer=labels)[term_of]
    else:
        spread = positive("scale", scale)
    unit = design.scale[columns, None]
    prior = dist.Normal(0, jnp.reshape(spread, (-1, 1)) / unit).expand([len(columns), num_topics]).to_event(2)
    labels = {"event_dims": ["covariate", "topic"], "coords": {"covariate": [design.names[i] for i in columns]}}
    return numpyro.sample("weights", prior, infer=labels) * unit


def _random_effects(corpus: Corpus, num_topics: int, column: str) -> Array:
    """Partly pooled: a value with few documents stays near zero, and one unseen in training is zero."""
    members, spread = corpus.members(column), numpyro.sample("group_scale", dist.HalfNormal(1.0))
    labels = {"event_dims": ["group", "topic"], "coords": {"group": members.labels[: members.num_known]}}
    own = numpyro.sample(
        "group_effects", dist.Normal(0, spread).expand([members.num_known, num_topics]).to_event(2), infer=labels
    )
    return members.average(jnp.pad(own, [(0, len(members.labels) - members.num_known), (0, 0)]))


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
        value = positive(name, value)
    if jnp.shape(value) not in [(), shape[1:], shape, (shape[0], 1), (1, shape[1])]:
        raise ShapeError(f"{name} has shape {jnp.shape(value)}. Give one number, or shape {shape[1:]} or {shape}.")
    return jnp.broadcast_to(value, (*jnp.shape(value)[:-1], shape[1]))


def positive(name: str, value: Any) -> np.ndarray:
    values = np.asarray(value, float)
    if not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(f"{name} must be positive and finite, but it holds {values.min()}.")
    return values
