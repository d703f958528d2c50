"""Memory and time of a fit from disk: `streaming.py [MILLIONS_OF_TOKENS ...]`. It needs 5 GB of temporary disk."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from cases import Case, split
from one_fit import peak_megabytes, yardstick
from scorer import score

import topiczoo as tz

TOPICS, WORDS, LENGTH, CHUNK = 100, 50_000, 200, 10_000
QUANTILES = 2**17  # a topic's words are drawn by looking up one of these


def planted() -> np.ndarray:
    """Each topic as a table of equally likely words, from Dirichlets around Zipf's law."""
    rng, zipf = np.random.default_rng(0), 1 / np.arange(10, WORDS + 10)
    cdf = rng.dirichlet(2000 * zipf / zipf.sum(), TOPICS).cumsum(1)
    return np.array([np.searchsorted(row, (np.arange(QUANTILES) + 0.5) / QUANTILES) for row in cdf], np.int32)


def chunks(tokens: int, seed: int = 1) -> Iterator[sp.csr_matrix]:
    rng, table = np.random.default_rng(seed), planted()
    for _ in range(tokens // (LENGTH * CHUNK)):
        sizes = rng.multinomial(LENGTH, rng.dirichlet(np.full(TOPICS, 0.05), CHUNK))
        topics = np.repeat(np.tile(np.arange(TOPICS), CHUNK), sizes.ravel())
        words = np.sort(table[topics, rng.integers(QUANTILES, size=len(topics))].reshape(CHUNK, LENGTH)).ravel()
        matrix = sp.csr_matrix((np.ones_like(words), words, np.arange(CHUNK + 1) * LENGTH), (CHUNK, WORDS))
        matrix.sum_duplicates()
        yield matrix


def fit_folder(folder: str) -> None:
    started = time.perf_counter()
    fit = tz.fit(tz.models.lda, tz.read(folder), num_topics=TOPICS)
    seconds, megabytes = time.perf_counter() - started, peak_megabytes()
    truth = np.array([np.bincount(row, minlength=WORDS) / QUANTILES for row in planted()])
    test = next(chunks(LENGTH * CHUNK, seed=2))[:300]
    ours, best = (
        yardstick.completion_perplexity(each, *yardstick.thin(test, 0.5), [0.05]) for each in (fit.topic_word, truth)
    )
    print(
        f"  {seconds:.0f} s, {megabytes:.0f} MB, {len(fit.history)} visits; perplexity {ours:.0f}, planted {best:.0f}"
    )


def simulated(millions: int) -> None:
    with tempfile.TemporaryDirectory() as parent:
        started = time.perf_counter()
        corpus = tz.store(chunks(millions * 10**6), folder := Path(parent, "corpus"), vocab=map(str, range(WORDS)))
        print(f"{corpus}: simulated and stored in {time.perf_counter() - started:.0f} s", flush=True)
        subprocess.run([sys.executable, __file__, "--fit", folder], check=True)


def real() -> None:
    """Whether minibatches from disk lose anything."""
    data = split(case := Case("lda", "ungdc", 50))
    with tempfile.TemporaryDirectory() as parent:
        stored = tz.store(tz.Corpus.from_counts(data.train), Path(parent, "corpus"))
        fit = tz.fit(tz.models.lda, stored, num_topics=case.topics, method=tz.SVI(batch_size=1000))
    perplexity = score(case, data, {"topic_word": fit.topic_word.to_numpy()})
    print(f"ungdc, 50 topics, from disk in batches of 1,000: {fit.seconds:.0f} s, perplexity {perplexity:.0f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fit"]:
        fit_folder(sys.argv[2])
    else:
        for size in sys.argv[1:] or ["real", "30", "300"]:
            real() if size == "real" else simulated(int(size))
