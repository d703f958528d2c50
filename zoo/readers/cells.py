"""Columns of strings as numbers, wherever that loses nothing and has one meaning."""

from pathlib import Path

import numpy as np
import pandas as pd

from topiczoo.models.alerts import warn

from .layout import Layout, folded, holds_only_text, stripped

_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A"]
_THOUSANDS = {".": ",", ",": "."}
_NUMBER = {
    mark: rf"[-+]?((([0-9]+|[1-9][0-9]{{0,2}}([{other}][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    "|[iI]nf)"
    for mark, other in _THOUSANDS.items()
}
_PLAIN_INTEGER = "(0|-?[1-9][0-9]{0,14})"
_CODE = "(0[0-9]+|[0-9]{16,})"  # as a number it would lose its zeros or its last digits
_FLAGS = {spelling: flag for flag in (True, False) for spelling in (str(flag), str(flag).lower(), str(flag).upper())}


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
            cells = stripped(values)
            columns[name] = cells = cells[~cells.isin(_MISSING)]
            if folded(name) in categories:
                readings[name] = ""
            elif len(cells) and _all_match(cells, _PLAIN_INTEGER):  # the commonest kind, in one pass
                columns[name] = _cast(cells, "int64")
            else:
                readings[name] = _decimal_marks(cells, layout.decimal)
    evident = {marks for marks in readings.values() if len(marks) == 1}
    for name, marks in readings.items():
        cells = columns[name]
        if len(marks) == 2:
            marks = _settled(path, str(name), cells, evident, layout.sep == ";" and table.shape[1] > 1)
        columns[name] = _numbers(cells, marks) if marks else _flags_or_text(cells)
    return pd.DataFrame(columns, table.index)  # the cells that were left out come back as missing


def _native(values: pd.Series) -> pd.Series | None:
    """A column that a spreadsheet has typed itself."""
    if holds_only_text(values):
        return None
    present = values.mask(values.isin(_MISSING))
    return None if any(isinstance(cell, str) for cell in present) else pd.Series(present.tolist(), values.index)


def _decimal_marks(cells: pd.Series, given: str | None) -> str:
    """The decimal marks with which every cell is a number."""
    marks = "".join(mark for mark in given or ".," if _all_match(cells, _NUMBER[mark]))
    if not marks or cells.str.fullmatch(_CODE).any():
        return ""
    # Without a comma anywhere, 192.168.100.200 is more likely an address than a number.
    return "" if marks == "," and not given and not cells.str.contains(",").any() else marks


def _all_match(cells: pd.Series, pattern: str) -> bool:
    return all(part.str.fullmatch(pattern).all() for part in (cells.iloc[:100], cells))  # most fail early


def _settled(path: Path, name: str, cells: pd.Series, evident: set[str], semicolons: bool) -> str:
    """The mark of a column that reads either way. Only the other columns can tell what 1,234 means."""
    example = next(iter(cells[cells.str.contains("[.,]")]), "")
    if "," in example:
        return "," if evident == {","} else ""  # as text, it is refused only by a model that uses it
    if example and ("," in evident or (semicolons and not evident)):  # as text, a model would still read it as 1.234
        sign = "other columns have decimal commas" if evident else "the file has semicolons"
        warn(
            f"{path}: in column {name!r}, {example!r} is read as a decimal, but may mean {example.replace('.', '')}, "
            f'as {sign}. Name the decimal mark, with decimal="," or decimal=".".'
        )
    return "."


def _numbers(cells: pd.Series, mark: str) -> pd.Series:
    plain = cells.str.replace(_THOUSANDS[mark], "").str.replace(mark, ".").str.removeprefix("+")
    return _cast(plain, "int64" if len(plain) and _all_match(plain, "-?[0-9]{1,18}") else "float64")


def _cast(cells: pd.Series, kind: str) -> pd.Series:
    return pd.Series(cells.astype(f"{kind}[pyarrow]").to_numpy(np.dtype(kind)), cells.index)


def _flags_or_text(cells: pd.Series) -> pd.Series:
    return cells.astype(object).map(_FLAGS) if cells.isin(list(_FLAGS)).all() else cells.astype(str)
