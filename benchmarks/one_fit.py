"""One timed fit in a fresh process: `one_fit.py JOB`, where JOB is JSON. Prints its measurements as JSON."""

import json
import os
import resource
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(os.environ.get("YARDSTICK", str(Path(__file__).resolve().parents[2] / "shared" / "yardstick")))
yardstick = import_module("yardstick")


def by_hand(corpus: Any, num_topics: int) -> None:
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist

    import topiczoo as tz

    with numpyro.plate("topic", num_topics):
        topic_word = numpyro.sample("topic_word", dist.Dirichlet(jnp.full(corpus.num_words, 0.05)))
    with numpyro.plate("doc", corpus.num_docs):
        doc_topic = numpyro.sample("doc_topic", dist.Dirichlet(jnp.full(num_topics, 0.1)))
    tz.observe_words(corpus, doc_topic, topic_word)


def peak_megabytes(process: int | str = "self") -> float:
    """Linux's `getrusage` counts the parent's memory too, so it serves only elsewhere, and only for this process."""
    if (status := Path(f"/proc/{process}/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss if process == "self" else np.nan
    return peak / (1024**2 if sys.platform == "darwin" else 1024)


def timed_fit(job: dict[str, Any], counts: Any, **extras: Any) -> tuple[Any, dict[str, float]]:
    started = time.perf_counter()
    import topiczoo as tz

    corpus = tz.Corpus.from_counts(counts, **extras)
    model = by_hand if job["model"] == "by_hand" else getattr(tz.models, job["model"])
    fit_model = tz.fit  # the engine is imported on first use
    ready = time.perf_counter()
    fit = fit_model(model, corpus, num_topics=job["topics"], seed=job["seed"], **job.get("options", {}))
    ended = time.perf_counter()
    megabytes = peak_megabytes()
    return fit, {"seconds": ended - ready, "with_import": ended - started, "MB": megabytes, "steps": len(fit.history)}


def documents(job: dict[str, Any]) -> dict[str, float]:
    """Train on 90% of the documents; the yardstick scores the topics alone on the rest."""
    train, seen, held = yardstick.split_documents(yardstick.load(job["corpus"])[0])
    fit, measured = timed_fit(job, train)
    topics = fit.topic_word.to_numpy()
    perplexity = yardstick.completion_perplexity(topics, seen, held)
    return {**measured, "perplexity": perplexity, "npmi": yardstick.npmi(topics, train)}


def tokens(job: dict[str, Any]) -> dict[str, float]:
    """Train on 80% of each document's tokens, and score the rest."""
    counts, _, meta, edges = yardstick.load(job["corpus"])
    kept, held = yardstick.thin(counts, 0.2)
    rng = np.random.default_rng(0)
    graphs = {} if edges is None else {"cites": edges, "shuffled": rng.permutation(len(meta))[edges]}
    meta["useless"] = [f"level{level}" for level in rng.integers(10, size=len(meta))]
    fit, measured = timed_fit(job, kept, meta=meta, graphs=graphs)
    return {**measured, "perplexity": yardstick.perplexity(fit.doc_topic.to_numpy(), fit.topic_word.to_numpy(), held)}


def ratings(job: dict[str, Any]) -> dict[str, float]:
    """Predict the ratings of 1,000 unseen reviews."""
    import topiczoo as tz

    counts, _, meta, _ = yardstick.load(job["corpus"])
    test, train = np.split(np.random.default_rng(0).permutation(len(meta)), [1000])
    fit, measured = timed_fit(job, counts[train], meta=meta.iloc[train])
    del measured["with_import"]
    if "options" in job:
        truth = meta["rating"].to_numpy()[test]
        errors = fit.predict(tz.Corpus.from_counts(counts[test]))["mean"].to_numpy() - truth
        measured["R2"] = 1 - np.mean(errors**2) / truth.var()
    return measured


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    print(json.dumps({"documents": documents, "tokens": tokens, "ratings": ratings}[job["protocol"]](job)))
