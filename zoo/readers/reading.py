"""The front door for files."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from topiczoo.destinations import PathLike
from topiczoo.models import new_documents
from topiczoo.models.alerts import warn
from topiczoo.models.corpus import Corpus
from topiczoo.models.graphs import Links

from . import count_arrays, count_text, delimited, files, joins, stored_corpus, stored_folder, tables
from .documents import Documents
from .layout import Layout, as_text, find_column, header_row

_ARRAYS = {"npz": count_arrays.npz, "mat": count_arrays.mat}
_COUNT_FORMATS = {*count_text.PARSERS, *_ARRAYS}


def read(
    path: PathLike,
    text: str | None = None,
    *,
    format: str | None = None,
    id: str | None = None,
    vocab: PathLike | None = None,
    meta: Any = None,
    graphs: Mapping[str, Any] | None = None,
    columns: Sequence[str] | str | None = None,
    sep: str | None = None,
    quote: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8-sig",
    transpose: bool = False,
    like: Corpus | None = None,
    **options: Any,
) -> Corpus:
    """A corpus from a table, a folder of texts, a file with a text on each line, a file of counts, or `store`.

    In a table, the column `text` holds the documents, `id` names them, and the others become metadata. `vocab`, `meta`
    and each of `graphs` may be files. With `like`, the documents are new ones for a fit to that corpus, and get its
    preprocessing. Otherwise, other keywords go to `Corpus.from_texts`.
    """
    encoding = files.with_mark(encoding)
    if stored_folder.is_stored(path := Path(path).expanduser()):
        tokenizer, reason = options.pop("tokenizer", None), f"{path} is a stored corpus"
        refuse(reason, text=text, format=format, id=id, vocab=vocab, meta=meta, columns=columns, sep=sep, quote=quote)
        refuse(reason, sheet=sheet, transpose=transpose or None, **options)
        if "stop_words" in options:  # None is a choice too
            refuse(reason, stop_words=True)
        corpus = stored_corpus.open_corpus(path, tokenizer)
        for name, edges in (graphs or {}).items():
            corpus = _linked(corpus, name, edges, Layout(encoding, decimal), like, "stored", False)
        return corpus
    names = [name.strip() for name in columns.split(",")] if isinstance(columns, str) else columns
    inherited = None if id else joins.id_column(like)
    id_names = [id] if id else [*filter(None, [inherited]), *joins.ID_NAMES]
    # A few new documents cannot show that a column of codes is not one of numbers.
    categories = [] if like is None else [name for name, dtype in like.meta.dtypes.items() if dtype.kind == "O"]
    side = Layout(encoding, decimal, key=id_names, verbatim=id_names, categories=categories)
    layout = replace(side, sep=sep, quote=quote, columns=names, sheet=sheet)
    path, format = identified(path, format, text, layout)
    graphs, own_graphs, ids = dict(graphs or {}), {}, options.pop("ids", None)
    if format in _COUNT_FORMATS:
        refuse(f"{path} holds counts", text=text, **({} if format == "mallet" else options))
        documents = _counts(path, format, vocab, encoding, transpose, as_texts=bool(options))
        if (own := files.meta_beside(path)) and not (_is_path(meta) and own.samefile(_path(meta))):
            documents = joins.with_own_meta(documents, own, side, id)
        side, own_graphs = layout, {} if graphs else files.graphs_beside(path)
    else:
        refuse(f"{path} is read as texts (for counts, pass format=)", vocab=vocab, transpose=transpose or None)
        documents = _texts(path, format, text, layout)
    if not len(documents.meta):
        raise ValueError(f"No words were found in {path}: it has no documents.")
    if inherited and find_column(documents.meta, inherited) is not None:
        id = inherited
    named = id is not None and find_column(documents.meta, id) is not None  # it may be in the other file only
    if named or documents.ids is None:
        needed = id is not None or meta is not None or any(map(_is_path, graphs.values()))
        documents.ids = joins.ids_in(
            path, documents.meta, id if named or meta is None else None, needed, ids is not None
        )
    if ids is not None:
        documents.ids = pd.Index(list(ids))
    if meta is not None:
        documents = joins.with_meta(documents, _path(meta) if _is_path(meta) else meta, side, id, text or "text")
    corpus = _corpus(path, documents, like, options)
    for name, edges in (own_graphs or graphs).items():
        corpus = _linked(corpus, name, edges, Layout(encoding, decimal), like, format, bool(own_graphs))
    return corpus


def implied_files(path: Path, format: str | None) -> list[Path]:
    """The files that `read` finds in or beside `path`, without their being named."""
    if stored_folder.is_stored(path):
        return [path / name for name in (stored_folder.MANIFEST, *stored_folder.FILES)]
    if (found := files.format_of(path, format)) == "folder":
        if format or not (counts := _bundled_counts(path)):
            return [path / name for name in files.folder_files(path)[0]]
        return [counts, *implied_files(counts, None)]
    if found not in _COUNT_FORMATS:
        return []
    return list(filter(None, [files.vocab_beside(path), files.meta_beside(path), *files.graphs_beside(path).values()]))


def _bundled_counts(folder: Path) -> Path | None:
    return next((each for each in sorted(folder.glob("counts.*")) if files.format_of(each) in _COUNT_FORMATS), None)


def identified(path: Path, format: str | None, text: str | None, layout: Layout) -> tuple[Path, str]:
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}. Check its spelling.")
    found = files.format_of(path, format)
    if format is None and found == "folder":
        path = _bundled_counts(path) or path
        return path, str(files.format_of(path))
    if format is None and found in (None, "lines"):
        if text or layout.columns or layout.sep:
            return path, "csv"
        if header_row(delimited.top_rows(path, layout)[1][:1], ["text"]) is not None:
            if found:
                warn(
                    f"{path} is read as a table, as its first line names a column 'text'. If each line is one text, "
                    'pass format="lines"; if not, format="csv".'
                )
            return path, "csv"
    if found is None:
        raise ValueError(f"The name of {path} does not tell its format. Pass format=: {', '.join(files.FORMATS)}.")
    return path, found


def _texts(path: Path, format: str, text: str | None, layout: Layout) -> Documents:
    layout = replace(layout, key=[text or "text"], verbatim=[text or "text", *layout.verbatim])
    if format in ("csv", "tsv"):
        tables.require_text_header(path, format, layout, text)
    table = tables.read_table(path, format, layout)
    texts = as_text(table.pop(tables.text_column(path, list(table), text))).tolist()
    return Documents(table, texts, ids=pd.Index(table.pop("id").tolist()) if format == "folder" else None)


def _counts(
    path: Path, format: str, vocab: PathLike | None, encoding: str, transpose: bool, as_texts: bool
) -> Documents:
    source = files.vocab_beside(path) if vocab is None else _path(vocab)
    words = None if source is None else _vocabulary(source, encoding)
    if format in _ARRAYS:
        documents = _ARRAYS[format](path, transpose)
    else:
        refuse(f"{path} has a document on each line", transpose=(transpose and format not in ("mm", "uci")) or None)
        documents = count_text.PARSERS[format](path, files.read_text(path, encoding), len(words) if words else None)
        documents = Documents.of_counts(documents.counts.T) if transpose else documents
    if documents.texts is not None:
        return documents if as_texts or not documents.texts else _counted(path, documents, words)
    documents.vocab = words or documents.vocab
    if documents.vocab and (size := len(documents.vocab)) != documents.counts.shape[1]:
        turned = size == documents.counts.shape[0]
        raise ValueError(
            f"{path} has {documents.counts.shape[0]:,} documents and {documents.counts.shape[1]:,} words, but the "
            f"vocabulary in {source or 'it'} has {size:,}. "
            + ("If those are swapped, pass transpose=True." if turned else "Name the right one with vocab=.")
        )
    return documents


def _vocabulary(path: Path, encoding: str) -> list[str]:
    words = files.read_text(path, encoding).rstrip("\n").split("\n")
    seen = set[str]()
    for number, word in enumerate(words, 1):
        if not word.strip() or "\t" in word or word in seen:
            raise files.line_error(path, number, f"expected one word that is on no other line, not {word[:40]!r}.")
        seen.add(word)
    return words


def _counted(path: Path, documents: Documents, words: list[str] | None) -> Documents:
    """Texts whose tokens are kept as they are, in the order of `words` if there are any."""
    if not any(map(str.strip, documents.texts or [])):
        raise ValueError(f"No words were found in {path}. Each line needs a name and a label before its words.")
    found = Corpus.from_tokens(map(str.split, documents.texts or []))
    columns = pd.Index(words := words or found.vocab).get_indexer(found.vocab)
    if (columns < 0).any():
        raise ValueError(f"{path} has the word {found.vocab[columns.argmin()]!r}, but its vocabulary does not. Add it.")
    cells = found.counts.data, columns[found.counts.indices], found.counts.indptr
    return replace(documents, texts=None, counts=sp.csr_matrix(cells, (len(found), len(words))), vocab=words)


def _corpus(path: Path, documents: Documents, like: Corpus | None, options: dict[str, Any]) -> Corpus:
    extras: dict[str, Any] = {"meta": documents.meta, "ids": documents.ids}
    if like is not None:
        refuse("New documents get the preprocessing of the fit", **options)
    if documents.texts is None:
        with files.library_errors(path, "counts"):
            return Corpus.from_counts(documents.counts, documents.vocab, **extras)
    if like is not None:
        return new_documents.from_texts(documents.texts, like, **extras)
    return Corpus.from_texts(documents.texts, **extras, **options)


def _linked(
    corpus: Corpus, name: str, edges: Any, layout: Layout, like: Corpus | None, format: str, own: bool
) -> Corpus:
    if not _is_path(edges):
        return replace(corpus, links={**corpus.links, name: Links.from_rows(name, edges, corpus.ids)})
    known = corpus.ids
    if like is not None and corpus.has_ids:
        known = pd.Index(as_text(known.append(like.ids).to_series())).unique()
    table = joins.read_edges(_path(edges), layout, known, own)
    if corpus.has_ids:
        return corpus.with_links(name, table)
    if format in ("mm", "uci", "mat") and not own and np.all(table.iloc[:, :2].to_numpy()):
        warn(f"The edges in {edges} are read as row numbers from 0, though none names row 0.")
    return _linked(corpus, name, table, layout, like, format, own)


def refuse(reason: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{reason}, so {name}= does not apply. Leave it out.")


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _path(value: PathLike) -> Path:
    return Path(value).expanduser()
