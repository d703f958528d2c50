"""Languages by name or ISO 639-1 code, with their stop lists and stemmers."""

from collections.abc import Callable

from ..checks import not_found
from .stop_words import ENGLISH

_CODES_AND_NAMES = (
    "af:afrikaans ar:arabic bg:bulgarian bn:bengali br:breton ca:catalan cs:czech da:danish de:german el:greek "
    "en:english eo:esperanto es:spanish et:estonian eu:basque fa:persian fi:finnish fr:french ga:irish gl:galician "
    "gu:gujarati ha:hausa he:hebrew hi:hindi hr:croatian hu:hungarian hy:armenian id:indonesian it:italian ja:japanese "
    "ko:korean ku:kurdish la:latin lt:lithuanian lv:latvian mr:marathi ms:malay ne:nepali nl:dutch no:norwegian "
    "pl:polish pt:portuguese ro:romanian ru:russian sk:slovak sl:slovenian so:somali sr:serbian st:sesotho sv:swedish "
    "sw:swahili ta:tamil th:thai tl:tagalog tr:turkish uk:ukrainian ur:urdu vi:vietnamese yi:yiddish yo:yoruba "
    "zh:chinese zu:zulu"
)
CODES = {pair[3:]: pair[:2] for pair in _CODES_AND_NAMES.split()}


def language_named(name: str) -> str:
    """The English name in lower case, from "German", "de" or "de-AT"."""
    given = str(name).lower().replace("_", "-").partition("-")[0]
    for language, code in CODES.items():
        if given in (language, code):
            return language
    raise ValueError(f"{not_found('language', name, sorted(CODES))} For any other, pass a list as `stop_words=`.")


def stop_list(language: str) -> frozenset[str]:
    """Empty for a language that has only a stemmer."""
    if language == "english":
        return ENGLISH
    import stopwordsiso

    return frozenset(stopwordsiso.stopwords(CODES[language]))


def stemmer(language: str) -> Callable[[str], str]:
    import Stemmer

    if language not in Stemmer.algorithms():
        raise ValueError(f"There is no stemmer for {language}. Leave out `stem`, or stem in your own `tokenizer=`.")
    return Stemmer.Stemmer(language, 0).stemWord  # no cache: each word comes once
