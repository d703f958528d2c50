"""topiczoo's models beside one another: `run.py [SUITE ...] [--seeds N]`. Run it on an idle machine."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

LDA_CORPORA = {"nips": 50, "ap": 50, "cora": 40}
VARIANTS: list[tuple[str, str, int, list[tuple[str, dict[str, str]]]]] = [
    ("tokens", "dblp_titles", 20, [("dmr", {"formula": "C(label)"}), ("dmr", {"formula": "useless"})]),
    (
        "tokens",
        "cora",
        40,
        [("mrf", {"graph": "cites"}), ("mrf", {"graph": "shuffled"}), ("dmr", {"formula": "useless"})],
    ),
    ("ratings", "movie_scale", 50, [("slda", {"response": "rating"})]),
]


def measure(seeds: int, **job: Any) -> dict[str, Any]:
    """The mean over seeds, each in a fresh process, with the range of the quality figures."""
    runs = []
    for seed in range(seeds):
        command = [sys.executable, str(Path(__file__).with_name("one_fit.py")), json.dumps({**job, "seed": seed})]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        runs.append(json.loads(done.stdout.splitlines()[-1]))
    table = pd.DataFrame(runs)
    quality = table.columns.intersection(["perplexity", "npmi", "R2"]) if seeds > 1 else []
    ranges = {f"{name} range": f"{table[name].min():.4g} to {table[name].max():.4g}" for name in quality}
    label = " ".join([job["model"], *job.get("options", {}).values()])
    return {"model": label, **table.mean().to_dict(), **ranges}


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(index=False, na_rep='', float_format='{:.4g}'.format)}", flush=True)


def lda(seeds: int) -> None:
    for corpus, topics in LDA_CORPORA.items():
        job: dict[str, Any] = {"protocol": "documents", "corpus": corpus, "topics": topics}
        table = pd.DataFrame([measure(seeds, model=model, **job) for model in ("lda", "by_hand")])
        show(f"LDA on {corpus}, {topics} topics", table)


def variants(seeds: int) -> None:
    for protocol, corpus, topics, models in VARIANTS:
        job: dict[str, Any] = {"protocol": protocol, "corpus": corpus, "topics": topics}
        rows = [measure(seeds, model=model, options=options, **job) for model, options in models]
        table = pd.DataFrame([measure(seeds, model="lda", **job), *rows])
        table.insert(2, "time / LDA's", table["seconds"] / table["seconds"][0])
        show(f"Variants on {corpus}, {topics} topics", table)


def bars(_: int) -> None:
    import topiczoo as tz

    worst = []
    for seed in range(10):
        corpus, truth = tz.datasets.bars(seed=seed)
        found = tz.fit(tz.models.lda, corpus, num_topics=10, seed=seed).topic_word.to_numpy()
        worst.append(np.abs(truth[:, None] - found).sum(2).min(1).max() / 2)
    print(f"\nBars, total variation of the worst bar for seeds 0 to 9: {np.round(worst, 3)}")


def demo(_: int) -> None:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "topiczoo", "demo"], check=True, capture_output=True)
    print(f"\ntopiczoo demo: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (lda, variants, bars, demo)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(suites), metavar="SUITE", help=", ".join(suites))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    measure(1, protocol="tokens", corpus="cora", topics=5, model="mrf", options={"graph": "cites"})  # fill the caches
    for name in options.suites:
        suites[name](options.seeds)
