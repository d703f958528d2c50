"""Potentials that models share."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from numpyro.distributions import constraints

from .checks import not_found
from .corpus import Corpus
from .distances import DISTANCES, Distance
from .graphs import Graph, as_list


def smooth(
    corpus: Corpus,
    doc_topic: Array,
    graph: Graph | Sequence[Graph],
    distance: str | Distance = "squared_hellinger",
    strength: float | Sequence[float | None] | None = None,
) -> None:
    """Draw linked documents together: each edge has the potential `exp(-weight * distance / length)`.

    `strength` is `1 / length`, for all graphs or for each. Left out, it is a parameter that the engine tunes.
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
        numpyro.factor(f"{each}_smooth", -scale * jnp.dot(weights, distance(ends[pairs[:, 0]], ends[pairs[:, 1]])))
