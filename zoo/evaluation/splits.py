"""Ways to hold data out. The vocabulary comes from each training part alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from topiczoo.inference.settings import require_share, require_whole
from topiczoo.inference.splits import split_off, split_tokens
from topiczoo.models import covariates, text
from topiczoo.models.corpus import Corpus
from topiczoo.models.new_documents import in_vocabulary

__all__ = ["Fold", "Split", "by_group", "by_time", "documents", "folds", "tokens"]


class Fold(NamedTuple):
    train: Corpus
    test: Corpus | None  # the held-out documents, whole. None where tokens of the training documents are held out
    seen: sp.csr_matrix | None  # the tokens of `test` that give its topics
    scored: sp.csr_matrix
    unknown_tokens: int  # held out, but not in the training vocabulary


@dataclass(frozen=True, repr=False)
class Split:
    """Call it with a corpus and a seed to get its folds."""

    description: str
    _make: Callable[[Corpus, int], list[Fold]]

    def __call__(self, corpus: Corpus, seed: int = 0) -> list[Fold]:
        made = self._make(corpus, seed)
        if not sum(fold.scored.nnz for fold in made):
            raise ValueError(f"There is no token to score on {self}. Hold out more, or use more or longer documents.")
        return made

    def __repr__(self) -> str:
        return self.description


def documents(share: float = 0.2, seen: float = 0.5) -> Split:
    """Hold out documents at random. Each is completed from a share of its tokens or, if `seen` is whole, that many."""
    require_share("share", share)

    def choose(corpus: Corpus, rng: np.random.Generator) -> list[np.ndarray]:
        return [rng.permutation(len(corpus)) < max(round(share * len(corpus)), 1)]

    return _by_completion(f"{share:.0%} of the documents", choose, seen)


def folds(number: int = 5, seen: float = 0.5) -> Split:
    """Cross-validation: every document is held out once."""
    require_whole("number", number, 2)
    return _by_completion(f"{number} folds", lambda corpus, rng: _each(rng.permutation(len(corpus)) % number), seen)


def by_group(column: str, number: int = 5, seen: float = 0.5) -> Split:
    """Up to `number` folds, in which the documents with one value of `column` stay together."""
    require_whole("number", number, 2)

    def choose(corpus: Corpus, rng: np.random.Generator) -> list[np.ndarray]:
        codes, levels = pd.factorize(_complete(corpus, column))
        sizes, totals, fold_of = np.bincount(codes), np.zeros(number), np.zeros(len(levels), int)
        for level in np.argsort(rng.random(len(levels)) - sizes):  # the largest first, each to the smallest fold
            fold_of[level] = totals.argmin()
            totals[fold_of[level]] += sizes[level]
        return _each(fold_of[codes])

    return _by_completion(f"folds by {column!r}", choose, seen)


def by_time(column: str, share: float = 0.2, seen: float = 0.5) -> Split:
    """Hold out about this share of the documents: the latest, by a column of numbers or dates. Ties stay together."""
    require_share("share", share)

    def choose(corpus: Corpus, _: np.random.Generator) -> list[np.ndarray]:
        times = covariates.numbers(_complete(corpus, column))
        values, counts = np.unique(times, return_counts=True)
        later = np.cumsum(counts[::-1])[::-1] / len(times)
        return [times >= values[np.abs(later[1:] - share).argmin() + 1 if len(values) > 1 else 0]]

    return _by_completion(f"the latest documents by {column!r}", choose, seen)


def tokens(amount: float = 0.2) -> Split:
    """Hold out a share of every document's tokens or, if `amount` is whole, that many. Each keeps at least one then."""
    _require_amount("amount", amount)

    def make(corpus: Corpus, seed: int) -> list[Fold]:
        whole = _unpruned(corpus)
        if amount < 1:
            kept, held = split_tokens(whole.counts, amount, seed)
        else:
            kept, held = split_off(whole.counts, np.minimum(amount, whole.lengths - 1), seed)
        train = _with_own_vocabulary(replace(whole, counts=kept, texts=None), corpus)
        scored, unknown = in_vocabulary(replace(whole, counts=held, texts=None), train)
        return [Fold(train, None, None, scored.counts, unknown)]

    return Split(f"{_amount(amount)} of each document", make)


def _by_completion(held: str, choose: Callable[[Corpus, np.random.Generator], list[np.ndarray]], seen: float) -> Split:
    _require_amount("seen", seen)

    def fold(corpus: Corpus, is_test: np.ndarray, seed: int) -> Fold:
        if is_test.all():
            raise ValueError(f"Holding out {held} leaves none to train on. Choose another split, such as by tokens.")
        train = _with_own_vocabulary(_unpruned(corpus[~is_test]), corpus)
        test, unknown = in_vocabulary(corpus[is_test], train)
        if seen < 1:
            return Fold(train, test, *split_tokens(test.counts, 1 - seen, seed), unknown)
        return Fold(train, test, *split_off(test.counts, test.lengths - int(seen), seed), unknown)

    def make(corpus: Corpus, seed: int) -> list[Fold]:
        return [fold(corpus, is_test, seed) for is_test in choose(corpus, np.random.default_rng(seed))]

    return Split(f"{held}, each completed from {_amount(seen)}", make)


def _unpruned(corpus: Corpus) -> Corpus:
    corpus.check_stored()
    if not corpus.pruned:
        return corpus
    counts = sp.hstack([corpus.counts, corpus.pruned[0]], "csr").sorted_indices()
    return replace(corpus, counts=counts, vocab=corpus.vocab + corpus.pruned[1], pruned=None)


def _with_own_vocabulary(train: Corpus, source: Corpus) -> Corpus:
    """Texts are pruned again, by the same rule but their own frequencies. Counts lose the words that they lack."""
    keep = text.words_to_keep(train.counts, *(source.thresholds if source.pruned else (1, 1.0)))
    return replace(train, counts=train.counts[:, keep], vocab=[train.vocab[word] for word in np.flatnonzero(keep)])


def _complete(corpus: Corpus, column: str) -> pd.Series:
    covariates.require_present(values := covariates.select(corpus.meta, column))
    return values


def _each(fold_of: np.ndarray) -> list[np.ndarray]:
    return [fold_of == fold for fold in np.unique(fold_of)]


def _require_amount(name: str, value: float) -> None:
    if isinstance(value, float | np.floating):
        require_share(name, float(value))
    else:
        require_whole(name, value, 1)


def _amount(value: float) -> str:
    return f"{value:.0%} of the tokens" if value < 1 else f"{value} tokens"
