"""Potentials that models share."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from jax import Array
from numpyro.distributions import constraints

from .checks import not_found
from .corpus import Corpus
from .distances import DISTANCES, Distance
from .graphs import Graph, as_list
from .priors import positive


def smooth(
    corpus: Corpus,
    doc_topic: Array,
    graph: Graph | Sequence[Graph],
    distance: str | Distance = "squared_hellinger",
    strength: float | Sequence[float | None] | None = None,
    shape: float | None = None,
) -> None:
    """Draw linked documents together: each edge has the potential `exp(-weight * distance / length)`.

    `strength` is `1 / length`, for all graphs or for each. Left out, it is a parameter that the engine tunes.
    With `shape`, each edge has a strength of its own, from a gamma with that shape and `strength` as its mean.
    """
    if isinstance(distance, str):
        key = distance.lower().replace("-", "_").replace(" ", "_")
        if key not in DISTANCES:
            raise not_found("distance", distance, DISTANCES)
        distance = DISTANCES[key]
    graphs = as_list(graph)
    strengths = list(strength) if isinstance(strength, Sequence) else [strength] * len(graphs)
    if len(strengths) != len(graphs):
        raise ValueError(f"There are {len(graphs)} graphs and {len(strengths)} strengths. Give one, or one for each.")
    for each, scale in zip(graphs, strengths, strict=True):
        pairs, weights = corpus.edges(each), corpus.edge_weights(each)
        if not len(pairs):
            raise ValueError(f"Graph {str(each)!r} links no two documents of this corpus. Check it, or leave it out.")
        if scale is None:
            typical = weights[pairs[:, 1] < corpus.num_trained].mean()
            scale = numpyro.param(f"{each}_strength", 1 / typical, constraint=constraints.positive)
        elif not isinstance(scale, Array):
            if not 0 <= scale < np.inf:
                raise ValueError(f"strength must be finite and not negative, but it is {scale}.")
            if scale == 0:
                continue
        ends = jnp.asarray(doc_topic)
        gaps = weights * distance(ends[pairs[:, 0]], ends[pairs[:, 1]])
        if shape is None:
            numpyro.factor(f"{each}_smooth", -scale * gaps.sum())
        else:
            # The edges' strengths are integrated out, so that only their mean meets the missing normaliser.
            numpyro.factor(f"{each}_smooth", -positive("shape", shape) * jnp.log1p(scale * gaps / shape).sum())
            numpyro.deterministic(f"{each}_length", 1 / scale + gaps / shape)


def agree(corpus: Corpus, doc_topic: Array, topic_word: Array, graph: Graph, strength: float = 1.0) -> None:
    """Pair tokens of one word in linked documents, and weigh each pair by `exp(strength)` if it shares a topic.

    No token is in two pairs, so the assignments sum out exactly.
    """
    if not 0 <= strength <= 20:
        raise ValueError(f"strength must lie between 0 and 20, but it is {strength}.")
    first, second, words = corpus.remembered(("tokens", graph), lambda: paired_tokens(corpus, graph))
    shares, of_word = jnp.asarray(doc_topic), jnp.asarray(topic_word).T[words]
    one, other = shares[first] * of_word, shares[second] * of_word
    one, other = (each / (each.sum(1, keepdims=True) + 1e-15) for each in (one, other))
    numpyro.factor(f"{graph}_agree", jnp.log1p(np.expm1(strength) * (one * other).sum(1)).sum())


def paired_tokens(corpus: Corpus, graph: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's two documents and its word. A document offers each token to one neighbour that has the word."""
    edges, counts = corpus.edges(graph), corpus.counts
    if not len(edges):
        raise ValueError(f"Graph {str(graph)!r} links no two documents of this corpus. Check it, or leave it out.")
    edge, words = counts[edges[:, 0]].multiply(counts[edges[:, 1]]).nonzero()
    docs, trained = edges[edge], edges[edge, 1] < corpus.num_trained
    offers = pd.DataFrame({"doc": docs.ravel(), "word": words.repeat(2), "trained": trained.repeat(2)})
    taken = offers.groupby(list(offers)).cumcount().to_numpy() < np.ravel(counts[offers["doc"], offers["word"]])
    # A training document is frozen for new ones, and may pair with any number of them.
    kept = taken[1::2] & (taken[::2] | ~trained)
    return docs[kept, 0], docs[kept, 1], words[kept]
