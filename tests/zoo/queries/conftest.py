import numpy as np
import pandas as pd
import pytest
from planted import TOPICS, VOCAB, match

import topiczoo as tz


@pytest.fixture(scope="session")
def survey():
    """A fit with something planted for every query, and the fitted number of each true topic.

    Topic 0 gains 0.01 a year from topic 1, and topic 2 has 0.2 more in the north than in the south, at the cost of
    topic 3. Rows 0 to 11 are Expert's, on topic 3 but for the last. Row 20 is Once's only document, all on topic 3.
    Row 30 is noise, row 31 is empty, and rows 32 to 59 have two tokens.
    """
    rng, size = np.random.default_rng(0), 1200
    year, north = rng.integers(2000, 2021, size), rng.random(size) < 0.5
    trend, gap = 0.01 * (year - 2010), 0.2 * (north - 0.5)
    doc_topic = np.array([rng.dirichlet(row) for row in 0.25 + np.column_stack([trend, -trend, gap, -gap])])
    doc_topic[:11], doc_topic[11], doc_topic[20], doc_topic[30] = (
        [0.1, 0.05, 0.05, 0.8],
        [0, 1, 0, 0],
        [0, 0, 0, 1],
        0.25,
    )
    lengths = np.full(size, 30)
    lengths[30], lengths[31], lengths[32:60] = 300, 0, 2
    counts = np.pad(rng.multinomial(lengths, doc_topic @ TOPICS), [(0, 0), (0, 10)])
    counts[30, 40:] = 10
    authors = np.array([f"A{one}; B{other}" for one, other in rng.integers(60, size=(size, 2))], object)
    authors[:12], authors[20] = "Expert", "Once"
    meta = {
        "year": year,
        "region": np.where(north, "north", "south"),
        "authors": authors,
        "noise": rng.normal(size=size),
    }
    meta["day"] = pd.to_datetime(year.astype(str)) + pd.to_timedelta(rng.integers(365, size=size), "D")
    meta["patchy"] = np.where(np.arange(size) % 10 == 3, np.nan, year)
    vocab, ids = [*VOCAB, *(f"odd{word}" for word in range(10))], [f"d{row}" for row in range(size)]
    with pytest.warns(UserWarning, match="no word"):
        fit = tz.fit(
            tz.models.lda, tz.Corpus.from_counts(counts, vocab, meta=meta, ids=ids), num_topics=4, alpha=0.1, eta=0.05
        )
    return fit, match(fit, np.pad(TOPICS, [(0, 0), (0, 10)]))[0]


@pytest.fixture
def fit(survey):
    yield survey[0]
    survey[0].name_topics(dict.fromkeys(range(4)))


@pytest.fixture
def true(survey):
    return survey[1]
