"""Python values as JSON, with large arrays kept beside it. Only the kinds in `_KINDS` can be made from a file."""

import dataclasses
import datetime
import decimal
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import scipy.sparse as sp

from topiczoo.inference.approximation import Approximation
from topiczoo.inference.plan import Plan, Rule
from topiczoo.inference.posterior import Sampling
from topiczoo.inference.sampling.record import Samples
from topiczoo.inference.settings import MCMC, NUTS, SVI
from topiczoo.inference.sites import Site, Survey
from topiczoo.models.graphs import Adjacent, Links, Same
from topiczoo.models.text import Dropped
from topiczoo.models.versions import Versions

_TAG, _INLINE = "$", 16  # an array of up to this many cells stays in the JSON
_PLAIN = {str, int, float, bool, type(None)}
_RECORDS = (Adjacent, Approximation, Links, MCMC, NUTS, Plan, Same, Samples, Sampling, Site, Survey, SVI, Versions)


class Unsavable(TypeError):
    """A function, or another object that only code could rebuild."""


class _Kind(NamedTuple):
    of: Any
    parts: Callable[[Any], Any]
    build: Callable[[Any], Any]


def encode(value: Any, store: Callable[[np.ndarray], str]) -> Any:
    """`store` takes a large array of numbers, and returns its place."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, str):
        return str(value)
    if type(value) is list:
        return value if set(map(type, value)) <= _PLAIN else [encode(each, store) for each in value]
    if isinstance(value, dict) and _TAG not in value and all(type(key) is str for key in value):
        return {key: encode(each, store) for key, each in value.items()}
    if isinstance(value, np.ndarray | jax.Array) and value.dtype.kind in "biuf":
        array = np.asarray(value)
        order = "F" if array.ndim > 1 and array.strides[0] < array.strides[-1] else "C"  # sums round by their order
        cells = store(array) if array.size > _INLINE else array.ravel().tolist()
        return {_TAG: "numbers", "parts": [cells, array.dtype.name, array.shape, order]}
    for name, kind in _KINDS.items():
        if isinstance(value, kind.of):
            return {_TAG: name, "parts": encode(kind.parts(value), store)}
    raise Unsavable(type(value).__name__)


def decode(data: Any, fetch: Callable[[str], np.ndarray]) -> Any:
    if isinstance(data, list):
        return data if set(map(type, data)) <= _PLAIN else [decode(each, fetch) for each in data]
    if not isinstance(data, dict):
        return data
    if _TAG not in data:
        return {key: decode(each, fetch) for key, each in data.items()}
    if data[_TAG] == "numbers":
        cells, dtype, shape, order = data["parts"]
        return np.asarray(np.reshape(fetch(cells) if isinstance(cells, str) else cells, shape), dtype, order)
    return _KINDS[data[_TAG]].build(decode(data["parts"], fetch))


def can_save(value: Any) -> bool:
    try:
        encode(value, lambda _: "")
    except Unsavable:
        return False
    return True


def _array_parts(array: np.ndarray) -> list[Any]:
    cells = array.ravel().view(np.int64) if array.dtype.kind in "mM" else array.ravel().tolist()
    return [cells, array.dtype.str, list(array.shape)]


def _array(parts: list[Any]) -> np.ndarray:
    return np.fromiter(parts[0], np.dtype(parts[1]), len(parts[0])).reshape(parts[2])


def _cells(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _extension(parts: list[Any]) -> Any:
    cells = np.fromiter(parts[0], object, len(parts[0]))
    try:
        return pd.array(cells, parts[1])
    except TypeError, NotImplementedError:  # pandas cannot parse the name of every Arrow type
        return cells


def _frame(parts: list[Any]) -> pd.DataFrame:
    index, names, columns = parts
    table = {number: pd.Series(cells, dtype=cells.dtype) for number, cells in enumerate(columns)}
    return pd.DataFrame(table, pd.RangeIndex(len(index))).set_axis(index).set_axis(names, axis=1)


def _sparse(parts: list[Any]) -> sp.csr_matrix:
    matrix = sp.csr_matrix(tuple(parts[:3]), parts[3])
    matrix.check_format(full_check=True)  # the kernels do not check bounds
    return matrix


def _record(of: Any) -> _Kind:
    names = [field.name for field in dataclasses.fields(of)]
    return _Kind(of, lambda value: {name: getattr(value, name) for name in names}, lambda parts: of(**parts))


def _iso(of: Any) -> _Kind:
    return _Kind(of, of.isoformat, of.fromisoformat)


# The names are part of the file format. A subclass comes before its base.
_KINDS = {
    **{of.__name__: _record(of) for of in _RECORDS},
    "Rule": _Kind(Rule, lambda rule: rule.name, Rule.__getitem__),
    "Dropped": _Kind(Dropped, Dropped._asdict, lambda parts: Dropped(**parts)),
    "dict": _Kind(dict, lambda value: list(map(list, value.items())), dict),
    "tuple": _Kind(tuple, list, tuple),
    "set": _Kind(set | frozenset, lambda value: sorted(value, key=repr), set),
    "range": _Kind(range, lambda value: [value.start, value.stop, value.step], lambda parts: range(*parts)),
    "bytes": _Kind(bytes, bytes.hex, bytes.fromhex),
    "decimal": _Kind(decimal.Decimal, str, decimal.Decimal),
    "uuid": _Kind(uuid.UUID, str, uuid.UUID),
    "NA": _Kind(type(pd.NA), lambda _: None, lambda _: pd.NA),
    "NaT": _Kind(type(pd.NaT), lambda _: None, lambda _: pd.NaT),
    "Timestamp": _Kind(pd.Timestamp | np.datetime64, str, pd.Timestamp),
    "Timedelta": _Kind(datetime.timedelta | np.timedelta64, lambda value: str(pd.Timedelta(value)), pd.Timedelta),
    "Period": _Kind(pd.Period, lambda value: [str(value), value.freqstr], lambda parts: pd.Period(*parts)),
    "Interval": _Kind(pd.Interval, lambda v: [v.left, v.right, v.closed], lambda parts: pd.Interval(*parts)),
    **{of.__name__: _iso(of) for of in (datetime.datetime, datetime.date, datetime.time)},
    "number": _Kind(np.number | np.bool_, np.asarray, lambda array: array[()]),
    "array": _Kind(np.ndarray, _array_parts, _array),
    "sparse": _Kind(sp.csr_matrix, lambda m: [m.data, m.indices, m.indptr, m.shape], _sparse),
    "Categorical": _Kind(
        pd.Categorical, lambda c: [c.codes, c.categories, c.ordered], lambda parts: pd.Categorical.from_codes(*parts)
    ),
    "extension": _Kind(pd.api.extensions.ExtensionArray, lambda a: [a.tolist(), str(a.dtype)], _extension),
    "RangeIndex": _Kind(pd.RangeIndex, lambda i: [i.start, i.stop, i.step], lambda parts: pd.RangeIndex(*parts)),
    "MultiIndex": _Kind(pd.MultiIndex, lambda index: index.tolist(), pd.MultiIndex.from_tuples),
    "Index": _Kind(pd.Index, lambda i: [_cells(i), i.name], lambda p: pd.Index(p[0], p[0].dtype, name=p[1])),
    "Series": _Kind(pd.Series, lambda s: [_cells(s), s.index, s.name], lambda p: pd.Series(*p[:2], p[0].dtype, p[2])),
    "DataFrame": _Kind(pd.DataFrame, lambda f: [f.index, f.columns, [_cells(each) for _, each in f.items()]], _frame),
}
