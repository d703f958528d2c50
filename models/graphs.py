"""Links between documents: listed by the user, or drawn sparsely from metadata."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from . import checks, covariates
from .alerts import warn

# A new document spreads its links' weight over this many training documents, so that no few of them decide its topics.
_NEW_DOCUMENT_LINKS = 32


class Edges(NamedTuple):
    pairs: np.ndarray  # (edges, 2) row numbers
    weights: np.ndarray


def undirected(parts: list[tuple[np.ndarray, np.ndarray, Any]]) -> Edges:
    """Each pair of distinct documents once, at its largest weight, from (sources, targets, weights) parts."""
    columns = [np.broadcast_arrays(*part) for part in parts or [(np.zeros(0), np.zeros(0), 0)]]
    source, target, weights = (np.concatenate([part[i].ravel() for part in columns]) for i in range(3))
    low, high = np.minimum(source, target).astype(np.int64), np.maximum(source, target).astype(np.int64)
    order = np.flatnonzero((low != high) & (weights > 0))
    order = order[np.argsort(-weights[order], kind="stable")]
    order = order[np.unique(low[order] << 32 | high[order], return_index=True)[1]]
    return Edges(np.column_stack([low[order], high[order]]).astype(np.int32), weights[order].astype(np.float32))


@dataclass(frozen=True, eq=False)
class Links:
    """An edge list whose ends are document ids, so that it outlives subsetting."""

    ends: np.ndarray
    weights: np.ndarray
    outside: np.ndarray | bool = False  # the edges that named some other corpus's document when they were given

    @classmethod
    def from_ids(cls, name: str, table: Any) -> Links:
        table = checks.as_pandas(table)
        frame = pd.DataFrame(table if isinstance(table, pd.DataFrame) or np.ndim(table) else list(table))
        if len(frame) == 0:
            return cls(np.zeros((0, 2), int), np.zeros(0))
        if frame.shape[1] not in (2, 3):
            raise ValueError(
                f"Graph {name!r} has shape {frame.shape}. Give one row for each edge: source, target and, if you "
                "like, a weight."
            )
        if set(frame.columns) <= {"source", "target", "weight"}:
            frame = frame[[name for name in ("source", "target", "weight") if name in frame]]
        weights = covariates.numbers(frame.iloc[:, 2]) if frame.shape[1] == 3 else np.ones(len(frame))
        bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
        if bad.size:
            raise ValueError(f"Edge {bad[0]} of graph {name!r} has weight {weights[bad[0]]}. Weights must be >= 0.")
        return cls(frame.iloc[:, :2].to_numpy(copy=True), weights)

    @classmethod
    def from_rows(cls, name: str, table: Any, ids: pd.Index) -> Links:
        if sp.issparse(table):
            if table.shape != (len(ids), len(ids)):
                raise ValueError(f"Graph {name!r} is a {table.shape} matrix, but there are {len(ids)} documents.")
            table = np.column_stack(sp.find(table))
        links = cls.from_ids(name, table)
        rows = pd.RangeIndex(len(ids)).get_indexer(links.ends.ravel()).reshape(-1, 2)
        bad = np.flatnonzero((rows < 0).any(1))
        if bad.size:
            raise ValueError(
                f"Edge {bad[0]} of graph {name!r} is {tuple(links.ends[bad[0]].tolist())}, out of range: its ends must "
                f"be row numbers from 0 to {len(ids) - 1}. To link documents by id, use corpus.with_links."
            )
        return cls(ids.to_numpy()[rows], links.weights)

    def rows(self, ids: pd.Index) -> np.ndarray:
        """The row of each end among `ids`, and -1 for a document that is not there."""
        first = np.flatnonzero(~ids.duplicated())
        known, ends = ids[first], self.ends.ravel()
        if known.dtype.kind == "O" or ends.dtype.kind in "OU":
            # One file's ids are read as text and another's as numbers.
            known, ends = known.astype(str), ends.astype(str)
        return np.append(first, -1)[known.get_indexer(ends)].reshape(-1, 2)

    def warn_of_strays(self, name: str, ids: pd.Index, others: pd.Index | None = None) -> None:
        """Warn of edges from these documents to an id that no corpus at hand has."""
        if not np.any(self.outside):
            return
        here = self.rows(ids) >= 0
        found = here if others is None else here | (self.rows(others) >= 0)
        strays = self.outside & here.any(1) & ~found.all(1)
        if strays.any():
            warn(
                f"{strays.sum()} link(s) of graph {name!r} lead to an id that no document has, such as "
                f"{self.ends[strays][~found[strays]].tolist()[0]!r}, and have no effect."
            )

    def among(self, ids: pd.Index) -> Edges:
        rows = self.rows(ids)
        inside = (rows >= 0).all(1)
        return Edges(rows[inside], self.weights[inside])

    def between(self, new: pd.Index, trained: pd.Index) -> Edges:
        """Edges from new documents to trained ones, with the new rows numbered after the trained."""
        source, target = self.rows(new).ravel(), self.rows(trained)[:, ::-1].ravel()
        found = (source >= 0) & (target >= 0)
        return Edges(np.column_stack([source + len(trained), target])[found], self.weights.repeat(2)[found])


@dataclass(frozen=True)
class Same:
    column: str
    sep: str | None
    links: int

    def __str__(self) -> str:
        return f"same_{self.column}"

    def edges(self, meta: pd.DataFrame, num_trained: int) -> Edges:
        members = covariates.memberships(covariates.select(meta, self.column), self.sep)
        parts: list[tuple[np.ndarray, np.ndarray, Any]] = []
        for ring, new in _groups(members, num_trained):
            # A ring, each document joined to the next few: a clique when the group is small.
            ahead = np.arange(len(ring))[:, None] + np.arange(1, self.links // 2 + 1)
            parts.append((ring[:, None], ring[ahead % max(len(ring), 1)], 1.0))
            parts.append(_attached(new, ring, self.links))
        return undirected(parts)


@dataclass(frozen=True)
class Adjacent:
    column: str
    links: int

    def __str__(self) -> str:
        return f"adjacent_{self.column}"

    def edges(self, meta: pd.DataFrame, num_trained: int) -> Edges:
        values = pd.Series(covariates.numbers(covariates.select(meta, self.column))).dropna()
        levels = np.unique(values[values.index < num_trained])
        groups = [rows for rows, _ in _groups(values[values.index < num_trained], num_trained)]
        each_way = self.links // 2
        parts: list[tuple[np.ndarray, np.ndarray, Any]] = []
        for earlier, later in pairwise(groups):
            few, many = sorted([earlier, later], key=len)
            turns = np.arange(max(len(few) * each_way, len(many)))
            parts.append((few[turns * len(few) // len(turns)], many[turns % len(many)], 1.0))
        new = values[values.index >= num_trained]
        for value, rows in new.groupby(new).groups.items():
            beside = np.searchsorted(levels, value, "left") - 1, np.searchsorted(levels, value, "right")
            parts += [_attached(np.asarray(rows), groups[i], each_way) for i in beside if 0 <= i < len(groups)]
        return undirected(parts)


def same(column: str, sep: str | None = None, links: int = 8) -> Same:
    """Link each document to about `links` others with its value in `column`; `sep` splits cells that list several."""
    return Same(column, sep, _checked(links))


def adjacent(column: str, links: int = 8) -> Adjacent:
    """Link each document to about `links` others whose number or date in `column` is the next one up or down."""
    return Adjacent(column, _checked(links))


Graph = str | Same | Adjacent


def as_list(graph: Any) -> list[Graph]:
    graphs = [graph] if isinstance(graph, Graph) else list(graph)
    if isinstance(graph, pd.DataFrame) or not graphs or not all(isinstance(each, Graph) for each in graphs):
        raise TypeError(
            "`graph` must be the name of a graph or a metadata column, tz.graphs.same or adjacent, or a list of those. "
            "Edges belong to the corpus: build it with graphs={'name': edges}."
        )
    return graphs


def _checked(links: int) -> int:
    if links < 2:
        raise ValueError(f"`links` must be 2 or more, not {links}.")
    return links


def _groups(members: pd.Series, num_trained: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each group's trained rows, in a fixed shuffle so that the file's order does not matter, and its new rows."""
    rank = np.random.default_rng(0).permutation(num_trained)
    codes, rows = pd.factorize(members, sort=True)[0], members.index.to_numpy()
    order = np.argsort(codes, kind="stable")
    for group in np.split(rows[order], np.flatnonzero(np.diff(codes[order])) + 1):
        trained = group[group < num_trained]
        yield trained[np.argsort(rank[trained])], group[group >= num_trained]


def _attached(new: np.ndarray, trained: np.ndarray, links: int) -> tuple[np.ndarray, np.ndarray, float]:
    targets = trained[:_NEW_DOCUMENT_LINKS]
    return new[:, None], targets[None, :], min(1.0, links / max(len(targets), 1))
