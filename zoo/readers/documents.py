"""What a file holds, before it becomes a corpus."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from topiczoo.models import checks


@dataclass
class Documents:
    """Either `texts` or `counts`, with a row of `meta` for each."""

    meta: pd.DataFrame
    texts: list[str] | None = None
    counts: Any = None
    vocab: list[str] | None = None
    ids: pd.Index | None = None

    @classmethod
    def of_counts(cls, counts: Any, **columns: Any) -> Documents:
        return cls(pd.DataFrame(columns, range(counts.shape[0])), counts=counts)


def require_within_limits(where: str | Path, num_docs: int, num_words: int) -> None:
    """Called on what a file claims, before any array of that size exists."""
    try:
        checks.require_within_limits(num_docs, num_words)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
