"""Checks on what goes into a corpus. They run once: JAX clamps a bad index, and Numba reads past the end."""

import difflib
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

MAX_DOCS = 50_000_000
MAX_WORDS = 5_000_000


def as_pandas(data: Any) -> Any:
    """A frame or column of Polars, Arrow or xarray as pandas has it. Anything else is returned as it is."""
    return data.to_pandas() if hasattr(type(data), "to_pandas") else data


def require_within_limits(num_docs: int, num_words: int) -> None:
    for size, limit, unit in [(num_docs, MAX_DOCS, "documents"), (num_words, MAX_WORDS, "words")]:
        if size > limit:
            raise ValueError(f"A corpus holds at most {limit:,} {unit}, not {size:,}. Check the size, or keep fewer.")


def checked_counts(matrix: Any) -> sp.csr_matrix:
    """A canonical int32 copy of a matrix of counts."""
    if isinstance(matrix, pd.DataFrame):
        matrix = _frame_values(matrix)
    if not sp.issparse(matrix):
        matrix = np.asarray(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"Counts must be numbers in a (documents, words) matrix; got shape {matrix.shape} of {matrix.dtype}."
        )
    require_within_limits(*matrix.shape)
    counts = sp.csr_matrix(matrix, dtype=np.float64, copy=True)
    counts.check_format()
    for bad, fault in [
        (~np.isfinite(counts.data), "is not a number. Use 0 for a word that does not occur"),
        (counts.data < 0, "is negative. Pass raw counts, not centred or scaled values"),
        (counts.data != np.round(counts.data), "is not a whole number. Pass raw counts, not tf-idf weights or shares"),
        (counts.data >= 2**30, "is too large. Pass raw counts"),
    ]:
        if bad.any():
            cell = int(bad.argmax())
            row = np.searchsorted(counts.indptr, cell, "right") - 1
            raise ValueError(f"The count {counts.data[cell]} in row {row}, column {counts.indices[cell]} {fault}.")
    counts = counts.astype(np.int32)
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts


def checked_labels(labels: Iterable[Any], what: str, axis: int, shape: tuple[int, int]) -> pd.Index:
    """A vocabulary or document ids: one distinct label for each column or row."""
    index = pd.Index(list(labels))
    _check_length(what, len(index), axis, shape)
    if not isinstance(index, pd.MultiIndex) and index.hasnans:
        raise ValueError(f"Entry {index.isna().argmax()} of {what} is missing. Give each a value of its own.")
    if index.has_duplicates:
        raise ValueError(f"{index[index.duplicated()][0]!r} is in {what} twice. Merge or rename the two.")
    return index


def checked_meta(meta: Any, shape: tuple[int, int]) -> pd.DataFrame:
    if meta is None:
        return pd.DataFrame(index=range(shape[0]))
    if isinstance(meta, Mapping):
        columns = zip(meta, map(as_pandas, meta.values()), strict=True)
        meta = {name: column.array if isinstance(column, pd.Series) else column for name, column in columns}
    frame = pd.DataFrame(as_pandas(meta)).copy()
    _check_length("`meta`", len(frame), 0, shape)
    if frame.columns.has_duplicates:
        raise ValueError(f"`meta` has two columns named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    return frame


def index_of(data: Any) -> pd.Index | None:
    """The row labels of a pandas object, if they can tell its rows apart."""
    index = data.index.to_flat_index() if isinstance(data, pd.Series | pd.DataFrame) else None
    return index if index is not None and index.is_unique and not index.hasnans else None


def split_off_column(frame: pd.DataFrame, name: str) -> tuple[pd.Series, pd.DataFrame]:
    """One column, and the others."""
    if name not in frame.columns:
        raise not_found("column", name, frame.columns)
    return frame[name], frame.drop(columns=name)


def require_same_order(documents: Any, meta: Any, ids: Any) -> None:
    """Rows are matched by position. Refuse pandas objects whose own labels say that they belong in another order."""
    columns = {f"`meta[{name!r}]`": column for name, column in meta.items()} if isinstance(meta, Mapping) else {}
    given = {"the documents": documents, "`ids`": ids, "`meta`": meta, **columns}
    indexes = [(name, index) for name, data in given.items() if (index := index_of(data)) is not None]
    pairs = list(combinations(indexes, 2))
    for name, index in indexes if ids is not None else []:
        # Row numbers, or the labels that came with the documents, may look like their ids by chance.
        alike = [index_of(documents), index_of(ids), None if index.name else pd.RangeIndex(len(index))]
        if not any(map(index.equals, alike)):
            pairs.append((("`ids`", pd.Index(ids).astype(str)), (name, index.astype(str))))
    for (first, one), (second, other) in pairs:
        if len(one) == len(other) and not one.equals(other) and one.isin(other).all():
            raise ValueError(
                f"The index of {second} has the labels of {first} in another order, and rows are matched by position. "
                "Put them in one order with .loc[labels] or, if the positions are right, give both the same index."
            )


def _frame_values(frame: pd.DataFrame) -> Any:
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise ValueError(f"Counts must be numbers, but column {name!r} holds {dtype}. Pass it as `ids` or `meta`.")
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in frame.dtypes) and frame.size:
        return frame.sparse.to_coo()
    return frame.to_numpy(float, na_value=np.nan)


def _check_length(what: str, length: int, axis: int, shape: tuple[int, int]) -> None:
    if length != shape[axis]:
        unit = ("document", "word")[axis]
        remedy = f"Give one for each {unit}, in the same order"
        if length == shape[1 - axis]:
            remedy += "; if the counts have words as rows, transpose them"
        raise ValueError(f"{what} has {length} entries, but there are {shape[axis]} {unit}s. {remedy}.")


def brief_list(names: list[str]) -> str:
    return ", ".join(name if len(name) <= 40 else f"{name[:37]}..." for name in names[:20]) + ", ..." * (
        len(names) > 20
    )


def not_found(kind: str, name: object, known: Iterable[Any]) -> ValueError:
    """The error for a name that is not among the `known` ones."""
    names = [str(option) for option in known]
    close = difflib.get_close_matches(str(name).lower(), names, 1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    listing = f"Choose from: {brief_list(names)}." if names else "There are none."
    return ValueError(f"There is no {kind} named {name!r}. {hint}{listing}")
