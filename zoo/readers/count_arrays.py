"""Counts in NumPy's and MATLAB's binary files. Neither reader unpickles."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp

from topiczoo.models.checks import brief_list

from .documents import Documents, require_within_limits
from .files import library_errors
from .layout import find_column

_WORD_NAMES = ("vocab", "vocabulary", "words", "terms", "wl")


def npz(path: Path, transpose: bool) -> Documents:
    with library_errors(path, "arrays of numbers or strings"), np.load(path, allow_pickle=False) as archive:
        arrays = {"counts": sp.load_npz(path)} if {"format", "shape", "data"} <= set(archive) else dict(archive)
    name = _matrix_name(path, {name: array.shape for name, array in arrays.items()}, transpose)
    return _documents(path, arrays.pop(name), arrays, transpose)


def mat(path: Path, transpose: bool) -> Documents:
    kind = "a MATLAB file up to version 7 (save it with -v7)"
    with library_errors(path, kind):
        listing = scipy.io.whosmat(str(path))
    shapes = {name: shape for name, shape, type in listing if type not in ("cell", "char", "struct")}
    name = _matrix_name(path, shapes, not transpose)
    with library_errors(path, kind):
        arrays = {
            key: value for key, value in scipy.io.loadmat(path, spmatrix=False).items() if not key.startswith("__")
        }
    return _documents(path, arrays.pop(name), arrays, not transpose)


def _matrix_name(path: Path, shapes: dict[str, tuple[int, ...]], words_first: bool) -> str:
    tables = [name for name, shape in shapes.items() if len(shape) == 2]
    matrices = [name for name in tables if min(shapes[name]) > 1]
    name = find_column(tables, "counts") or (matrices[0] if len(matrices) == 1 else None)
    if name is None:
        raise ValueError(f"{path} has {len(matrices)} matrices ({brief_list(matrices)}). Name the right one 'counts'.")
    require_within_limits(path, *shapes[name][:: -1 if words_first else 1])
    return name


def _documents(path: Path, matrix: Any, others: dict[str, Any], words_first: bool) -> Documents:
    """Lists as long as the vocabulary name the words, and those with an entry for each document are metadata."""
    if hasattr(matrix, "check_format"):
        with library_errors(path, "a sparse matrix"):
            matrix.check_format()  # converting one with a bad index would write outside its arrays
    counts = matrix.T if words_first else matrix
    lists = {name: values for name, array in others.items() if (values := _as_list(array))}
    names = {name: values for name, values in lists.items() if isinstance(values[0], str)}
    fitting = [name for name, values in names.items() if len(values) == counts.shape[1]]
    word_name = find_column(names, *_WORD_NAMES)
    if word_name is None and fitting:
        if len(fitting) > 1:
            raise ValueError(f"{path}: any of {brief_list(fitting)} could be the words. Name the right one 'vocab'.")
        word_name = fitting[0]
    vocab = lists.pop(word_name, None)
    columns = {name: values for name, values in lists.items() if len(values) == counts.shape[0]}
    distinct = [name for name in columns if name in names and len(set(columns[name])) == counts.shape[0]]
    ids = pd.Index(columns[distinct[0]]) if len(distinct) == 1 else None
    return Documents(pd.DataFrame(columns, range(counts.shape[0])), None, counts, vocab, ids)


def _as_list(array: Any) -> list[Any] | None:
    """A vector of numbers, a padded character matrix or a cell array of strings."""
    if not isinstance(array, np.ndarray) or array.size not in array.shape:
        return None
    if array.dtype.kind in "biuf":
        return array.ravel().tolist()
    cells = [np.asarray(cell) for cell in array.ravel()]
    if not all(cell.size == 0 or (cell.dtype.kind == "U" and cell.size == 1) for cell in cells):
        return None
    return [cell.item().rstrip() if cell.size else "" for cell in cells]
