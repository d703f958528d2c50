"""Corpora from files."""

import csv
import os
from pathlib import Path
from typing import Any

import pandas as pd

from topiczoo.models.checks import brief_list, not_found
from topiczoo.models.corpus import Corpus

_SEPARATORS = ",;\t"
_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A"]  # in metadata; in the text and the ids these stay as they are


def read(
    path: str | os.PathLike[str],
    text: str | None = None,
    *,
    id: str | None = None,
    sep: str | None = None,
    encoding: str = "utf-8-sig",
    **options: Any,
) -> Corpus:
    """A corpus from a CSV or TSV file with a header: one document in each row of the column `text`.

    The other columns become metadata, and the column `id` names the documents. Without `text`, the file
    must have a column named "text". Other keywords go to `Corpus.from_texts`.
    """
    path = Path(path)
    if path.suffix.lower() in (".json", ".jsonl", ".xls", ".xlsx", ".parquet", ".gz", ".zip"):
        raise ValueError(f"{path} is not a CSV or TSV file. Save it as one, or load it and use Corpus.from_texts.")
    try:
        sep = sep.replace(r"\t", "\t") if sep else _separator(path, encoding)
        header = list(pd.read_csv(path, sep=sep, encoding=encoding, nrows=0).columns)
        text_column = _text_column(header, text)
        verbatim = [text_column, *([] if id is None else [_column(header, id)])]
        missing = {name: [""] if name in verbatim else _MISSING for name in header}
        table = pd.read_csv(
            path,
            sep=sep,
            encoding=encoding,
            dtype=dict.fromkeys(verbatim, str),
            keep_default_na=False,
            na_values=missing,
            low_memory=False,
        )
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, or name its encoding (such "
            "as cp1252 or utf-16) with `encoding`."
        ) from error
    except (pd.errors.ParserError, pd.errors.EmptyDataError, csv.Error) as error:
        raise ValueError(f"{path} is not a table: {str(error).strip()}. {_TABLE_RULES}") from error
    if not isinstance(table.index, pd.RangeIndex):
        raise ValueError(f"The rows of {path} have more fields than its header. {_TABLE_RULES}")
    table = table.dropna(how="all").rename(columns=str.strip)
    texts = table.pop(text_column.strip())
    if id is not None:
        options["ids"] = table[verbatim[1].strip()]
    return Corpus.from_texts(texts, meta=table, **options)


_TABLE_RULES = "The first line must be the header, and a text that holds the separator must be in double quotes."


def _separator(path: Path, encoding: str) -> str:
    """The separator that cuts the header into most columns."""
    with path.open(encoding=encoding, newline="") as file:
        header = next((line for line in file if line.strip()), "")
    return max(_SEPARATORS, key=lambda sep: len(next(csv.reader([header], delimiter=sep), [])))


def _text_column(header: list[str], text: str | None) -> str:
    if text is not None:
        return _column(header, text)
    candidates = [name for name in header if name.strip().lower() == "text"]
    if len(candidates) != 1:
        raise ValueError(f"Say which column holds the text, with --text or text=. The header: {brief_list(header)}.")
    return candidates[0]


def _column(header: list[str], name: str) -> str:
    """The column with this name, or failing that the only one that differs in case and outer spaces."""
    alike = [name] if name in header else [each for each in header if each.strip().lower() == name.strip().lower()]
    if len(alike) != 1:
        raise not_found("column in the file's first line", name, header)
    return alike[0]
