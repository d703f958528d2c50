"""How topics look to a reader, apart from how well they predict."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from topiczoo.models.alerts import warn

_EPSILON = 1e-12  # added to a probability, not a count, so that a larger reference changes nothing
_UNUSED, _INCOHERENT, _BACKGROUND, _DUPLICATE = 0.05, -0.1, 0.25, 0.9
_DIVERSITY_WORDS = 25
_BLOCK = 2**20  # integers of 64 bits
MEASURES = ("npmi", "umass")


def leading_words(topic_word: np.ndarray, number: int) -> np.ndarray:
    # Sorting only the words that lead somewhere is ten times faster on a large vocabulary.
    last = np.partition(topic_word, -min(number, topic_word.shape[1]))[:, -min(number, topic_word.shape[1]), None]
    contenders = np.flatnonzero((topic_word >= last).any(0))
    return contenders[np.argsort(-topic_word[:, contenders], axis=1, kind="stable")[:, :number]]


def coherence(leading: np.ndarray, reference: sp.csr_matrix, measure: str) -> np.ndarray:
    """The mean over each topic's pairs of leading words, by the documents of `reference` that hold them."""
    if leading.shape[1] < 2:
        return np.full(len(leading), np.nan)
    joint = _shared_documents(leading, reference) / reference.shape[0]
    first, second = np.triu_indices(leading.shape[1], 1)
    both, one, other = joint[:, first, second] + _EPSILON, joint[:, first, first], joint[:, second, second]
    known = (one > 0) & (other > 0)
    if measure == "umass":
        return np.log(np.where(known, both / np.maximum(one, _EPSILON), _EPSILON)).mean(1)
    pointwise = np.log(both / np.maximum(one * other, _EPSILON**2))
    # Two words that are in every document say nothing of each other.
    return np.where(known, np.where(both < 1, pointwise / -np.log(np.minimum(both, 1 - _EPSILON)), 0), -1).mean(1)


def _shared_documents(leading: np.ndarray, reference: sp.csr_matrix) -> np.ndarray:
    """(topic, word, word), filled in from the diagonal up. A word's documents are a row of bits."""
    used, rows = np.unique(leading, return_inverse=True)
    shared = np.zeros((*leading.shape, leading.shape[1]), np.int64)
    for start in range(0, reference.shape[0], step := 64 * max(_BLOCK // leading.size, 1)):
        docs, words = reference[start : start + step][:, used].nonzero()
        bits = np.zeros((len(used), docs.max(initial=0) // 64 + 1), np.uint64)
        np.add.at(bits.ravel(), words * bits.shape[1] + docs // 64, np.uint64(1) << (docs % 64).astype(np.uint64))
        bits = bits[rows.reshape(leading.shape)]
        for word in range(leading.shape[1]):
            shared[:, word, word:] += np.bitwise_count(bits[:, word, None] & bits[:, word:]).sum(2, np.int64)
    return shared


def warn_of_absent_words(leading: np.ndarray, reference: sp.csr_matrix, vocab: list[str]) -> None:
    absent = [vocab[word] for word in np.setdiff1d(leading, reference.indices)]
    if absent:
        warn(
            f"{len(absent)} top word(s) are not in the reference, so their pairs get the worst score: "
            f"{', '.join(absent[:10])}{', ...' * (len(absent) > 10)}."
        )


def quality_table(topic_word: np.ndarray, sizes: np.ndarray, reference: sp.csr_matrix, top: int) -> pd.DataFrame:
    num_topics, leading = len(topic_word), leading_words(topic_word, top)
    table = pd.DataFrame({"size": sizes, **{measure: coherence(leading, reference, measure) for measure in MEASURES}})
    table["exclusivity"] = (np.take_along_axis(topic_word, leading, 1) / topic_word.sum(0)[leading]).mean(1)
    wider = leading_words(topic_word, max(min(_DIVERSITY_WORDS, topic_word.shape[1] // num_topics), 1))
    table["diversity"] = (1 / np.bincount(wider.ravel())[wider]).mean(1)
    reasons = {
        "unused": sizes < _UNUSED / num_topics,
        "background": (np.abs(topic_word - sizes @ topic_word).sum(1) / 2 < _BACKGROUND) & (num_topics > 1),
        "incoherent": table["npmi"] < _INCOHERENT,
    }
    table["junk"] = np.select(list(reasons.values()), list(reasons), "")
    roots, rank = np.sqrt(topic_word), np.argsort(np.argsort(-sizes, kind="stable"))
    overlap = np.where(rank < rank[:, None], roots @ roots.T, 0)  # with the larger topics
    table["duplicate_of"] = pd.Series(overlap.argmax(1), dtype="Int64").where(overlap.max(1) > _DUPLICATE)
    return table.rename_axis("topic")
