"""How often 90% intervals cover planted DMR weights and sLDA coefficients: `calibration.py [--corpora N]`."""

import argparse
import multiprocessing
import os
import tempfile
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from tqdm import tqdm

DOCS, WORDS, TOPICS, LENGTH = 150, 60, 4, 20


def planted(model: str, seed: int) -> tuple[np.ndarray, pd.DataFrame, np.ndarray, np.ndarray]:
    """Counts, metadata, the topics, and a weight or coefficient for each. Topics overlap, and documents are short."""
    rng = np.random.default_rng([seed, model == "dmr"])
    topics, x, truth = rng.dirichlet(np.full(WORDS, 0.1), TOPICS), rng.normal(size=DOCS), rng.normal(size=TOPICS)
    concentration = 0.3 * np.exp(np.outer(x, truth / 2) * (model == "dmr"))
    assigned = rng.multinomial(LENGTH, [rng.dirichlet(row) for row in concentration])
    counts = rng.multinomial(assigned, topics).sum(1)
    if model == "dmr":
        return counts, pd.DataFrame({"x": x}), topics, truth / 2
    y = assigned @ truth / LENGTH + rng.normal(0, 0.25, DOCS)
    # One mean and spread for all corpora lets them share compiled code.
    y, truth = ((values - y.mean()) / y.std() + 10 for values in (y, truth))
    return counts, pd.DataFrame({"y": y}), topics, truth


def covered(job: tuple[str, int]) -> list[dict[str, Any]]:
    import topiczoo as tz

    warnings.simplefilter("ignore", tz.ConvergenceWarning)
    model, seed = job
    counts, meta, topics, truth = planted(model, seed)
    corpus, rows = tz.Corpus.from_counts(counts, meta=meta), []
    options: dict[str, Any]
    site, options = ("weights", {"formula": "x"}) if model == "dmr" else ("y_coefficients", {"response": "y"})
    svi = tz.fit(getattr(tz.models, model), corpus, num_topics=TOPICS, seed=seed, **options)
    mcmc = svi.sample(tz.MCMC(chains=1, warmup=150, draws=400), seed=seed + 10**6)
    for label, fit in {"after SVI": svi, "MCMC": mcmc}.items():
        order = linear_sum_assignment(np.abs(topics[:, None] - fit.topic_word.to_numpy()).sum(2))[1]
        table = fit.intervals(site).iloc[order]
        inside = (table["lower"] <= truth) & (truth <= table["upper"])
        rows.append({"model": model, "method": label, "covered": inside.mean()})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=200)
    seeds = range(parser.parse_args().corpora)
    jobs = [(model, seed) for seed in seeds for model in ("dmr", "slda")]
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        os.environ["NUMBA_NUM_THREADS"] = "1"
        with multiprocessing.get_context("spawn").Pool(maxtasksperchild=50) as pool:  # compiled code piles up
            done = tqdm(pool.imap(covered, jobs), total=len(jobs))
            results = pd.DataFrame([row for rows in done for row in rows])
    print(results.groupby(["model", "method"])["covered"].agg(["mean", "sem", "count"]).round(3))
