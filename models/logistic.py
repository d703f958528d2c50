"""Priors that are normal before a softmax: on a document's topics, and on a topic's words."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax import Array

from .alerts import warn
from .corpus import Corpus


def logistic_normal(corpus: Corpus, num_topics: int, shift: Any = 0.0) -> Array:
    """Each document's topic proportions: the softmax of correlated normals, whose means are moved by `shift`."""
    with numpyro.plate("topic", num_topics):
        mean = numpyro.sample("topic_mean", dist.Normal(0, 2))
        spread = numpyro.sample("topic_spread", dist.LogNormal(0.8, 0.5))
    root = jnp.ones((1, 1))
    if num_topics > 1:
        root = numpyro.sample(
            "correlation_root", dist.LKJCholesky(num_topics), infer={"event_dims": ["topic", "factor"]}
        )
    numpyro.deterministic("correlation", root @ root.T)
    with numpyro.plate("doc", corpus.num_docs):
        prior = dist.MultivariateNormal(mean + shift, scale_tril=spread[:, None] * root)
        return jax.nn.softmax(numpyro.sample("doc_logits", prior, infer={"event_dims": ["topic"]}))


def background(corpus: Corpus) -> np.ndarray:
    """The log of each word's smoothed frequency in the training documents."""
    totals = corpus.word_totals + 1.0
    return np.log(totals / totals.sum()).astype(np.float32)


def varying_topics(corpus: Corpus, num_topics: int, basis: np.ndarray) -> Array:
    """(version, topic, word) probabilities. The logits of versions differ by `basis` times independent normals."""

    def normal(name: str, spread: float, **sizes: int) -> Array:
        prior = dist.Normal(0, spread).expand([*sizes.values(), corpus.num_words]).to_event(len(sizes) + 1)
        return numpyro.sample(name, prior, infer={"event_dims": [*sizes, "word"]})

    logits = background(corpus) + normal("word_logits", 2.0, topic=num_topics)
    common = normal("common_shift", 1.0, component=basis.shape[1])[:, None]
    own = normal("topic_shift", 1.0, component=basis.shape[1], topic=num_topics)
    scales = [numpyro.sample(f"{name}_scale", dist.LogNormal(-1.0, 1.0)) for name in ("common_shift", "topic_shift")]
    return jax.nn.softmax(logits + jnp.tensordot(basis, scales[0] * common + scales[1] * own, 1))


def random_walk(periods: pd.Categorical) -> np.ndarray:
    """A basis under which the steps from each version to the next are independent standard normals.

    The cosines keep the posterior nearly independent too, which the steps themselves would not.
    """
    number = len(periods.categories)
    return exchangeable(periods) / (2 * np.sin(np.pi * np.arange(1, number) / (2 * number))).astype(np.float32)


def exchangeable(groups: pd.Categorical) -> np.ndarray:
    """A basis under which the versions are independent standard normals, less their mean."""
    if (number := len(groups.categories)) < 2:
        raise ValueError(f"Topics cannot vary, since every document has {groups.categories[0]!r}. Use another column.")
    angles = np.pi * np.outer(np.arange(number) + 0.5, np.arange(1, number)) / number
    return (np.sqrt(2 / number) * np.cos(angles)).astype(np.float32)


def word_vectors(corpus: Corpus, embeddings: Any, dimensions: int) -> Any:
    """(word, dimension) vectors, of length about 1: learned, or from a matrix, a frame or a mapping from words."""
    if embeddings is None:
        with numpyro.plate("word", corpus.num_words):
            prior = dist.Normal(0, dimensions**-0.5).expand([dimensions]).to_event(1)
            return numpyro.sample("word_vectors", prior, infer={"event_dims": ["dimension"]})
    vectors = corpus.remembered(("embeddings", id(embeddings)), lambda: _in_word_order(embeddings, corpus.vocab))
    known = np.isfinite(vectors).all(1)
    vectors = np.where(known[:, None], vectors - vectors[known].mean(0), 0)
    return (vectors / np.sqrt((vectors[known] ** 2).sum(1).mean())).astype(np.float32)


def _in_word_order(embeddings: Any, vocab: list[str]) -> np.ndarray:
    if isinstance(embeddings, np.ndarray | Array | list):
        if np.ndim(embeddings) != 2 or len(embeddings) != len(vocab):
            raise ValueError(
                f"`embeddings` has shape {np.shape(embeddings)}, and there are {len(vocab)} words. Give a row for "
                "each, or a frame indexed by word, or a dict."
            )
        return np.asarray(embeddings, float)
    if not isinstance(embeddings, pd.DataFrame):
        embeddings = pd.DataFrame.from_dict({word: embeddings[word] for word in vocab if word in embeddings}, "index")
    if (found := len(embeddings.index.intersection(vocab))) < max(len(vocab) / 2, 2):
        raise ValueError(f"Only {found} of {len(vocab)} words have embeddings. Check their case and stemming.")
    if found < len(vocab):
        warn(f"{len(vocab) - found} word(s) have no embedding, and so favour no topic.")
    return embeddings.reindex(vocab).to_numpy(float)
