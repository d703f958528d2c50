"""Which metadata is the time, which the groups, and which a document's title."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from topiczoo.models import covariates
from topiczoo.models.corpus import Corpus

_TIME_NAME = r"(?:^|[\W_])(?:year|date|time|timestamp|day|week|month|decade|period)s?(?:$|[\W_])"
_YEARS = (1000, 2200)
_LIST_SEPARATOR = ";"  # the readers join lists with it
_MOST_GROUPINGS, _MOST_CODES, _LEAST_PER_GROUP, _LONGEST_NAME = 4, 20, 1.5, 60
_DISTINCT_TITLES, _LONGEST_TITLE = 0.8, 150


class Columns(NamedTuple):
    time: str | None
    groups: dict[str, str | None]  # each with what splits its cells
    label: str | None


def choose(
    corpus: Corpus,
    time: str | Literal[False] | None,
    groups: str | Iterable[str] | None,
    sep: str | None,
    label: str | None,
    texts: bool,
) -> Columns:
    """None asks for the default. Without `texts`, no column is taken for a title unasked."""

    def column(name: str) -> pd.Series:
        if _holds_lists(values := covariates.select(corpus.meta, name)):
            raise TypeError(f"Column {name!r} holds lists. Join each into one string, with {_LIST_SEPARATOR!r}.")
        return values[corpus.lengths > 0].dropna()

    def splitter(values: pd.Series) -> str | None:
        mark = _LIST_SEPARATOR if sep is None else sep
        return mark if mark and values.astype(str).str.contains(mark, regex=False).any() else None

    plain = (column(name) for name, values in corpus.meta.items() if not _holds_lists(values))
    candidates = [values for values in plain if values.nunique() > 1]
    if time is None:
        likeliest = max(candidates, key=_likeness_to_time, default=None)
        time = likeliest.name if likeliest is not None and _likeness_to_time(likeliest) else False
    clock = None if time is False else column(time).name
    candidates = [values for values in candidates if values.name != clock]
    if groups is None:
        chosen = [values for values in candidates if _makes_groups(values, splitter(values))][:_MOST_GROUPINGS]
    else:
        chosen = [column(name) for name in ([groups] if isinstance(groups, str) else groups)]
    groupings = {values.name: splitter(values) for values in chosen}
    titles = (each.name for each in candidates if texts and each.name not in groupings and _makes_titles(each))
    return Columns(clock, groupings, next(titles, None) if label is None else column(label).name)


def _holds_lists(values: pd.Series) -> bool:
    return values.dtype == object and values.map(pd.api.types.is_list_like).any()


def _likeness_to_time(values: pd.Series) -> int:
    """0 for no time. Dates rank above years, and years above other numbers with a name such as "day"."""
    try:
        numbers = covariates.numbers(values)
    except ValueError, TypeError:
        return 0
    if not np.isfinite(numbers).all() or pd.api.types.is_timedelta64_dtype(values):
        return 0
    dates = pd.to_numeric(values.astype(object), errors="coerce").hasnans
    years = (numbers % 1 == 0).all() and _YEARS[0] <= numbers.min() and numbers.max() <= _YEARS[1]
    named = re.search(_TIME_NAME, str(values.name), re.IGNORECASE) is not None
    return 4 * dates + 2 * bool(years and (named or not values.is_unique)) + named  # serial numbers never repeat


def _makes_groups(values: pd.Series, sep: str | None) -> bool:
    """Short values that repeat. Numbers count only as a few whole codes."""
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        if values.nunique() > _MOST_CODES or (values.astype(float).round() != values).any():
            return False
    elif _likeness_to_time(values):
        return False
    members = covariates.memberships(values, sep).astype(str)
    return len(members) >= _LEAST_PER_GROUP * members.nunique() and members.str.len().median() <= _LONGEST_NAME


def _makes_titles(values: pd.Series) -> bool:
    if pd.api.types.infer_dtype(values) != "string" or _likeness_to_time(values):
        return False
    return values.nunique() >= _DISTINCT_TITLES * len(values) and values.str.len().median() <= _LONGEST_TITLE
