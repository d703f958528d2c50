"""CSV in which no text can pass for a formula."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from topiczoo.destinations import PathLike, atomic, require_writable

# Text that has the apostrophe already gets another, so that the guard can be taken off again.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_table(frame: pd.DataFrame, path: PathLike, *, overwrite: bool = False) -> None:
    """Write `frame` with its index as CSV. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    with atomic(require_writable(path, overwrite)) as temporary:
        temporary.write_bytes(as_csv(frame).encode())


def as_csv(frame: pd.DataFrame, index: bool = True) -> str:
    table = frame.reset_index(allow_duplicates=True) if index else frame
    table = _each_text(table, lambda text: f"'{text}" if _FORMULA.match(text) else text)
    text = table.to_csv(index=False, lineterminator="\n")
    # A carriage return is quoted only if lines end in one. Unquoted, it would start a row with an unguarded cell.
    return table.to_csv(index=False, lineterminator="\r\n") if "\r" in text else text


def unguarded(table: pd.DataFrame) -> pd.DataFrame:
    return _each_text(table, lambda text: text.removeprefix("'") if _FORMULA.match(text) else text)


def _each_text(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    def changed(cell: Any) -> Any:
        return change(cell) if isinstance(cell, str) else cell

    table = table.rename(columns=changed)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            table.isetitem(position, table.iloc[:, position].astype(object).map(changed))
    return table
