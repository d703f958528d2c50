"""Runs of words that count as one."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from .tokens import Tokens

Phrase = tuple[str, ...]
JOINT = "_"

_MIN_DOCUMENTS = 5
_MIN_NPMI = 0.5  # halfway from independent words to words that occur only together


def collocations(tokens: Tokens, is_stop: np.ndarray) -> frozenset[Phrase]:
    """The pairs of adjacent words, neither a stop word, that occur together far more often than by chance."""
    frequencies, numbers, size = tokens.frequencies, tokens.numbers, len(tokens.words)
    eligible = (~is_stop & (frequencies >= _MIN_DOCUMENTS))[numbers]
    starts, docs = _within_documents(tokens, np.flatnonzero(eligible[:-1] & eligible[1:]), 2)
    codes, pairs = pd.factorize(numbers[starts].astype(np.int64) * size + numbers[starts + 1])
    spread = np.bincount(pd.unique(docs * len(pairs) + codes) % len(pairs), minlength=len(pairs))
    first, second = np.divmod(pairs, size)
    together, alone = np.bincount(codes) / len(numbers), frequencies / max(len(numbers), 1)
    npmi = np.log(together / (alone[first] * alone[second])) / -np.log(together)
    chosen = (spread >= _MIN_DOCUMENTS) & (npmi >= _MIN_NPMI) & (first != second)
    return frozenset(zip(tokens.words[first[chosen]], tokens.words[second[chosen]], strict=True))


def joined(tokens: Tokens, phrases: Collection[Phrase]) -> Tokens:
    """With each phrase as one token. Of two that overlap, the earlier is taken, and then the longer."""
    words, known = list(tokens.words), pd.Index(tokens.words, object)
    length_at, numbers = np.zeros(len(tokens.numbers), np.int32), tokens.numbers.copy()
    for length in sorted(set(map(len, phrases))):
        alike = np.array([phrase for phrase in phrases if len(phrase) == length], object)
        parts = known.get_indexer(alike.ravel()).reshape(alike.shape)
        possible = (parts >= 0).all(1)
        alike, parts = alike[possible], parts[possible]
        starts, _ = _within_documents(tokens, np.flatnonzero(np.isin(tokens.numbers, parts[:, 0])), length)
        runs = pd.MultiIndex.from_arrays([tokens.numbers[starts + step] for step in range(length)])
        found = pd.MultiIndex.from_arrays(parts.T).get_indexer(runs)
        starts, found = starts[found >= 0], found[found >= 0]
        length_at[starts], numbers[starts] = length, len(words) + found
        words += map(JOINT.join, alike)
    keep, free, starts = np.ones(len(numbers), bool), 0, np.flatnonzero(length_at)
    for start, length in zip(starts.tolist(), length_at[starts].tolist(), strict=True):
        if start >= free:
            free = start + length
            keep[start + 1 : free] = False
    return tokens._replace(numbers=numbers).where(keep).respelled(words)


def _within_documents(tokens: Tokens, starts: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts from which `length` tokens lie in one document, and those documents."""
    docs = np.searchsorted(tokens.bounds, starts, "right") - 1
    inside = starts + length <= tokens.bounds[docs + 1]
    return starts[inside], docs[inside]
