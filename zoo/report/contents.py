"""All that the page shows, as plain data. Documents and words go by their positions among those that it holds."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ..evaluation.checks import Checks
from ..plots.style import COLOURS
from ..summaries import model_name
from . import documents, limits, metadata, topics
from .columns import Columns
from .diagnostics import diagnostics

if TYPE_CHECKING:
    from ..result import Fit

_TOP_DOCUMENTS, _UNUSUAL = 15, 100


def contents(
    fit: Fit, title: str | None, texts: bool, columns: Columns, checks: Checks | bool | None
) -> dict[str, Any]:
    if not isinstance(checks, Checks | bool | None):
        raise TypeError(f"checks must be True, False or the result of fit.check(), not {checks!r}.")
    corpus, num_topics, omissions = fit.corpus, len(fit.topic_word), list[str]()
    if not corpus.counts.nnz:
        raise ValueError("The corpus has no words, so there is nothing to report. Fit the model to one that has.")
    with _noting_warnings(omissions):
        trends = None if columns.time is None else metadata.trends(fit, columns.time)
        lists = [fit.top_documents(topic, _TOP_DOCUMENTS) for topic in range(num_topics)]
        *leading, unusual = (corpus.ids.get_indexer(table.index) for table in [*lists, fit.unusual(number=_UNUSUAL)])
        featured = np.unique(np.concatenate([*leading, unusual]))
        rows = documents.held_rows(len(corpus), featured, omissions)
        groups = [metadata.grouping(fit, name, sep, rows, omissions) for name, sep in columns.groups.items()]
        quality = fit.topic_quality()
    held = documents.descriptions(fit, rows, columns, texts, omissions)
    totals = corpus.word_totals
    ranked = topics.rankings(fit.topic_word.to_numpy(), totals)
    words = np.union1d(ranked, _searchable(totals, omissions)) if texts else np.unique(ranked)
    if not texts:
        omissions.append("The documents' words are left out, and so is all metadata but the times and the groups.")
    elif corpus.texts is not None:
        held |= documents.tagged_texts(fit, rows, featured, omissions)
    else:
        bags, held["cut"] = documents.tagged_bags(fit, rows, featured, omissions)
        words = np.union1d(words, np.concatenate(bags)[:, 0])
        for bag in bags:
            bag[:, 0] = words.searchsorted(bag[:, 0])
        held["bags"] = [bag.ravel().tolist() for bag in bags]
    records = zip(topics.topics(fit, ranked, words, totals, quality), leading, strict=True)
    sizes = {"topic": num_topics, "document": len(corpus), "token": totals.sum()}
    facts = [f"{size:,} {noun}{'s' * int(size != 1)}" for noun, size in sizes.items()]
    return {
        "title": limits.label(title or "Topic model"),
        "about": " · ".join([model_name(fit._model.function), *facts]),
        "palette": COLOURS[: documents.TOPICS_IN_MIXTURE],
        "topics": [record | {"documents": rows.searchsorted(own).tolist()} for record, own in records],
        "words": topics.vocabulary(fit, words, totals),
        "documents": held | {"unusual": rows.searchsorted(unusual).tolist()},
        "groups": groups,
        "trends": trends,
        "diagnostics": diagnostics(fit, quality, checks),
        "omissions": list(dict.fromkeys(omissions)),
    }


def _searchable(totals: np.ndarray, omissions: list[str]) -> np.ndarray:
    if (used := np.count_nonzero(totals)) > limits.SEARCH_WORDS:
        omissions.append(f"Search knows the topics of the {limits.SEARCH_WORDS:,} commonest of {used:,} words.")
    return np.argsort(-totals, kind="stable")[: min(used, limits.SEARCH_WORDS)]


@contextmanager
def _noting_warnings(omissions: list[str]) -> Iterator[None]:
    """The queries warn of documents that they leave out, which the page's reader needs to know more than its writer."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    omissions += [str(each.message) for each in caught if each.category is UserWarning]
