"""Corpora with known answers, simulated in NumPy alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import topiczoo as tz

TOPICS = np.kron(np.eye(4), np.full(10, 0.1))  # each uniform on its own ten words
VOCAB = [f"w{word:02}" for word in range(40)]


@dataclass
class Planted:
    counts: np.ndarray
    doc_topic: np.ndarray
    shares: np.ndarray

    def corpus(self, graphs=None, **meta):
        return tz.Corpus.from_counts(self.counts, VOCAB, meta=pd.DataFrame(meta) if meta else None, graphs=graphs)


def plant(num_docs=400, length=50, alpha=0.1, seed=0, doc_topic=None, topics=TOPICS):
    rng = np.random.default_rng(seed)
    if doc_topic is None:
        doc_topic = np.array([rng.dirichlet(row) for row in np.broadcast_to(alpha, (num_docs, len(topics)))])
    assigned = rng.multinomial(length, doc_topic)
    return Planted(rng.multinomial(assigned, topics).sum(1), doc_topic, assigned / length)


def match(fit, topics=TOPICS):
    """The fitted topic for each true one, and the largest total variation between such a pair."""
    distances = np.abs(topics[:, None] - fit.topic_word.to_numpy()).sum(2) / 2
    true, fitted = linear_sum_assignment(distances)
    return fitted, distances[true, fitted].max()


def full_corpus(num_docs=300, length=30, seed=0):
    """Has everything that any built-in model reads. Documents of one group share topics, and are linked."""
    rng = np.random.default_rng(seed)
    group = rng.integers(4, size=num_docs)
    planted = plant(num_docs, length, 0.1 + 2 * np.eye(4)[group], seed)
    order = np.argsort(group, kind="stable")
    return planted.corpus(
        {"cites": np.column_stack([order[:-1], order[1:]])},
        party=np.array(list("abcd"))[group],
        year=rng.integers(1990, 2020, num_docs),
        rating=3 * planted.shares[:, 0] + rng.normal(0, 0.1, num_docs),
    )


def combined(corpus, num_topics):
    topic_word = tz.priors.topic_word(corpus, num_topics)
    concentration = tz.priors.log_linear(corpus, num_topics, "party + year")
    doc_topic = tz.priors.doc_topic(corpus, num_topics, concentration)
    tz.factors.smooth(corpus, doc_topic, graph="cites")
    shares = tz.observe_words(corpus, doc_topic, topic_word)
    tz.observe_response(corpus, shares, "rating")
