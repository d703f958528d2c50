"""How topics look to a reader, apart from how well they predict."""

import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp

_EPSILON = 1e-12  # added to a probability, not a count, so that a larger reference changes nothing
_UNUSED, _INCOHERENT, _BACKGROUND, _DUPLICATE = 0.05, -0.1, 0.25, 0.9
_DIVERSITY_WORDS = 25
MEASURES = ("npmi", "umass")


def leading_words(topic_word: np.ndarray, number: int) -> np.ndarray:
    # Sorting only the words that lead somewhere is ten times faster on a large vocabulary.
    last = np.partition(topic_word, -min(number, topic_word.shape[1]))[:, -min(number, topic_word.shape[1]), None]
    contenders = np.flatnonzero((topic_word >= last).any(0))
    return contenders[np.argsort(-topic_word[:, contenders], axis=1, kind="stable")[:, :number]]


def coherence(leading: np.ndarray, reference: sp.csr_matrix, measure: str) -> np.ndarray:
    """The mean over each topic's pairs of leading words, by the documents of `reference` that hold them."""
    used, columns = np.unique(leading, return_inverse=True)
    present = (reference[:, used] > 0).astype(np.float32).tocsc()
    (first, second), scores = np.triu_indices(leading.shape[1], 1), []
    for words in columns.reshape(leading.shape):
        joint = (present[:, words].T @ present[:, words]).toarray().astype(float) / reference.shape[0]
        both, alone = joint[first, second] + _EPSILON, np.diag(joint)
        known = (alone[first] > 0) & (alone[second] > 0)
        if measure == "umass":
            pairs = np.log(np.where(known, both / np.maximum(alone[first], _EPSILON), _EPSILON))
        else:
            pointwise = np.log(both / np.maximum(alone[first] * alone[second], _EPSILON**2))
            # Two words that are in every document say nothing of each other.
            pairs = np.where(known, np.where(both < 1, pointwise / -np.log(np.minimum(both, 1 - _EPSILON)), 0), -1)
        scores.append(pairs.mean() if len(pairs) else np.nan)
    return np.array(scores)


def warn_of_absent_words(leading: np.ndarray, reference: sp.csr_matrix, vocab: list[str]) -> None:
    absent = [vocab[word] for word in np.setdiff1d(leading, reference.indices)]
    if absent:
        warnings.warn(
            f"{len(absent)} top word(s) are not in the reference, so their pairs get the worst score: "
            f"{', '.join(absent[:10])}{', ...' * (len(absent) > 10)}.",
            stacklevel=3,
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
