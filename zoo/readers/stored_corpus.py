"""A corpus to the files of its folder, and back."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from topiczoo.models.alerts import warn
from topiczoo.models.corpus import Corpus
from topiczoo.models.graphs import Links
from topiczoo.models.stored import ArrayFile, StoredCounts, damaged, index_type
from topiczoo.models.text import Dropped, Preprocessing, Tokenizer

from .files import library_errors
from .stored_folder import COUNTS, LINKS, META, RECORD, SIZES, WORDS, checksums

_COUNT = np.dtype("<i4")


def write_counts(folder: Path, blocks: Iterable[sp.csr_matrix], num_cells: int, word_totals: np.ndarray) -> np.ndarray:
    """Returns the documents' lengths."""
    widths, lengths = [], []
    with (folder / WORDS).open("wb") as words, (folder / COUNTS).open("wb") as counts:
        for block in blocks:
            words.write(np.ascontiguousarray(block.indices, index_type(num_cells)).data)
            counts.write(np.ascontiguousarray(block.data, _COUNT).data)
            widths.append(np.diff(block.indptr))
            lengths.append(np.asarray(block.sum(1, dtype=np.int64)).ravel())
    starts, joined = np.concatenate([[0], *widths]).cumsum(dtype=np.int64), np.concatenate(lengths)
    np.savez(folder / SIZES, starts=starts, lengths=joined, word_totals=word_totals)
    return joined


def write_rest(folder: Path, corpus: Corpus) -> None:
    """All but the counts, the texts and the pruned words."""
    record = {
        "vocab": corpus.vocab,
        "has_ids": corpus.has_ids,
        "preprocessing": corpus.preprocessing and corpus.preprocessing.to_json(),
        "thresholds": corpus.thresholds,
        "dropped": corpus.dropped and corpus.dropped._asdict(),
        "graphs": list(corpus.links),
        "columns": list(corpus.meta.columns),
        "index": corpus.ids.name,
    }
    (folder / RECORD).write_text(json.dumps(record, default=_plain))
    # Columns go by number, because Parquet's names are strings and the ids need one too.
    columns = [("The ids hold", corpus.ids.to_flat_index().to_series())]
    columns += [(f"Column {name!r} holds", values) for name, values in corpus.meta.items()]
    table = {str(number): _storable(*column).reset_index(drop=True) for number, column in enumerate(columns)}
    pd.DataFrame(table).to_parquet(folder / META)
    arrays: dict[str, Any] = {}
    for number, links in enumerate(corpus.links.values()):
        ends = links.ends.astype(str) if links.ends.dtype.kind == "O" else links.ends  # they are matched as text
        arrays |= {f"ends{number}": ends, f"weights{number}": links.weights, f"outside{number}": links.outside}
    np.savez(folder / LINKS, **arrays)


def open_corpus(folder: Path, tokenizer: Tokenizer | None = None) -> Corpus:
    """Reads none of the counts."""
    sums = checksums(folder)
    with library_errors(folder, "a stored corpus"), np.load(folder / SIZES) as sizes, np.load(folder / LINKS) as edges:
        record, table = json.loads((folder / RECORD).read_bytes()), pd.read_parquet(folder / META)
        starts, lengths, word_totals = sizes["starts"], sizes["lengths"], sizes["word_totals"]
        ids = pd.Index(_restored(table.pop("0")), tupleize_cols=False).rename(record["index"])
        meta = pd.DataFrame({name: _restored(values) for name, values in table.items()}, table.index)
        links = {
            name: Links(*(edges[f"{part}{number}"] for part in ("ends", "weights", "outside")))
            for number, name in enumerate(record["graphs"])
        }
        rest = Corpus(
            sp.csr_matrix((0, 0)),
            record["vocab"],
            meta.set_axis(record["columns"], axis=1).set_axis(_as_range(ids)),
            links,
            record["has_ids"],
            record["preprocessing"] and Preprocessing.from_json(record["preprocessing"], tokenizer),
            thresholds=tuple(record["thresholds"]),
            dropped=record["dropped"] and Dropped(**record["dropped"]),
        )
    shapes = starts.shape, lengths.shape, word_totals.shape
    if shapes != ((len(ids) + 1,), ids.shape, (len(rest.vocab),)) or starts[0] or (np.diff(starts) < 0).any():
        raise damaged(folder / SIZES, "does not suit the documents and words")
    files = [ArrayFile(folder / WORDS, index_type(starts[-1]), sums[WORDS])]
    files += [ArrayFile(folder / COUNTS, _COUNT, sums[COUNTS])]
    for file in files:
        if file.path.stat().st_size != int(starts[-1]) * file.dtype.itemsize:
            raise damaged(file.path, "does not suit the documents")
    return replace(rest, counts=StoredCounts(files[0], files[1], starts, lengths, word_totals).mapped())


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number) else str(value)


def _storable(subject: str, values: pd.Series) -> pd.Series:
    try:
        pa.array(values)
    except pa.ArrowException, OverflowError:
        warn(f"{subject} objects of mixed or unusual types. They are stored as text.")
        return values.map(str, na_action="ignore")
    return values


def _restored(values: pd.Series) -> pd.Series:
    """Arrow gives back a list as an array. A tuple can serve as an id too."""
    nested = values.dtype == object and isinstance(next(iter(values.dropna()), None), np.ndarray)
    return values.map(lambda cell: tuple(cell.tolist()), na_action="ignore") if nested else values


def _as_range(ids: pd.Index) -> pd.Index:
    numbers = pd.RangeIndex(len(ids), name=ids.name)
    return numbers if ids.dtype.kind == "i" and ids.equals(numbers) else ids
