"""The one pass over each kind of source. Counts go to the spool, and what else is known comes back."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from topiczoo.models import checks
from topiczoo.models.corpus import Corpus
from topiczoo.models.stored import row_blocks
from topiczoo.models.text import Preprocessing, Tokens
from topiczoo.models.text.preprocessing import assumes_english

from . import batches
from .spool import Spool


@dataclass
class Spooled:
    preprocessing: Preprocessing | None = None
    stopped: Counter[str] = field(default_factory=Counter)
    outline: Corpus | None = None  # the source's own metadata, ids and graphs, without counts


def texts(spool: Spool, documents: Iterable[Any], options: dict[str, Any]) -> Spooled:
    if options.get("phrases") is True:
        raise ValueError(
            "Learning phrases takes two passes over the texts, and a stored corpus gets one. Leave out phrases=True, "
            "or list the phrases: Corpus.from_texts can learn them on a sample."
        )
    preprocessing, stopped = Preprocessing.chosen(**options), Counter[str]()
    for batch in preprocessing.count_batches(batches.of_texts(documents), assumes_english(**options)):
        spool.add(batch.counts, spool.numbered(batch.vocab))
        stopped.update(batch.stopped)
    return Spooled(preprocessing, stopped)


def tokens(spool: Spool, documents: Iterable[Iterable[str]]) -> Spooled:
    for batch in batches.of_tokens(documents):
        counts, words = Tokens.from_lists(batch).counts()
        spool.add(counts, spool.numbered(words))
    return Spooled()


def matrices(spool: Spool, chunks: Iterable[Any], vocab: Iterable[str] | None) -> Spooled:
    words = vocab if vocab is None or isinstance(vocab, Mapping | set) else list(vocab)  # `from_counts` refuses those

    def checked() -> Iterator[Corpus]:
        columns = words
        for chunk in filter(lambda chunk: chunk.shape[0], chunks):
            try:
                corpus = Corpus.from_counts(chunk, columns)
            except ValueError as error:
                raise ValueError(f"In the chunk that starts at document {spool.num_docs:,}: {error}") from None
            if not isinstance(chunk, pd.DataFrame):  # columns without names must be the same in every chunk
                columns = corpus.vocab
            yield corpus

    return corpora(spool, checked(), None)


def corpora(spool: Spool, chunks: Iterable[Corpus], vocab: Iterable[str] | None) -> Spooled:
    """Words are matched by spelling. They are in the order of `vocab`, or else in that in which they come."""
    known = None if vocab is None else len(set(spool.numbered(map(str, vocab))))
    first, metas, words, numbers = None, [], None, np.zeros(0, np.int32)
    for chunk in chunks:
        first = _without_counts(chunk) if first is None else first
        _require_alike(first, chunk, spool.num_docs)
        if chunk.vocab != words:
            words, numbers = list(chunk.vocab), spool.numbered(chunk.vocab)
        if known is not None and len(spool.totals) > known:
            raise ValueError(f"A chunk has the word {spool.words[known]!r}, but `vocab` does not. Add it.")
        for rows in row_blocks(chunk.counts.indptr):
            spool.add(chunk.stored.rows(rows) if chunk.stored else chunk.counts[rows[0] : rows[-1] + 1], numbers)
        metas.append(chunk.meta.set_axis(chunk.ids).copy())
    return Spooled() if first is None else Spooled(first.preprocessing, outline=_joined(first, metas))


def _without_counts(chunk: Corpus) -> Corpus:
    return replace(chunk, counts=sp.csr_matrix((len(chunk), 0)), pruned=None, texts=None)


def _require_alike(first: Corpus, chunk: Corpus, row: int) -> None:
    for differs, fault in [
        (chunk.has_ids != first.has_ids, "having ids. Give ids to all chunks, or to none"),
        (chunk.preprocessing != first.preprocessing, "its preprocessing. Build all chunks with the same options"),
        (dict(chunk.links) != dict(first.links), "its graphs. Leave them out, and pass the whole ones as graphs="),
    ]:
        if differs:
            raise ValueError(f"The chunk that starts at document {row:,} differs from the first in {fault}.")


def _joined(first: Corpus, metas: list[pd.DataFrame]) -> Corpus:
    if len(metas) == 1:
        return first
    meta = pd.concat(metas)
    for name in first.meta.select_dtypes("category"):
        meta[name] = meta[name].astype("category")  # pandas drops the type where the chunks' levels differ
    if first.has_ids or first.links:
        checks.checked_labels(meta.index, "the chunks' ids", 0, (len(meta), 0))
    elif not meta.index.is_unique:  # each chunk has numbered its rows from 0
        meta.index = pd.RangeIndex(len(meta))
    return replace(first, counts=sp.csr_matrix((len(meta), 0)), meta=meta, dropped=None)
