"""topiczoo beside its peers, on the same two cores, under one scorer. Run it on an idle machine.

Each finished job is added to the results and is not run again, so a run can be stopped and continued.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scorer
from cases import CORES, SUITES, WITHOUT_PEERS, Case, Split, split
from one_fit import yardstick
from peers import GENSIM_PYTHON, PEERS

OURS, COLD, PLAIN = "topiczoo", "topiczoo-cold", "topiczoo-plain"
CUT_SHORT = [f"topiczoo-{steps}" for steps in (4, 8, 12, 16, 24, 32, 48, 64, 96)]


def entrants(case: Case, seed: int) -> list[str]:
    if case in WITHOUT_PEERS:
        return [OURS]
    curve = [] if case in SUITES["coherence"] else CUT_SHORT + [COLD] * (seed == 0)
    peers = [name for name in PEERS[case.model] if GENSIM_PYTHON or not is_among(name, ["gensim"])]
    return [OURS, *curve, *[PLAIN] * (case in SUITES["lda"]), *peers]


def is_among(name: str, chosen: list[str]) -> bool:
    """A library stands for all its settings; `topiczoo-default` is our default fit alone."""
    return bool({name, name.partition("-")[0], f"{name}-default"} & set(chosen))


def read_results(path: Path) -> dict[tuple[Case, str, int], dict[str, Any]]:
    """The latest record of each job."""
    records = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return {(Case(*record["case"]), record["name"], record["seed"]): record for record in records}


def measure(case: Case, data: Split | None, name: str, seed: int, budget: float) -> dict[str, Any]:
    """Train in a fresh process, and score its snapshots when it has ended. Without data, only warm the caches."""
    job = {"case": case, "name": name, "seed": seed, "budget": budget}
    with tempfile.TemporaryDirectory() as folder:
        caches = ("NUMBA_CACHE_DIR", "TOPICZOO_CACHE_DIR") if name == COLD else ()
        environment = os.environ | {cache: tempfile.mkdtemp(dir=folder) for cache in caches}
        if not is_among(name, [OURS]):  # idle BLAS threads would spin beside a peer's own workers
            environment |= {"OPENBLAS_NUM_THREADS": "1"}
        python = GENSIM_PYTHON if GENSIM_PYTHON and is_among(name, ["gensim"]) else sys.executable
        command = [python, str(Path(__file__).with_name("entrant.py")), json.dumps(job), folder]
        subprocess.run(command, env=environment, check=True)
        record = job | json.loads(Path(folder, "record.json").read_text())
        if data is not None:
            for number, point in enumerate(record["curve"]):
                with np.load(Path(folder, f"{number}.npz")) as file:
                    arrays = dict(file)
                point["score"] = scorer.score(case, data, arrays)
            record["npmi"] = yardstick.npmi(arrays["topic_word"], data.train)
    return record


def pending(case: Case, options: argparse.Namespace) -> Iterator[tuple[str, int]]:
    done = read_results(options.results)
    for seed in range(options.seeds):
        for name in entrants(case, seed):
            wanted = not options.only or is_among(name, options.only)
            if wanted and ((case, name, seed) not in done or is_among(name, options.again)):
                yield name, seed


def run(case: Case, options: argparse.Namespace) -> list[str]:
    """Run the case's pending jobs, and return those that failed."""
    jobs, failed, warm = list(pending(case, options)), [], False
    data = split(case) if jobs else None
    for name, seed in jobs:
        label = f"{case}, {name}, seed {seed}"
        try:
            if is_among(name, [OURS]) and not warm:
                warm = bool(measure(case, None, CUT_SHORT[1], seed, options.budget))
            record = measure(case, data, name, seed, options.budget)
        except subprocess.CalledProcessError:
            failed.append(label)
            continue
        with options.results.open("a") as file:
            print(json.dumps(record), file=file)
        last = record["curve"][-1]
        print(
            f"{label}: {last['steps']} steps, {last['seconds']:.1f} s, {case.measure} {last['score']:.5g}", flush=True
        )
    return failed


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", default=list(SUITES), metavar="SUITE", help=", ".join(SUITES))
    add("--corpora", nargs="+", help="only these corpora")
    add("--topics", nargs="+", type=int, help="only these numbers of topics")
    add("--models", nargs="+", choices=list(PEERS), help="only these models")
    add("--only", nargs="+", default=[], metavar="NAME", help="only these libraries or settings: topica, topica-cvb0")
    add("--again", nargs="+", default=[], metavar="NAME", help="measure these afresh")
    add("--seeds", type=int, default=1, help="0 runs nothing, and reports the results so far")
    add("--budget", type=float, default=120, help="the seconds that a peer's run may take")
    add("--results", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "race.jsonl")
    add("--no-report", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite named {', '.join(unknown)}")
    names = [OURS, COLD, PLAIN, *CUT_SHORT, "mallet", *(name for peers in PEERS.values() for name in peers)]
    for chosen in options.only + options.again:
        if not any(is_among(name, [chosen]) for name in names):
            parser.error(f"no library named {chosen}; choose from {', '.join(dict.fromkeys(names))}")
    return options


def main() -> None:
    options = parse()
    filters = options.models, options.corpora, options.topics
    cases = [
        case
        for suite in options.suites
        for case in SUITES[suite]
        if all(not allowed or value in allowed for value, allowed in zip(case, filters, strict=True))
    ]
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    if options.seeds and "mallet" not in PEERS["lda"]:
        print("MALLET is not on the PATH, and is skipped.")
    if options.seeds and not GENSIM_PYTHON:
        print("GENSIM_PYTHON is not set, and gensim is skipped.")
    options.results.parent.mkdir(parents=True, exist_ok=True)
    scorer.check_against_yardstick()
    failed = [label for case in cases for label in run(case, options)]
    if not options.no_report:
        from standings import report

        records = [record for (case, *_), record in read_results(options.results).items() if case in cases]
        report(records, options.results.with_suffix(".png"))
    if failed:
        raise SystemExit("Failed: " + "; ".join(failed))


if __name__ == "__main__":
    main()
