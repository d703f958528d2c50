"""The front door for corpora that are larger than memory."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import scipy.sparse as sp

from topiczoo.destinations import PathLike
from topiczoo.models import checks
from topiczoo.models.corpus import Corpus
from topiczoo.models.graphs import Links
from topiczoo.models.text import Dropped, pruning

from . import batches, spooling, stored_corpus, stored_folder
from .reading import refuse
from .spool import Spool
from .streams import FILE_OPTIONS, TextFile

_TEXT_OPTIONS = ("language", "stop_words", "stem", "phrases", "tokenizer")


def store(
    source: Any,
    folder: PathLike,
    text: str | None = None,
    *,
    vocab: Iterable[str] | None = None,
    min_df: int | None = None,
    max_df: float | None = None,
    meta: Any = None,
    graphs: Mapping[str, Any] | None = None,
    ids: Iterable[Any] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Corpus:
    """Read `source` once into a corpus whose counts stay on disk, in `folder`. `read(folder)` opens it again.

    The source is a Corpus; an iterable of texts, token lists, corpora, or count matrices with `vocab`; or the path of
    a .txt, .jsonl, .csv, .tsv or .parquet file whose column `text` holds the documents. Texts are preprocessed and
    pruned as by `Corpus.from_texts`, and are not kept. Other sources are pruned only by a `min_df` or `max_df` that is
    given. Other keywords are those of `Corpus.from_texts` and, for a file, of `read`.
    """
    if text is not None and hasattr(source, "columns"):
        raise TypeError("To store a frame of texts, pass tz.Corpus.from_frame(frame, text=...), or the file's path.")
    if unknown := sorted(options.keys() - {*_TEXT_OPTIONS, *FILE_OPTIONS}):
        raise TypeError(f"store() got an unexpected keyword argument {unknown[0]!r}")
    pruning.require_thresholds(min_df, max_df)
    if isinstance(vocab, str | os.PathLike):
        raise TypeError("`vocab` must list the words, in the order of the columns.")
    of_file = {name: options.pop(name) for name in FILE_OPTIONS if name in options}
    if isinstance(source, str | os.PathLike):
        source = TextFile(Path(source).expanduser(), text, **of_file)
    else:
        refuse("The source is not a file", text=text, **of_file)
    with stored_folder.building(folder, overwrite) as new, TemporaryFile(dir=new) as scratch:
        kind, items = batches.identified(source := checks.as_pandas(source))
        found = _spooled(spool := Spool(scratch), kind, items, vocab, options)
        if not spool.num_docs or not len(spool.totals):
            raise ValueError(f"A corpus needs documents and words; got {spool.num_docs} and {len(spool.totals)}.")
        outline = _outline(source, found.outline, spool.num_docs, meta, graphs, ids)
        outline = _with_words(new, spool, kind, found, outline, (min_df, max_df))
        stored_corpus.write_rest(new, outline)
    tokenizer = found.preprocessing.tokenizer if found.preprocessing else None
    return stored_corpus.open_corpus(Path(folder).expanduser(), tokenizer)


def _spooled(spool: Spool, kind: batches.Kind, items: Any, vocab: Any, options: dict[str, Any]) -> spooling.Spooled:
    if kind in ("texts", "tokens"):
        refuse(f"The vocabulary of {kind} is found in them", vocab=vocab)
    if kind == "texts":
        return spooling.texts(spool, items, options)
    refuse(f"The source holds {kind}, not texts", **options)
    if kind == "tokens":
        return spooling.tokens(spool, items)
    return (spooling.matrices if kind == "counts" else spooling.corpora)(spool, items, vocab)


def _outline(source: Any, own: Corpus | None, num_docs: int, meta: Any, graphs: Any, ids: Any) -> Corpus:
    """The corpus without its words. `meta` and `ids` take the place of the source's own."""
    nothing = sp.csr_matrix((num_docs, 0))
    if isinstance(source, TextFile):
        table, named = source.rest(quiet=ids is not None)
        own = Corpus.assemble(None, nothing, [], meta=table, ids=named)
    if own is None:
        return Corpus.assemble(source, nothing, [], meta=meta, graphs=graphs, ids=ids)
    if ids is not None:
        refuse("The source has graphs that name its own ids", ids=ids if own.links else None)
        own = replace(own, meta=own.meta.set_axis(checks.checked_labels(ids, "`ids`", 0, nothing.shape)), has_ids=True)
    if meta is not None:
        checks.require_same_order(None, meta, own.ids if own.has_ids else None)
        own = replace(own, meta=checks.checked_meta(meta, nothing.shape).set_axis(own.ids))
    added = {name: Links.from_rows(name, table, own.ids) for name, table in (graphs or {}).items()}
    return replace(own, links={**own.links, **added})


def _with_words(
    folder: Path, spool: Spool, kind: batches.Kind, found: spooling.Spooled, outline: Corpus, thresholds: Any
) -> Corpus:
    """Order and prune the vocabulary, and write the counts: a pass over the spool, and not over the source."""
    words, (min_df, max_df) = spool.words, thresholds
    order = np.argsort(words) if kind in ("texts", "tokens") else np.arange(len(words))
    side, prunes = np.zeros(len(words), int), kind == "texts" or thresholds != (None, None)
    if prunes:
        limits = thresholds if kind == "texts" else (min_df or 1, max_df or 1.0)
        side = pruning.sides(spool.frequency[order], spool.num_filled, *limits)
    kept = order[side == 0]
    checks.require_within_limits(spool.num_docs, len(kept))
    lengths = stored_corpus.write_counts(folder, spool.blocks(kept), spool.frequency[kept].sum(), spool.totals[kept])
    if prunes:
        dropped = Dropped.of(found.stopped, spool.totals[order], words[order], side, lengths)
        outline = replace(outline, thresholds=thresholds, dropped=dropped)
    return replace(outline, vocab=words[kept].tolist(), preprocessing=found.preprocessing)
