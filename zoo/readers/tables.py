"""Every format that has a row for each document, as a DataFrame."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from topiczoo.models.alerts import warn
from topiczoo.models.checks import brief_list, not_found

from . import cells, delimited
from .files import folder_files, library_errors, line_error, read_lines, read_text
from .layout import Layout, as_text, find_column, folded, header_row, is_filled


def read_table(path: Path, format: str | None, layout: Layout, expected_rows: int | None = None) -> pd.DataFrame:
    """Blank rows are left out, unless they make up `expected_rows`: then they are documents without metadata."""
    if format in _SELF_DESCRIBING:
        return _SELF_DESCRIBING[format](path, layout)
    grid, layout = read_grid(path, format, layout)
    names = list(layout.columns or grid[0])
    body = grid[1:] if list(map(folded, names)) == list(map(folded, grid[0])) else grid
    if len(body) != expected_rows:
        body = without_blank_rows(body)
    used = [at for at, name in enumerate(names) if is_filled(name) or any(map(is_filled, body[:, at]))]
    names = column_names({at: names[at] for at in used})
    return cells.typed(path, pd.DataFrame(body[:, used], columns=names, dtype=object, copy=False), layout)


def read_grid(path: Path, format: str | None, layout: Layout) -> tuple[np.ndarray, Layout]:
    """The cells of a sheet or a delimited file, from the row that would be its header; the layout with its `sep`."""
    if format == "excel":
        sheet = _sheet(path, layout.sheet)
        top = sheet.tolist()
    else:
        sep, top = delimited.top_rows(path, layout, format == "tsv")
    header, width = header_of(path, top, layout)
    grid = sheet[header:] if format == "excel" else delimited.all_rows(path, layout, sep, header, width)
    return grid, layout if format == "excel" else replace(layout, sep=sep)


def header_of(path: Path, top: list[list[Any]], layout: Layout) -> tuple[int, int]:
    """The number of the header among the `top` rows, and its width."""
    first = next((number for number, row in enumerate(top) if any(map(is_filled, row))), None)
    if first is None:
        raise ValueError(f"{path} is not a table: it is empty.")
    header = first if layout.columns else header_row(top, layout.key) or first
    width = len(layout.columns or top[header])
    if width != len(top[header]):
        raise ValueError(f"{path} has {len(top[header])} columns, but columns= names {width}. Name each one.")
    if title := header - first:
        warn(f"{path}: {title} row(s) above the header are taken for a title, and left out.")
    return header, width


def without_blank_rows(grid: np.ndarray) -> np.ndarray:
    blank = np.arange(len(grid))
    for column in grid.T:  # the first one clears nearly all
        blank = blank[~np.fromiter(map(is_filled, column[blank]), bool)]
    return np.delete(grid, blank, 0)


def column_names(header: dict[int, Any]) -> list[str]:
    """From the header's cells, by position. A repeated name becomes `name.1`, then `name.2`, as in pandas."""
    names = [str(cell).strip() or f"Unnamed: {at}" for at, cell in header.items()]
    given, chosen = set(names), dict[str, None]()
    for name in names:
        spares = (spare for number in count(1) if (spare := f"{name}.{number}") not in given and spare not in chosen)
        chosen[next(spares) if name in chosen else name] = None
    return list(chosen)


def text_column(path: Path, header: Sequence[Any], text: str | None) -> Any:
    if (name := find_column(header, text or "text")) is not None:
        return name
    names = list(map(str, header))
    fault = not_found("column", text, names) if text else f"Say which column holds the text: {brief_list(names)}."
    raise ValueError(f"{path}: {fault} Name it with text=.")


def require_text_header(path: Path, format: str | None, layout: Layout, text: str | None) -> None:
    """Look at the top of a delimited file first: without its header, later rows would fail for obscure reasons."""
    rows = delimited.top_rows(path, layout, format == "tsv")[1]
    if not rows or header_row([layout.columns] if layout.columns else rows, layout.key) is not None:
        return
    try:
        text_column(path, layout.columns or rows[0], text)
    except ValueError as error:
        quoted = not layout.quote and any(cell.startswith("'") for row in rows for cell in row)
        headless = ' If the first line is not a header, name the columns, as in columns="label,text".'
        single = """ For texts in single quotes, add quote="'"."""
        hints = headless * (not layout.columns) + single * quoted
        if len(rows[0]) == 1 and rows[0][0].endswith('"') and ' "' in rows[0][0]:
            hints += """ If spaces separate the fields, as from R's write.table, pass sep=" "."""
        elif not (text or layout.columns):
            hints += ' If each line is one text, pass format="lines".'
        raise ValueError(f"{error}{hints}") from None


def _sheet(path: Path, sheet: str | int | None) -> np.ndarray:
    with library_errors(path, "a spreadsheet"), pd.ExcelFile(path, engine="calamine") as book:
        names = book.sheet_names
        if sheet is None and len(names) > 1:
            warn(f"Reading the first sheet of {path}. Choose with sheet=: {brief_list(names)}.")
        chosen = find_column(names, sheet) if isinstance(sheet, str) else sheet or 0
        if chosen is None:
            raise not_found("sheet", sheet, names)
        with warnings.catch_warnings():  # pandas has no way to pass this option on, and uses no merged ranges
            warnings.filterwarnings("ignore", ".*load_merged_cells", DeprecationWarning)
            grid = pd.read_excel(book, chosen, header=None, dtype=object, na_filter=False)
    return grid.where(grid.notna(), "").to_numpy(object)


def parquet(path: Path, _: Layout, columns: list[str] | None = None) -> pd.DataFrame:
    with library_errors(path, "Parquet"):
        table = pd.read_parquet(path, columns=columns)
    return flat(table.reset_index(drop=not any(name and name not in table for name in table.index.names)))


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """With a column for each field of a struct, and lists as text."""
    nested = [name for name in table if isinstance(next(iter(table[name].dropna()), None), dict | np.ndarray | bytes)]
    fields = _frame([dict(_flattened(row)) for row in table[nested].to_dict("records")])
    return table.drop(columns=nested).join(fields)


def _json_lines(path: Path, layout: Layout) -> pd.DataFrame:
    lines = read_lines(path, layout.encoding)
    if next(filter(str.strip, lines), "").lstrip().startswith("["):
        with library_errors(path, "a JSON array of objects"):
            items = json.loads("\n".join(lines))
            if strays := [number for number, item in enumerate(items, 1) if not isinstance(item, dict)]:
                raise ValueError(f'item {strays[0]} is not an object, such as {{"text": "..."}}.')
            return _frame([dict(_flattened(item)) for item in items])
    return _frame(list(json_records(path, lines)))


def json_records(path: Path, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                if not isinstance(record := json.loads(line), dict):
                    raise ValueError(f"it is a {type(record).__name__}")
                yield dict(_flattened(record))
        except (ValueError, RecursionError) as error:
            fault = f"this is not a JSON object ({getattr(error, 'msg', error)})."
            raise line_error(path, number, f'{fault} Put one on each line, as in {{"text": "..."}}.') from error


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            several = isinstance(value, list | np.ndarray)
            yield _encodable(f"{prefix}{key}"), _encodable(";".join(map(str, value)) if several else value)


def _encodable(value: Any) -> Any:
    """JSON can hold half of an emoji, as cut-off posts do, and pandas cannot."""
    if isinstance(value, str) and not value.isascii():
        value = value.encode(errors="replace")
    return value.decode() if isinstance(value, bytes) else value


def _frame(records: list[dict[str, Any]]) -> pd.DataFrame:
    return inferred(pd.DataFrame(records, range(len(records)), dtype=object))


def inferred(table: pd.DataFrame) -> pd.DataFrame:
    """Columns of JSON's values with a type for each. A mixture becomes text."""
    for name, values in table.items():
        if pd.api.types.infer_dtype(values) in ("mixed", "mixed-integer"):
            table[name] = as_text(values).mask(values.isna())
    return table.infer_objects()


def _lines(path: Path, layout: Layout) -> pd.DataFrame:
    lines = read_lines(path, layout.encoding)
    if len(lines) > 1 and all("\t" in line.strip() for line in lines):
        warn(f"Every line of {path} has a tab. If it is a table, pass text= or columns=.")
    return pd.DataFrame({"text": lines}, dtype=object)


def _folder(path: Path, layout: Layout) -> pd.DataFrame:
    texts, rest = folder_files(path)
    if not texts:
        raise ValueError(f"{path} has no text files (.txt, .md, or no suffix). To read a table, name its file.")
    if others := list(map(str, rest)):
        warn(f"{len(others)} file(s) in {path} are not .txt or .md: {brief_list(others)}.")
    table = pd.DataFrame({"text": [read_text(path / name, layout.encoding) for name in texts]}, dtype=object)
    table["id"] = [name.as_posix() for name in texts]
    labels = [name.parent.as_posix() if name.parent.name else None for name in texts]
    return table.assign(label=labels) if any(labels) else table


_SELF_DESCRIBING: dict[str, Callable[[Path, Layout], pd.DataFrame]] = {
    "parquet": parquet,
    "jsonl": _json_lines,
    "lines": _lines,
    "folder": _folder,
}
