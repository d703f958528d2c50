"""A source of documents, read once, in pieces that fit in memory."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp

from topiczoo.models.corpus import Corpus

Kind = Literal["texts", "tokens", "counts", "corpora"]

BATCH_SIZE = 4_000_000  # in characters
_TOKEN_SIZE, _DOCUMENT_SIZE = 8, 100  # what a token and a document weigh, in characters
_WHOLES = (Corpus, pd.DataFrame, sp.spmatrix, sp.sparray)


def identified(source: Any) -> tuple[Kind, Iterator[Any]]:
    """What the source holds, judged by its first item, and all of its items."""
    if isinstance(source, _WHOLES) or (_is_matrix(source) and source.dtype.kind in "biuf"):
        source = [source]
    if isinstance(source, bytes | Mapping | set) or not isinstance(source, Iterable):
        raise TypeError(
            "The source must be a path, a Corpus, or an iterable of texts, token lists or count matrices, not "
            f"{type(source).__name__}."
        )
    items = iter(source)
    for first in items:
        return (kind := _kind(0, first)), _all_of(kind, chain([first], items))
    raise ValueError("The source has no documents. If it is a generator, it may have been used up already.")


def of_texts(texts: Iterable[Any]) -> Iterator[np.ndarray]:
    strings = (text if isinstance(text, str) else "" for text in texts)
    return (np.array(batch, object) for batch in _batched(strings, 1))


def of_tokens(documents: Iterable[Iterable[str]]) -> Iterator[list[list[str]]]:
    return _batched(map(list, documents), _TOKEN_SIZE)  # copies, as a source may fill one list again and again


def _batched(documents: Iterable[Any], weight: int) -> Iterator[list[Any]]:
    batch, size = [], 0
    for document in documents:
        batch.append(document)
        size += weight * len(document) + _DOCUMENT_SIZE
        if size >= BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _all_of(kind: Kind, items: Iterator[Any]) -> Iterator[Any]:
    for number, item in enumerate(items):
        if (found := _kind(number, item)) != kind:
            raise TypeError(
                f"The source starts with {kind}, but its item {number} is of type {type(item).__name__}, which is "
                f"read as {found}. Give items of one kind."
            )
        yield item


def _kind(number: int, item: Any) -> Kind:
    if isinstance(item, str):
        return "texts"
    if isinstance(item, list | tuple):
        return "tokens"
    if isinstance(item, Corpus):
        return "corpora"
    if _is_matrix(item) or sp.issparse(item):
        return "counts"
    if isinstance(item, Iterable) and not isinstance(item, bytes | Mapping):
        return "tokens"
    if pd.isna(item) is True:
        return "texts"
    raise TypeError(
        f"Item {number} of the source is of type {type(item).__name__}. Give strings, lists of tokens, count matrices "
        "or corpora."
    )


def _is_matrix(item: Any) -> bool:
    return isinstance(item, pd.DataFrame) or (isinstance(item, np.ndarray) and item.ndim == 2)
