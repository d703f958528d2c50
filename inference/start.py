"""Expected counts to start from: (docs, topics) and (words, topics)."""

import numpy as np
import scipy.sparse as sp

from .kernels.products import Multiplier

_MAX_CELLS, _MAX_DIMENSIONS, _POWER_STEPS, _KMEANS_STEPS = 1_500_000, 200, 4, 10
_LEAST_LEAN = 0.3  # a prior that favours no topic by this share treats them all alike
_OWN_SHARE = 0.8  # of a document's tokens that start in its cluster's topic


def random_counts(counts: sp.csr_matrix, num_topics: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    def spread(totals: np.ndarray) -> np.ndarray:
        return _scaled_to(rng.standard_exponential((totals.size, num_topics), np.float32), totals)

    return spread(counts.sum(1)), spread(counts.sum(0))


def clustered_counts(
    counts: sp.csr_matrix, num_topics: int, rng: np.random.Generator, background: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Clusters of documents in the leading singular subspace seed the topics.

    With `background`, one topic in twenty starts instead with a share of every document. It takes up the words that are
    common everywhere, which otherwise lead many topics.
    """
    whole, lengths = Multiplier(counts), np.asarray(counts.sum(1), np.float32)
    shared = round(num_topics / 20.5) if background else 0
    labels = _cluster(_embed(counts, whole, num_topics, rng), lengths.ravel() > 0, num_topics - shared, rng)
    mixture = np.full((len(labels), num_topics), (1 - _OWN_SHARE) / num_topics, np.float32)
    mixture[np.arange(len(labels)), labels] += _OWN_SHARE
    mixture *= rng.uniform(0.98, 1.02, mixture.shape)  # topics without a cluster would stay identical
    if shared:
        mixture[:, -shared:] += rng.dirichlet(np.full(shared, 3.0), len(labels))
    mixture /= mixture.sum(1, keepdims=True)
    return mixture * lengths, whole.transposed_times(mixture).copy()


def clustered_branches(whole: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
    """(doc, branch, topic) counts, in which topics that occur together share a branch. Equal ones would stay equal."""
    roots = _unit(np.sqrt(whole))
    profiles = _unit((roots - roots.mean(0)).T)
    similarities = np.maximum(profiles @ profiles.T, 0)
    labels = _cluster(_unit(similarities @ similarities), np.ones(len(profiles), bool), number, rng)
    return whole[:, None] * (labels == np.arange(number)[:, None])


def following_priors(
    counts: sp.csr_matrix, start: tuple[np.ndarray, np.ndarray], doc_prior: np.ndarray, word_prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where the priors tell topics apart, as labels and seed words do, number and bend the start to suit them.

    The priors have topics last, and one row where they are shared. No later step can exchange two topics.
    """
    doc_lean, word_lean = (prior / prior.mean(1, keepdims=True) for prior in (doc_prior, word_prior))
    if max(np.abs(doc_lean - 1).max(), np.abs(word_lean - 1).max()) < _LEAST_LEAN:
        return start
    from scipy.optimize import linear_sum_assignment  # slow to import

    # The log density of each starting topic under each topic's priors.
    fit = np.zeros((doc_prior.shape[1],) * 2)
    for rows, prior, axis in zip(start, (doc_prior, word_prior), (1, 0), strict=True):
        logs = np.log((rows + 0.01) / (rows + 0.01).sum(axis, keepdims=True))
        fit += prior.T @ logs if len(prior) > 1 else np.outer(prior[0], logs.sum(0))
    mixture = start[0][:, linear_sum_assignment(fit, maximize=True)[1]]
    if len(doc_lean) > 1:
        mixture = mixture * doc_lean
    if len(word_lean) > 1:
        favoured = counts @ np.maximum(word_lean - 1, 0)
        mixture = mixture * (1 + favoured / np.maximum(favoured.mean(0), 1e-9) * (word_lean.max(0) > 1 + _LEAST_LEAN))
    doc_counts = _scaled_to(mixture, counts.sum(1))
    return doc_counts, _scaled_to(counts.T @ _scaled_to(mixture, np.ones(len(mixture))) * word_lean, counts.sum(0))


def _scaled_to(weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
    scale = np.asarray(totals).reshape(-1, 1) / np.maximum(weights.sum(1, keepdims=True), 1e-30)
    return np.ascontiguousarray(weights * scale, np.float32)


def _embed(counts: sp.csr_matrix, whole: Multiplier, num_topics: int, rng: np.random.Generator) -> np.ndarray:
    """Unit vectors for the documents, by correspondence analysis with a randomised SVD."""
    by_doc, by_word = (
        np.maximum(np.asarray(counts.sum(axis), np.float32).reshape(-1, 1), 1) ** -0.5 for axis in (1, 0)
    )
    rows = np.flatnonzero(rng.random(counts.shape[0]) < max(_MAX_CELLS / counts.nnz, 40 * num_topics / len(by_doc)))
    sample, rank = Multiplier(counts[rows]), min(num_topics + 1, _MAX_DIMENSIONS)
    basis = rng.standard_normal((counts.shape[1], rank + 9), np.float32)
    for _ in range(_POWER_STEPS):
        basis = by_word * sample.transposed_times(by_doc[rows] ** 2 * sample.times(by_word * basis))
        sizes, axes = np.linalg.eigh((basis.T @ basis).astype(float))
        kept = sizes > 1e-6 * sizes[-1]
        basis = basis @ (axes[:, kept] / np.sqrt(sizes[kept])).astype(np.float32)
    points = by_doc * whole.times(by_word * basis)
    return _unit(points @ np.linalg.eigh(points.T @ points)[1][:, -rank:])


def _cluster(points: np.ndarray, usable: np.ndarray, num_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Spherical k-means, from a greedy k-means++ start, on a sample of the points."""
    sample = points[rng.permutation(np.flatnonzero(usable))[: max(10_000, 20 * num_clusters)]]
    chosen, gaps = [0], np.maximum(1 - sample @ sample[0], 1e-9)
    for _ in range(num_clusters - 1):
        candidates = rng.choice(len(sample), 6, p=gaps / gaps.sum())
        new_gaps = np.clip(1 - sample[candidates] @ sample.T, 1e-9, gaps)
        best = new_gaps.sum(1).argmin()
        chosen, gaps = [*chosen, candidates[best]], new_gaps[best]
    centres = sample[chosen]
    for _ in range(_KMEANS_STEPS):
        labels = (sample @ centres.T).argmax(1)
        members = sp.csc_matrix(
            (np.ones(len(sample), np.float32), labels, range(len(sample) + 1)), (len(centres), len(sample))
        )
        centres = _unit(members @ sample)
    return (points @ centres.T).argmax(1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
