"""Documents as gensim has them: a stream of (word id, count) pairs for each."""

from array import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from . import checks


def counts_and_words(bow: Iterable[Iterable[tuple[int, float]]], dictionary: Any) -> tuple[sp.csr_matrix, list[str]]:
    """Columns are in the order of the ids. Without a dictionary, a word is its id."""
    ids, counts, bounds = array("q"), array("d"), [0]
    for row, document in enumerate(bow):
        try:
            for word, count in document:
                ids.append(word)
                counts.append(count)
        except TypeError, ValueError, OverflowError:
            raise TypeError(
                f"Document {row} is not a list of (word id, count) pairs. For lists of words, use Corpus.from_tokens."
            ) from None
        bounds.append(len(ids))
    # Read last, since a dictionary may grow as its corpus streams.
    if dictionary is None:
        dictionary = range(max(ids, default=-1) + 1)
    checks.require_within_limits(len(bounds) - 1, len(dictionary))
    words = dict(sorted(dictionary.items()) if isinstance(dictionary, Mapping) else enumerate(dictionary))
    if isinstance(next(iter(words), None), str):
        raise TypeError("`dictionary` must give the word for each id, not the id for each word as token2id does.")
    columns = pd.Index(list(words)).get_indexer(np.asarray(ids))
    if (columns < 0).any():
        cell = int(columns.argmin())
        raise ValueError(
            f"Document {np.searchsorted(bounds, cell, 'right') - 1} has the word id {ids[cell]}, which the dictionary "
            "lacks. Pass the dictionary that made this corpus, as it was before any filtering."
        )
    return sp.csr_matrix((counts, columns, bounds), (len(bounds) - 1, len(words))), list(map(str, words.values()))
