"""What the user knows of the topics beforehand: words that belong to them, and documents that may use them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from . import covariates
from .checks import brief_list, not_found
from .corpus import Corpus

Seeds = Mapping[str, Iterable[str]] | Sequence[Iterable[str]]


def seed_counts(corpus: Corpus, num_topics: int, seeds: Seeds, weight: float) -> tuple[list[str], np.ndarray]:
    """The seeded topics' names, and (topic, word) pseudo-counts: `weight` times a leading word's, for each seed.

    Each topic has one leading word, so the count of the word whose rank is `num_topics` stands for theirs. A prior
    that did not grow with the corpus would be swamped, and the topic would wander off.
    """
    named = dict(seeds) if isinstance(seeds, Mapping) else {" ".join(words): words for words in seeds}
    if not named or any(isinstance(words, str) or not words for words in named.values()):
        raise ValueError(
            "`seeds` must give a list of words for each seeded topic, as in {'trade': ['tariff', 'export']}."
        )
    if len(named) > num_topics or not 0 < weight < np.inf:
        raise ValueError(f"Give a `weight` above 0, and at least {len(named)} topics: one for each list of seeds.")
    counts, vocab = np.zeros((num_topics, corpus.num_words), np.float32), pd.Index(corpus.vocab)
    totals = np.sort(corpus.word_totals)
    for topic, words in enumerate(named.values()):
        columns = vocab.get_indexer([_as_in_vocabulary(word, corpus, vocab) for word in words])
        counts[topic, columns] = weight * totals[-num_topics:][0]
    return list(map(str, named)), counts


def allowed_topics(
    corpus: Corpus, num_topics: int | None, column: str, sep: str | None
) -> tuple[list[str], np.ndarray]:
    """The labels, and a (doc, topic) mask. A document with no label may use any topic, and so may a new one."""
    members = covariates.memberships(corpus.select(column).iloc[: corpus.num_trained], sep)
    labels = covariates.sorted_levels(members)
    if not len(labels) or len(labels) > (num_topics or max(corpus.num_trained // 2, 100)):
        raise ValueError(
            f"Column {column!r} has {len(labels)} labels ({brief_list(list(map(str, labels)))}), and each needs a "
            "topic. Set num_topics to that many or more, or use another column."
        )
    allowed = np.ones((corpus.num_docs, num_topics or len(labels)), bool)
    allowed[members.index, : len(labels)] = False
    allowed[members.index, covariates.level_codes(members, labels)] = True
    return list(map(str, labels)), allowed


def _as_in_vocabulary(word: str, corpus: Corpus, vocab: pd.Index) -> str:
    if word not in vocab and corpus.preprocessing:
        forms = corpus.preprocessing.count(np.array([word], object)).vocab
        word = forms[0] if len(forms) == 1 else word
    if word not in vocab:
        raise not_found("word to seed with", word, vocab)
    return word
