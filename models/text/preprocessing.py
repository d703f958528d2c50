"""The steps from strings to words, in order: split, join phrases, drop stop words, stem."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..checks import as_pandas
from .languages import language_named, stemmer, stop_list
from .mismatches import Unspaced, refuse_unspaced, warn_unless_english
from .phrases import JOINT, Phrase, collocations, joined
from .tokens import Tokens
from .words import folded, split_words

Tokenizer = Callable[[str], Iterable[str]]
StopWords = str | Collection[str] | None


class Counted(NamedTuple):
    counts: sp.csr_matrix
    vocab: np.ndarray
    stopped: dict[str, int]  # how often each stop word occurred


@dataclass(frozen=True, repr=False)
class Preprocessing:
    """How a corpus's texts became tokens, kept so that new texts get the same treatment."""

    language: str = "english"
    stop_words: frozenset[str] = frozenset()
    stem: bool = False
    phrases: frozenset[Phrase] = frozenset()
    tokenizer: Tokenizer | None = None  # the user's own

    @classmethod
    def learn(
        cls,
        texts: np.ndarray,
        language: str | None,
        stop_words: StopWords,
        stem: bool,
        phrases: bool | Iterable[str],
        tokenizer: Tokenizer | None,
    ) -> tuple[Preprocessing, Counted]:
        """From the options of `Corpus.from_texts`. The texts are split once, to learn phrases and to count."""
        made = cls.chosen(language, stop_words, stem, phrases, tokenizer)
        tokens = made._split(texts)
        if assumes_english(language, stop_words):
            warn_unless_english(tokens)
        if phrases is True:
            made = replace(made, phrases=collocations(tokens, made._is_stop(tokens)))
        return made, made._counted(tokens)

    @classmethod
    def chosen(
        cls,
        language: str | None = None,
        stop_words: StopWords = "auto",
        stem: bool = False,
        phrases: bool | Iterable[str] = False,
        tokenizer: Tokenizer | None = None,
    ) -> Preprocessing:
        """What the options settle before any text is seen."""
        if isinstance(stem, str):
            raise TypeError(f"`stem` is True or False. Name the language as language={stem!r}.")
        if not (tokenizer is None or callable(tokenizer)):
            raise TypeError(f"`tokenizer` must be a function from a string to its tokens, not {tokenizer!r}.")
        listed = stop_words if isinstance(stop_words, str) and stop_words != "auto" else None
        name = language_named(language or listed or "english")
        if stem:
            stemmer(name)  # refused before the long work
        stops = _stop_words(stop_words, name)
        stops = frozenset(stops if tokenizer else (folded(word, name) for word in stops))
        made = cls(name, stops, bool(stem), tokenizer=tokenizer)
        if phrases is not None and not isinstance(phrases, bool):
            made = replace(made, phrases=made._parsed(phrases))
        return made

    @classmethod
    def from_json(cls, data: Mapping[str, Any], tokenizer: Tokenizer | None = None) -> Preprocessing:
        """The inverse of `to_json`. A `tokenizer` is used only where the user's own was."""
        return cls(
            language_named(data["language"]),
            frozenset(map(str, data["stop_words"])),
            bool(data["stem"]),
            frozenset(tuple(map(str, phrase)) for phrase in data["phrases"]),
            (tokenizer or _absent_tokenizer) if data["own_tokenizer"] else None,
        )

    def to_json(self) -> dict[str, Any]:
        """Plain data. Of the user's own tokenizer it says only that there was one."""
        return {
            "language": self.language,
            "stop_words": sorted(self.stop_words),
            "stem": self.stem,
            "phrases": sorted(map(list, self.phrases)),
            "own_tokenizer": self.tokenizer is not None,
        }

    def count(self, texts: np.ndarray) -> Counted:
        return self._counted(self._split(texts))

    def count_batches(self, batches: Iterable[np.ndarray], check_english: bool) -> Iterator[Counted]:
        """`count` for each batch. The language is judged on the first, and the script on all together."""
        unspaced = Unspaced(self.language)
        for number, texts in enumerate(batches):
            tokens = self._split(texts, unspaced)
            if not number and unspaced.share > 0.5:
                unspaced.report()  # refused before the long work
            if not number and check_english:
                warn_unless_english(tokens)
            yield self._counted(tokens)
        unspaced.report()

    def stemmed(self, words: Iterable[str]) -> list[str]:
        if not self.stem:
            return list(words)
        stem = stemmer(self.language)
        return [JOINT.join(map(stem, word.split(JOINT))) or word for word in words]

    def agrees_with(self, other: Preprocessing | None) -> bool:
        """Whether `other` makes the same words. A tokenizer that was not loaded is taken to be the other's own."""
        if self.tokenizer is _absent_tokenizer and other and other.tokenizer:
            other = replace(other, tokenizer=_absent_tokenizer)
        return self == other

    def __repr__(self) -> str:
        steps = [self.language, f"{len(self.stop_words):,} stop words", f"{len(self.phrases):,} phrases"]
        steps += ["stemmed"] * self.stem + ["own tokenizer"] * bool(self.tokenizer)
        return f"Preprocessing({', '.join(steps)})"

    def _split(self, texts: np.ndarray, tally: Unspaced | None = None) -> Tokens:
        if self.tokenizer:
            return Tokens.from_lists(map(self.tokenizer, texts))
        tokens = Tokens.from_texts(texts, self.language)
        if tally:
            tally.add(tokens)
        else:
            refuse_unspaced(tokens, self.language)
        return tokens

    def _parsed(self, phrases: Iterable[str]) -> frozenset[Phrase]:
        if isinstance(phrases, str):
            raise TypeError(f"`phrases` must be True, False or a list such as [{phrases!r}].")
        split = self.tokenizer or (lambda phrase: split_words(phrase, self.language))
        parsed = {phrase: tuple(map(str, split(phrase))) for phrase in phrases}
        for phrase, words in parsed.items():
            if len(words) < 2:
                raise ValueError(f"The phrase {phrase!r} has the words {list(words)}. A phrase needs two or more.")
        return frozenset(parsed.values())

    def _is_stop(self, tokens: Tokens) -> np.ndarray:
        return np.fromiter(map(self.stop_words.__contains__, tokens.words), bool, len(tokens.words))

    def _counted(self, tokens: Tokens) -> Counted:
        if self.phrases:
            tokens = joined(tokens, self.phrases)
        is_stop, frequencies = self._is_stop(tokens), tokens.frequencies
        stopped = {tokens.words[word]: int(frequencies[word]) for word in np.flatnonzero(is_stop & (frequencies > 0))}
        tokens = tokens.where(~is_stop[tokens.numbers])
        if self.stem:
            tokens = tokens.respelled(self.stemmed(tokens.words))
        return Counted(*tokens.counts(), stopped)


def assumes_english(language: str | None = None, stop_words: StopWords = "auto", **_: Any) -> bool:
    return isinstance(stop_words, str) and stop_words == "auto" and not language


def checked_texts(texts: Iterable[str | None]) -> np.ndarray:
    """The texts as an array of objects, with a missing one as the empty string."""
    if isinstance(texts := as_pandas(texts), str | bytes | pd.DataFrame | Mapping | set):
        hint = " Pass its column of texts, or use Corpus.from_frame." * isinstance(texts, pd.DataFrame)
        raise TypeError(f"Expected a list of strings, one for each document, not one {type(texts).__name__}.{hint}")
    strings = np.fromiter(texts.tolist() if isinstance(texts, pd.Series | np.ndarray) else texts, object)
    if pd.api.types.infer_dtype(strings, skipna=False) == "string":
        return strings
    strings[pd.isna(strings)] = ""
    for row, text in enumerate(strings):
        if not isinstance(text, str):
            raise TypeError(
                f"Document {row} is of type {type(text).__name__}, not a string. For lists of words, use "
                "Corpus.from_tokens."
            )
    return strings


def _stop_words(given: StopWords, language: str) -> Iterable[str]:
    if not isinstance(given, str):
        return () if given is None or given is False else map(str, given)
    listed = language if given == "auto" else language_named(given)
    if not (words := stop_list(listed)):
        raise ValueError(f"There is no stop list for {listed}. Pass your own as `stop_words=`, or None.")
    return words


def _absent_tokenizer(text: str) -> Iterable[str]:
    raise ValueError(
        "This fit's texts were split by your own tokenizer, and code is never saved. To use new strings, pass it "
        "again: tz.load(path, tokenizer=...), or tz.read(folder, tokenizer=...) for a stored corpus."
    )
