"""A corpus in the open count formats, with its vocabulary, metadata and graphs in files beside it."""

import gzip
import io
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from topiczoo.destinations import PathLike, atomic, require_writable
from topiczoo.models.corpus import Corpus

from . import count_text, files
from .joins import ID_NAMES
from .layout import as_text, folded
from .spreadsheets import as_csv


def write(corpus: Corpus, path: PathLike, *, format: str | None = None, overwrite: bool = False) -> None:
    """Write the counts as Matrix Market, UCI, LDA-C, SVMlight, MALLET or `.npz`, so that `read` finds all again."""
    corpus.check_stored()
    path = require_writable(path, overwrite)
    format = files.format_of(path, format)
    if format not in _LINES and (format != "npz" or files.is_zipped(path)):
        raise ValueError(f"{path} cannot be written. End its name in, or pass as format=: {', '.join(_LINES)} or npz.")
    companions = _companions(corpus, path)
    # What an earlier corpus left under this name would be read as part of this one.
    stale = {files.beside(path, files.META_SUFFIX), *files.own_graphs(path).values()} - companions.keys()
    for each in [*companions, *stale]:
        require_writable(each, overwrite)
    with ExitStack() as stack:  # nothing is replaced until all is written
        for each, text in companions.items():
            stack.enter_context(atomic(each)).write_bytes(text.encode())
        file = stack.enter_context(stack.enter_context(atomic(path)).open("wb"))
        if format == "npz":
            sp.save_npz(file, corpus.counts)
        else:
            packed = gzip.GzipFile("", "wb", fileobj=file, mtime=0) if files.is_zipped(path) else file
            stack.enter_context(io.TextIOWrapper(packed, "utf-8", newline="\n")).writelines(_LINES[str(format)](corpus))
    for each in stale:
        each.unlink(missing_ok=True)


def _companions(corpus: Corpus, path: Path) -> dict[Path, str]:
    if bad := [word for word in corpus.vocab if not word.strip() or set(word) & set("\t\r\n")]:
        raise ValueError(f"The word {bad[0]!r} cannot stand on a line of the vocabulary file. Rename it.")
    texts = {files.beside(path, files.VOCAB_SUFFIX): "".join(f"{word}\n" for word in corpus.vocab)}
    named = corpus.has_ids or not corpus.ids.equals(pd.RangeIndex(len(corpus)))
    if named or len(corpus.meta.columns):
        texts[files.beside(path, files.META_SUFFIX)] = as_csv(_with_ids(corpus) if named else corpus.meta, named)
    for name, links in corpus.links.items():
        pairs, weights = links.among(corpus.ids)
        edges = pd.DataFrame({"source": corpus.ids[pairs[:, 0]], "target": corpus.ids[pairs[:, 1]], "weight": weights})
        texts[files.beside(path, f".{name}{files.EDGES_SUFFIX}")] = as_csv(edges, index=False)
    return texts


def _with_ids(corpus: Corpus) -> pd.DataFrame:
    """The metadata, with its index under the name that `read` takes for the ids."""
    ids, usual = _names(corpus), [name for name in corpus.meta if folded(name) in ID_NAMES]
    others = [name for name in usual if as_text(corpus.meta[name]).tolist() != ids]
    if ID_NAMES[0] in map(folded, others):
        raise ValueError(f"The metadata column {ID_NAMES[0]!r} would be read back as the ids. Rename it.")
    return corpus.meta.drop(columns=list({*usual} - {*others})).rename_axis(ID_NAMES[not others])


def _names(corpus: Corpus) -> list[str]:
    return as_text(corpus.ids.to_series()).tolist()


def _rows(corpus: Corpus, first: int) -> Iterator[list[tuple[int, int]]]:
    """Each document's (word, count) pairs, with the words numbered from `first`."""
    words, counts = corpus.counts.indices + first, corpus.counts.data
    for start, end in pairwise(corpus.counts.indptr):
        yield sorted(zip(words[start:end].tolist(), counts[start:end].tolist(), strict=True))


def _triples(corpus: Corpus, banner: str, gap: str) -> Iterator[str]:
    yield banner + gap.join(map(str, (*corpus.counts.shape, corpus.counts.nnz))) + "\n"
    for doc, row in enumerate(_rows(corpus, 1), 1):
        yield "".join(f"{doc} {word} {count}\n" for word, count in row)


def _pairs(head: object, row: list[tuple[int, int]]) -> str:
    return f"{head}{''.join(f' {word}:{count}' for word, count in row)}\n"


def _svmlight(corpus: Corpus) -> Iterator[str]:
    labels = corpus.meta.get("label")
    numeric = labels is not None and labels.dtype.kind in "iuf" and np.isfinite(labels.to_numpy(float)).all()
    return map(_pairs, as_text(labels) if numeric else [0] * len(corpus), _rows(corpus, 1), strict=True)


def _mallet(corpus: Corpus) -> Iterator[str]:
    names = _names(corpus)
    if bad := [each for each in (*names, *corpus.vocab) if each.split() != [each]]:
        raise ValueError(f"MALLET's format has no room for the space in {bad[0]!r}. Choose another format.")
    labels = as_text(corpus.meta["label"]) if "label" in corpus.meta else [""] * len(corpus)
    for name, label, row in zip(names, labels, _rows(corpus, 0), strict=True):
        words = "".join(f" {corpus.vocab[word]}" * count for word, count in row)
        yield f"{name} {'_'.join(label.split()) or count_text.NO_LABEL}{words}\n"


_LINES = {
    "mm": lambda corpus: _triples(corpus, "%%MatrixMarket matrix coordinate real general\n", " "),
    "uci": lambda corpus: _triples(corpus, "", "\n"),
    "ldac": lambda corpus: (_pairs(len(row), row) for row in _rows(corpus, 0)),
    "svmlight": _svmlight,
    "mallet": _mallet,
}
