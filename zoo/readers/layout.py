"""How a table is laid out, and which of its rows is the header."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

TOP_ROWS = 20  # the header is among these


@dataclass(frozen=True)
class Layout:
    """The options of `read` that describe a table, and what is already known of its columns."""

    encoding: str = "utf-8-sig"
    decimal: str | None = None
    sep: str | None = None
    quote: str | None = None
    columns: Sequence[str] | None = None
    sheet: str | int | None = None
    key: Sequence[str] = ()  # the header is the row that has one of these names
    verbatim: Sequence[str] = ()  # texts and ids: never numbers, and missing only if empty
    categories: Sequence[str] = ()  # never numbers


def folded(name: Any) -> str:
    return str(name).strip().casefold()


def find_column(header: Iterable[Any], *names: str) -> Any:
    """The column with the first of these names that is there, exactly or else apart from case and outer spaces."""
    header = list(header)
    for name in names:
        alike = [name] if name in header else [each for each in header if folded(each) == folded(name)]
        if len(alike) == 1:
            return alike[0]
    return None


def header_row(rows: Sequence[Sequence[Any]], key: Sequence[str]) -> int | None:
    """The first row that names a key column. One with nothing else in it may be a title, so it comes last."""
    wanted = set(map(folded, key))
    found = [number for number, row in enumerate(rows[:TOP_ROWS]) if wanted & set(map(folded, row))]
    return min(found, key=lambda number: sum(map(is_filled, rows[number])) < 2, default=None)


def is_filled(cell: Any) -> bool:
    return cell != "" and not (isinstance(cell, str) and cell.isspace())


def as_text(values: pd.Series) -> pd.Series:
    """Cells as strings, with a missing one empty. A whole number that was stored as a float loses its '.0'."""
    if holds_only_text(cells := values.astype(object)):
        return cells
    cells = cells.where(values.notna(), "")
    return pd.Series([cell if isinstance(cell, str) else _spelt(cell) for cell in cells], values.index, object)


def holds_only_text(cells: pd.Series) -> bool:
    return pd.api.types.infer_dtype(cells, skipna=False) == "string"


def stripped(values: pd.Series) -> pd.Series:
    """Cells without their outer spaces, as Arrow strings, on which pandas needs no Python loop."""
    return as_text(values).astype("string[pyarrow]").str.strip()


def _spelt(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
