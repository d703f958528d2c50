"""Metadata and edges from other files, matched to the documents."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from topiczoo.models.alerts import warn
from topiczoo.models.checks import brief_list, not_found
from topiczoo.models.corpus import Corpus

from . import cells
from .documents import Documents
from .files import format_of
from .layout import Layout, as_text, find_column, folded, is_filled, stripped
from .spreadsheets import unguarded
from .tables import read_grid, read_table, without_blank_rows

ID_NAMES = ("doc_id", "id")
_END_NAMES = {"source": "target", "from": "to", "citing": "cited"}


def ids_in(
    path: Path | str, table: pd.DataFrame, id: str | None, required: bool, quiet: bool = False
) -> pd.Index | None:
    """The column `id`, or else one with a usual name. Unless ids are `required`, one that cannot be ids is not."""
    if (name := find_column(table, *([id] if id else ID_NAMES))) is None:
        if id and required:
            raise ValueError(f"{path}: {not_found('id column', id, table.columns)}")
        return None
    ids = pd.Index(stripped(table[name]).astype(str)).rename(None)
    if not (ids.has_duplicates or "" in ids):
        return ids
    row = int((ids.duplicated() | (ids == "")).argmax())
    fault = f"repeats the id {ids[row]!r}" if ids[row] else "has no id"
    fault = f"{path}: row {row + 1} of column {name!r} {fault}."
    if required or id:
        raise ValueError(f"{fault} Give every document an id of its own.")
    if not quiet:
        warn(f"{fault} The ids are row numbers instead. Correct it, or name another with id=.")
    return None


def id_column(like: Corpus | None) -> str | None:
    """The column that gave a corpus its ids, unless it has a usual name."""
    if like is None or not like.has_ids:
        return None
    ids = as_text(like.ids.to_series()).tolist()
    names = [str(name) for name, values in like.meta.items() if _repeats(values, ids)]
    return None if find_column(names, *ID_NAMES) else next(iter(names), None)


def _repeats(values: pd.Series, texts: list[str]) -> bool:
    return all(  # most columns differ early
        stripped(values.iloc[:end]).tolist() == [text.strip() for text in texts[:end]] for end in (100, None)
    )


def side_table(path: Path, layout: Layout, expected_rows: int | None) -> pd.DataFrame:
    format = format_of(path)
    return read_table(path, None if format == "lines" else format, layout, expected_rows)


def with_own_meta(documents: Documents, path: Path, layout: Layout, id: str | None) -> Documents:
    """Add the table that was saved with the counts, and is therefore in their order."""
    table = unguarded(side_table(path, replace(layout, key=()), len(documents.meta)))
    _require_length(path, table, documents)
    ids = ids_in(path, table, id, False, quiet=True)
    if documents.ids is not None and ids is not None and not id:
        table, ids = table.iloc[_rows_by_id(path, ids, documents.ids)], None
    meta = documents.meta.assign(**{name: values.array for name, values in table.items()})
    return replace(documents, meta=meta, ids=documents.ids if ids is None else ids)


def with_meta(documents: Documents, source: Any, layout: Layout, id: str | None, text: str) -> Documents:
    """Add a table by id if the documents have ids, and otherwise row by row. Any copy of the texts stays out."""
    if isinstance(source, Path):
        layout = layout if documents.texts is None else replace(layout, verbatim=[text, *layout.verbatim])
        table = side_table(source, layout, len(documents.meta) if documents.ids is None else None)
    else:
        source, table = "`meta`", pd.DataFrame(source.to_pandas() if hasattr(source, "to_pandas") else source)
        if find_column(table, *layout.key) is None and find_column(table.index.names, *layout.key):
            table = table.reset_index()
    ids, theirs = documents.ids, ids_in(source, table, id, True)
    if ids is None and theirs is not None and documents.texts is not None and len(documents.meta.columns):
        raise ValueError(f"{source} has ids, but the table of texts has no such column. Give both the same name.")
    if ids is None:
        _require_length(source, table, documents)
        rows = _rows_by_number(source, theirs, len(table))
        ids = None if theirs is None else theirs[rows]
    elif theirs is None:
        raise ValueError(
            f"The documents have ids such as {ids[0]!r}, so {source} needs them too. Name their column with id=: "
            f"{brief_list(list(map(str, table.columns)))}."
        )
    else:
        rows = _rows_by_id(source, theirs, ids)
    table = table.iloc[rows].reset_index(drop=True)
    if documents.texts is not None:
        copies = [name for name, values in table.items() if _repeats(values, documents.texts)]
        if (namesake := find_column(table, text)) not in (None, *copies):
            copies.append(namesake)
            warn(
                f"Column {namesake!r} of {source} is left out, and differs from the documents' texts. Check that the "
                "rows belong together; to keep the column, rename it."
            )
        table = table.drop(columns=copies)
    shared = table.columns.intersection(documents.meta.columns)
    for name in shared:
        if not as_text(table[name]).equals(as_text(documents.meta[name])):
            raise ValueError(
                f"The documents and {source} have different values in column {name!r}. If it holds ids, name it with "
                "id=; otherwise rename one."
            )
    return replace(documents, meta=documents.meta.join(table.drop(columns=shared)), ids=ids)


def read_edges(path: Path, layout: Layout, known: pd.Index, own: bool) -> pd.DataFrame:
    """Rows of source, target and perhaps weight, whose ends are among `known`. The header is optional."""
    spelt = pd.Index(as_text(known.to_series()))
    table, layout = _edge_table(path, replace(layout, key=list(_END_NAMES)), spelt)
    table = _edge_columns(path, table)
    table = unguarded(table) if own else table
    edges = {}
    for end in ("source", "target"):
        names = stripped(table[end]).tolist()
        if (absent := (rows := spelt.get_indexer(names)) < 0).any():
            rule = f"ids such as {spelt[0]!r}" if known.dtype.kind == "O" else f"row numbers, 0 to {len(known) - 1}"
            raise ValueError(
                f"{path}: edge {absent.argmax() + 1} names {names[absent.argmax()]!r}, which no document has. The "
                f"ends of edges must be {rule}. To choose the ids, pass id=."
            )
        edges[end] = known[rows]
    if "weight" in table:
        typed = cells.typed(path, table.astype(object), replace(layout, verbatim=list(edges)))["weight"]
        edges["weight"] = weights = pd.to_numeric(typed, errors="coerce").to_numpy(float)
        if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
            raise ValueError(f"{path}: the weight of edge {bad.argmax() + 1} must be a number, 0 or more.")
    return pd.DataFrame(edges)


def _edge_table(path: Path, layout: Layout, ids: pd.Index) -> tuple[pd.DataFrame, Layout]:
    if (format := format_of(path)) in ("parquet", "jsonl"):
        return read_table(path, format, layout), layout
    grid, layout = read_grid(path, format, layout)
    grid = without_blank_rows(without_blank_rows(grid).T).T
    rows: Any = grid
    if grid.shape[1] == 1:
        rows, layout = [str(cell).split() for cell in grid[:, 0]], replace(layout, sep=" ")
    width = max(map(len, rows))
    table, top = pd.DataFrame([[*row, *[None] * (width - len(row))] for row in rows], dtype=object), rows[0]
    named = not is_filled(top[0]) or not _END_NAMES.keys().isdisjoint(map(folded, top))
    if not named and any(str(cell).strip() in ids for cell in top[:2]):
        return table, layout
    if len(top) < table.shape[1]:
        raise ValueError(
            f"{path}: the header is short of a field. Name each column or, in R's write.table, pass row.names=FALSE."
        )
    return table[1:].set_axis(list(map(str, top)), axis=1), layout


def _edge_columns(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """Source, target and perhaps weight: by name, or else by position."""
    while table.shape[1] and re.fullmatch(r"(unnamed: \d+(\.\d+)?)?", folded(table.columns[0])):  # a saved index
        table = table.iloc[:, 1:]
    pairs = ([find_column(table, name) for name in pair] for pair in _END_NAMES.items())
    if ends := next(filter(all, pairs), None):
        weight = find_column(table, "weight")
        if not weight and (spare := [str(name) for name in table if name not in ends]):
            warn(f"{path}: {brief_list(spare)} is left out. Weights need the name 'weight'.")
        table = table[[*ends, weight] if weight else ends]
    elif table.shape[1] == 3:
        warn(
            f"{path}: its three columns are read as source, target and weight, which is wrong if the first numbers "
            "the rows. Name them in a header."
        )
    if table.shape[1] not in (2, 3):
        raise ValueError(f"{path} has {table.shape[1]} column(s). Name source, target and, if you like, weight.")
    return table.set_axis(["source", "target", "weight"][: table.shape[1]], axis=1)


def _require_length(source: Any, table: pd.DataFrame, documents: Documents) -> None:
    if len(table) != len(documents.meta):
        turned = documents.counts is not None and len(table) == documents.counts.shape[1]
        raise ValueError(
            f"{source} has {len(table):,} rows under its header, but there are {len(documents.meta):,} documents. Give "
            f"one for each, in order{'; if the counts have words as rows, pass transpose=True' * turned}."
        )


def _rows_by_id(source: Any, theirs: pd.Index, ids: pd.Index) -> np.ndarray:
    rows = theirs.get_indexer(ids)
    if (absent := ids[rows < 0]).size:
        raise ValueError(
            f"{source} has no row for {len(absent):,} of the documents: {brief_list(absent[:5].tolist())}. Its ids "
            f"are {brief_list(theirs[:3].tolist())} and so on. Add the rows, or spell the ids alike."
        )
    return rows


def _rows_by_number(source: Any, theirs: pd.Index | None, size: int) -> np.ndarray:
    """Documents without ids still have numbers, from 0 or from 1, and a table may list those in any order."""
    for first in (0, 1) if theirs is not None else ():
        rows = pd.Index(theirs).get_indexer(np.arange(first, first + size).astype(str))
        if (rows >= 0).all() and (np.diff(rows) < 0).any():
            warn(f"The ids in {source} are matched to the documents' numbers, from {first}.")
            return rows
    return np.arange(size)
