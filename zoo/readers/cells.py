"""Columns of strings as numbers, wherever that loses nothing and has one meaning."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from .layout import Layout, as_text, folded

_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A"]
_THOUSANDS = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:(?:\d+|[1-9]\d?\d?(?:[{other}]\d\d\d)+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf)",
        re.ASCII | re.IGNORECASE,
    )
    for mark, other in _THOUSANDS.items()
}
_CODE = re.compile(r"0\d+|\d{16,}")  # as a number it would lose its zeros or its last digits


def typed(path: Path, table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """`table` with the type of each column decided from all its cells."""
    if layout.decimal not in (None, *_THOUSANDS):
        raise ValueError(f'Pass decimal="." or decimal=",", not {layout.decimal!r}.')
    verbatim, categories = set(map(folded, layout.verbatim)), set(map(folded, layout.categories))
    columns, readings = {}, {}
    for name, values in table.items():
        if folded(name) in verbatim:
            columns[name] = values
        elif folded(name) not in categories and (native := _native(values)) is not None:
            columns[name] = native
        else:
            cells = pd.Series([cell.strip() for cell in as_text(values)], table.index, object)
            columns[name] = cells = cells.mask(cells.isin(_MISSING))
            if folded(name) not in categories:
                readings[name] = _decimal_marks(cells, layout.decimal)
    evident = {marks for marks in readings.values() if len(marks) == 1}
    for name, marks in readings.items():
        cells = columns[name]
        if len(marks) == 2:
            marks = _settled(path, str(name), cells, evident)
        columns[name] = _numbers(cells, marks) if marks else _flags_or_text(cells)
    return pd.DataFrame(columns, table.index).infer_objects()


def _native(values: pd.Series) -> pd.Series | None:
    """A column that a spreadsheet has typed itself."""
    present = values.mask(values.isin(_MISSING))
    return None if any(isinstance(cell, str) for cell in present) else pd.Series(present.tolist(), values.index)


def _decimal_marks(cells: pd.Series, given: str | None) -> str:
    """The decimal marks with which every cell is a number."""
    distinct = cells.dropna().unique()
    marks = "".join(mark for mark in given or ".," if all(map(_NUMBER[mark].fullmatch, distinct)))
    if not marks or any(map(_CODE.fullmatch, distinct)):
        return ""
    # Without a comma anywhere, 192.168.100.200 is more likely an address than a number.
    return "" if marks == "," and not given and not any("," in cell for cell in distinct) else marks


def _settled(path: Path, name: str, cells: pd.Series, evident: set[str]) -> str:
    """The mark of a column that reads either way. Only the other columns can tell what 1,234 means."""
    example = next((cell for cell in cells.dropna().unique() if "," in cell or "." in cell), None)
    mark = "," if "," in (example or "") else "."
    if example and (evident or {"."}) != {mark}:
        raise ValueError(
            f"{path}: in column {name!r}, {example!r} may mean {example.replace(',', '.')} or "
            f'{example.replace(mark, "")}. Name the decimal mark, with decimal="," or decimal=".".'
        )
    return mark


def _numbers(cells: pd.Series, mark: str) -> pd.Series:
    codes, distinct = pd.factorize(cells)
    plain = [cell.replace(_THOUSANDS[mark], "").replace(mark, ".") for cell in distinct]
    whole = (codes >= 0).all() and all(cell.lstrip("+-").isdigit() and len(cell) < 18 for cell in plain)
    return pd.Series(np.array([*map(int, plain)] if whole else [*map(float, plain), np.nan])[codes], cells.index)


def _flags_or_text(cells: pd.Series) -> pd.Series:
    flags = cells.map({spell(str(flag)): flag for flag in (True, False) for spell in (str, str.lower, str.upper)})
    return flags if flags.count() == cells.count() else cells
