"""From strings to word counts."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd
import regex
import scipy.sparse as sp

from .stop_words import ENGLISH

# A letter, then letters, combining marks or digits. An inner apostrophe stays, except in a final 's.
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}\p{N}]+(?:'(?!s\b)\p{L}+)?|\p{L}'(?!s\b)\p{L}+")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{5}")
_LINK = regex.compile(r"https?://\S+")


def split_words(text: str) -> list[str]:
    """Lower-case words of two or more characters, in any script that uses spaces. Web addresses are left out."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _WORD.findall(_LINK.sub(" ", text))


@dataclass(frozen=True)
class Preprocessing:
    """How a corpus's texts became tokens, kept so that new texts get the same treatment."""

    tokenizer: Callable[[str], Iterable[str]]
    stop_words: frozenset[str]

    @classmethod
    def of(
        cls, tokenizer: Callable[[str], Iterable[str]] | None, stop_words: str | Collection[str] | None
    ) -> "Preprocessing":
        if isinstance(stop_words, str):
            if stop_words != "english":
                raise ValueError(f"There is no stop list named {stop_words!r}. Pass 'english', a list or None.")
            stop_words = ENGLISH
        stops = frozenset(() if stop_words is None else stop_words)
        return cls(tokenizer, stops) if tokenizer else cls(split_words, frozenset(map(str.lower, stops)))

    def count(self, texts: Iterable[str | None]) -> tuple[sp.csr_matrix, np.ndarray]:
        counts, vocab = count_tokens(map(self.tokenizer, checked_texts(texts)))
        if self.tokenizer is split_words:
            _refuse_unspaced(counts, vocab)
        keep = np.array([word not in self.stop_words for word in vocab], bool)
        return counts[:, keep], vocab[keep]


def checked_texts(texts: Iterable[str | None]) -> Iterable[str]:
    """The texts, with a missing one as the empty string."""
    if isinstance(texts, str | bytes | pd.DataFrame | Mapping):
        raise TypeError(f"Expected a list of strings, one for each document, not one {type(texts).__name__}.")
    for row, text in enumerate(texts):
        if isinstance(text, str):
            yield text
        elif pd.isna(text) is True:
            yield ""
        else:
            raise TypeError(
                f"Document {row} is of type {type(text).__name__}, not a string. For lists of words, use "
                "Corpus.from_tokens."
            )


def count_tokens(documents: Iterable[Iterable[str]]) -> tuple[sp.csr_matrix, np.ndarray]:
    """A (docs, words) count matrix and its sorted vocabulary."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    words: list[int] = []
    ends = [0]
    for row, tokens in enumerate(documents):
        if isinstance(tokens, str | bytes):
            raise TypeError(
                f"Document {row} is a string, not a list of tokens. For strings, use Corpus.from_texts, with a "
                "tokenizer that returns a list."
            )
        words.extend(map(numbers.__getitem__, tokens))
        ends.append(len(words))
    if isinstance(first := next(iter(numbers), None), tuple):
        raise TypeError(f"The token {first!r} is a tuple, not a word. For counts of words, use Corpus.from_counts.")
    vocab, columns = np.unique(np.array([str(word) for word in numbers], object), return_inverse=True)
    counts = sp.csr_matrix((np.ones(len(words), np.int32), columns[words], ends), (len(ends) - 1, len(vocab)))
    counts.sum_duplicates()
    return counts, vocab


def words_to_keep(counts: sp.csr_matrix, min_df: int | None, max_df: float | None) -> np.ndarray:
    """A mask of the words in at least `min_df` documents, and in at most the share `max_df` of them."""
    num_docs = np.count_nonzero(np.diff(counts.indptr))
    if min_df is None:
        min_df = 1 if num_docs < 50 else 2 if num_docs < 2000 else 5
    if max_df is None:
        max_df = 1.0 if num_docs < 50 else 0.8
    if min_df < 1 or not 0 < max_df <= 1:
        raise ValueError(
            f"min_df is a number of documents (1 or more) and max_df a share of them (up to 1): got {min_df}, {max_df}."
        )
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    keep = (frequency >= min_df) & (frequency <= max_df * num_docs)
    if not keep.any():
        raise ValueError(
            f"No words are left: of {len(keep)} that are not stop words, none is in at least {min_df} documents and "
            f"at most {max_df:.0%} of them. Check that this is the text, or lower min_df and raise max_df."
        )
    return keep


def _refuse_unspaced(counts: sp.csr_matrix, vocab: np.ndarray) -> None:
    phrases = np.array([not word.isascii() and bool(_UNSPACED.search(word)) for word in vocab], bool)
    if counts.data[phrases[counts.indices]].sum() > 0.2 * counts.data.sum():
        raise ValueError(
            f"These texts are in a script written without spaces, so whole phrases such as {vocab[phrases][0][:12]!r} "
            "would count as words. Pass a word segmenter as `tokenizer=`, or use Corpus.from_tokens."
        )
