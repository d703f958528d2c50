"""A topic's words, and a word's topic."""

from typing import Any

import numpy as np
import pandas as pd

DEFAULT_WEIGHTS = {"probability": 1.0, "relevance": 0.6, "frex": 0.5}
_TINY = 1e-30
_STEPS = 60


def word_scores(topic_word: np.ndarray, totals: np.ndarray, by: str, weight: float, rivals: Any = ...) -> np.ndarray:
    """Larger is better. `weight` goes to a word's probability, and the rest to its exclusivity among `rivals`."""
    probability = np.maximum(topic_word, _TINY)
    if by == "relevance":
        scores = np.log(probability) - (1 - weight) * np.log(np.maximum(totals, 1))
    else:
        # A word seen once belongs to one topic by chance, so one more token is spread over all of them.
        own = (probability / probability[rivals].sum(0) * totals + 1 / len(probability)) / (totals + 1)
        scores = 1 / (weight / ranks(probability) + (1 - weight) / ranks(own))
    return np.where(totals > 0, scores, -np.inf)


def ranks(rows: np.ndarray) -> np.ndarray:
    """From 1 within each row, with ties sharing their mean. SciPy's statistics take half a second to import."""
    return pd.DataFrame(rows).rank(axis=1).to_numpy()


def matching_prior(doc_topic: np.ndarray) -> np.ndarray:
    """The Dirichlet with these documents' mean and variance, but no stronger than one token for each topic."""
    mean = doc_topic.mean(0)
    strength = (mean * (1 - mean)).sum() / max(doc_topic.var(0).sum(), _TINY) - 1
    return mean * np.clip(strength, 0.1, len(mean))


def token_topics(likelihoods: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(tokens, topics) probabilities, from each token's probability under each topic and the document's shares."""
    weights = np.maximum(likelihoods, _TINY) * np.maximum(shares, _TINY)
    return weights / weights.sum(1, keepdims=True)


def inferred_token_topics(likelihoods: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """For a text with unknown shares. Each token sees the prior and the other tokens."""
    chances = token_topics(likelihoods, prior)
    for _ in range(_STEPS):  # damped, or two tokens would swap topics for ever
        chances = (chances + token_topics(likelihoods, prior + chances.sum(0) - chances)) / 2
    return chances
