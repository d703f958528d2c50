"""The queries' speed, answers and coverage, and topics as features: `queries.py [PART ...]`. Use an idle machine."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from one_fit import yardstick
from run import show
from sampling import CORES
from scipy.optimize import linear_sum_assignment

import topiczoo as tz
from topiczoo.queries.shares import unshrink

Options = argparse.Namespace


def fitted(name: str, options: Options) -> tz.Fit:
    saved = options.cache and options.cache / f"{name}.nc"
    if saved and saved.exists():
        return tz.load(saved)
    counts, vocab, meta, _ = yardstick.load(name)
    fit = tz.fit(tz.models.lda, tz.Corpus.from_counts(counts, vocab, meta=meta), num_topics=50)
    if saved:
        fit.save(saved)
    return fit


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return job(), time.perf_counter() - started


def ungdc(options: Options) -> None:
    """Each query first on a fit that has nothing cached, then again."""
    fit, rows = fitted("ungdc", options), []
    speech = " ".join(fit.tag(5000)["word"])
    queries: list[tuple[Any, ...]] = [
        *[("top_words", 10, by) for by in ("probability", "relevance", "frex")],
        ("top_documents", 0),
        ("experts", 0, "country"),
        ("groups", "country"),
        ("contrast", "country", "USA", "RUS"),
        ("trends", "year"),
        ("hot_topics", "year", "country"),
        ("effects", "bs(year, df=5)", "country"),
        ("effects", "year + country"),
        ("similar", 5000),
        ("search", "nuclear disarmament"),
        ("search", speech),
        ("unusual",),
        ("unusual", "country"),
        ("unusual", None, None, 10, "country"),
        ("tag", 5000),
        ("tag", speech),
        ("topic_correlations",),
    ]
    for name, *arguments in queries:
        job = partial(getattr(tz.Fit(fit._model, fit._posterior, fit._engine, 0, 0), name), *arguments)
        call = f"{name}({', '.join('a speech' if each is speech else repr(each) for each in arguments)})"
        rows.append({"query": call, "first": timed(job)[1], "again": timed(job)[1]})
    show("Seconds for each query on ungdc, 50 topics", pd.DataFrame(rows))


def nips(options: Options) -> None:
    fit = fitted("nips", options)
    for word in ("policy", "kernel"):
        topic = int(fit.topic_word.sel(word=word).to_numpy().argmax())
        name = " ".join(fit.top_words(6).loc[topic])
        show(f"Experts on: {name}", fit.experts(topic, "authors", ";", 6).reset_index())
        show("Its trend", fit.trends("year").xs(topic, level="topic").drop(columns="name").reset_index())
    show("Hottest and coldest", fit.hot_topics("year").iloc[[0, 1, 2, -3, -2, -1]])
    show("Oddest papers", fit.unusual(number=6)[["score", "year", "title", "words"]])
    show("Oddest for their author", fit.unusual(within="authors", sep=";", number=6)[["within", "year", "title"]])


def coverage(options: Options) -> None:
    """Each corpus is drawn and fitted afresh: 600 documents, 5 topics over 1,000 words, and a covariate x of 0 or 1."""
    rng, rows = np.random.default_rng(0), []
    means, x = np.array([[0.1, 0.3, 0.2, 0.2, 0.2], [0.3, 0.1, 0.2, 0.2, 0.2]]), np.arange(600) % 2
    truth = means[1] - means[0]
    for length in (10, 50, 500):
        for _ in range(options.repeats):
            topics = rng.dirichlet(np.full(1000, 0.05), 5)
            counts = rng.multinomial(length, np.array([rng.dirichlet(mean) for mean in means[x]]) @ topics)
            fit = tz.fit(tz.models.lda, tz.Corpus.from_counts(counts, meta={"x": x}), num_topics=5, alpha=0.2, eta=0.05)
            order = linear_sum_assignment(np.abs(topics[:, None] - fit.topic_word.to_numpy()).sum(2))[1]
            effects, shares = fit.effects("x").loc["x"].loc[order], fit.doc_topic.to_numpy()[:, order]
            groups = fit.groups("x").loc[[(value, topic) for value in (0, 1) for topic in order]]
            covered = (effects["lower"] <= truth) & (truth <= effects["upper"])
            plain = shares[x == 1].mean(0) - shares[x == 0].mean(0)
            rows.append(
                {
                    "tokens": length,
                    "recovered by doc_topic": plain @ truth / (truth @ truth),
                    "by effects": effects["effect"] @ truth / (truth @ truth),
                    "effects covered": covered[truth != 0].mean(),
                    "nulls covered": covered[truth == 0].mean(),
                    "group means covered": groups["lower"]
                    .le(means.ravel())
                    .mul(groups["upper"] >= means.ravel())
                    .mean(),
                }
            )
    show("Planted effects, and 90% intervals", pd.DataFrame(rows).groupby("tokens").mean().reset_index())


def thinned(options: Options) -> None:
    """How much of whole speeches' slopes is left when most tokens are dropped, with the topics held fixed."""
    fit, rows = fitted("ungdc", options), []
    year = fit.corpus.column("year")
    whole = np.polyfit(year, fit.doc_topic, 1)[0]
    for kept in (0.01, 0.05):
        counts = fit.corpus.counts.copy()
        counts.data = np.random.default_rng(0).binomial(counts.data, kept)
        short = tz.Corpus.from_counts(counts, fit.corpus.vocab)
        doc_topic = fit.transform(short).to_numpy()
        unshrunk = unshrink(doc_topic, fit.topic_word.to_numpy(), short.counts, short.lengths).unshrunk
        left = [np.polyfit(year, each, 1)[0] @ whole / (whole @ whole) for each in (doc_topic, unshrunk)]
        rows.append([short.lengths.mean(), *left])
    show("Slopes on thinned ungdc", pd.DataFrame(rows, columns=["tokens", "recovered by doc_topic", "by unshrunk"]))


def classify(options: Options) -> None:
    """20ng's own split. Topics are learned from the training documents, and every setting is tuned within those."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.model_selection import GridSearchCV
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import LinearSVC

    counts, _, meta, _ = yardstick.load("20ng")
    rows = [np.flatnonzero(meta["split"] == part)[:: options.every] for part in ("train", "test")]
    words, labels = [counts[each] for each in rows], [meta["group"].to_numpy(str)[each] for each in rows]
    weighted = list(map(TfidfTransformer(sublinear_tf=True).fit(words[0]).transform, words))
    svm = LinearSVC(), {"C": [0.1, 1, 10]}
    trials: dict[str, Any] = {
        "naive Bayes on counts": ((MultinomialNB(), {"alpha": [0.01, 0.1, 1]}), lambda: words),
        "kNN on tf-idf": ((KNeighborsClassifier(weights="distance"), {"n_neighbors": [1, 10, 30]}), lambda: weighted),
        "SVM on tf-idf": (svm, lambda: weighted),
        "SVM on topiczoo's shares": (svm, partial(own_shares, words, options.topics)),
        "SVM on tomotopy's shares": (svm, partial(peer_shares, words, options.topics, options.sweeps)),
    }
    results = []
    for name, (classifier, features) in trials.items():
        (train, test), seconds = timed(features)
        accuracy = GridSearchCV(*classifier, cv=3).fit(train, labels[0]).score(test, labels[1])
        error = np.sqrt(accuracy * (1 - accuracy) / len(labels[1]))
        results.append({"method": name, "accuracy": accuracy, "se": error, "seconds for features": round(seconds, 1)})
    show(f"20ng, {options.topics} topics, square roots of the shares", pd.DataFrame(results))


def own_shares(parts: list[Any], topics: int) -> list[np.ndarray]:
    """Training documents are inferred as the test documents are, so that the classifier sees both alike."""
    fit = tz.fit(tz.models.lda, tz.Corpus.from_counts(parts[0]), num_topics=topics)
    return [np.sqrt(fit.transform(tz.Corpus.from_counts(each)).to_numpy()) for each in parts]


def peer_shares(parts: list[Any], topics: int, sweeps: int) -> list[np.ndarray]:
    import tomotopy

    peer = tomotopy.LDAModel(k=topics, alpha=0.1, eta=0.05, seed=0)
    for document in filter(None, yardstick.token_lists(parts[0])):
        peer.add_doc(document)
    peer.train(sweeps, workers=CORES)
    known, features = set(peer.used_vocabs), []
    for counts in parts:
        documents = [[word for word in each if word in known] for each in yardstick.token_lists(counts)]
        shares = np.tile(peer.alpha / peer.alpha.sum(), (len(documents), 1))
        inferred = peer.infer([peer.make_doc(each) for each in documents if each], iterations=100, workers=CORES)[0]
        shares[list(map(bool, documents))] = inferred
        features.append(np.sqrt(shares))
    return features


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="tomotopy")
    warnings.filterwarnings("ignore", ".*have no word in the vocabulary")
    parts = {part.__name__: part for part in (ungdc, nips, coverage, thinned, classify)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART", help=", ".join(parts))
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the fits of ungdc and nips")
    parser.add_argument("--repeats", type=int, default=100, help="corpora of each length, for coverage")
    parser.add_argument("--topics", type=int, default=100, help="for classify")
    parser.add_argument("--sweeps", type=int, default=1000, help="tomotopy's, for classify")
    parser.add_argument("--every", type=int, default=1, help="classify only every n-th document")
    given = parser.parse_args()
    for part in given.parts:
        parts[part](given)
