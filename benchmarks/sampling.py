"""MCMC's speed, memory and mixing: `sampling.py [SUITE ...]`. Run it on an idle machine."""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from one_fit import peak_megabytes, yardstick
from run import VARIANTS, show

import topiczoo as tz

CORES, ROUNDS = os.cpu_count() or 1, 5


def corpus_of(name: str) -> tz.Corpus:
    counts, _, meta, edges = yardstick.load(name)
    return tz.Corpus.from_counts(counts, meta=meta, graphs=None if edges is None else {"cites": edges})


def in_turns(jobs: dict[str, Callable[[], object]]) -> pd.Series:
    """Each job's median seconds. They take turns, so that a busy spell of the machine slows all alike."""
    rounds = []
    for _ in range(ROUNDS):
        seconds = {}
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            seconds[name] = time.perf_counter() - started
        rounds.append(seconds)
    return pd.DataFrame(rounds).median()


def more_draws(model: str, corpus: tz.Corpus, draws: int, **options: Any) -> tuple[Callable[[], object], int]:
    """A job that adds draws to warmed-up chains, one to a core, and the sweeps that it makes in each."""
    method = tz.MCMC(chains=CORES, warmup=60, draws=1)
    fit = tz.fit(getattr(tz.models, model), corpus, method=method, **options)
    return partial(fit._engine.sample, draws), draws * int(fit.plan.notes["words"].split()[0])  # type: ignore[union-attr]


def tokens() -> None:
    import tomotopy

    corpus, peer = corpus_of("nips"), tomotopy.LDAModel(k=50, alpha=0.1, eta=0.05, seed=0)
    for document in yardstick.token_lists(corpus.counts):
        peer.add_doc(document)
    peer.train(100, workers=CORES)
    job, sweeps = more_draws("lda", corpus, 25, num_topics=50)
    seconds = in_turns({"topiczoo": job, "tomotopy": partial(peer.train, sweeps, workers=CORES)})
    rates = corpus.lengths.sum() * sweeps * pd.Series({"topiczoo": CORES, "tomotopy": 1}) / seconds / 1e6
    table = pd.DataFrame({"million tokens a second": rates, "ratio": rates / rates["tomotopy"]})
    show("Gibbs on nips, 50 topics", table.reset_index(names="library"))


def variants() -> None:
    for _, name, topics, models in VARIANTS:
        corpus, (model, options) = corpus_of(name), models[0]
        lda, sweeps = more_draws("lda", corpus, 12, num_topics=topics)
        seconds = in_turns({"lda": lda, model: more_draws(model, corpus, 12, num_topics=topics, **options)[0]})
        table = pd.DataFrame({"ms a sweep": 1000 * seconds / sweeps, "times LDA's": seconds / seconds["lda"]})
        show(f"Sweeps on {name}, {topics} topics", table.reset_index(names="model"))


def memory() -> None:
    """Run it first, or alone: the peak is that of the whole process."""
    fit = tz.fit(tz.models.lda, corpus_of("nips"), num_topics=50, method=tz.MCMC(warmup=50, sweeps=1))
    tree = fit.to_arviz()
    print(f"\nFour chains of 500 draws on nips: {fit.seconds:.0f} s, peak {peak_megabytes():.0f} MB with {list(tree)}")
    rows = []
    for site in ("alpha", "topic_size"):
        table = fit.intervals(site)
        per_second = table["ess_bulk"] / fit.seconds
        rows.append({"site": site, "median ESS/s": per_second.median(), "least ESS/s": per_second.min()})
        rows[-1]["median R-hat"] = table["r_hat"].median()
    show("Effective samples, with the start and the warm-up in the time", pd.DataFrame(rows))


def bars() -> None:
    corpus, truth = tz.datasets.bars()
    fit = tz.fit(tz.models.lda, corpus, num_topics=10, method=tz.MCMC(start="apart", sweeps=50, warmup=100))
    worst = np.abs(truth[:, None] - fit.topic_word.to_numpy()).sum(2).min(1).max() / 2
    title = f"Bars, four chains started apart: {fit.seconds:.0f} s, worst bar {worst:.3f} in total variation"
    show(title, fit.diagnose().sites.reset_index())


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (memory, tokens, variants, bars)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(suites), metavar="SUITE", help=", ".join(suites))
    warnings.simplefilter("ignore", tz.ConvergenceWarning)
    warnings.filterwarnings("ignore", module="tomotopy")
    for suite in parser.parse_args().suites:
        suites[suite]()
