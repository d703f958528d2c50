"""Checks on what goes into a corpus. They run once: JAX clamps a bad index, and Numba reads past the end."""

import difflib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp


def checked_counts(matrix: Any) -> sp.csr_matrix:
    """A canonical int32 copy of a matrix of counts."""
    if not sp.issparse(matrix):
        matrix = np.asarray(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"Counts must be numbers in a (documents, words) matrix; got shape {matrix.shape} of {matrix.dtype}."
        )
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
    if index.has_duplicates:
        raise ValueError(f"{index[index.duplicated()][0]!r} is in {what} twice. Merge or rename the two.")
    return index


def checked_meta(meta: Any, shape: tuple[int, int]) -> pd.DataFrame:
    if meta is None:
        return pd.DataFrame(index=range(shape[0]))
    frame = pd.DataFrame(meta).copy()
    _check_length("`meta`", len(frame), 0, shape)
    if frame.columns.has_duplicates:
        raise ValueError(f"`meta` has two columns named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    return frame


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
