"""Five models on the State of the Union addresses."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

import topiczoo as tz

from .report.page import is_report

_TITLE = "The State of the Union: a topiczoo demo"
_OPTIONS: dict[str, dict[str, Any]] = {
    "lda": {},
    "plsi": {},
    "slda": {"response": "year"},
    "dmr": {"formula": "party + bs(year, df=5)"},
    "mrf": {"graph": "next"},
}


def run_demo(num_topics: int, seed: int) -> None:
    corpus = tz.datasets.state_of_the_union()
    held_out = np.random.default_rng(seed).random(corpus.num_docs) < 0.1
    train, test = corpus[~held_out], corpus[held_out]
    print(f"The State of the Union, in passages: {train.num_docs:,} to fit and {test.num_docs:,} held out.\n")
    for name, options in _OPTIONS.items():
        fit = tz.fit(getattr(tz.models, name), train, num_topics=num_topics, seed=seed, **options)
        if name == "lda":
            plain = fit
            print(f"{fit.summary(num_topics)}\n\nHeld-out perplexity by document completion (lower is better):")
        notes = [f"{key}={value!r}" for key, value in options.items()]
        if "response" in options:
            error = (fit.predict(test)["mean"] - test.meta["year"]).abs().median()
            notes.append(f"dates a passage to within {error:.0f} years (median)")
        row = f"  {name:5} {fit.score(test).perplexity:6.0f}   {fit.seconds:4.1f} s   {', '.join(notes)}"
        print(row.rstrip(), flush=True)
    write_report(plain)


def write_report(fit: tz.Fit) -> None:
    """In the current folder, under the first name that is free or holds an earlier demo's report."""
    paths = (Path(f"topiczoo-demo{f'-{number}' * (number > 1)}.html").absolute() for number in count(1))
    try:
        path = next(each for each in paths if not each.is_symlink() and (not each.exists() or is_report(each, _TITLE)))
        fit.report(path, overwrite=True, title=_TITLE)
    except OSError as error:
        print(f"\nNo report was written. {error}")
    else:
        print(f"\nBrowse the topics and the passages: {path.as_uri()}")
