"""LDA on one process against two on loopback, each pinned to one core: `processes.py [CORPUS]`. Needs Linux."""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
import warnings
from functools import partial
from typing import Any

import pandas as pd


def member(job: dict[str, Any]) -> dict[str, Any]:
    from cases import Case, split
    from scorer import score

    import topiczoo as tz
    from topiczoo.inference import team

    own, data = team.current(), split(case := Case("lda", job["corpus"], job["topics"]))
    if distributed := job["size"] > 1:
        tz.connect(f"127.0.0.1:{job['port']}", job["size"], job["rank"])
        with team.together() as own:  # for its counters
            pass
    fit = partial(tz.fit, tz.models.lda, tz.Corpus.from_counts(data.train), num_topics=case.topics, seed=job["seed"])
    with warnings.catch_warnings(action="ignore"):  # this warms the caches, and starts the clocks together
        fit(method=tz.SVI(distributed=distributed, max_steps=5))
    started, sent, exchanging = time.perf_counter(), own.bytes_sent, own.seconds
    fitted = fit(method=tz.SVI(distributed=distributed))
    seconds, steps = time.perf_counter() - started, len(fitted.history)
    return {
        "processes": own.size,
        "rank": own.rank,
        "seconds": seconds,
        "steps": steps,
        "MB sent per step": (own.bytes_sent - sent) / steps / 1e6,
        "in collectives": own.seconds - exchanging,
        "perplexity": score(case, data, {"topic_word": fitted.topic_word.to_numpy()}),
    }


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
    return [json.loads(output.splitlines()[-1]) for output in outputs]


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
    print(table.round(2).to_string(index=False))
    print("Seconds in collectives include waiting for the slower process. Bytes are payload, without TCP's headers.")
    one, two = (table[table["processes"] == size].max() for size in (1, 2))
    speed_up, change = one["seconds"] / two["seconds"], two["perplexity"] / one["perplexity"] - 1
    print(f"Two processes are {speed_up:.2f}x as fast, and perplexity changes by {change:+.3%}")


if __name__ == "__main__":
    main()
