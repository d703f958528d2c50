"""Signs that texts are in a script or a language that the preprocessing does not suit."""

import warnings
from itertools import filterfalse

import numpy as np
import regex

from .languages import CODES, stop_list
from .tokens import Tokens

_UNSPACED_BUT_HAN = r"\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_STRAY_SHARE = 0.05  # up to here, they are strays in a corpus of another language, and get a warning


def refuse_unspaced(tokens: Tokens, language: str | None) -> None:
    """A document is unspaced if it has more characters of such scripts than it has other words."""
    script = regex.compile(f"[{_UNSPACED_BUT_HAN}]" if language == "chinese" else rf"[{_UNSPACED_BUT_HAN}\p{{Han}}]")
    if not script.search("".join(filterfalse(str.isascii, tokens.words))):
        return
    characters = np.array([len(script.findall(word)) for word in tokens.words])
    rows = np.flatnonzero(tokens.totals(np.where(characters, characters, -1)) > 0)
    if not rows.size:
        return
    numbers = tokens.numbers[tokens.bounds[rows[0]] : tokens.bounds[rows[0] + 1]]
    example = tokens.words[numbers[characters[numbers].argmax()]][:12]
    problem = (
        f"{rows.size} document(s), first row {rows[0]}, are in a script written without spaces, so whole phrases such "
        f'as {example!r} count as words. Build the training corpus with language="chinese" for Chinese, or with a '
        "word segmenter as `tokenizer=` (str.split if the words are spaced already)."
    )
    if rows.size > _STRAY_SHARE * np.count_nonzero(np.diff(tokens.bounds)):
        raise ValueError(problem)
    warnings.warn(problem, stacklevel=2)


def warn_unless_english(tokens: Tokens) -> None:
    """Lists of keywords have few English stop words too, so another language's list must fit far better."""
    frequencies = tokens.frequencies
    common = {tokens.words[word]: frequencies[word] / len(tokens.numbers) for word in _commonest(frequencies)}

    def share(language: str) -> float:
        found = sorted(stop_list(language).intersection(common))
        return sum(map(common.__getitem__, found)) if len(found) >= 10 else 0

    if (english := share("english")) < 0.15 and share(likeliest := max(CODES, key=share)) > 0.1 + 2 * english:
        warnings.warn(
            f"These texts look {likeliest.title()}, but only English stop words are removed. Pass "
            f'language="{likeliest}", or language="english" if they are English.',
            stacklevel=2,
        )


def _commonest(frequencies: np.ndarray) -> np.ndarray:
    return np.argsort(-frequencies, kind="stable")[: min(1000, np.count_nonzero(frequencies))]
