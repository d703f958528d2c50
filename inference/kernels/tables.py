"""The (word, topic) tables of the CPU kernels, in padded rows."""

import numpy as np

from .interface import LEAST_KEPT, Side
from .lanes import WIDTH, drain, larger, load, padded_zeros, splat, store, store_first
from .threads import compiled, inlined, run_rows

_RUN = 64  # words that are summed together, however many threads there are


class WordTables:
    """The word side in padded rows, and one over each topic's size."""

    def __init__(self, num_words: int, num_topics: int) -> None:
        self.num_words, self.num_topics = num_words, num_topics
        self._buffers: dict[tuple[str, int], np.ndarray] = {}
        self._last: Side | None = None

    def pack(self, words: Side) -> tuple[np.ndarray, ...]:
        if words is not self._last:  # fixed topics are one object, step after step
            self._last, scale = words, 1 / words.column_totals(self.num_words)[None]
            self._packed = tuple(self.padded(*part) for part in {**words._asdict(), "scale": scale}.items())
        return self._packed

    def padded(self, name: str, table: np.ndarray) -> np.ndarray:
        _copy(table, self._buffer(name, len(table))[:, : self.num_topics])
        return self._buffer(name, len(table))

    def unpadded(self, table: np.ndarray) -> np.ndarray:
        return _copy(table[:, : self.num_topics], np.empty((len(table), self.num_topics), np.float32))

    def collect(self, sums: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Add up the threads' tables, and clear them."""
        return self._collected(sums, units, np.empty((self.num_words, self.num_topics), np.float32))

    def held(self, sums: np.ndarray, units: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """Likewise, in padded rows and on top of `earlier`."""
        counts = self._collected(sums, units, self._buffer("held", self.num_words))
        return np.add(counts, earlier, out=counts) if earlier.any() else counts

    def advance(
        self, sums: np.ndarray, units: np.ndarray, earlier: np.ndarray, latest: np.ndarray, momentum: float
    ) -> None:
        """Collect into `latest`, and move the packed side on in place: one pass over tables too large for any cache."""
        (ahead, prior, scale), self._last = self._packed, None
        sizes = padded_zeros(-(-self.num_words // _RUN), self.num_topics)
        inputs = sums, units, earlier, prior, np.float32(momentum)
        run_rows(lambda *span: _advance(*span, *inputs, latest, ahead, sizes), len(sizes), ahead.size / WIDTH)
        scale[0, : self.num_topics] = 1 / sizes.sum(0)[: self.num_topics]

    def _buffer(self, name: str, rows: int) -> np.ndarray:
        if (name, rows) not in self._buffers:
            self._buffers[name, rows] = padded_zeros(rows, self.num_topics)
        return self._buffers[name, rows]

    def _collected(self, sums: np.ndarray, units: np.ndarray, counts: np.ndarray) -> np.ndarray:
        run_rows(lambda *span: _collect(*span, sums, units, counts), self.num_words, counts.size / WIDTH)
        return counts


def _copy(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    run_rows(lambda first, end: np.copyto(target[first:end], source[first:end]), len(source), source.size / 64)
    return target


@inlined
def stride(table: np.ndarray) -> int:
    """The step from one row to the next: none where one row stands for all."""
    return table.shape[1] if len(table) > 1 else 0


@compiled
def extrapolate(new: np.ndarray, old: np.ndarray, momentum: float, out: np.ndarray) -> None:
    for i in range(len(new)):
        out[i] = max(new[i] + momentum * (new[i] - old[i]), LEAST_KEPT * new[i])


@compiled
def _collect(first: int, end: int, sums: np.ndarray, units: np.ndarray, word_counts: np.ndarray) -> None:
    parts, num_words, width = sums.shape
    columns = word_counts.shape[1]
    for word in range(first, end):
        for k in range(0, width, WIDTH):
            summed = drain(sums, word * width + k, parts, num_words * width)
            store_first(word_counts, word * columns + k, columns - k, summed * splat(1 / units[word]))


@compiled
def _advance(
    first_run: int,
    end_run: int,
    sums: np.ndarray,
    units: np.ndarray,
    earlier: np.ndarray,
    prior: np.ndarray,
    momentum: float,
    latest: np.ndarray,
    ahead: np.ndarray,
    sizes: np.ndarray,
) -> None:
    parts, num_words, width = sums.shape
    for word in range(first_run * _RUN, min(end_run * _RUN, num_words)):
        for k in range(0, width, WIDTH):
            at, at_size = word * width + k, word // _RUN * width + k
            new = drain(sums, at, parts, num_words * width) * splat(1 / units[word])
            new = new + load(earlier, word * stride(earlier) + k)
            moved = larger(new + splat(momentum) * (new - load(latest, at)), splat(LEAST_KEPT) * new)
            store(latest, at, new)
            store(ahead, at, moved)
            store(sizes, at_size, load(sizes, at_size) + moved + load(prior, word * stride(prior) + k))
