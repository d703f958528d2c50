"""Documents as one run of word numbers, so that the work on strings is done once for each distinct word."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from .words import words_and_line_breaks

_BATCH_CHARACTERS = 2_000_000
_BATCH_CHUNKS = 20_000
_THREADS = 4  # each holds a batch, and more would wait for Python


class Tokens(NamedTuple):
    words: np.ndarray  # distinct strings
    numbers: np.ndarray  # each token's place in `words`
    bounds: np.ndarray  # where each document starts in `numbers`, and where the last one ends

    @classmethod
    def from_lists(cls, documents: Iterable[Iterable[str]]) -> Tokens:
        places: dict[str, int] = defaultdict(count().__next__)
        numbers, bounds = array("i"), [0]
        for row, tokens in enumerate(documents):
            if isinstance(tokens, str | bytes):
                raise TypeError(
                    f"Document {row} is a string, not a list of tokens. For strings, use Corpus.from_texts, with a "
                    "tokenizer that returns a list."
                )
            numbers.extend(map(places.__getitem__, tokens))
            bounds.append(len(numbers))
        if isinstance(first := next(iter(places), None), tuple):
            raise TypeError(
                f"The token {first!r} is a tuple, not a word. For counts of words, use Corpus.from_gensim or "
                "Corpus.from_counts."
            )
        return cls(np.zeros(0), np.asarray(numbers), np.array(bounds)).respelled(list(map(str, places)))

    @classmethod
    def from_texts(cls, texts: np.ndarray, language: str | None) -> Tokens:
        """What `split_words` gives for each text. Arrow cuts at white space, and the rule sees distinct chunks only."""
        chunks, numbers, bounds = _chunks(texts)
        parts = []
        for start in range(0, len(chunks), _BATCH_CHUNKS):
            lines = "\n".join(chunks[start : start + _BATCH_CHUNKS].to_pylist())
            parts.append(_arrow(words_and_line_breaks(lines + "\n", language)).dictionary_encode())
        words, found = _numbered(parts)
        pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow keeps
        is_break = found == words.index("\n").as_py()
        breaks = np.flatnonzero(is_break)
        starts = np.r_[0, breaks - np.arange(len(breaks))]
        # Picking rows of a sparse matrix keeps their entries in order, repeats included.
        spelled = sp.csr_matrix((np.ones(starts[-1], bool), found[~is_break], starts), (len(chunks), len(words)))
        spelled = spelled[numbers]
        return cls(words.to_numpy(zero_copy_only=False), spelled.indices, spelled.indptr[bounds])

    @property
    def frequencies(self) -> np.ndarray:
        return np.ones(len(self.bounds) - 1, np.int32) @ self._matrix()  # a sum would copy all tokens as int64

    def totals(self, of_word: np.ndarray) -> np.ndarray:
        """For each document, the sum of a value over its tokens."""
        return self._matrix() @ of_word

    def where(self, keep: np.ndarray) -> Tokens:
        """The tokens that a mask keeps."""
        kept = np.flatnonzero(keep)
        return Tokens(self.words, self.numbers[kept], np.searchsorted(kept, self.bounds))

    def respelled(self, words: Sequence[str]) -> Tokens:
        """With a new spelling for each word. Those that are now alike become one."""
        places: dict[str, int] = {}
        merged = np.array([places.setdefault(word, len(places)) for word in words], np.int32)
        return Tokens(np.array(list(places), object), merged[self.numbers], self.bounds)

    def counts(self) -> tuple[sp.csr_matrix, np.ndarray]:
        """A (documents, words) count matrix and its sorted vocabulary: the words that occur."""
        used = np.array(sorted(np.flatnonzero(self.frequencies).tolist(), key=self.words.tolist().__getitem__), int)
        columns = np.zeros(len(self.words), np.int32)
        columns[used] = np.arange(len(used))
        # By way of columns, repeats come to lie side by side without sorting.
        counts = Tokens(self.words[used], columns[self.numbers], self.bounds)._matrix().tocsc()
        counts.sum_duplicates()
        return counts.tocsr(), self.words[used]

    def _matrix(self) -> sp.csr_matrix:
        ones = np.ones(len(self.numbers), np.int32)
        return sp.csr_matrix((ones, self.numbers, self.bounds), (len(self.bounds) - 1, len(self.words)))


def _chunks(texts: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """The fields of `Tokens` for the runs of characters between ASCII spaces, with the strings left in Arrow."""
    batch_of = np.cumsum(np.fromiter(map(len, texts), int, len(texts))) // _BATCH_CHARACTERS
    with ThreadPoolExecutor(_THREADS) as pool:
        batches = pool.map(_chunks_of_batch, np.split(texts, np.flatnonzero(np.diff(batch_of)) + 1))
        parts, lengths = zip(*batches, strict=True)
    return *_numbered(parts), np.concatenate([[0], *lengths]).cumsum()


def _chunks_of_batch(texts: np.ndarray) -> tuple[Any, np.ndarray]:
    # Half of a surrogate pair, as in a tweet cut short, has no UTF-8.
    lists = pc.ascii_split_whitespace(_arrow([text.encode("utf-8", "replace") for text in texts]))
    return lists.flatten().dictionary_encode(), np.diff(lists.offsets)


def _arrow(strings: Sequence[str | bytes]) -> Any:
    return pa.array(strings, pa.large_string())


def _numbered(parts: Iterable[Any]) -> tuple[Any, np.ndarray]:
    """The distinct strings of some dictionary-encoded Arrow arrays, and the place of each string among them."""
    merged = pa.concat_arrays([_arrow([]).dictionary_encode(), *parts])
    return merged.dictionary, merged.indices.to_numpy()
