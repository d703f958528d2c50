"""Time to build a report, its size, and time to open it: `report.py [CORPUS ...] [--fits FOLDER]`.

Run it on an idle machine, with `chromium` on PATH. Times are medians, and each build starts from a newly loaded fit.
"""

import argparse
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from one_fit import yardstick
from reading import documents
from run import show

import topiczoo as tz

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
browsing = import_module("browsing")

TOPICS = {"20ng": 50, "nips": 200, "sotu": 20, "long": 20}
ROUNDS = 3


def corpus_named(name: str) -> tz.Corpus:
    if name == "long":  # 50 MB of text, four times what a report holds
        return tz.Corpus.from_texts(documents(50, "english", 4000))
    return tz.datasets.state_of_the_union() if name == "sotu" else tz.read(yardstick.CORPORA / name)


def measure(saved: Path, path: Path, browser: Any) -> dict[str, float]:
    fit, started = tz.load(saved), time.perf_counter()
    fit.report(path, overwrite=True)
    built = time.perf_counter() - started
    page, started = browser.new_page(), time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector(".detail")
    opened = time.perf_counter() - started
    page.close()
    sizes = {"documents": len(fit.corpus), "topics": len(fit.topic_word)}
    return {**sizes, "build s": built, "MB": path.stat().st_size / 1e6, "open s": opened}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(TOPICS), metavar="CORPUS", help=", ".join(TOPICS))
    parser.add_argument("--fits", type=Path, metavar="FOLDER", help="keep the fits here, and use them again")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder, browsing.chromium() as browser:
        for name in arguments.corpora:
            if not (saved := Path(arguments.fits or folder, f"{name}.nc")).exists():
                tz.fit(tz.models.lda, corpus_named(name), num_topics=TOPICS[name]).save(saved)
            rows += [{"corpus": name, **measure(saved, Path(folder, "report.html"), browser)} for _ in range(ROUNDS)]
    show("Reports", pd.DataFrame(rows).groupby("corpus", sort=False).median().astype({"documents": int}).reset_index())
