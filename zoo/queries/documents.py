"""Documents that are alike, that match a text, or that stand out."""

import numpy as np
import scipy  # its slow submodules load when first used
import scipy.sparse as sp

from .blas import one_thread

_CELLS = 2_000_000  # of a block of documents by words
_TINY = 1e-30


def hellinger(rows: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.sqrt(((np.sqrt(rows) - np.sqrt(other)) ** 2).sum(-1) / 2)


@one_thread()
def match_scores(
    doc_topic: np.ndarray, topic_word: np.ndarray, counts: sp.csr_matrix, lengths: np.ndarray, query: np.ndarray
) -> np.ndarray:
    """Per token of a query, the log of its probability under each document over that under the whole corpus.

    A document is its own words plus an average document's length of words from its topics. `topic_word` and `counts`
    have the query's words only.
    """
    padding, share = lengths.mean(), (query / query.sum()).astype(np.float32)
    topics, scores = np.maximum(padding * topic_word, _TINY).astype(np.float32), np.empty(len(lengths))
    for start in range(0, len(lengths), step := max(_CELLS // len(query), 1)):
        rows = slice(start, start + step)
        block = doc_topic[rows].astype(np.float32) @ topics
        block += counts[rows].toarray()
        scores[rows] = np.log(block, out=block) @ share
    usual = np.log(lengths @ doc_topic @ topics / lengths.sum() / padding) @ share
    return scores - np.log(lengths + padding) - usual


@one_thread()
def standard_scores(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Means over tokens, each against the centre and spread among documents of its length: short ones vary more."""
    design = np.column_stack([np.ones(len(lengths)), 1 / lengths])
    gaps = values - design @ np.linalg.lstsq(design, values)[0]
    return gaps / np.sqrt(np.maximum(design @ scipy.optimize.nnls(design, gaps**2)[0], 1e-12))


def unexpected_words(counts: sp.csr_matrix, probabilities: np.ndarray, number: int) -> np.ndarray:
    """The words of one document that add most to its deviance."""
    expected = np.maximum(counts.sum() * probabilities[counts.indices], _TINY)
    return counts.indices[np.argsort(-counts.data * np.log(counts.data / expected), kind="stable")[:number]]


def group_oddness(doc_topic: np.ndarray, members: sp.csr_matrix) -> np.ndarray:
    """How far, in squared Hellinger distance, each group's documents depart from the usual in the same direction.

    Only products of two different documents count, so chance adds nothing on average, and a group of one scores 0.
    """
    roots, sizes = np.sqrt(doc_topic / 2), members.getnnz(1)
    gaps = roots - roots[np.unique(members.indices)].mean(0)
    products = ((members @ gaps) ** 2).sum(1) - members @ (gaps**2).sum(1)
    return np.where(sizes > 1, products, 0) / (sizes + 1) ** 2  # as if each group had one usual document more


def departures(doc_topic: np.ndarray, members: sp.csr_matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each document in a group with others: the group, the document, its distance from them, and their number."""
    sizes, (groups, docs), roots = members.getnnz(1), members.nonzero(), np.sqrt(doc_topic / 2)
    groups, docs = groups[sizes[groups] > 1], docs[sizes[groups] > 1]
    others = sizes[groups] - 1
    centres = ((members @ roots)[groups] - roots[docs]) / others[:, None]
    return groups, docs, np.linalg.norm(roots[docs] - centres, axis=1), others
