"""What predictive checks measure: features of a corpus that topic models are known to miss."""

from itertools import pairwise

import numpy as np
import pandas as pd

from topiczoo.inference.sampling.assigned import Assigned, key_type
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


def of_topics(tokens: Assigned, num_topics: int, groups: np.ndarray | None) -> Values:
    """Within a topic, words should be independent of documents and groups (Mimno and Blei, 2011)."""
    sizes, pooled = np.bincount(tokens.topics, minlength=num_topics), _entropies(tokens, 0, num_topics)
    units = {"mi_documents": tokens.docs} | ({} if groups is None else {"mi_groups": groups[tokens.docs]})
    return {
        f"{name}[{topic}]": value
        for name, own in units.items()
        for topic, value in enumerate((pooled - _entropies(tokens, own, num_topics)) / np.maximum(sizes, 1))
    }


def _entropies(tokens: Assigned, units: np.ndarray | int, num_topics: int) -> np.ndarray:
    """For each topic: the entropy of a word given its unit, summed over the tokens."""
    num_units, num_words = (int(np.max(each, initial=0)) + 1 for each in (units, tokens.words))
    kind = key_type(num_topics * num_units * num_words)
    cells = (tokens.topics.astype(kind) * num_units + np.asarray(units, kind)) * num_words + tokens.words
    cells.sort()

    def total(keys: np.ndarray, per_topic: int) -> np.ndarray:
        """Of n log n, over runs of n equal keys."""
        bounds = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True])
        sizes = np.diff(bounds)
        repeats = np.flatnonzero(sizes > 1)
        return np.bincount(keys[bounds[repeats]] // per_topic, sizes[repeats] * np.log(sizes[repeats]), num_topics)

    return total(cells // num_words, num_units) - total(cells, num_units * num_words)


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
