"""CSV and TSV as rows of strings. The parser is strict, because a lenient one lets a stray quote swallow rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from topiczoo.models.alerts import warn

from .files import line_error, opened
from .layout import TOP_ROWS, Layout, header_row, is_filled

_SAMPLE_LINES = 100
_QUOTES = """If texts are in single quotes, pass quote="'"; if quotes have no special meaning, quote="none"."""
_SHORT_ROW = (
    "this is the first row with too few fields. Its last cells are read as empty, which is wrong if it belongs to a "
    "text with a line break: that must be in quotes."
)
_EARLY_QUOTE = (
    "a field goes on after its closing quote, and is read without those two quotes. Double any quote inside a quoted "
    'text or, if quotes have no special meaning, pass quote="none".'
)
_SWALLOWED_ROWS = (
    "a quoted text runs over several lines that look like rows of their own. If they are, remove the stray quote or "
    'pass quote="none".'
)


def top_rows(path: Path, layout: Layout, tabs: bool = False) -> tuple[str, list[list[str]]]:
    """The separator, and the first rows as it cuts them."""
    with opened(path, layout.encoding, "") as file, _long_fields():
        sample = list(islice(file, _SAMPLE_LINES))
        separators = [layout.sep.replace(r"\t", "\t")] if layout.sep else "\t,;" if tabs else ",;\t"
        cuts = {sep: list(islice(filter(None, _reader(sample, sep, layout, False)), TOP_ROWS)) for sep in separators}

    def merit(sep: str) -> tuple[int, ...]:
        rows = cuts[sep] or [[]]
        if (header := header_row(rows, layout.key)) is not None and not layout.columns:
            return 2, len(rows[header])
        widths = Counter(len(row) for row in rows if len(row) > 1 < len(rows[0]))
        return 1, max(widths.values(), default=0), sep != ","  # prose has commas of its own

    return (best := max(cuts, key=merit)), cuts[best]


def all_rows(path: Path, layout: Layout, sep: str, header: int, width: int) -> np.ndarray:
    """A (rows, `width`) grid from row number `header` on, without the empty lines."""
    # Flat, because the garbage collector would visit a list for each row again and again.
    return np.fromiter(chain.from_iterable(rows(path, layout, sep, header, width)), object).reshape(-1, width)


def rows(path: Path, layout: Layout, sep: str, header: int, width: int) -> Iterator[list[str]]:
    """Those of `all_rows`, one by one."""
    doubts: dict[str, int] = {}  # the first line of each
    with opened(path, layout.encoding, "") as file, _long_fields():
        for number, (line, row) in enumerate(islice(_numbered_rows(path, file, sep, layout, doubts), header, None)):
            if len(row) != width:
                if any(map(is_filled, row)):
                    if len(row) > width:
                        raise line_error(path, line, _too_wide(len(row), width, sep, layout, number == 1))
                    doubts.setdefault(_SHORT_ROW, line)
                row = (row + [""] * width)[:width]
            yield row
    for doubt, line in doubts.items():
        warn(f"{path}, line {line}: {doubt}")


def _numbered_rows(
    path: Path, lines: Iterable[str], sep: str, layout: Layout, doubts: dict[str, int]
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts. A misplaced quote passes only where it cannot swallow another row."""
    latest = ""
    reader, line = _reader(((latest := each) for each in lines), sep, layout, True), 1
    while True:
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            row, *following = _reader([latest, "\n"], sep, layout, False)
            if reader.line_num > line or not following:
                fault = f"a quote opens in this row and is not closed at the end of its field ({error})."
                raise line_error(path, line, f"{fault} Close it, and double any quote inside. {_QUOTES}") from error
            doubts.setdefault(_EARLY_QUOTE, line)
        if (end := reader.line_num) > line and _could_be_rows(row, sep):
            doubts.setdefault(_SWALLOWED_ROWS, line)
        if row:
            yield line, row
        line = end + 1


def _reader(lines: Iterable[str], sep: str, layout: Layout, strict: bool) -> Any:
    quote = None if layout.quote in ("", "none") else layout.quote or '"'
    if len(sep) != 1 or len(quote or '"') != 1 or sep == quote:
        raise ValueError(f'sep= and quote= take one character each (or quote="none"), not {sep!r} and {quote!r}.')
    return csv.reader(
        lines, delimiter=sep, quotechar=quote, quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE, strict=strict
    )


@contextmanager
def _long_fields() -> Iterator[None]:
    """The csv module refuses a text above 128 kB, by a limit that the whole process shares."""
    previous = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def _could_be_rows(row: list[str], sep: str) -> bool:
    """Two stray quotes make a valid file. In prose, unlike in a row, a space follows a comma."""
    bare = re.compile(f"{re.escape(sep)}(?! )")
    lines = filter(str.strip, sep.join(row).split("\n"))
    return len(row) > 1 and all(len(bare.findall(line)) == len(row) - 1 for line in lines)


def _too_wide(found: int, width: int, sep: str, layout: Layout, first: bool) -> str:
    hints = ' If each line is one text, pass format="lines".' * (width == 1)
    if first and found == width + 1 and not layout.columns:
        hints += " If the header is one field short, as from R's write.table, save it with row.names=FALSE."
    return (
        f"this row has more fields than {'named' if layout.columns else 'its header'} ({found}, not {width})."
        f"{hints} A text that holds {sep!r} must be in quotes. {_QUOTES} For another separator, pass sep=."
    )
