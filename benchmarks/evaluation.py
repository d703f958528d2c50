"""The cost of judging fits: `evaluation.py [SUITE ...]`. Run it on an idle machine."""

import argparse
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from one_fit import yardstick
from run import show
from sampling import CORES, corpus_of, in_turns

import topiczoo as tz


def scoring() -> None:
    """Each library infers proportions under its own topics, and the yardstick scores the other half of the tokens."""
    import tomotopy

    train, seen, held = yardstick.split_documents(yardstick.load("nips")[0])
    fit, peer = (
        tz.fit(tz.models.lda, tz.Corpus.from_counts(train), num_topics=50),
        tomotopy.LDAModel(k=50, alpha=0.1, eta=0.05, seed=0),
    )
    for document in yardstick.token_lists(train):
        peer.add_doc(document)
    peer.train(1000, workers=CORES)
    topics = np.zeros((50, train.shape[1]))
    topics[:, list(map(int, peer.used_vocabs))] = [peer.get_topic_word_dist(topic) for topic in range(50)]
    halves, whole, words = tz.Corpus.from_counts(seen), tz.Corpus.from_counts(seen + held), yardstick.token_lists(seen)

    def infer(iterations: int) -> np.ndarray:
        return np.array(peer.infer([peer.make_doc(each) for each in words], iterations=iterations, workers=CORES)[0])

    jobs: dict[str, Any] = {"transform": partial(fit.transform, halves), "score": partial(fit.score, whole)}
    jobs |= {f"tomotopy, {number} iterations": partial(infer, number) for number in (100, 20)}
    table = pd.DataFrame({"seconds": in_turns(jobs)})
    table["speed-up"] = table["seconds"]["tomotopy, 100 iterations"] / table["seconds"]
    for name in jobs.keys() - {"score"}:
        own = fit.topic_word.to_numpy() if name == "transform" else topics
        table.loc[name, "perplexity"] = yardstick.perplexity(np.asarray(jobs[name]()), own, held)
    show("New documents on nips, 50 topics", table.reset_index(names="call"))


def checks() -> None:
    corpus = corpus_of("nips")
    fit = tz.fit(tz.models.lda, corpus, num_topics=50)
    marginal = partial(fit.score, corpus[:174], estimator="marginal")
    jobs: dict[str, Any] = {"marginal score": marginal, "topic_quality": fit.topic_quality, "check": fit.check}
    for name, job in jobs.items():
        started = time.perf_counter()
        job()
        print(f"{name} on nips: {time.perf_counter() - started:.2f} s")


def comparison() -> None:
    models = {
        "lda": tz.models.lda,
        "plsi": tz.models.plsi,
        "slda": partial(tz.models.slda, response="rating"),
        "dmr": partial(tz.models.dmr, formula="rating + bs(day, df=5)"),
        "mrf": partial(tz.models.mrf, graph="blog"),
    }
    corpus, started = corpus_of("poliblog5k"), time.perf_counter()
    result = tz.compare(models, corpus, [10, 20, 40], repeats=1)  # type: ignore[arg-type]
    seconds, fits = time.perf_counter() - started, result.table["seconds"].sum()
    print(
        f"\n{result}\nOn poliblog5k: {seconds:.1f} s, of which the fits took {fits:.1f} s: {seconds / fits:.2f} times"
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="tomotopy")
    suites = {suite.__name__: suite for suite in (scoring, comparison, checks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(suites), metavar="SUITE", help=", ".join(suites))
    for suite in parser.parse_args().suites:
        suites[suite]()
