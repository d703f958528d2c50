"""From strings to word counts."""

from .mismatches import refuse_unspaced
from .preprocessing import Preprocessing, StopWords, Tokenizer, checked_texts
from .pruning import Dropped, outside_thresholds, words_to_keep
from .tokens import Tokens
from .words import split_words, split_words_around

__all__ = [
    "Dropped",
    "Preprocessing",
    "StopWords",
    "Tokenizer",
    "Tokens",
    "checked_texts",
    "outside_thresholds",
    "refuse_unspaced",
    "split_words",
    "split_words_around",
    "words_to_keep",
]
