"""Documents sorted into groups: several each, as with authors, or one each, as with parties and periods."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from . import covariates
from .alerts import warn

MAX_VERSIONS = 200


class Members(NamedTuple):
    """One entry for each (document, group) pair. Each unseen group of a new document is one more, after the known."""

    docs: np.ndarray
    groups: np.ndarray
    weights: np.ndarray  # they sum to 1 in each document
    labels: list[Any]
    num_known: int

    def average(self, values: Any) -> Any:
        """(group, column) values as (doc, column): the mean over each document's groups."""
        import jax  # reading a corpus does not wait for it

        parts = self.weights[:, None] * jax.numpy.asarray(values)[self.groups]
        return jax.ops.segment_sum(parts, self.docs, int(self.docs[-1]) + 1, indices_are_sorted=True)

    def dense(self) -> np.ndarray:
        shares = np.zeros((self.docs[-1] + 1, len(self.labels)), np.float32)
        shares[self.docs, self.groups] = self.weights
        return shares


def members(values: pd.Series, sep: str | None, num_trained: int) -> Members:
    pairs = covariates.memberships(values, sep)
    docs = pairs.index.to_numpy()
    present = values.where(np.isin(np.arange(len(values)), docs))
    covariates.require_present(present, covariates.first_new(values, num_trained))
    known = covariates.sorted_levels(pairs[docs < num_trained])
    groups = known.get_indexer(pairs.astype(object))
    unseen = pairs[groups < 0].tolist()
    spellings = {str(name).casefold(): name for name in known} if unseen else {}
    for name in [name for name in unseen if str(name).casefold() in spellings][:1]:
        warn(f"{name!r} counts as new in column {values.name!r}, which has {spellings[str(name).casefold()]!r}.")
    groups[groups < 0] = len(known) + np.arange(len(unseen))
    weights = (1 / np.bincount(docs)[docs]).astype(np.float32)
    # JAX remembers the type that it gave a 64-bit index, and fails on it once double precision is off again.
    return Members(docs.astype(np.int32), groups.astype(np.int32), weights, [*known, *unseen], len(known))


def levels(values: pd.Series, num_trained: int) -> pd.Categorical:
    covariates.require_present(values, covariates.first_new(values, num_trained))
    known = covariates.sorted_levels(values.iloc[:num_trained])
    if len(known) > min(MAX_VERSIONS, max(num_trained // 2, 2)):
        raise ValueError(
            f"Column {values.name!r} has {len(known)} distinct values in {num_trained} documents, too many to give "
            "each its own topics. Merge rare values, or use another column."
        )
    return pd.Categorical.from_codes(covariates.level_codes(values, known), known)


def periods(values: pd.Series, number: int, num_trained: int) -> pd.Categorical:
    """Each distinct time if there are at most `number`, and otherwise that many spans of equal width.

    A period is labelled by its start. An earlier or later document belongs to the first or the last.
    """
    if not (isinstance(number, int | np.integer) and 2 <= number <= MAX_VERSIONS):
        raise ValueError(f"The number of slices must be a whole number from 2 to {MAX_VERSIONS}, not {number!r}.")
    covariates.require_present(values, covariates.first_new(values, num_trained))
    times = covariates.numbers(values, num_trained)
    starts = np.unique(times[:num_trained])
    if len(starts) > number:
        starts = np.linspace(starts[0], starts[-1], number, endpoint=False)
    return pd.Categorical.from_codes(np.maximum(np.searchsorted(starts, times, "right") - 1, 0), starts)
