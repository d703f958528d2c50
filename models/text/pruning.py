"""Which words are too rare or too common to keep, and an account of all that was dropped."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

_EXAMPLES = 5


class Dropped(NamedTuple):
    """What building a corpus left out. Examples are the most frequent of their kind."""

    tokens: int  # before any was dropped
    stop_words: int
    stop_tokens: int
    stop_examples: list[str]
    rare_words: int
    rare_tokens: int
    rare_examples: list[str]
    common_words: int
    common_tokens: int
    common_examples: list[str]
    empty_documents: int

    @classmethod
    def of(
        cls, stopped: dict[str, int], totals: np.ndarray, vocab: np.ndarray, side: np.ndarray, left: np.ndarray
    ) -> Dropped:
        """`stopped` and `totals` count the words, `side` is from `outside_thresholds`, and `left` is by document."""
        return cls(
            int(totals.sum()) + sum(stopped.values()),
            *_tally(np.array(list(stopped), object), np.array(list(stopped.values()), int)),
            *_tally(vocab[side < 0], totals[side < 0]),
            *_tally(vocab[side > 0], totals[side > 0]),
            int(np.count_nonzero(left == 0)),
        )

    def __str__(self) -> str:
        kinds = [
            ("stop", self.stop_words, self.stop_examples),
            ("rare", self.rare_words, self.rare_examples),
            ("common", self.common_words, self.common_examples),
        ]
        parts = [
            f"{number:,} {kind} word{'s' * (number > 1)} ({', '.join(examples)}{', ...' * (number > len(examples))})"
            for kind, number, examples in kinds
            if number
        ]
        lost = self.stop_tokens + self.rare_tokens + self.common_tokens
        summary = f"Dropped {lost:,} of {self.tokens:,} tokens{': ' * bool(parts)}{', '.join(parts)}."
        return summary + f" {self.empty_documents:,} document(s) have no word left." * bool(self.empty_documents)


def words_to_keep(counts: sp.csr_matrix, min_df: int | None, max_df: float | None) -> np.ndarray:
    """A mask of the words in at least `min_df` documents, and in at most the share `max_df` of them."""
    return outside_thresholds(counts, min_df, max_df) == 0


def outside_thresholds(counts: sp.csr_matrix, min_df: int | None, max_df: float | None) -> np.ndarray:
    """For each word, -1 if it is too rare, 1 if it is too common, and otherwise 0."""
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    return sides(frequency, int(np.count_nonzero(np.diff(counts.indptr))), min_df, max_df)


def sides(frequency: np.ndarray, num_docs: int, min_df: int | None, max_df: float | None) -> np.ndarray:
    """`outside_thresholds`, from the number of documents that have each word, and that have any."""
    require_thresholds(min_df, max_df)
    if min_df is None:
        min_df = 1 if num_docs < 50 else 2 if num_docs < 2000 else 5
    if max_df is None:
        max_df = 1.0 if num_docs < 50 else 0.8
    side = np.where(frequency < min_df, -1, frequency > max_df * num_docs)
    if side.all():
        raise ValueError(
            f"No words are left: of {len(side)} that are not stop words, none is in at least {min_df} documents and "
            f"at most {max_df:.0%} of them. Check that this is the text, or lower min_df and raise max_df."
        )
    return side


def require_thresholds(min_df: int | None, max_df: float | None) -> None:
    if (min_df is not None and min_df < 1) or (max_df is not None and not 0 < max_df <= 1):
        raise ValueError(
            f"min_df is a number of documents (1 or more) and max_df a share of them (up to 1): got {min_df}, {max_df}."
        )


def _tally(words: np.ndarray, totals: np.ndarray) -> tuple[int, int, list[str]]:
    return len(words), int(totals.sum()), list(words[np.argsort(-totals, kind="stable")[:_EXAMPLES]])
