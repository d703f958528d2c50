"""Held-out likelihood."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

_CHUNK = 2**14  # cells at a time


@dataclass(frozen=True, repr=False)
class Score:
    """Document completion: some of each document's tokens give its topics, and the others are scored."""

    log_likelihood: pd.Series  # of each document's scored tokens, in nats
    tokens: pd.Series  # scored in each document
    unknown_tokens: int  # not in the training vocabulary, and left out

    @property
    def perplexity(self) -> float:
        return float(np.exp(-self.log_likelihood.sum() / self.tokens.sum()))

    def __repr__(self) -> str:
        return (
            f"Score(perplexity {self.perplexity:,.1f} by document completion, on {self.tokens.sum():,} tokens of "
            f"{len(self.tokens):,} documents; {self.unknown_tokens:,} unknown tokens left out)"
        )


def log_likelihoods(doc_topic: np.ndarray, topic_word: np.ndarray, counts: sp.csr_matrix) -> np.ndarray:
    """Each document's log-likelihood."""
    cells, word_topic = counts.tocoo(), np.ascontiguousarray(topic_word.T)
    probabilities = np.empty(cells.nnz)
    for first in range(0, cells.nnz, _CHUNK):
        part = slice(first, first + _CHUNK)
        probabilities[part] = np.einsum("nk,nk->n", doc_topic[cells.row[part]], word_topic[cells.col[part]])
    return np.bincount(cells.row, cells.data * np.log(probabilities), counts.shape[0])
