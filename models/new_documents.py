"""New documents in the terms of a training corpus: its vocabulary, its preprocessing, its links."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from . import checks, covariates, text
from .alerts import warn
from .corpus import Corpus
from .graphs import Links


def from_texts(
    texts: Iterable[str | None], trained: Corpus, meta: Any = None, ids: Iterable[Any] | None = None
) -> Corpus:
    """New documents under the preprocessing of `trained`, with all their words. A Series keeps its index as ids."""
    strings = text.checked_texts(texts)
    new = Corpus.assemble(texts, *_count(strings, trained), meta=meta, ids=ids)
    # Whole numbers label the rows, but are not taken for the ids that the training corpus's links name.
    if not new.has_ids and (index := checks.index_of(texts)) is not None:
        new.meta.index = index
    return replace(new, preprocessing=trained.preprocessing, texts=strings)


def in_vocabulary(new: Corpus | Iterable[str], trained: Corpus) -> tuple[Corpus, int]:
    """`new` with the training vocabulary, matched by spelling, and the number of its tokens that are not in it."""
    if not isinstance(new, Corpus):
        new = from_texts(new, trained)
    elif new.texts is not None and trained.preprocessing and not trained.preprocessing.agrees_with(new.preprocessing):
        counts, words = _count(new.texts, trained)
        new = replace(new, counts=counts, vocab=words, preprocessing=trained.preprocessing, pruned=None, dropped=None)
    if new.num_docs == 0:
        raise ValueError("There are no new documents. Pass a Corpus or a list of strings with at least one.")
    new.check_stored()
    counts, words = new.counts, new.vocab
    if new.pruned:
        counts, words = sp.hstack([counts, new.pruned[0]], "csr"), words + new.pruned[1]
    columns = pd.Index(trained.vocab).get_indexer(words)
    known = np.flatnonzero(columns >= 0)
    renumber = sp.csr_matrix((np.ones(len(known), np.int32), (known, columns[known])), (len(words), trained.num_words))
    matched = (counts @ renumber).sorted_indices()
    return replace(new, counts=matched, vocab=trained.vocab, pruned=None), int(counts.sum() - matched.sum())


def appended(trained: Corpus, new: Corpus) -> Corpus:
    """The training documents followed by the new ones, which link to training documents only."""
    for name in sorted(new.links.keys() - trained.links.keys()) if trained.links else []:
        warn(f"The training corpus has no graph named {name!r}, so its links have no effect.")
    links = {name: _joined_links(name, trained, new) for name in trained.links}
    counts = sp.vstack([trained.counts, new.counts], "csr")
    return Corpus(
        counts,
        trained.vocab,
        joined_meta(trained, new),
        links,
        preprocessing=trained.preprocessing,
        num_new=new.num_docs,
    ).snapshot()


def joined_meta(trained: Corpus, new: Corpus) -> pd.DataFrame:
    """The training columns, for both sets of documents."""
    names = {name: covariates.column_named(new.meta, name) for name in trained.meta.columns}
    own = pd.DataFrame({name: new.meta[theirs] for name, theirs in names.items() if theirs is not None}, new.meta.index)
    meta = pd.concat([trained.meta, own], ignore_index=True)
    for name in trained.meta.select_dtypes("category"):
        known = trained.meta[name].cat.categories
        meta[name] = pd.Categorical(meta[name], known.union(meta[name].dropna().astype(object).unique(), sort=False))
    return meta


def _count(texts: np.ndarray, trained: Corpus) -> tuple[sp.csr_matrix, list[str]]:
    if trained.preprocessing:
        counts, vocab, _ = trained.preprocessing.count(texts)
        return counts, vocab.tolist()
    # The vocabulary was made elsewhere, and may hold capitals or punctuation.
    known = set(trained.vocab)
    tokens = text.Tokens.from_lists(text.split_words_around(string, known) for string in texts)
    text.refuse_unspaced(tokens.where(~pd.Index(tokens.words).isin(known)[tokens.numbers]), None)
    counts, vocab = tokens.counts()
    return counts, vocab.tolist()


def _joined_links(name: str, trained: Corpus, new: Corpus) -> Links:
    own, theirs = trained.links[name], new.links.get(name)
    parts = [own.among(trained.ids)]
    # Without ids, a row number means the same document only in two parts of one corpus.
    if theirs is not None and (new.has_ids or np.array_equal(theirs.ends, own.ends)):
        parts.append(theirs.between(new.ids, trained.ids))
        theirs.warn_of_strays(name, new.ids, trained.ids)
    if new.has_ids and trained.has_ids and theirs is not own:
        parts.append(own.between(new.ids, trained.ids))
    if theirs is not None and len(theirs.among(new.ids).pairs) and not sum(len(part.pairs) for part in parts[1:]):
        warn(
            f"Graph {name!r} links the new documents only to each other, so it has no effect: they are inferred one "
            "by one, from their links to training documents. Give those by id, with corpus.with_links."
        )
    return Links(*(np.concatenate(column) for column in zip(*parts, strict=True)))
