"""The default tokenizer. No rule looks across white space, so each distinct chunk of text needs splitting only once."""

import unicodedata
from collections.abc import Container

import regex

# A letter, then letters, combining marks or digits, and the invisible joiners of Persian and Indic words. An inner
# apostrophe stays, except in a final 's. One character is a word only in Korean and Chinese.
_WORD_OR_BREAK = regex.compile(
    r"\n|\p{L}(?:[\p{L}\p{M}\p{N}]+(?:[\u200c\u200d]+[\p{L}\p{M}]+)*(?:'(?!s\b)[\p{L}\p{M}]+)?"
    r"|(?:[\u200c\u200d]+[\p{L}\p{M}]+)+|'(?!s\b)[\p{L}\p{M}]+|(?<=[\p{Hangul}\p{Han}]))"
)
_LINK = regex.compile(r"https?://\S+")
_HAN = regex.compile(r"\p{Han}+")
_SAME_SPELLING = {
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "i\N{COMBINING DOT ABOVE}": "i",  # what lower() makes of the Turkish capital
    "\N{SOFT HYPHEN}": "",
    "\N{ARABIC TATWEEL}": "",
}
_PERSIAN_LETTERS = str.maketrans("\N{ARABIC LETTER YEH}\N{ARABIC LETTER KAF}", "\u06cc\u06a9")
# Articles and endings that an apostrophe ties to a word.
_CLITICS = {"french": r"\b(?:[cdjlmnst]|\p{L}*qu)'", "italian": "'", "catalan": "'", "turkish": r"(?<=\w)'\p{L}+"}


def split_words(text: str, language: str | None = None) -> list[str]:
    """Lower-case words of two or more characters, in any script that uses spaces. Web addresses are left out."""
    return [word for word in words_and_line_breaks(text, language) if word != "\n"]


def split_words_around(text: str, known: Container[str]) -> list[str]:
    """As `split_words`, but a `known` word between spaces keeps its capitals and punctuation."""
    return [word for chunk in text.split() for word in ([chunk] if chunk in known else split_words(chunk))]


def words_and_line_breaks(text: str, language: str | None) -> list[str]:
    text = blanked(folded(text, language), language)
    if language == "chinese":
        import rjieba

        text = _HAN.sub(lambda run: f" {' '.join(rjieba.cut(run[0]))} ", text)
    return _WORD_OR_BREAK.findall(text)


def blanked(text: str, language: str | None) -> str:
    """With a space for each character of web addresses and clitics, so that the rest keep their places."""
    for pattern in (_LINK, _CLITICS[language]) if language in _CLITICS else (_LINK,):
        text = regex.sub(pattern, lambda match: " " * len(match[0]), text)
    return text


def folded(text: str, language: str | None) -> str:
    """One spelling for what differs only in case or in Unicode form."""
    text = unicodedata.normalize("NFKC", text)
    if language == "turkish":
        text = text.replace("I", "\N{LATIN SMALL LETTER DOTLESS I}")
    if language == "persian":
        text = text.translate(_PERSIAN_LETTERS)
    text = text.lower()
    for variant, plain in _SAME_SPELLING.items():
        text = text.replace(variant, plain)
    return text
