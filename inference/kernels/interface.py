"""What a kernel takes and gives. All arrays are float32 with topics on the last axis."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

FLOOR = np.float32(1e-12)  # least prior: a product of two, over a topic's size, stays within float32
LEAST_KEPT = np.float32(0.3)  # momentum may cut a count to this share, no lower: from zero it could not recover

_RARE = 64  # tokens of a word


class Side(NamedTuple):
    """Pseudo-counts of the documents, or of the words. An array with one row stands for all rows.

    A token's own share is left out of `counts` and never out of `prior`.
    """

    counts: np.ndarray
    prior: np.ndarray

    @classmethod
    def fixed(cls, probabilities: np.ndarray) -> Side:
        """Probabilities to be used as they are."""
        prior = np.maximum(np.asarray(probabilities, np.float32), FLOOR, order="C")
        return cls(np.zeros((1, prior.shape[1]), np.float32), prior)

    def of_rows(self, rows: np.ndarray) -> Side:
        return Side(*(of_rows(table, rows) for table in self))

    def column_totals(self, rows: int) -> np.ndarray:
        return sum(np.ones(len(part), np.float32) @ part * (rows / len(part)) for part in self)  # type: ignore[return-value]


def of_rows(table: Any, rows: np.ndarray | slice) -> Any:
    """These rows of a table that may be absent, or have one row for all."""
    return table if table is None or len(table) == 1 else table[rows]


def rare_words(totals: np.ndarray) -> np.ndarray:
    """Those whose counts hold so much of a token's own share that a first guess at it is not enough."""
    return totals <= _RARE


class Sweep(NamedTuple):
    """Expected topic counts, and each document's log-likelihood with every token's own share left out."""

    doc_counts: np.ndarray
    word_counts: np.ndarray
    log_likelihood: np.ndarray


class Counts(NamedTuple):
    docs: np.ndarray
    words: np.ndarray


class Stretch(NamedTuple):
    """Where several sweeps in a row have left the counts."""

    ahead: Counts  # with momentum
    latest: Counts
    log_likelihoods: np.ndarray  # of the whole matrix, at each sweep


class Kernel(Protocol):
    """All of the cost in tokens, for one count matrix.

    A token of word w in document d has topic k with probability in proportion to

        tilt[d, k] * (n[d, k] - own[k] + alpha[d, k]) * (m[w, k] - own[k] + eta[w, k]) / sum over w of (m + eta)

    where no count goes below zero, and `own` is the same probability with nothing left out. For the matrix's
    `rare_words`, if the words have counts, `own` is then moved halfway to the result, which is worked out again.

    A kernel that is made within a team of processes shares its work with them, and gives each the whole result.
    """

    def sweep(
        self,
        docs: Side,
        words: Side,
        tilt: np.ndarray | None = None,
        rows: np.ndarray | None = None,
        by_word: bool = True,
    ) -> Sweep:
        """One pass over the documents in `rows` (default: all), whose results come in that order.

        Without `by_word`, the word counts are not wanted, and may hold anything.
        """

    def run(
        self,
        docs: Side,
        words: Side,
        latest: Counts,
        momenta: Sequence[float],
        tilt: np.ndarray | None = None,
        earlier: np.ndarray | None = None,
    ) -> Stretch:
        """A sweep for each momentum, with no return to the caller between them.

        Each sweep's counts, plus the `earlier` word counts of other documents, are the next one's, carried on by that
        share of their move from the `latest`.
        """
