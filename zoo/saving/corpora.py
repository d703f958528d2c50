"""A corpus as values that can be saved."""

from dataclasses import fields
from typing import Any

import pandas as pd

from topiczoo.models.alerts import warn
from topiczoo.models.corpus import Corpus
from topiczoo.models.text import Preprocessing, Tokenizer

from .values import can_save

_AS_TEXT = "{} objects that only code could rebuild. They are saved as text."


def describe(corpus: Corpus, texts: bool) -> dict[str, Any]:
    """Without `texts`, the words that were pruned go too: they are the rare ones, such as names."""
    record = {field.name: getattr(corpus, field.name) for field in fields(corpus) if field.init}
    record["preprocessing"] = corpus.preprocessing and corpus.preprocessing.to_json()
    record["meta"] = savable(corpus.meta)
    return record if texts else record | dict.fromkeys(["texts", "pruned", "dropped"])


def savable(meta: pd.DataFrame) -> pd.DataFrame:
    meta = meta.copy()
    if not can_save(meta.index):
        warn(_AS_TEXT.format("The ids hold"))
        meta.index = meta.index.map(str)
    for name in meta.columns:
        if meta[name].dtype.kind == "O" and not can_save(meta[name].tolist()):
            warn(_AS_TEXT.format(f"Column {name!r} holds"))
            meta[name] = [cell if can_save(cell) else str(cell) for cell in meta[name]]
    return meta


def rebuild(record: dict[str, Any], tokenizer: Tokenizer | None) -> Corpus:
    corpus = Corpus(**record)
    corpus.preprocessing = record["preprocessing"] and Preprocessing.from_json(record["preprocessing"], tokenizer)
    if corpus.counts.shape != (len(corpus.meta), len(corpus.vocab)) or corpus.counts.data.min(initial=0) < 0:
        raise ValueError("its counts do not suit its documents and words")
    return corpus.snapshot()
