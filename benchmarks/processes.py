"""LDA on one process against two on loopback, each pinned to one core: `processes.py [CORPUS]`. Needs Linux."""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
from importlib import import_module
from typing import Any

import pandas as pd


def member(job: dict[str, Any]) -> list[dict[str, Any]]:
    """Fits twice: first cold, then with everything compiled."""
    yardstick = import_module("one_fit").yardstick
    import topiczoo as tz
    from topiczoo.inference import team

    own, distributed = team.current(), job["size"] > 1
    if distributed:
        tz.connect(f"127.0.0.1:{job['port']}", job["size"], job["rank"])
    train, seen, held = yardstick.split_documents(yardstick.load(job["corpus"])[0])
    corpus, method, rows, topics = tz.Corpus.from_counts(train), tz.SVI(distributed=distributed), [], []
    if distributed:
        with team.together() as own:  # the clocks start once all have loaded the corpus
            pass
    for run in ("first", "second"):
        started, sent, exchanging = time.perf_counter(), own.bytes_sent, own.seconds
        fit = tz.fit(tz.models.lda, corpus, num_topics=job["topics"], seed=job["seed"], method=method)
        seconds, steps = time.perf_counter() - started, len(fit.history)
        row = {"fit": run, "processes": own.size, "rank": own.rank, "seconds": seconds, "steps": steps}
        traffic = {
            "MB sent per step": (own.bytes_sent - sent) / steps / 1e6,
            "in collectives": own.seconds - exchanging,
        }
        rows.append(row | traffic)
        topics.append(fit.topic_word.to_numpy())
    for row, found in zip(rows, topics, strict=True):
        row["perplexity"] = yardstick.completion_perplexity(found, seen, held)
    return rows


def measured(options: argparse.Namespace, cores: list[int]) -> list[dict[str, Any]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        job = vars(options) | {"port": probe.getsockname()[1], "size": len(cores)}
    commands = [
        ["taskset", "-c", str(core), sys.executable, __file__, "--member", json.dumps(job | {"rank": rank})]
        for rank, core in enumerate(cores)
    ]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    outputs = [process.communicate()[0] for process in processes]
    if any(process.returncode for process in processes):
        sys.exit("A process failed: see its error above.")
    return [row for output in outputs for row in json.loads(output)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", default="ungdc")
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--member", type=json.loads, help=argparse.SUPPRESS)
    options, cores = parser.parse_args(), sorted(os.sched_getaffinity(0))
    if options.member:
        print(json.dumps(member(options.member)))
        return
    if len(cores) < 2:
        sys.exit("This benchmark needs two cores.")
    table = pd.DataFrame(measured(options, cores[:1]) + measured(options, cores[:2]))
    print(table.sort_values(["fit", "processes", "rank"]).round(2).to_string(index=False))
    print("Seconds in collectives include waiting for the slower process. Bytes are payload, without TCP's headers.")
    for run, rows in table.groupby("fit"):
        one, two = (rows[rows["processes"] == size].max() for size in (1, 2))
        speed_up, change = one["seconds"] / two["seconds"], two["perplexity"] / one["perplexity"] - 1
        print(f"{run} fit: two processes are {speed_up:.2f}x as fast, and perplexity changes by {change:+.3%}")


if __name__ == "__main__":
    main()
