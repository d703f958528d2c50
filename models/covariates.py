"""Metadata as arrays. Levels come from the first `num_trained` rows and apply to all."""

import numpy as np
import pandas as pd

from .checks import not_found

_GAP = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_SIGN = "-+$€£\N{MINUS SIGN}"
_NUMBER = rf"[{_SIGN}]{{0,2}}(?:\d{{1,3}}(?:[{_GAP}']\d{{3}})+(?:[.,]\d+)?|[\d.,]*\d)(?:[eE][-+]?\d+)?[{_GAP}]*[%$€£]?"
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T].*)?"
_OTHER_DATE = r"\d{1,4}[-/]\w{1,3}[-/]\d{1,4}(?: .*)?"  # day or month first? Only the user knows.
_YEAR = 31_556_952  # seconds


def column_named(meta: pd.DataFrame, name: str) -> str | None:
    """The column with this name, or failing that the only one that differs from it in letter case."""
    if name in meta.columns:
        return name
    alike = [column for column in meta.columns if str(column).casefold() == str(name).casefold()]
    return alike[0] if len(alike) == 1 else None


def select(meta: pd.DataFrame, name: str) -> pd.Series:
    if (column := column_named(meta, name)) is None:
        raise not_found("metadata column", name, meta.columns)
    values = meta[column]
    return values.mask(values.isin(["", " "])) if values.dtype.kind == "O" else values


def require_present(values: pd.Series, first_row: int = 0) -> None:
    missing = (values.isna() | values.isin([np.inf, -np.inf])).to_numpy()
    if missing[first_row:].any():
        rows = np.flatnonzero(missing[first_row:])
        raise ValueError(
            f"Column {values.name!r} is missing or infinite for {len(rows)} {'new ' if first_row else ''}document(s), "
            f"first in row {rows[0]}. Give every document a value in a Corpus's `meta`, or leave those out."
        )


def numbers(values: pd.Series, num_trained: int | None = None) -> np.ndarray:
    """A column as float64, with NaN where it is missing. Dates count in years."""
    if pd.api.types.is_datetime64_any_dtype(values) or _mostly(values, _ISO_DATE):
        dates = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True).dt.as_unit("s")
        converted = 1970 + (dates - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(seconds=_YEAR).as_unit("s")
    else:
        converted = pd.to_numeric(values.astype(object), errors="coerce")
    bad = np.flatnonzero(converted.isna() & values.notna())
    if bad.size:
        row = f"new row {bad[0] - num_trained}" if num_trained and bad[0] >= num_trained else f"row {bad[0]}"
        raise ValueError(
            f"Column {values.name!r} must hold numbers (as 1234.5) or dates (as 2024-12-31), but {row} has "
            f"{values.iloc[bad[0]]!r}. Correct it, or use the column as categories, as C({values.name}) in a formula. "
            'If a file has decimal commas, read it with decimal=",", and if commas mark thousands, with decimal=".".'
        )
    return converted.to_numpy(float)


def is_numeric(values: pd.Series) -> bool:
    """Whether a column holds numbers or dates. One that mostly does is a mistake, not a set of categories."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return False
    if pd.api.types.is_numeric_dtype(values) or pd.api.types.is_datetime64_any_dtype(values):
        return True
    if not _mostly(values, f"{_NUMBER}|{_ISO_DATE}|{_OTHER_DATE}"):
        return False
    numbers(values)
    return True


def _mostly(values: pd.Series, pattern: str) -> bool:
    if pd.api.types.is_numeric_dtype(values):
        return False
    return pd.Series(values.dropna().unique()).astype(str).str.strip().str.fullmatch(pattern).mean() > 0.5


def sorted_levels(values: pd.Series) -> pd.Index:
    """The distinct values, in the column's own order if it is categorical."""
    return pd.Categorical(values.dropna()).remove_unused_categories().categories


def level_codes(values: pd.Series, levels: pd.Index) -> np.ndarray:
    """Each value's position in `levels`, and -1 where it is missing."""
    codes = levels.get_indexer(values.astype(object))
    unseen = values[(codes < 0) & values.notna()]
    if len(unseen):
        raise ValueError(
            f"Column {values.name!r} has the value {unseen.iloc[0]!r}, which no training document has. Map it to a "
            f"known one ({', '.join(map(str, levels[:10]))}), or fit again with such documents."
        )
    return codes


def memberships(values: pd.Series, sep: str | None) -> pd.Series:
    """One entry for each (document, group) pair, indexed by the document's row."""
    members = values.reset_index(drop=True).dropna()
    if sep is not None:
        members = members.astype(str).str.split(sep, regex=False).explode().str.strip()
    members = members[members != ""]
    return members[~pd.MultiIndex.from_arrays([members.index, members]).duplicated()]


def first_new(values: pd.Series, num_trained: int) -> int:
    """The first row that has not been checked in training."""
    return num_trained if num_trained < len(values) else 0
