"""Signs that texts are in a script or a language that the preprocessing does not suit."""

from itertools import filterfalse

import numpy as np
import regex

from ..alerts import warn
from .languages import CODES, stop_list
from .tokens import Tokens

_UNSPACED_BUT_HAN = r"\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_STRAY_SHARE = 0.05  # up to here, they are strays in a corpus of another language, and get a warning


class Unspaced:
    """A tally of the documents that have more characters of scripts without spaces than they have other words."""

    def __init__(self, language: str | None) -> None:
        han = "" if language == "chinese" else r"\p{Han}"
        self._script = regex.compile(f"[{_UNSPACED_BUT_HAN}{han}]")
        self._rows = self._filled = self._found = self._first = 0
        self._example = ""

    @property
    def share(self) -> float:
        return self._found / max(self._filled, 1)

    def add(self, tokens: Tokens) -> None:
        if self._script.search("".join(filterfalse(str.isascii, tokens.words))):
            characters = np.array([len(self._script.findall(word)) for word in tokens.words])
            rows = np.flatnonzero(tokens.totals(np.where(characters, characters, -1)) > 0)
            if rows.size and not self._found:
                numbers = tokens.numbers[tokens.bounds[rows[0]] : tokens.bounds[rows[0] + 1]]
                self._example = tokens.words[numbers[characters[numbers].argmax()]][:12]
                self._first = self._rows + rows[0]
            self._found += rows.size
        self._rows += len(tokens.bounds) - 1
        self._filled += int(np.count_nonzero(np.diff(tokens.bounds)))

    def report(self) -> None:
        problem = (
            f"{self._found} document(s), first row {self._first}, are in a script written without spaces, so whole "
            f'phrases such as {self._example!r} count as words. Build the training corpus with language="chinese" for '
            "Chinese, or with a word segmenter as `tokenizer=` (str.split if the words are spaced already)."
        )
        if self.share > _STRAY_SHARE:
            raise ValueError(problem)
        if self._found:
            warn(problem)


def refuse_unspaced(tokens: Tokens, language: str | None) -> None:
    unspaced = Unspaced(language)
    unspaced.add(tokens)
    unspaced.report()


def warn_unless_english(tokens: Tokens) -> None:
    """Lists of keywords have few English stop words too, so another language's list must fit far better."""
    frequencies = tokens.frequencies
    common = {tokens.words[word]: frequencies[word] / len(tokens.numbers) for word in _commonest(frequencies)}

    def share(language: str) -> float:
        found = sorted(stop_list(language).intersection(common))
        return sum(map(common.__getitem__, found)) if len(found) >= 10 else 0

    if (english := share("english")) < 0.15 and share(likeliest := max(CODES, key=share)) > 0.1 + 2 * english:
        warn(
            f"These texts look {likeliest.title()}, but only English stop words are removed. Pass "
            f'language="{likeliest}", or language="english" if they are English.'
        )


def _commonest(frequencies: np.ndarray) -> np.ndarray:
    return np.argsort(-frequencies, kind="stable")[: min(1000, np.count_nonzero(frequencies))]
