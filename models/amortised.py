"""Parts for models that do not mix topics linearly, and so are fitted by stock SVI, a batch of documents at a time."""

import zlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array

from .corpus import Corpus

WORD_PROBS = "word_probs"  # a deterministic site of this name gives scores and checks their (doc, word) probabilities


def guided_by[Function: Callable[..., Any]](guide: Callable[..., Any]) -> Callable[[Function], Function]:
    """Give a model a guide of its own, which takes the same arguments and has no parameter for any one document."""

    def attach(model: Function) -> Function:
        model.guide = guide  # type: ignore[attr-defined]
        return model

    return attach


def documents(corpus: Corpus, batch_size: int) -> numpyro.plate:
    """The plate "doc", subsampled. Entering it gives the batch's rows."""
    if batch_size < 1:
        raise ValueError(f"batch_size must be 1 or more, not {batch_size}.")
    return numpyro.plate("doc", corpus.num_docs, subsample_size=min(batch_size, corpus.num_docs))


def dense_counts(corpus: Corpus, rows: Array) -> Array:
    """(rows, word) counts, without making the whole corpus dense."""
    counts, first = corpus.counts, jnp.asarray(corpus.counts.indptr)
    cells = first[rows, None] + jnp.arange(np.diff(counts.indptr).max())
    own = jnp.where(cells < first[rows + 1, None], jnp.asarray(counts.data, float)[cells], 0)
    places = jnp.arange(len(rows))[:, None], jnp.asarray(counts.indices)[cells]
    return jnp.zeros((len(rows), corpus.num_words)).at[places].add(own)


def observe_logits(corpus: Corpus, rows: Array, logits: Array) -> None:
    """Observe the words of these rows, whose probabilities are the softmax of the (rows, word) `logits`."""
    log_probs = jax.nn.log_softmax(logits)
    numpyro.deterministic(WORD_PROBS, jnp.exp(log_probs))
    if corpus.observed:
        numpyro.factor("counts", (dense_counts(corpus, rows) * log_probs).sum(1))


def weights(name: str, shape: tuple[int, ...], spread: float) -> Array:
    """A parameter that starts at random."""
    return numpyro.param(name, spread * jax.random.normal(jax.random.key(zlib.crc32(name.encode()) >> 1), shape))


def network(name: str, inputs: int, hidden: int, outputs: int) -> Callable[[Array], Array]:
    """From counts, through one hidden layer. Counts are scaled, so that long and short documents look alike."""
    first, last = weights(f"{name}_in", (inputs, hidden), 0.1), weights(f"{name}_out", (hidden, outputs), 1.0)
    shifts = weights(f"{name}_in_bias", (hidden,), 0.0), weights(f"{name}_out_bias", (outputs,), 0.0)

    def apply(counts: Array) -> Array:
        roots = jnp.sqrt(counts / jnp.maximum(counts.sum(1, keepdims=True), 1))
        return jax.nn.silu(jax.nn.standardize(roots @ first + shifts[0])) @ last / np.sqrt(hidden) + shifts[1]

    return apply
