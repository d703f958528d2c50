"""What the race fits: its cases, their data, and the form in which every library hands back a fit."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from one_fit import yardstick

CORES = 2


class Case(NamedTuple):
    model: str
    corpus: str
    topics: int

    def __str__(self) -> str:
        return f"{self.model} on {self.corpus}, {self.topics} topics"

    @property
    def measure(self) -> str:
        return "R2" if self.model == "slda" else "perplexity"


SMALL = {"ap": 50, "cora": 40, "dblp_titles": 20, "movie_scale": 50, "poliblog5k": 20}
SUITES = {
    "lda": [Case("lda", corpus, topics) for corpus in ("nips", "20ng", "ungdc") for topics in (50, 100)],
    "coherence": [Case("lda", corpus, topics) for corpus, topics in SMALL.items()],
    "many": [Case("lda", "nips", topics) for topics in (400, 1000, 1600)],
    "variants": [
        Case("dmr", "dblp_titles", 20),
        Case("slda", "movie_scale", 50),
        Case("ctm", "poliblog5k", 20),
        Case("stm", "poliblog5k", 20),
        Case("author_topic", "nips", 50),
    ],
}
WITHOUT_PEERS = {Case("lda", "nips", 400), Case("lda", "nips", 1600)}
OPTIONS: dict[str, dict[str, Any]] = {
    "dmr": {"formula": "C(label)"},
    "slda": {"response": "rating"},
    "stm": {"formula": "rating + bs(day, df=5)"},
    "author_topic": {"authors": "authors"},
}


class Split(NamedTuple):
    """Libraries train on `train` and `meta`. Given the counts in `seen`, their fits must predict `held`."""

    train: Any
    meta: pd.DataFrame | None
    seen: Any
    held: Any

    def column(self, name: str) -> pd.Series:
        assert self.meta is not None
        return self.meta[name]


def split(case: Case) -> Split:
    """LDA completes unseen documents, sLDA rates unseen reviews, and the rest predict a fifth of the tokens."""
    counts, _, meta, _ = yardstick.load(case.corpus)
    if case.model == "lda":
        train, seen, held = yardstick.split_documents(counts)
        return Split(train, None, seen, held)
    if case.model == "slda":
        new, old = np.split(np.random.default_rng(0).permutation(len(meta)), [1000])
        words = counts[old].getnnz(0) > 0
        return Split(counts[old][:, words], meta.iloc[old], counts[new][:, words], meta["rating"].to_numpy()[new])
    kept, held = yardstick.thin(counts, 0.2)
    docs, words = kept.getnnz(1) > 0, kept.getnnz(0) > 0  # peers drop empty documents and unseen words
    kept = kept[docs][:, words]
    return Split(kept, meta[docs], kept, held[docs][:, words])


class Job(NamedTuple):
    case: Case
    data: Split
    seed: int
    budget: float


class Snapshot(NamedTuple):
    """A fit after `seconds` of training. `arrays` has topic_word, and for a variant doc_topic or ratings."""

    seconds: float
    steps: int
    arrays: dict[str, np.ndarray]
    ended: str = "length"
    megabytes: float | None = None  # where the library has a process of its own
