"""The race's one scorer. It follows the yardstick's protocol in Numba, and shares no code with any library."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
import pandas as pd
from cases import Case, Split, split
from one_fit import yardstick

ALPHAS = (0.05, 0.1, 0.2, 0.5, 1.0)
ROUNDS = 30
GROUPED_BY = {"dmr": "label", "stm": "rating"}


@numba.njit(parallel=True, fastmath=True, cache=True)
def _infer(starts: Any, words: Any, counts: Any, word_topic: Any, prior: Any) -> Any:
    """Each document's mixture after ROUNDS of EM from a flat start, with its row of `prior` as pseudo-counts."""
    docs, topics = prior.shape
    mixtures = np.full((docs, topics), 1 / topics, np.float32)
    for doc in numba.prange(docs):
        mixture, pull = mixtures[doc], np.empty(topics, np.float32)
        for _ in range(ROUNDS):
            pull[:] = 0
            for cell in range(starts[doc], starts[doc + 1]):
                row, chance = word_topic[words[cell]], np.float32(0)
                for topic in range(topics):
                    chance += mixture[topic] * row[topic]
                weight = np.float32(counts[cell]) / chance
                for topic in range(topics):
                    pull[topic] += weight * row[topic]
            for topic in range(topics):
                mixture[topic] = mixture[topic] * pull[topic] + prior[doc, topic]
            mixture /= mixture.sum()
    return mixtures


@numba.njit(fastmath=True, cache=True)
def _log_likelihood(starts: Any, words: Any, counts: Any, word_topic: Any, mixtures: Any) -> float:
    total = 0.0
    for doc in range(len(mixtures)):
        for cell in range(starts[doc], starts[doc + 1]):
            chance = 0.0
            for topic in range(mixtures.shape[1]):
                chance += mixtures[doc, topic] * word_topic[words[cell], topic]
            total += counts[cell] * np.log(chance)
    return total


def _cells(counts: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return counts.indptr.astype(np.int64), counts.indices.astype(np.int32), counts.data.astype(np.float32)


def _shares(rows: np.ndarray) -> np.ndarray:
    floored = rows.astype(np.float64) + 1e-12
    return (floored / floored.sum(1, keepdims=True)).astype(np.float32, order="C")


def score(case: Case, data: Split, arrays: Mapping[str, np.ndarray]) -> float:
    """Held-out R² for sLDA; otherwise held-out perplexity, at the best of several sets of mixtures.

    For LDA the scorer infers the mixtures, at each of ALPHAS. A variant brings its own. Those of a sampler are noisy,
    so the scorer also infers them afresh, around the library's mean mixture in the document's group.
    """
    if case.model == "slda":
        return float(1 - np.mean((arrays["ratings"] - data.held) ** 2) / data.held.var())
    word_topic = _shares(arrays["topic_word"]).T.copy()
    candidates, centre = [], np.ones((data.seen.shape[0], case.topics), np.float32)
    if case.model != "lda":
        candidates.append(own := _shares(arrays["doc_topic"]))
        groups = data.column(GROUPED_BY[case.model]).to_numpy() if case.model in GROUPED_BY else np.zeros(len(own))
        centre *= case.topics * pd.DataFrame(own).groupby(groups).transform("mean").to_numpy()
    if case.model != "author_topic":  # whose documents have no mixtures but their authors'
        seen = _cells(data.seen)
        candidates += [_infer(*seen, word_topic, alpha * centre) for alpha in ALPHAS]
    best = max(_log_likelihood(*_cells(data.held), word_topic, mixtures) for mixtures in candidates)
    return float(np.exp(-best / data.held.sum()))


def check_against_yardstick() -> None:
    data = split(case := Case("lda", "cora", 8))
    topic_word = np.random.default_rng(0).dirichlet(np.full(data.train.shape[0], 0.01), case.topics) @ data.train + 0.01
    expected = yardstick.completion_perplexity(topic_word, data.seen, data.held)
    np.testing.assert_allclose(score(case, data, {"topic_word": topic_word}), expected, rtol=1e-5)
