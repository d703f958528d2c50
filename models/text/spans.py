"""Where in a text each of its words stands."""

from collections.abc import Container, Iterator

import numpy as np
import regex

from .phrases import JOINT, joined
from .preprocessing import Preprocessing
from .tokens import Tokens
from .words import blanked, folded, split_words, split_words_around

Located = tuple[str | None, int | None, int | None]  # a word, its first character, and the one after its last
_LOOK_AHEAD, _REACH = 3, 500  # words, characters


def located_words(text: str, preprocessing: Preprocessing | None, known: Container[str]) -> list[Located]:
    """The words that counting this text finds, in order. A stop word is None.

    A word has no offsets if the user's tokenizer spelled it otherwise than the text does.
    """
    if preprocessing is None:  # a vocabulary made elsewhere, whose `known` words stay whole
        words = split_words_around(text, known)
        return [(word, *span) for word, span in zip(words, _spans(text, words, None, False), strict=True)]
    own, language = preprocessing.tokenizer, preprocessing.language
    words = list(map(str, own(text))) if own else split_words(text, language)
    spans = _spans(text, words, language, not own)
    tokens = Tokens.from_lists([words])
    if preprocessing.phrases and words:
        tokens = joined(tokens, preprocessing.phrases)
    stems, found, first = preprocessing.stemmed(tokens.words), list[Located](), 0
    for number in tokens.numbers.tolist():
        word, end = tokens.words[number], first + 1
        while len(JOINT.join(words[first:end])) < len(word):
            end += 1
        start, stop = spans[first][0], spans[end - 1][1]
        if start is None or stop is None:
            start = stop = None
        found.append((None if word in preprocessing.stop_words else stems[number], start, stop))
        first = end
    return found


def _spans(text: str, words: list[str], language: str | None, exact: bool) -> list[tuple[int | None, int | None]]:
    """Words are sought in the folded text, each of whose characters knows the letter that it came from."""
    letters = list(text) if text.isascii() else regex.findall(r"\X", text)
    forms = {letter: _comparable(letter, language) for letter in set(letters)}
    pieces = list(map(forms.__getitem__, letters))
    origin = np.repeat(np.arange(len(letters)), np.fromiter(map(len, pieces), int)).tolist()
    bounds, plain = [0, *np.cumsum(list(map(len, letters))).tolist()], "".join(pieces)
    spellings = {word: _comparable(word, language) for word in set(words)}
    places = _places(blanked(plain, language) if exact else plain, list(map(spellings.__getitem__, words)), exact)
    return [(bounds[origin[start]], bounds[origin[end - 1] + 1]) if end else (None, None) for start, end in places]


def _places(plain: str, words: list[str], exact: bool) -> Iterator[tuple[int, int]]:
    """(0, 0) for a word that is not there. Unless `exact`, a match that lies beyond a later word is a coincidence."""
    cursor = 0
    for index, word in enumerate(words):
        start = plain.find(word, cursor, None if exact else cursor + _REACH + len(word)) if word else -1
        if not exact and start > cursor + 1:
            skipped = regex.findall(r"\w+", plain[cursor:start])
            start = -1 if set(skipped).intersection(words[index + 1 : index + 1 + _LOOK_AHEAD]) else start
        if start >= 0:
            cursor = start + len(word)
        yield (start, cursor) if start >= 0 else (0, 0)


def _comparable(text: str, language: str | None) -> str:
    # Which sigma lower() gives depends on the letters around it.
    return folded(text, language).replace("\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}")
