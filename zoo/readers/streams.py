"""A file of texts, read row by row. The texts pass through, and only the other columns are kept."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from . import cells, delimited, files, joins, tables
from .layout import Layout, as_text, find_column, folded, is_filled
from .reading import identified

FILE_OPTIONS = ("format", "id", "columns", "sep", "quote", "decimal", "encoding")
_ROWS = 1000  # at a time

Stream = Generator[str, None, pd.DataFrame]  # yields the texts, and returns the rest of the table


class TextFile:
    """Takes the options of `read`, and finds what it does."""

    def __init__(
        self,
        path: Path,
        text: str | None,
        format: str | None = None,
        id: str | None = None,
        columns: Sequence[str] | str | None = None,
        sep: str | None = None,
        quote: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8-sig",
    ) -> None:
        key, id_names = [text or "text"], [id] if id else joins.ID_NAMES
        names = [name.strip() for name in columns.split(",")] if isinstance(columns, str) else columns
        layout = Layout(files.with_mark(encoding), decimal, sep, quote, names, key=id_names)
        self._path, self._format = identified(path, format, text, layout)
        if self._format not in _STREAMS:
            raise ValueError(
                f"{path} is in the format {self._format!r}, and only {', '.join(_STREAMS)} can be read row by row. "
                "Convert it, or store the Corpus that tz.read returns."
            )
        self._layout, self._text, self._id = replace(layout, key=key, verbatim=[*key, *id_names]), text, id
        self._table = pd.DataFrame()

    def __iter__(self) -> Iterator[str]:
        self._table = yield from _STREAMS[self._format](self._path, self._format, self._text, self._layout, self._id)
        if not len(self._table):
            raise ValueError(f"No words were found in {self._path}: it has no documents.")

    def rest(self, quiet: bool) -> tuple[pd.DataFrame, pd.Index | None]:
        """The metadata and the ids, once all texts have passed."""
        return self._table, joins.ids_in(self._path, self._table, self._id, self._id is not None, quiet)


def _text_column(path: Path, header: Sequence[str], text: str | None, id: str | None) -> str:
    """A wrong name is refused before the long work."""
    if id and find_column(header, id) is None:
        joins.ids_in(path, pd.DataFrame(columns=header), id, True)
    return tables.text_column(path, header, text)


def _lines(path: Path, format: str, text: str | None, layout: Layout, id: str | None) -> Stream:
    _text_column(path, ["text"], text, id)
    number = 0
    with files.opened(path, layout.encoding) as file:
        for line in file:
            number += 1
            yield line.removesuffix("\n")
    return pd.DataFrame(index=range(number))


def _delimited(path: Path, format: str, text: str | None, layout: Layout, id: str | None) -> Stream:
    tables.require_text_header(path, format, layout, text)
    sep, top = delimited.top_rows(path, layout, format == "tsv")
    header, width = tables.header_of(path, top, layout)
    rows = delimited.rows(path, layout, sep, header, width)
    first = next(rows)
    given = list(layout.columns or first)
    body = rows if list(map(folded, given)) == list(map(folded, first)) else chain([first], rows)
    filled, names = (row for row in body if any(map(is_filled, row))), tables.column_names(dict(enumerate(given)))
    column, parts = _text_column(path, names, text, id), []
    while batch := list(islice(filled, _ROWS)):
        part = pd.DataFrame(batch, columns=names, dtype=object)
        yield from part.pop(column)
        parts.append(part.astype("string[pyarrow]"))  # a fraction of the size of Python's strings
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    unnamed = [name for name, cell in zip(names, given, strict=True) if name in table and not is_filled(cell)]
    table = table.drop(columns=[name for name in unnamed if not any(map(is_filled, table[name]))])
    return cells.typed(path, table.astype(object), replace(layout, sep=sep))


def _json_lines(path: Path, format: str, text: str | None, layout: Layout, id: str | None) -> Stream:
    column, parts = None, []
    with files.opened(path, layout.encoding) as file:
        records = tables.json_records(path, file)
        while batch := list(islice(records, _ROWS)):
            part = pd.DataFrame(batch, range(len(batch)), dtype=object)
            column = column or _text_column(path, list(part), text, id)
            yield from as_text(part.pop(column)) if column in part else [""] * len(part)
            parts.append(part.copy())  # without the block that held the texts
    return tables.inferred(pd.concat(parts, ignore_index=True)) if parts else pd.DataFrame()


def _parquet(path: Path, format: str, text: str | None, layout: Layout, id: str | None) -> Stream:
    import pyarrow.parquet as pq  # slow to import

    # Without a buffer's size, a whole row group is read at once.
    with files.library_errors(path, "Parquet"), pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
        names = file.schema_arrow.names
        column = _text_column(path, names, text, id)
        for batch in file.iter_batches(_ROWS, columns=[column]):
            values = batch.column(0).to_pandas()
            yield from as_text(tables.flat(values.to_frame(column))[column])
    return tables.parquet(path, layout, [name for name in names if name != column])


_STREAMS = {"csv": _delimited, "tsv": _delimited, "jsonl": _json_lines, "parquet": _parquet, "lines": _lines}
