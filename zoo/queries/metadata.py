"""Metadata as groups, periods and designs. Documents with no words, or without the value, are left out."""

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from topiczoo.models import covariates, formulas
from topiczoo.models.alerts import warn
from topiczoo.models.checks import not_found
from topiczoo.models.corpus import Corpus

from .estimates import redundant_columns

_MOST_VALUES, _LEAST_PER_VALUE, _MOST_PERIODS = 100, 5, 40


class Groups(NamedTuple):
    labels: pd.Index
    members: sp.csr_matrix  # (group, doc), of ones

    @classmethod
    def of(cls, values: pd.Series, num_docs: int) -> Groups:
        """From one label for each membership, indexed by the document's row."""
        labels = covariates.sorted_levels(values).rename(values.name)
        cells = covariates.level_codes(values, labels), values.index
        return cls(labels, sp.csr_matrix((np.ones(len(values)), cells), (len(labels), num_docs)))

    @property
    def sizes(self) -> np.ndarray:
        return self.members.getnnz(1)

    def rows(self, label: object) -> np.ndarray:
        if (place := self.labels.get_indexer([label])[0]) < 0:
            raise not_found(f"value of {self.labels.name!r}", label, self.labels)
        return self.members[place].indices


def complete_rows(corpus: Corpus, *names: str | None) -> np.ndarray:
    """The documents that have words, and a value in each of these columns."""
    if not all(isinstance(name, Hashable) for name in names):
        raise TypeError("Name one column of the metadata. To combine several, add a column to fit.corpus.meta.")
    usable = corpus.lengths > 0
    for values in (covariates.select(corpus.meta, name) for name in names if name is not None):
        missing = (values.isna() | values.isin([np.inf, -np.inf])).to_numpy() & usable
        if not (usable := usable & ~missing).any():
            raise ValueError(f"No document with words has a value in column {values.name!r}. Choose another column.")
        if missing.any():
            problem = (
                f"{missing.sum()} document(s) have no {values.name!r} and are left out, first row {missing.argmax()}."
            )
            warn(problem)
    return np.flatnonzero(usable)


def groups(corpus: Corpus, name: str, sep: str | None, rows: np.ndarray | None = None) -> Groups:
    rows = complete_rows(corpus, name) if rows is None else rows
    members = covariates.memberships(covariates.select(corpus.meta, name), sep)
    members = members[members.index.isin(rows)]
    if members.empty:
        raise ValueError(f"Column {name!r} holds nothing but the separator {sep!r}. Choose another column.")
    return Groups.of(members, len(corpus))


def times(corpus: Corpus, name: str, rows: np.ndarray) -> np.ndarray:
    """Dates count in years."""
    return covariates.numbers(covariates.select(corpus.meta, name))[rows]


def periods(corpus: Corpus, name: str, bins: int | None) -> Groups:
    """Each distinct time, or else runs with about equal numbers of documents, labelled by their median time."""
    clock = times(corpus, name, rows := complete_rows(corpus, name))
    distinct, codes, repeats = np.unique(clock, return_inverse=True, return_counts=True)
    if bins is None:
        few = len(distinct) <= max(min(len(rows) / _LEAST_PER_VALUE, _MOST_VALUES), 2)
        bins = len(distinct) if few else min(int(np.ceil(np.sqrt(len(rows)))), _MOST_PERIODS)
    if bins < len(distinct):
        codes = ((2 * np.cumsum(repeats) - repeats) * bins // (2 * len(rows)))[codes]
    order = np.argsort(clock, kind="stable")
    middles = order[(np.searchsorted(codes[order], codes, "left") + np.searchsorted(codes[order], codes, "right")) // 2]
    values = covariates.select(corpus.meta, name).iloc[rows[middles]].set_axis(rows)
    if pd.api.types.is_datetime64_any_dtype(values):
        return Groups.of(values, len(corpus))
    numbers = pd.to_numeric(values.astype(object), errors="coerce")
    labels = (
        pd.to_datetime(values.astype(str), format="ISO8601", utc=True).dt.tz_localize(None)
        if numbers.hasnans
        else numbers
    )
    return Groups.of(labels, len(corpus))


def design(corpus: Corpus, formula: str, cluster: str | None) -> tuple[np.ndarray, formulas.Design]:
    """The usable rows, and the formula's columns for them."""
    unquoted = re.sub(r"""(['"]).*?\1""", "", formula)
    named = [
        name for name in corpus.meta if re.search(rf"(?<![\w.]){re.escape(str(name))}(?![\w(]|=[^=])", unquoted, re.I)
    ]
    rows = complete_rows(corpus, *named, cluster)
    made = formulas.build_design(corpus.meta.iloc[rows], formula, len(rows))
    if set(made.terms) <= {"1"}:
        raise ValueError(f"The formula {formula!r} has no covariate that varies. Name one, as in 'party + year'.")
    if len(redundant := redundant_columns(made.matrix.astype(float))):
        raise ValueError(
            f"In the formula {formula!r}, {made.names[redundant[0]]!r} is constant or follows from the other "
            "covariates, so their effects cannot be told apart. Leave one of them out."
        )
    return rows, made
