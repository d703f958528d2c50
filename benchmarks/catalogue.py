"""The catalogue's figures: `catalogue.py [PART ...]`. Each timed fit has a fresh process, compilation included."""

import ast
import inspect
import json
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from one_fit import yardstick
from scipy.special import xlogy

FORMULA = "rating + bs(day, df=5)"
BLOGS: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("lda", "plsi", "nmf", "mixture", "hdp", "ctm", "pachinko", "etm", "prodlda")},
    "slda": {"response": "rating"},
    "dmr": {"formula": FORMULA},
    "stm": {"formula": FORMULA},
    "stm, content": {"formula": FORMULA, "content": "rating"},
    "dynamic": {"time": "day"},
    "author_topic": {"authors": "blog"},
    "seeded": {"seeds": [["iraq", "troop"], ["tax", "economi"]]},
    "labeled": {"labels": "blog"},
}
CORA: dict[str, dict[str, Any]] = {"lda": {}}
CORA |= {name: {"graph": "cites"} for name in ("mrf", "latent_mrf", "word_mrf", "rtm")}


def load(name: str, aside: float = 0.0) -> tuple[Any, Any]:
    import topiczoo as tz

    counts, vocab, meta, edges = yardstick.load(name)
    kept, held = yardstick.thin(counts, aside)
    return tz.Corpus.from_counts(kept, vocab, meta=meta, graphs={} if edges is None else {"cites": edges}), held


def own(name: str, model: str, topics: int, options: dict[str, Any]) -> dict[str, float]:
    """Train on 80% of each document's tokens, and score the rest."""
    import topiczoo as tz
    from topiczoo.evaluation.splits import Fold

    (corpus, held), function = load(name, 0.2), getattr(tz.models, model.split(",")[0])
    fit = tz.fit(function, corpus, num_topics=topics, **options)
    perplexity = fit.score(Fold(corpus, None, corpus.counts, held, 0)).perplexity
    definition = ast.parse(inspect.getsource(function)).body[0]
    assert isinstance(definition, ast.FunctionDef)
    lines = (definition.end_lineno or 0) - definition.body[1].lineno + 1
    return {"seconds": fit.seconds, "perplexity": perplexity, "lines": lines}


def table(name: str, topics: int, jobs: dict[str, dict[str, Any]]) -> None:
    """Times are over that of the first row."""
    rows = {}
    for model, options in jobs.items():
        command = [sys.executable, __file__, "--job", json.dumps([name, model, topics, options])]
        rows[model] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    found = pd.DataFrame(rows).T
    print(
        f"{name}, {topics} topics\n{found.assign(ratio=found['seconds'] / found['seconds'].iloc[0]).round(1)}\n",
        flush=True,
    )


def times() -> None:
    table("poliblog5k", 20, BLOGS)
    table("cora", 40, CORA)


def drift() -> None:
    table("ungdc", 20, {"lda": {}, "dynamic": {"time": "year"}})


def authors() -> None:
    """A tenth of the papers are new, and a small share of their tokens is seen."""
    import topiczoo as tz

    corpus = load("nips")[0]
    new, seen = np.random.default_rng(0).random(len(corpus)) < 0.1, (0.002, 0.005, 0.02, 0.5)
    for model in ("lda", "author_topic"):
        options: dict[str, Any] = {} if model == "lda" else {"authors": "authors"}
        fit = tz.fit(getattr(tz.models, model), corpus[~new], num_topics=50, **options)
        scores = {round(share * corpus.lengths.mean()): fit.score(corpus[new], 1 - share).perplexity for share in seen}
        print(f"{model}, {fit.seconds:.1f} s; perplexity by tokens seen:", pd.Series(scores).round().to_dict())


def links() -> None:
    """The AUC of a fifth of the citations, held out, against random pairs."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    import topiczoo as tz

    whole, rng = load("cora")[0], np.random.default_rng(0)
    test, train = np.split(rng.permutation(edges := whole.edges("cites")), [len(edges) // 5])
    corpus = tz.Corpus.from_counts(whole.counts, graphs={"cites": train})

    def with_others(linked: np.ndarray, fit: Any) -> tuple[np.ndarray, np.ndarray]:
        pairs = np.vstack([linked, np.random.default_rng(len(linked)).integers(len(corpus), size=(20_000, 2))])
        roots = np.sqrt(fit.doc_topic.to_numpy() + 0.01) - 0.1
        return roots[pairs[:, 0]] * roots[pairs[:, 1]], np.arange(len(pairs)) < len(linked)

    lda, rtm = tz.fit(tz.models.lda, corpus, num_topics=20), tz.fit(tz.models.rtm, corpus, num_topics=20, graph="cites")
    regression = LogisticRegression(alpha=0.01, max_iter=1000).fit(*with_others(train, lda))
    for name, fit, weights in [
        ("lda, then regression", lda, regression.coef_[0]),
        ("rtm", rtm, rtm.estimates["cites_weights"].values),
    ]:
        features, truth = with_others(test, fit)
        print(f"{name}: AUC {roc_auc_score(truth, features @ weights):.3f}")


def divergence() -> None:
    """Generalised KL divergence per token."""
    from sklearn.decomposition import NMF

    import topiczoo as tz

    for name in ("cora", "ap"):
        corpus, started = load(name)[0], time.perf_counter()
        other = NMF(20, beta_loss="kullback-leibler", solver="mu", init="nndsvda", random_state=0)
        theirs = other.fit_transform(corpus.counts.astype(float)), other.components_, time.perf_counter() - started
        fit, cells = tz.fit(tz.models.nmf, corpus, num_topics=20), corpus.counts.tocoo()
        ours = (fit.estimates["size"] * fit.doc_topic).to_numpy(), fit.topic_word.to_numpy(), fit.seconds
        for library, (left, right, seconds) in {"topiczoo": ours, "scikit-learn": theirs}.items():
            rates = np.einsum("nk,kn->n", left[cells.row], right[:, cells.col])
            total = (xlogy(cells.data, cells.data / rates) - cells.data).sum() + left.sum(0) @ right.sum(1)
            print(f"{name}, {library}: {total / cells.sum():.4f} in {seconds:.1f} s")


def treatment() -> None:
    import topiczoo as tz

    corpus = tz.read(yardstick.CORPORA.parent / "user_files" / "gadarian.csv", text="open.ended.response", stem=True)
    fit = tz.fit(tz.models.stm, corpus, num_topics=3, formula="treatment + pid_rep")
    print(fit.top_words(6), fit.effects("treatment + pid_rep").round(3), fit.intervals("weights").round(2), sep="\n")


PARTS: dict[str, Callable[[], None]] = {
    part.__name__: part for part in (times, drift, authors, links, divergence, treatment)
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*(no word in the vocabulary|truncation binds|had not converged)")
    if sys.argv[1:2] == ["--job"]:
        print(json.dumps(own(*json.loads(sys.argv[2]))))
    else:
        for chosen in sys.argv[1:] or PARTS:
            PARTS[chosen]()
