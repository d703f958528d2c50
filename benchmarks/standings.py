"""What the race's records show. Doubt goes to the peers: their curves are interpolated, and ours is not."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from cases import SUITES, Case
from run import show

FROM_SECONDS = 5.0
Records = list[dict[str, Any]]


class Curve(NamedTuple):
    """Lower is better: the loss is perplexity, or R² with its sign changed."""

    seconds: np.ndarray
    loss: np.ndarray

    def best_by(self, seconds: float, between: bool) -> float:
        best = self.loss[self.seconds <= seconds].min(initial=np.inf)
        return min(best, np.interp(np.log(seconds), np.log(self.seconds), self.loss, left=np.inf)) if between else best

    def time_to(self, loss: float, between: bool) -> float:
        reached = np.flatnonzero(self.loss <= loss)
        if not reached.size:
            return np.inf
        if not between or reached[0] == 0:
            return self.seconds[reached[0]]
        pair = [reached[0], reached[0] - 1]
        return np.exp(np.interp(loss, self.loss[pair], np.log(self.seconds[pair])))


def sign(case: Case) -> int:
    return -1 if case.measure == "R2" else 1


def mean_points(case: Case, seeds: Records) -> np.ndarray:
    """Rows of seconds and loss, averaged over seeds. Shorter curves are stretched, so that ends meet ends."""
    along = np.linspace(0, 1, max(len(record["curve"]) for record in seeds))
    curves = [pd.DataFrame(record["curve"])[["seconds", "score"]].to_numpy().T for record in seeds]
    stretched = [[np.interp(along, np.linspace(0, 1, len(row)), row) for row in curve] for curve in curves]
    return np.mean(stretched, 0).T * [1, sign(case)]


def curves_of(case: Case, entrants: dict[str, Records]) -> dict[str, Curve]:
    """Our separate warm fits join into one curve, "topiczoo". The cold fit is in none."""
    points: dict[str, list[list[float]]] = defaultdict(list)
    for name, seeds in entrants.items():
        if name != "topiczoo-cold":
            points["topiczoo" if name.startswith("topiczoo") else name] += mean_points(case, seeds).tolist()
    return {name: Curve(*np.array(sorted(rows)).T) for name, rows in points.items()}


def finals(case: Case, entrants: dict[str, Records]) -> pd.DataFrame:
    rows = []
    for name, seeds in entrants.items():
        runs = pd.DataFrame([{"import": np.nan} | record | record["curve"][-1] for record in seeds])
        mean = runs.mean(numeric_only=True)
        rows.append(
            {"library": name, "seeds": len(runs), "steps": mean["steps"], "ended by": "/".join(runs["ended"].unique())}
            | {"seconds": mean["seconds"], "with import": mean["seconds"] + mean["import"]}
            | {case.measure: mean["score"], "sd": runs["score"].std(), "NPMI": mean["npmi"]}
            | {"MB": round(mean.fillna(0)["MB"])}
        )
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def verdict(case: Case, curves: dict[str, Curve], entrants: dict[str, Records]) -> dict[str, Any]:
    """A ratio is the earliest time at which any peer reached a score, over ours; 0 if we never did."""
    peers = dict(curves)
    ours = peers.pop("topiczoo")
    goals = {name: mean_points(case, entrants[name])[-1, 1] for name in peers}
    theirs = {name: min(peer.time_to(goal, True) for peer in peers.values()) for name, goal in goals.items()}
    ratios = {name: theirs[name] / ours.time_to(goal, False) for name, goal in goals.items()}
    best, closest = min(goals, key=goals.__getitem__), min(ratios, key=ratios.__getitem__)
    importing = np.mean([record["import"] for seeds in entrants.values() for record in seeds if "import" in record])
    # A peer is closest at one of its own points, or just before one of ours.
    moments = np.concatenate([[FROM_SECONDS, np.inf], ours.seconds - 1e-6, *(peer.seconds for peer in peers.values())])
    behind = [
        moment
        for moment in moments[moments >= FROM_SECONDS]
        if (rival := min(peer.best_by(moment, True) for peer in peers.values())) <= ours.best_by(moment, False)
        and np.isfinite(rival)
    ]
    reached = ours.time_to(goals[best], False)
    return {
        "case": str(case),
        "best peer": best,
        "its score": sign(case) * goals[best],
        "peers' s": theirs[best],
        "our s": reached,
        "ratio": ratios[best],
        "with import": theirs[best] / (reached + importing),
        "least ratio": ratios[closest],
        "at the score of": closest,
        f"ahead from {FROM_SECONDS:g} s": f"no: first {min(behind):.1f}, last {max(behind):.1f} s" if behind else "yes",
    }


def coherence(tables: dict[Case, pd.DataFrame]) -> pd.DataFrame:
    """Each corpus counts once. Not every library need have run on every corpus, so ours is also given on its own."""
    chosen = [table.assign(corpus=case.corpus) for case, table in tables.items()]
    npmi = pd.concat(chosen).pivot_table("NPMI", "library", "corpus")
    npmi = npmi[~npmi.index.str.startswith("topiczoo-")]
    means = {"mean": npmi.mean(axis=1)}
    if "topiczoo" in npmi.index:
        means["ours on those corpora"] = (npmi * 0 + npmi.loc["topiczoo"]).mean(axis=1)
    return npmi.assign(**means).reset_index()


def growth(tables: dict[Case, pd.DataFrame]) -> pd.DataFrame:
    rows = [
        table[table["library"] == "topiczoo"].assign(topics=case.topics)
        for case, table in sorted(tables.items())
        if case[:2] == ("lda", "nips") and case.topics >= 100
    ]
    ours = pd.concat(rows)[["topics", "seconds", "perplexity", "MB"]]
    return ours.assign(**{"time / first row's": ours["seconds"] / ours["seconds"].iloc[0]}) if len(ours) else ours


def report(records: Records, figure: Path) -> None:
    from race_plot import draw

    cases: dict[Case, dict[str, Records]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        cases[Case(*record["case"])][record["name"]].append(record)
    if not cases:
        raise SystemExit("There are no results for these cases yet.")
    tables = {case: finals(case, entrants) for case, entrants in cases.items()}
    curves = {case: curves_of(case, entrants) for case, entrants in cases.items()}
    for case, table in tables.items():
        show(str(case), table)
    timed = {case: found for case, found in curves.items() if case not in SUITES["coherence"] and len(found) > 1}
    if verdicts := [verdict(case, found, cases[case]) for case, found in timed.items() if "topiczoo" in found]:
        show("Time to the peers' final scores", pd.DataFrame(verdicts))
    first_sizes = [case for case in SUITES["lda"] if case.topics == 50] + SUITES["coherence"]
    if once_each := {case: tables[case] for case in first_sizes if case in tables}:
        show("NPMI of LDA, at 50 topics on the large corpora", coherence(once_each))
    if set(tables) & set(SUITES["many"]) and len(ours := growth(tables)):
        show("topiczoo on nips, by number of topics", ours)
    if timed:
        scores = {case: {name: (x, sign(case) * y) for name, (x, y) in found.items()} for case, found in timed.items()}
        draw(scores, figure)
        print(f"\nThe curves are in {figure}")
