"""Links between documents as data, explained by their topics."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from .corpus import Corpus
from .graphs import Graph


def observe_links(corpus: Corpus, shares: Array, graph: Graph, non_links: int = 4) -> None:
    """A logistic regression of whether two documents are linked on the roots of the products of their shares.

    It observes the training documents' links, and about `non_links` random other pairs for each.
    """
    pairs, linked = corpus.remembered(("pairs", graph, non_links), lambda: _pairs(corpus, graph, non_links))
    base = numpyro.sample(f"{graph}_base", dist.Normal(-np.log(non_links), 2))
    mean = numpyro.sample(f"{graph}_mean_weight", dist.Normal(0, 10))
    with numpyro.plate("topic", shares.shape[1]):
        weights = numpyro.sample(f"{graph}_weights", dist.Normal(mean, 1))
    roots = jnp.sqrt(shares + 0.01) - 0.1
    with numpyro.plate(f"{graph}_pair", len(pairs)):
        response = dist.Bernoulli(logits=base + (roots[pairs[:, 0]] * roots[pairs[:, 1]]) @ weights)
        numpyro.sample(f"{graph}_linked", response, obs=linked)


def _pairs(corpus: Corpus, graph: Graph, non_links: int) -> tuple[np.ndarray, np.ndarray]:
    edges, size = corpus.edges(graph), corpus.num_trained
    edges = edges[edges[:, 1] < size]
    if not len(edges) or non_links < 1:
        raise ValueError(
            f"Graph {str(graph)!r} has {len(edges)} links, and non_links is {non_links}. Both must be 1 or more."
        )
    others = np.unique(np.sort(np.random.default_rng(0).integers(size, size=(non_links * len(edges), 2))), axis=0)
    others = others[(others[:, 0] != others[:, 1]) & ~np.isin(others @ [size, 1], edges @ np.array([size, 1]))]
    return np.vstack([edges, others]).astype(np.int32), np.repeat(np.array([1, 0], np.int32), [len(edges), len(others)])
