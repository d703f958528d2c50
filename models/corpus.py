"""Documents as sparse word counts, with the metadata and links that stay in step with them."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from . import checks, covariates, formulas, gensim_corpora, groupings, text
from .graphs import Edges, Graph, Links, same, undirected
from .stored import StoredCounts


@dataclass(eq=False, repr=False)
class Corpus:
    """Build one with a `from_` method or `topiczoo.read`, which check their input."""

    counts: sp.csr_matrix
    vocab: list[str]
    meta: pd.DataFrame  # indexed by document id
    links: Mapping[str, Links] = field(default_factory=dict)
    has_ids: bool = False  # False: the ids are the row numbers that the documents first had
    preprocessing: text.Preprocessing | None = None
    pruned: tuple[sp.csr_matrix, list[str]] | None = None  # another corpus's vocabulary may have these words
    thresholds: tuple[int | None, float | None] = (None, None)  # the min_df and max_df that pruned them
    observed: bool = True
    num_new: int = 0  # rows at the end from which no level, knot or scale is learned
    texts: np.ndarray | None = None  # the documents as they were given
    dropped: text.Dropped | None = None  # from all of them: a subset has None
    _memo: dict[Any, Any] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._first_ids = self.meta.index

    @classmethod
    def from_counts(cls, matrix: Any, vocab: Iterable[str] | None = None, **extras: Any) -> Corpus:
        """From a (documents, words) matrix or frame. `extras` are `meta`, `graphs` and `ids`, as in `assemble`."""
        counts = checks.checked_counts(matrix := checks.as_pandas(matrix))
        if vocab is None:
            vocab = map(str, matrix.columns if isinstance(matrix, pd.DataFrame) else range(counts.shape[1]))
        if isinstance(vocab, Mapping | set):
            raise TypeError("`vocab` must list the words in the order of the columns, which a dict or set does not.")
        return cls._of_words(matrix, counts, map(str, vocab), extras)

    @classmethod
    def from_tokens(cls, documents: Iterable[Iterable[str]], **extras: Any) -> Corpus:
        """From lists of tokens, kept as they are."""
        return cls._of_words(documents, *text.Tokens.from_lists(checks.as_pandas(documents)).counts(), extras)

    @classmethod
    def from_gensim(cls, bow: Iterable[Iterable[tuple[int, float]]], dictionary: Any = None, **extras: Any) -> Corpus:
        """From documents of (word id, count) pairs, read once, and a mapping or list that gives each id's word."""
        counts, vocab = gensim_corpora.counts_and_words(bow, dictionary)
        return cls._of_words(bow, checks.checked_counts(counts), vocab, extras)

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str | None],
        *,
        language: str | None = None,
        stop_words: text.StopWords = "auto",
        stem: bool = False,
        phrases: bool | Iterable[str] = False,
        tokenizer: text.Tokenizer | None = None,
        min_df: int | None = None,
        max_df: float | None = None,
        meta: Any = None,
        graphs: Mapping[str, Any] | None = None,
        ids: Iterable[Any] | None = None,
    ) -> Corpus:
        """From strings. A document left without words keeps its row.

        `stop_words` are by default those of `language`, a name or ISO code, or of English. `phrases` is a list, or
        True to learn them. A word is kept if it is in at least `min_df` documents and at most the share `max_df` of
        them; the defaults grow stricter with the corpus. `meta`, `graphs` and `ids` are as in `assemble`.
        """
        strings = text.checked_texts(texts)
        # The metadata is checked before the long work.
        empty = cls.assemble(texts, sp.csr_matrix((len(strings), 0)), [], meta=meta, graphs=graphs, ids=ids)
        preprocessing, counted = text.Preprocessing.learn(strings, language, stop_words, stem, phrases, tokenizer)
        counts, vocab, stopped = counted
        side = text.outside_thresholds(counts, min_df, max_df)
        keep = side == 0
        checks.require_within_limits(len(strings), keep.sum())
        kept = counts[:, keep]
        return replace(
            empty,
            counts=kept,
            vocab=vocab[keep].tolist(),
            preprocessing=preprocessing,
            pruned=(counts[:, ~keep], vocab[~keep].tolist()),
            thresholds=(min_df, max_df),
            texts=strings,
            dropped=text.Dropped.of(stopped, np.asarray(counts.sum(0)).ravel(), vocab, side, kept.getnnz(1)),
        )

    @classmethod
    def from_frame(cls, frame: Any, text: str = "text", id: str | None = None, **options: Any) -> Corpus:
        """From a pandas or Polars frame with a column of texts. The others become metadata, but for that of ids.

        Without `id`, the ids are the frame's index if it has no repeats. `options` go to `from_texts`.
        """
        texts, meta = checks.split_off_column(pd.DataFrame(checks.as_pandas(frame)), text)
        if id is not None:
            options["ids"], meta = checks.split_off_column(meta, id)
        elif (index := checks.index_of(texts)) is not None and not index.equals(pd.RangeIndex(len(texts))):
            options.setdefault("ids", index)
        return cls.from_texts(texts, meta=meta, **options)

    @classmethod
    def assemble(
        cls,
        source: Any,
        counts: sp.csr_matrix,
        vocab: list[str],
        *,
        meta: Any = None,
        graphs: Mapping[str, Any] | None = None,
        ids: Iterable[Any] | None = None,
    ) -> Corpus:
        """From counts that are known to be sound, made from the user's `source`.

        `meta` and `ids` have a row for each document. A graph is rows of (source, target[, weight]), by row number.
        """
        checks.require_within_limits(counts.shape[0], 0)
        if ids is None and (index := checks.index_of(source)) is not None and index.dtype.kind not in "iu":
            ids = index
        frame = checks.checked_meta(meta, counts.shape)
        frame.index = pd.RangeIndex(len(frame)) if ids is None else checks.checked_labels(ids, "`ids`", 0, counts.shape)
        checks.require_same_order(source, meta, ids if ids is None or isinstance(ids, pd.Series) else frame.index)
        links = {name: Links.from_rows(name, table, frame.index) for name, table in (graphs or {}).items()}
        return cls(counts, vocab, frame, links, has_ids=ids is not None)

    @classmethod
    def _of_words(cls, source: Any, counts: sp.csr_matrix, vocab: Iterable[str], extras: dict[str, Any]) -> Corpus:
        if 0 in counts.shape:
            raise ValueError(f"A corpus needs documents and words; got {counts.shape[0]} and {counts.shape[1]}.")
        checks.require_within_limits(*counts.shape)
        words = checks.checked_labels(vocab, "the vocabulary", 1, counts.shape)
        return cls.assemble(source, counts, words.tolist(), **extras)

    @property
    def num_docs(self) -> int:
        return self.counts.shape[0]

    @property
    def num_words(self) -> int:
        return self.counts.shape[1]

    @property
    def num_trained(self) -> int:
        return self.num_docs - self.num_new

    @property
    def stored(self) -> StoredCounts | None:
        """If the counts are on disk, as from `topiczoo.store`, what reads their rows. Otherwise None."""
        return getattr(self.counts, "stored", None)

    @property
    def ids(self) -> pd.Index:
        """`meta` may be edited, and this is where a change to its rows is caught."""
        ids, first = self.meta.index, self._first_ids
        if len(ids) != self.num_docs or (not ids.equals(first) and ids.isin(first).all() and first.isin(ids).all()):
            raise ValueError(
                "The rows of corpus.meta have been dropped or reordered, and no longer match the documents. Build the "
                "corpus again, and select or sort documents with corpus[rows]."
            )
        return ids

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each document."""
        return self.stored.lengths if self.stored else np.asarray(self.counts.sum(1)).ravel()

    @cached_property
    def word_totals(self) -> np.ndarray:
        """The number of tokens of each word. New documents that follow the training ones do not count."""
        if self.stored:
            return self.stored.word_totals
        return np.asarray((self.counts[: self.num_trained] if self.num_new else self.counts).sum(0)).ravel()

    @property
    def weights(self) -> np.ndarray:
        """Each document's share of the tokens; equal shares if there are none."""
        return self.lengths / self.lengths.sum() if self.lengths.any() else np.full(self.num_docs, 1 / self.num_docs)

    @cached_property
    def tokens(self) -> np.ndarray:
        """The word number of every token, document after document."""
        self.check_stored()
        return np.repeat(self.counts.indices, self.counts.data)

    @cached_property
    def log_factorials(self) -> np.ndarray:
        """For each document, the sum over its words of the log of their count's factorial."""
        from scipy.special import gammaln  # reading a corpus should not wait for it

        cells = (block.tocoo() for block in (self.stored.blocks() if self.stored else [self.counts]))
        return np.concatenate([np.bincount(each.row, gammaln(each.data + 1.0), each.shape[0]) for each in cells])

    @property
    def graphs(self) -> dict[str, np.ndarray]:
        """Each graph's edges among these documents, as (edges, 2) row numbers."""
        return {name: links.among(self.ids).pairs for name, links in self.links.items()}

    def __len__(self) -> int:
        return self.num_docs

    def __getitem__(self, rows: Any) -> Corpus:
        """The documents at these positions. They keep their ids, and their links to the others."""
        rows = np.atleast_1d(np.arange(len(self.ids))[rows])
        pruned = self.pruned and (self.pruned[0][rows], self.pruned[1])
        meta, texts = self.meta.iloc[rows].copy(), None if self.texts is None else self.texts[rows]
        counts = self.stored.rows(rows) if self.stored else self.counts[rows]
        return replace(self, counts=counts, meta=meta, pruned=pruned, texts=texts, dropped=None)

    def __repr__(self) -> str:
        parts = [f"{self.num_docs:,} documents, {self.num_words:,} words, {self.lengths.sum():,} tokens"]
        for label, names in [("metadata", self.meta.columns), ("graphs", self.links)]:
            if len(names):
                parts.append(f"{label}: {', '.join(map(str, names))}")
        return f"Corpus({'; '.join(parts)})"

    def with_links(self, name: str, table: Any) -> Corpus:
        """Add a graph as rows of (source id, target id[, weight]). One end may be in another corpus."""
        if not self.has_ids:
            raise ValueError("Links by id need documents with ids. Pass `ids=` when you build the corpus.")
        links = Links.from_ids(name, table)
        absent = links.rows(self.ids) < 0
        if len(absent) and absent.all():
            raise ValueError(
                f"No edge of graph {name!r} names a document of this corpus: edges have ids like "
                f"{links.ends[0].tolist()[0]!r}, and documents like {self.ids[0]!r}. Check their spelling."
            )
        return replace(self, links={**self.links, name: replace(links, outside=absent[:, 0] | absent[:, 1])})

    def without_observations(self) -> Corpus:
        """The same documents with words and responses hidden, for a model to simulate them."""
        return replace(self, observed=False, meta=self.meta.set_axis(self.ids))

    def snapshot(self) -> Corpus:
        """A copy that later edits to `meta` do not reach, and that can therefore remember its designs and edges."""
        self.check_stored()
        frozen = copy.copy(self)
        frozen.meta, frozen._memo = self.meta.set_axis(self.ids).copy(), {}
        return frozen

    def check_stored(self) -> None:
        """Before counts on disk are used whole: neither SciPy nor the kernels check their word numbers."""
        if self.stored:
            self.stored.check()

    def column(self, name: str, *, missing_ok: bool = False) -> np.ndarray:
        """A column of numbers. With `missing_ok`, as for a response, missing values are NaN."""
        values = self.select(name)
        if not missing_ok:
            # New documents may lack a response; the engine checks that what it needs of them is finite.
            covariates.require_present(values.iloc[: self.num_trained])
        return covariates.numbers(values, self.num_trained)

    def design(self, formula: str) -> np.ndarray:
        """A formula's (documents, columns) matrix: an intercept, then centred and scaled covariates."""
        return self.design_info(formula).matrix

    def design_info(self, formula: str) -> formulas.Design:
        """The matrix of `design`, with its columns' names and scales."""
        return self.remembered(("design", formula), lambda: formulas.build_design(self.meta, formula, self.num_trained))

    def groups(self, name: str, sep: str | None = None) -> np.ndarray:
        """`members` as a (documents, groups) matrix whose rows sum to 1."""
        return self.members(name, sep).dense()

    def members(self, name: str, sep: str | None = None) -> groupings.Members:
        """Which documents belong to which groups, those in sorted order. `sep` splits cells."""
        return self.remembered(
            ("members", name, sep), lambda: groupings.members(self.select(name), sep, self.num_trained)
        )

    def levels(self, name: str) -> pd.Categorical:
        """Each document's one value in a column of categories."""
        return groupings.levels(self.select(name), self.num_trained)

    def periods(self, name: str, number: int) -> pd.Categorical:
        """Each document's slice of time, of at most `number`."""
        return groupings.periods(self.select(name), number, self.num_trained)

    def edges(self, graph: Graph) -> np.ndarray:
        """A graph's (edges, 2) row numbers: undirected, each pair once, no loops. A column's name means `same`."""
        return self.remembered(("edges", graph), lambda: self._edges(graph)).pairs

    def edge_weights(self, graph: Graph) -> np.ndarray:
        return self.remembered(("edges", graph), lambda: self._edges(graph)).weights

    @property
    def consulted(self) -> bool:
        """Whether a model has asked this snapshot for a column, a design, groups or edges."""
        return bool(self._memo)

    @property
    def consulted_columns(self) -> tuple[str, ...]:
        return tuple(str(key[1]) for key in self._memo or () if key[0] == "column")

    @property
    def growth(self) -> list[tuple[int, int]]:
        """The sizes, before and after, of the axes that new documents have lengthened."""
        groups = [each for each in (self._memo or {}).values() if isinstance(each, groupings.Members)]
        return [(self.num_trained, self.num_docs), *((each.num_known, len(each.labels)) for each in groups)]

    def select(self, name: str) -> pd.Series:
        """A column as it is."""
        return self.remembered(("column", name), lambda: covariates.select(self.meta, name))

    def _edges(self, graph: Graph) -> Edges:
        if not isinstance(graph, str):
            return graph.edges(self.meta, self.num_trained)
        if graph in self.links:
            self.links[graph].warn_of_strays(graph, self.ids)
            pairs, weights = self.links[graph].among(self.ids)
            return undirected([(pairs[:, 0], pairs[:, 1], weights)])
        if covariates.column_named(self.meta, graph) is not None:
            return self._edges(same(graph))
        raise checks.not_found("graph or metadata column", graph, [*self.links, *self.meta.columns])

    def remembered(self, key: Any, build: Callable[[], Any]) -> Any:
        """What `build` returns, built once for a snapshot: the engine runs a model several times."""
        memo = {} if self._memo is None else self._memo
        if key not in memo:
            memo[key] = build()
        return memo[key]
