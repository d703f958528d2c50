"""CSV and TSV as rows of strings. The parser is strict, because a lenient one lets a stray quote swallow rows."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from .files import line_error, opened
from .layout import TOP_ROWS, Layout, header_row, is_filled

_SAMPLE_LINES = 100
_QUOTES = """If texts are in single quotes, pass quote="'"; if quotes have no special meaning, quote="none"."""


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


def all_rows(path: Path, layout: Layout, sep: str, header: int, width: int) -> list[Sequence[str]]:
    """Every row but empty lines. From row number `header` on, each must have `width` fields."""
    rows: list[Sequence[str]] = []
    with opened(path, layout.encoding, "") as file, _long_fields():
        reader, line, suspects = _reader(file, sep, layout, True), 1, []
        try:
            for row in reader:
                if len(row) != width and len(rows) >= header and row:
                    if any(map(is_filled, row)):
                        raise line_error(path, line, _width_fault(len(row), width, sep, layout))
                    row = [""] * width
                if reader.line_num > line and _could_be_rows(row, sep):
                    suspects.append(line)
                if row:
                    rows.append(tuple(row))  # which, unlike lists, the garbage collector soon stops visiting
                line = reader.line_num + 1
        except csv.Error as error:
            fault = f"a quote opens in this row and is not closed at the end of its field ({error})."
            raise line_error(path, line, f"{fault} Close it, and double any quote inside. {_QUOTES}") from error
    if suspects:
        warnings.warn(
            f"{path}, line {suspects[0]}: a quoted text runs over several lines that look like rows of their own. If "
            'they are, remove the stray quote or pass quote="none".',
            stacklevel=2,
        )
    return rows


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


def _width_fault(found: int, width: int, sep: str, layout: Layout) -> str:
    return (
        f"this row has {'more' if found > width else 'fewer'} fields than {'named' if layout.columns else 'its header'}"
        f" ({found}, not {width}). A text that holds {sep!r} or a line break must be in quotes. {_QUOTES} "
        "For another separator, pass sep=."
    )
