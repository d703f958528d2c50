"""Topics and their words."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..evaluation.quality import leading_words
from ..queries import topic_map
from ..queries.words import token_topics, word_scores
from . import limits
from .documents import largest_shares

if TYPE_CHECKING:
    from ..result import Fit

_WEIGHTS = np.linspace(0, 1, 11)
_WORDS, _RELATED, _LEAST_CORRELATION, _TOPICS_OF_WORD = 20, 3, 0.05, 4


def rankings(topic_word: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """(topic, weight, rank): the most relevant words at each position of the slider."""
    number = min(_WORDS, int(np.count_nonzero(totals)))
    scores = (word_scores(topic_word, totals, "relevance", float(weight)) for weight in _WEIGHTS)
    return np.stack([leading_words(each, number) for each in scores], 1)


def word_topics(fit: Fit, words: np.ndarray) -> np.ndarray:
    """(word, topic): how the uses of each word divide among the topics."""
    return token_topics(fit.topic_word.to_numpy()[:, words].T, fit.topic_sizes.to_numpy())


def vocabulary(fit: Fit, words: np.ndarray, totals: np.ndarray) -> dict[str, Any]:
    return {
        "spellings": [limits.label(fit.corpus.vocab[word]) for word in words],
        "counts": totals[words].tolist(),
        "topics": largest_shares(word_topics(fit, words), _TOPICS_OF_WORD),
    }


def topics(
    fit: Fit, ranked: np.ndarray, words: np.ndarray, totals: np.ndarray, quality: pd.DataFrame
) -> list[dict[str, Any]]:
    """`words` are those that the file holds, in order."""
    places, correlations, records = topic_map(fit.topic_word), fit.topic_correlations(), []
    listed = np.unique(ranked)
    divided = word_topics(fit, listed) * totals[listed, None]
    for topic, (name, share) in enumerate(zip(fit.topic_names, fit.topic_sizes, strict=True)):
        own, others = np.unique(ranked[topic]), correlations[topic].drop(topic).nlargest(_RELATED)
        uses = divided[listed.searchsorted(own), topic].round(1)
        junk, original = quality.loc[topic, ["junk", "duplicate_of"]]
        record = {
            "name": limits.label(name),
            "share": round(share, 5),
            "place": places[topic].round(3).tolist(),
            "rankings": words.searchsorted(ranked[topic]).tolist(),
            "counts": dict(zip(words.searchsorted(own).tolist(), uses.tolist(), strict=True)),
            "related": list(others[others >= _LEAST_CORRELATION].round(2).items()),
            "warning": junk or (None if pd.isna(original) else f"much like topic {original}"),
        }
        records.append(record)
    return records
