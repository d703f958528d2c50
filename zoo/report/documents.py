"""The documents that the file holds: their metadata, their topics, and their tagged words."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from topiczoo.models.corpus import Corpus
from topiczoo.models.text.spans import located_words

from ..evaluation.quality import leading_words
from ..queries.words import token_topics
from . import limits
from .columns import Columns
from .page import encoded

if TYPE_CHECKING:
    from ..result import Fit

TOPICS_IN_MIXTURE = 6
_LEAST_SHARE = 10  # in a thousand
Tagger = Callable[[int, Any], np.ndarray]


def held_rows(num_docs: int, featured: np.ndarray, omissions: list[str]) -> np.ndarray:
    """The featured documents, and as many others as there is room for, evenly spread."""
    if num_docs <= limits.DOCUMENTS:
        return np.arange(num_docs)
    rows = np.union1d(featured, np.linspace(0, num_docs - 1, max(limits.DOCUMENTS - len(featured), 0)).astype(int))
    omissions.append(
        f"Lists and search cover {len(rows):,} of the {num_docs:,} documents: each topic's leading ones, the unusual "
        "ones, and an even sample. Shares and trends come from all."
    )
    return rows


def descriptions(fit: Fit, rows: np.ndarray, columns: Columns, texts: bool, omissions: list[str]) -> dict[str, Any]:
    corpus, meta = fit.corpus, fit.corpus.meta.iloc[rows]
    chosen = [name for name in (columns.time, *columns.groups) if name is not None]
    names = [name for name in dict.fromkeys([*chosen, *(meta.columns if texts else ())]) if name != columns.label]
    if len(names) > limits.COLUMNS:
        omissions.append(f"Documents show {limits.COLUMNS} of the {len(names)} columns of metadata.")
    ids = [str(each) if corpus.has_ids else f"Document {each}" for each in meta.index]
    cells = [(name, _cells(meta[name])) for name in names[: limits.COLUMNS]]
    titles = ids
    if columns.label is not None:
        titles = [title or each for title, each in zip(_cells(meta[columns.label]), ids, strict=True)]
        cells.append(("id", list(map(str, meta.index))))
    sizes = np.array([len(cell) for values in [titles, *(values for _, values in cells)] for cell in values])
    if (most := min(limits.allowance(sizes, limits.METADATA_CHARACTERS), limits.LABEL_CHARACTERS)) < sizes.max():
        omissions.append(f"Ids and metadata are cut at {most} characters.")
    return {
        "titles": [limits.label(title, most) for title in titles],
        "columns": [
            {"name": limits.label(name), "values": [limits.label(cell, most) for cell in values]}
            for name, values in cells
        ],
        "lengths": corpus.lengths[rows].tolist(),
        "mixtures": largest_shares(fit.doc_topic.to_numpy()[rows], TOPICS_IN_MIXTURE),
    }


def largest_shares(shares: np.ndarray, number: int) -> list[list[int]]:
    """For each row: a topic, its share in a thousand, the next topic, and so on."""
    topics = leading_words(shares, number)
    amounts = np.rint(1000 * np.take_along_axis(shares, topics, 1)).astype(int)
    kept = np.maximum((amounts >= _LEAST_SHARE).sum(1), 1).tolist()
    pairs = np.stack([topics, amounts], 2).reshape(len(topics), -1).tolist()
    return [row[: 2 * count] for row, count in zip(pairs, kept, strict=True)]


def tagged_texts(fit: Fit, rows: np.ndarray, featured: np.ndarray, omissions: list[str]) -> dict[str, Any]:
    corpus = fit.corpus
    assert corpus.texts is not None
    whole = corpus.texts[rows]
    sizes = np.array([len(encoded(text[: limits.LONGEST_TEXT])) for text in whole]).clip(max=limits.LONGEST_TEXT)
    kept = limits.allowances(sizes, np.isin(rows, featured), limits.TEXT_BYTES).tolist()
    texts = [encoded(text[:size])[:size].decode(errors="ignore") for text, size in zip(whole, kept, strict=True)]
    cut = np.array([len(text) - len(part) for text, part in zip(whole, texts, strict=True)])
    if cut.any():
        omissions.append(f"{np.count_nonzero(cut):,} long texts are cut short, and search sees only the part shown.")
    tagger, numbers = _tagger(fit), {word: number for number, word in enumerate(corpus.vocab)}
    try:
        tags = [_tags(corpus, numbers, tagger, *each) for each in zip(rows, texts, cut, strict=True)]
    except ValueError as error:  # as when the fit was loaded without its tokenizer
        omissions.append(f"Words are not tagged. {error}")
        tags = [[] for _ in texts]
    return {"texts": texts, "tags": tags, "cut": cut.tolist()}


def tagged_bags(
    fit: Fit, rows: np.ndarray, featured: np.ndarray, omissions: list[str]
) -> tuple[list[np.ndarray], list[int]]:
    """For each document, rows of (word, count, topic), by count times rarity; and how many words are cut."""
    counts, tagger, bags = fit.corpus.counts[rows], _tagger(fit), []
    sizes, rarity = counts.getnnz(1), np.log((len(fit.corpus) + 1) / np.maximum(fit.corpus.counts.getnnz(0), 1))
    scores = counts.data * rarity[counts.indices]
    kept = limits.allowances(sizes, np.isin(rows, featured), limits.BAG_WORDS)
    for row, start, size, most in zip(rows, counts.indptr, sizes, kept, strict=False):
        cells = start + np.argsort(-scores[start : start + size], kind="stable")[:most]
        words = counts.indices[cells]
        bags.append(np.array([words, counts.data[cells], tagger(row, words)], int).T)
    if shortened := np.count_nonzero(kept < sizes):
        omissions.append(f"{shortened:,} long documents show only their most telling words, and search sees those.")
    return bags, (sizes - kept).tolist()


def _tagger(fit: Fit) -> Tagger:
    """The likeliest topic of each of these words in the document at this row."""
    likelihoods, doc_topic = np.ascontiguousarray(fit.topic_word.to_numpy().T), fit.doc_topic.to_numpy().astype(float)
    return lambda row, words: token_topics(likelihoods[words], doc_topic[row]).argmax(1)


def _tags(corpus: Corpus, numbers: dict[str, int], tagger: Tagger, row: int, text: str, cut: int) -> list[int]:
    """For each word: the characters since the last one, its length, and its topic. Small numbers compress well."""
    found, position = [], 0
    for word, start, end in located_words(text, corpus.preprocessing, numbers):
        if word in numbers and start is not None and end and start >= position and not (cut and end == len(text)):
            found.append((start - position, end - start, numbers[word]))
            position = end
    tags = np.array(found, int).reshape(-1, 3)
    tags[:, 2] = tagger(row, tags[:, 2])
    return tags.ravel().tolist()


def _cells(values: pd.Series) -> list[str]:
    if pd.api.types.is_float_dtype(values):
        spelled = values.map("{:.15g}".format if values.dtype.itemsize > 4 else "{:.7g}".format, "ignore")
    else:
        spelled = values.astype(str)
    return ["" if missing else text for text, missing in zip(spelled.tolist(), values.isna().tolist(), strict=True)]
