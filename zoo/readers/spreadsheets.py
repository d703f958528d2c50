"""CSV in which no text can pass for a formula."""

import gzip
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from topiczoo.destinations import PathLike, atomic, require_writable

from .files import format_of, is_zipped, unzipped

_OTHER_FORMATS = (
    ".7z .arrow .bz2 .dta .feather .h5 .html .nc .npy .pdf .pickle .pkl .rdata .rds .sav .tar .xml .xz .zip .zst"
)
# Text that has the apostrophe already gets another, so that the guard can be taken off again.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_table(frame: pd.DataFrame, path: PathLike, *, overwrite: bool = False) -> None:
    """Write `frame` with its index as CSV. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    path = require_writable(path, overwrite)
    data = as_csv(frame, sep=separator_for(path)).encode()
    with atomic(path) as temporary:
        temporary.write_bytes(gzip.compress(data, mtime=0) if is_zipped(path) else data)


def separator_for(path: Path) -> str:
    """A name that promises any format but delimited text is refused."""
    format, suffix = format_of(path), unzipped(path).suffix.lower()
    if format not in (None, "csv", "tsv", "lines") or suffix in _OTHER_FORMATS.split():
        raise ValueError(f"{path} cannot be written in that format. End its name in .csv, .tsv, .csv.gz or .tsv.gz.")
    return "\t" if format == "tsv" else ","


def as_csv(frame: pd.DataFrame, index: bool = True, sep: str = ",") -> str:
    table = frame.reset_index(allow_duplicates=True) if index else frame
    table = _each_text(table, lambda text: f"'{text}" if _FORMULA.match(text) else text)
    text = table.to_csv(sep=sep, index=False, lineterminator="\n")
    # A carriage return is quoted only if lines end in one. Unquoted, it would start a row with an unguarded cell.
    return table.to_csv(sep=sep, index=False, lineterminator="\r\n") if "\r" in text else text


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
