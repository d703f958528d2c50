"""Topics that are worded differently in different documents: each version has a block of columns to itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp


@dataclass(frozen=True, eq=False)
class Versions:
    codes: np.ndarray  # each document's version
    labels: list[Any]

    @classmethod
    def of(cls, version: Any, number: int, num_docs: int) -> Versions:
        given = isinstance(version, pd.Categorical)
        codes, labels = (version.codes, version.categories.tolist()) if given else (version, list(range(number)))
        if not (isinstance(codes, np.ndarray) and codes.dtype.kind in "iu" and codes.shape == (num_docs,)):
            raise ValueError("`version` must be known for each document: pass corpus.levels(column) or corpus.periods.")
        if len(labels) != number or not 0 <= codes.min() <= codes.max() < number:
            raise ValueError(
                f"topic_word has {number} versions, but `version` runs from {codes.min()} to {codes.max()}."
            )
        return cls(codes.astype(np.int32), labels)

    def spread(self, counts: sp.csr_matrix) -> sp.csr_matrix:
        """The counts of the last documents, each moved to the columns of its version."""
        num_docs, num_words = counts.shape
        shifts = np.repeat(self.codes[-num_docs:] * num_words, np.diff(counts.indptr))
        return sp.csr_matrix(
            (counts.data, counts.indices + shifts, counts.indptr), (num_docs, len(self.labels) * num_words)
        )

    def apart(self, topic_word: np.ndarray) -> np.ndarray:
        """(version, topic, word), from blocks side by side."""
        blocks = topic_word.reshape(len(topic_word), len(self.labels), -1).swapaxes(0, 1)
        return blocks / blocks.sum(2, keepdims=True)

    def pooled(self, topic_word: np.ndarray, doc_tokens: np.ndarray) -> np.ndarray:
        """(topic, word): each topic's versions, weighed by its (doc, topic) tokens in them."""
        tokens = (
            pd.DataFrame(doc_tokens).groupby(self.codes).sum().reindex(range(len(self.labels)), fill_value=0) + 1e-9
        )
        return np.einsum("ak,akv->kv", tokens / tokens.sum(), self.apart(topic_word))
