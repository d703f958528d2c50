"""Counts written as text. One pattern finds the first malformed line, and NumPy then reads all numbers at once."""

import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .documents import Documents, require_within_limits
from .files import line_error

_WHOLE = r"[0-9]{1,15}+"
_REAL = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_GAP = r"[ \t]++"
_PAIRS = rf"(?:{_GAP}{_WHOLE}:{_REAL})*+"
_FILLED_LINE = re.compile(r"^[ \t]*+[^ \t\n].*", re.MULTILINE)
NO_LABEL = "X"  # MALLET's custom

LineOf = Callable[[int], int]  # from the number of a count to the number of its line


def matrix_market(path: Path, text: str, _: int | None) -> Documents:
    banner = re.match(r"%%MatrixMarket\s+matrix\s+coordinate\s+(real|integer|pattern)\s+general", text, re.IGNORECASE)
    if not banner:
        raise line_error(
            path, 1, "expected '%%MatrixMarket matrix coordinate real general'. Save a sparse, general matrix."
        )
    text = re.sub(r"(?m)^%.*", "", text)
    return _triples(path, text, [3], "the size line 'documents words entries'", banner[1].lower() != "pattern")


def uci(path: Path, text: str, _: int | None) -> Documents:
    return _triples(path, text, [1, 1, 1], "the numbers of documents, words and entries, on a line each", True)


def ldac(path: Path, text: str, num_words: int | None) -> Documents:
    text = text.rstrip()
    _require_lines(path, text, _WHOLE + _PAIRS, "the number of distinct words, then word:count pairs, as '2 0:1 2:5'")
    stated, lengths, pairs, line_of = _rows(text)
    if (wrong := np.flatnonzero(np.array(stated, float) != lengths)).size:
        row = wrong[0]
        raise line_error(path, row + 1, f"it announces {stated[row]} words, but has {lengths[row]}. Correct the line.")
    return Documents.of_counts(_from_pairs(path, lengths, pairs, line_of, num_words, 0))


def svmlight(path: Path, text: str, num_words: int | None) -> Documents:
    text = re.sub(r"#.*|[ \t]qid:[0-9]+", "", text)
    _require_lines(path, text, rf"(?:[^\s:]++{_PAIRS})?+", "a label, then word:count pairs, as '1 3:1 7:2'")
    labels, lengths, pairs, line_of = _rows(text)
    # The format numbers words from 1, but scikit-learn writes them from 0.
    counts = _from_pairs(path, lengths, pairs, line_of, num_words, int(pairs[:, 0].all()))
    if set(labels) <= {"0"}:  # the placeholder of documents without labels
        return Documents.of_counts(counts)
    numeric = all(re.fullmatch(_REAL, label) for label in set(labels))
    return Documents.of_counts(counts, label=np.array(labels, float) if numeric else labels)


def mallet(path: Path, text: str, _: int | None) -> Documents:
    rows, seen = [], set()
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        fields = line.split("\t", 2) if line.count("\t") > 1 else line.split(None, 2)
        if len(fields) < 2 or not fields[0].strip() or fields[0] in seen:
            raise line_error(path, number, "expected a name that no other document has, a label, and then the words.")
        seen.add(fields[0])
        rows.append([*fields, ""][:3])
    table = pd.DataFrame(rows, columns=["id", "label", "text"], dtype=object)
    meta = table[[] if (table["label"] == NO_LABEL).all() else ["label"]].infer_objects()
    return Documents(meta, table["text"].tolist(), ids=pd.Index(table["id"].tolist()))


def _triples(path: Path, text: str, header: list[int], expected: str, has_counts: bool) -> Documents:
    """Lines of (document, word, count), numbered from 1, under lines that have `header` numbers each."""
    sizes, end, filled = list[int](), 0, _FILLED_LINE.finditer(text)
    for width in header:
        match = next(filled, None)
        end = match.end() if match else len(text)
        line = _line_at(text, end)
        if not match or not re.fullmatch(_GAP.join([_WHOLE] * width), match[0].strip(" \t")):
            raise line_error(path, line, f"expected {expected}. Add what is missing.")
        sizes += map(int, match[0].split())
        require_within_limits(f"{path}, line {line}", *[*sizes, 0][:2])
    num_docs, num_words, num_entries = sizes
    body = "\n" * (line - 1) + text[end:]
    entry = _GAP.join([_WHOLE, _WHOLE, _REAL][: 2 + has_counts])
    _require_lines(path, body, f"(?:{entry})?+", "'document word count', as '1 3 2'")
    entries = _numbers(body).reshape(-1, 2 + has_counts)
    if len(entries) != num_entries:
        fault = f"it announces {num_entries:,} entries, but {len(entries):,} follow."
        raise line_error(path, line, f"{fault} The file is cut short, or this is not {expected}.")
    counts = entries[:, 2] if has_counts else np.ones(len(entries))
    line_of = _filled_lines(body)
    rows = _positions(path, entries[:, 0], 1, num_docs, "document", line_of)
    columns = _positions(path, entries[:, 1], 1, num_words, "word", line_of)
    return Documents.of_counts(sp.coo_matrix((_whole(path, counts, line_of), (rows, columns)), (num_docs, num_words)))


def _rows(text: str) -> tuple[list[str], np.ndarray, np.ndarray, LineOf]:
    """Of lines like 'head word:count ...': the heads, the number of pairs in each, and all the pairs."""
    split = [[*line.split(None, 1), ""] for line in _FILLED_LINE.findall(text)]
    lengths = np.array([parts[1].count(":") for parts in split], int)
    pairs = _numbers(" ".join(parts[1] for parts in split).replace(":", " ")).reshape(-1, 2)

    def line_of(pair: int) -> int:
        return _filled_lines(text)(int(np.searchsorted(lengths.cumsum(), pair, "right")))

    return [parts[0] for parts in split], lengths, pairs, line_of


def _from_pairs(
    path: Path, lengths: np.ndarray, pairs: np.ndarray, line_of: LineOf, num_words: int | None, first: int
) -> sp.csr_matrix:
    if num_words is None:
        num_words = int(pairs[:, 0].max(initial=0)) + 1 - first
    where = f"{path}, line {line_of(int(pairs[:, 0].argmax())) if len(pairs) else 1}"
    require_within_limits(where, len(lengths), num_words)
    columns = _positions(path, pairs[:, 0], first, num_words, "word", line_of)
    counts = _whole(path, pairs[:, 1], line_of)
    return sp.csr_matrix((counts, columns, np.append(0, lengths.cumsum())), (len(lengths), num_words))


def _require_lines(path: Path, text: str, pattern: str, expected: str) -> None:
    if bad := re.search(rf"(?m)^(?![ \t]*+{pattern}[ \t]*+$).*", text):
        raise line_error(path, _line_at(text, bad.start()), f"expected {expected}, not {bad[0][:40]!r}.")


def _numbers(text: str) -> np.ndarray:
    return np.fromstring(text, sep=" ") if text and not text.isspace() else np.zeros(0)


def _positions(path: Path, numbers: np.ndarray, first: int, size: int, unit: str, line_of: LineOf) -> np.ndarray:
    if (bad := (numbers < first) | (numbers >= first + size)).any():
        at = int(bad.argmax())
        fault = f"there is no {unit} {numbers[at]:.0f}: the {size:,} {unit}s are numbered from {first}."
        raise line_error(path, line_of(at), f"{fault} Check the numbering, and that the files belong together.")
    return (numbers - first).astype(np.int32)


def _whole(path: Path, counts: np.ndarray, line_of: LineOf) -> np.ndarray:
    if (bad := (counts < 0) | (counts >= 2**30) | (counts != np.round(counts))).any():
        at = int(bad.argmax())
        raise line_error(path, line_of(at), f"{counts[at]:g} is not a count. Use raw counts, not weights like tf-idf.")
    return counts.astype(np.int64)


def _filled_lines(text: str) -> LineOf:
    return lambda number: _line_at(text, next(islice(_FILLED_LINE.finditer(text), number, None)).start())


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


PARSERS = {"mm": matrix_market, "uci": uci, "ldac": ldac, "svmlight": svmlight, "mallet": mallet}
