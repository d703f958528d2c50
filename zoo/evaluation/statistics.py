"""What predictive checks measure: features of a corpus that topic models are known to miss."""

from itertools import pairwise

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import xlogy

from topiczoo.inference.kernels.gibbs import Tokens
from topiczoo.inference.kernels.hashing import new_key
from topiczoo.inference.sites import Site
from topiczoo.models.corpus import Corpus

from .quality import coherence

Values = dict[str, float]
_FREQUENCIES = [1, 2, 4, 16, 128, 1024]  # the lower ends of the spectrum's bins


def of_words(corpus: Corpus, leading: np.ndarray) -> Values:
    cells, lengths = corpus.counts.data.astype(float), corpus.lengths.astype(float)
    totals = corpus.word_totals
    spectrum = np.bincount(np.digitize(totals, _FREQUENCIES), minlength=len(_FREQUENCIES) + 1)[1:]
    ends = ["" if high == low + 1 else f"-{high - 1}" for low, high in pairwise(_FREQUENCIES)]
    return {
        # The chance that two tokens of one document are the same word.
        "burstiness": cells @ (cells - 1) / max(lengths @ (lengths - 1), 1),
        "distinct_words": corpus.counts.nnz / len(corpus),
        **{f"spectrum[{low}{end}]": n for low, end, n in zip(_FREQUENCIES, [*ends, "+"], spectrum, strict=True)},
        "cooccurrence": coherence(leading, corpus.counts, "npmi").mean(),
    }


def of_topics(corpus: Corpus, inputs: list[np.ndarray], groups: np.ndarray | None, rng: np.random.Generator) -> Values:
    """Within a topic, words should be independent of documents and groups (Mimno and Blei, 2011)."""
    doc_topic, topic_word = inputs
    num_topics, tokens = len(topic_word), Tokens(corpus.counts, len(topic_word))
    tokens.docs.set(doc_topic, False)
    tokens.words.set(topic_word.T, False)
    tokens.sweep(new_key(rng))
    sizes, docs = tokens.sizes[:num_topics], np.repeat(np.arange(len(corpus)), corpus.lengths)
    values: Values = {}
    for name, units in {"mi_documents": docs, **({} if groups is None else {"mi_groups": groups[docs]})}.items():
        rows, number = tokens.topics.astype(np.int64) * (units.max() + 1) + units, num_topics * (units.max() + 1)
        cells = sp.csr_matrix((np.ones(len(rows), np.float32), (rows, corpus.tokens)), (number, corpus.num_words))
        by_unit = np.asarray(cells.sum(1), float)
        cells.data = xlogy(cells.data, cells.data, dtype=float)
        nats = (np.asarray(cells.sum(1)) - xlogy(by_unit, by_unit)).reshape(num_topics, -1).sum(1)
        nats += xlogy(sizes, sizes) - xlogy(tokens.words.counts, tokens.words.counts, dtype=float).sum(0)
        values |= {f"{name}[{topic}]": value for topic, value in enumerate(nats / np.maximum(sizes, 1))}
    return values


def of_prevalence(doc_topic: np.ndarray, groups: np.ndarray) -> Values:
    """The share of the variance in topic proportions that lies between the groups."""
    means = pd.DataFrame(doc_topic).groupby(groups).transform("mean").to_numpy()
    return {"topics_by_group": means.var(0).sum() / max(doc_topic.var(0).sum(), 1e-12)}


def of_response(corpus: Corpus, site: Site, known: np.ndarray) -> Values:
    name = site.name
    if site.levels is not None:
        return {f"{name}[{level}]": (corpus.meta[name][known] == level).mean() for level in site.levels}
    values = pd.Series(corpus.column(name, missing_ok=True)[known])
    return {f"{name}[{summary}]": values.agg(summary) for summary in ("mean", "std", "skew", "min", "max")}
