"""One library's run in a fresh process: `entrant.py JOB FOLDER`. It leaves its snapshots in the folder, unscored.

Other imports wait, so that the time to import topiczoo includes that of NumPy and the like.
"""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any


def import_topiczoo() -> float:
    started = time.perf_counter()
    from topiczoo import Corpus, fit, models  # noqa: F401

    return time.perf_counter() - started


def ours(job: Any, setting: str) -> Any:
    """One whole call of `tz.fit`, up to the topics as an array."""
    from cases import OPTIONS, Snapshot
    from one_fit import peak_megabytes
    from peers import ALPHA, fixed_eta

    import topiczoo as tz

    kind, corpus = job.case.model, tz.Corpus.from_counts(job.data.train, meta=job.data.meta)
    max_steps = int(setting) if setting.isdigit() else None
    options: dict[str, Any] = OPTIONS.get(kind, {}) | {"method": tz.SVI(max_steps=max_steps)}
    if setting == "plain":  # the model and the start of topica's CVB0
        options = {"alpha": ALPHA, "eta": fixed_eta(job), "method": tz.SVI(start="random")}
    warnings.simplefilter("ignore", tz.ConvergenceWarning)
    started = time.perf_counter()
    fit = tz.fit(getattr(tz.models, kind), corpus, num_topics=job.case.topics, seed=job.seed, **options)
    arrays = {"topic_word": fit.topic_word.to_numpy()}
    seconds, megabytes = time.perf_counter() - started, peak_megabytes()
    if kind == "slda":
        arrays["ratings"] = fit.predict(tz.Corpus.from_counts(job.data.seen))["mean"].to_numpy()
    elif kind != "lda":
        arrays["doc_topic"] = fit.doc_topic.to_numpy()
    return Snapshot(seconds, len(fit.history), arrays, "max_steps" if max_steps else "tolerance", megabytes)


def main(name: str, case: list[Any], seed: int, budget: float, folder: Path) -> None:
    library, _, setting = name.partition("-")
    record: dict[str, Any] = {"import": import_topiczoo()} if library == "topiczoo" else {}
    import numpy as np
    from cases import Case, Job, split
    from one_fit import peak_megabytes
    from peers import PEERS

    job = Job(Case(*case), split(Case(*case)), seed, budget)
    record["curve"] = []
    for number, snapshot in enumerate(
        [ours(job, setting)] if library == "topiczoo" else PEERS[job.case.model][name](job)
    ):
        record |= {"ended": snapshot.ended, "MB": snapshot.megabytes or peak_megabytes()}
        record["curve"].append({"seconds": snapshot.seconds, "steps": snapshot.steps})
        arrays: dict[str, Any] = {key: array.astype(np.float32) for key, array in snapshot.arrays.items()}
        np.savez(folder / f"{number}.npz", **arrays)
    (folder / "record.json").write_text(json.dumps(record))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]), folder=Path(sys.argv[2]))
