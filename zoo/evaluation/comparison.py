"""The result of a comparison: its table, and whether the winner's lead is more than noise."""

from collections.abc import Hashable
from dataclasses import replace
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from . import plots
from .scoring import Score, standard_error

if TYPE_CHECKING:
    from ..result import Fit

_LEVEL = 0.975  # two-sided, since the winner is picked after the fact


class Trial(NamedTuple):
    """One seed of one model."""

    fits: list[Fit]  # one for each fold
    score: Score
    npmi: float
    seconds: float
    response_scores: dict[str, float]


class Entry(NamedTuple):
    name: str
    num_topics: int  # as asked for, or else as fitted
    trials: list[Trial]

    @property
    def by_seed(self) -> np.ndarray:
        """(seed, document) log-likelihoods."""
        return np.array([trial.score.log_likelihood for trial in self.trials])


class Comparison:
    """What `topiczoo.compare` returns. Its dicts have the keys of `table`'s index, and are in its order."""

    def __init__(self, entries: list[Entry], errors: dict[Any, Exception], several: bool, split: str) -> None:
        entries = sorted(entries, key=lambda entry: -entry.by_seed.sum())
        self._entries: dict[Any, Entry] = {(e.name, e.num_topics) if several else e.name: e for e in entries}
        self._split, self.errors = split, errors
        self.fits = {key: [fit for trial in e.trials for fit in trial.fits] for key, e in self._entries.items()}
        self.scores = {key: _mean_score(entry) for key, entry in self._entries.items()}
        self.best: Hashable = next(iter(self._entries))
        self.table = pd.DataFrame([self._row(key) for key in self._entries])
        names = ["model", "num_topics"][: 1 + several]
        self.table.index = (
            pd.MultiIndex.from_tuples(self.fits, names=names) if several else pd.Index(self.fits, name="model")
        )

    @property
    def decisive(self) -> bool:
        """Whether the best leads every other by more than the noise of documents and seeds."""
        others = self.table.iloc[1:]
        return bool(len(others) and (-others["elpd_diff"] > others["margin"]).all())

    @property
    def choice(self) -> Hashable:
        """The fewest topics, of those not beaten and with a seed within the documents' noise of the best."""
        best = self.scores[self.best].log_likelihood.to_numpy()

        def level(entry: Entry) -> bool:
            return any(not -(own - best).sum() > _by_documents(own - best) for own in entry.by_seed)

        beaten = (-self.table["elpd_diff"] > self.table["margin"]).to_numpy()
        candidates = [
            key for key, out in zip(self._entries, beaten, strict=True) if not out and level(self._entries[key])
        ]
        return min(candidates, key=lambda key: self._entries[key].num_topics, default=self.best)

    @property
    def verdict(self) -> str:
        if len(self.table) < 2:
            return f"Only {_label(self.best)} was scored, so there is nothing to compare."
        others = self.table.iloc[1:]
        key = others.index[np.argmin(-others["elpd_diff"] > others["margin"])]  # the first that is not beaten
        row, best, rival = self.table.loc[key], _label(self.best), _label(key)
        share = 1 - self.table["perplexity"].iloc[0] / row["perplexity"]
        gap = f"{abs(row['elpd_diff']):,.1f} nats ({share:.2%} in perplexity)"
        if np.isnan(row["margin"]):
            return (
                f"{best} leads {rival} by {gap}, but noise cannot be judged from one seed or document. Use repeats=3."
            )
        noise = f"The noise of documents and seeds together could make up to {row['margin']:,.1f}."
        if self.decisive:
            return f"{best} wins, beyond noise: it leads {rival} by {gap}. {noise}"
        fewest = f" With fewer topics, the best seed of {_label(self.choice)} is as good." * (self.choice != self.best)
        return f"No clear winner: {best} leads {rival} by {gap}, which is within noise. {noise}{fewest}"

    def to_arviz(self) -> dict[str, Any]:
        """Each model's held-out log-likelihoods, for `arviz_stats.compare`."""
        return {_label(key): score.to_arviz() for key, score in self.scores.items()}

    def plot_differences(self, ax: Any = None) -> Any:
        """Each model's distance from the best, with its margin of noise."""
        return plots.differences(self.table.set_axis(list(map(_label, self._entries))), ax)

    def plot_topics(self, ax: Any = None) -> Any:
        """Perplexity against the number of topics, with a dot for each seed."""
        rows = [(e.name, e.num_topics, trial.score.perplexity) for e in self._entries.values() for trial in e.trials]
        return plots.by_topics(pd.DataFrame(rows, columns=["model", "num_topics", "perplexity"]), ax)

    def plot_progress(self, ax: Any = None) -> Any:
        """Held-out perplexity against the step, for each model's first fit."""
        if any(fits[0].validation.empty for fits in self.fits.values()):
            raise ValueError("Held-out perplexity was not tracked during these fits. Call compare with track=True.")
        return plots.progress({_label(key): fits[0].validation for key, fits in self.fits.items()}, ax)

    def __repr__(self) -> str:
        score = self.scores[self.best]
        heading = (
            f"Held out: {self._split}. {score.tokens.sum():,} tokens of {len(score.tokens):,} documents are scored; "
            f"{score.unknown_tokens:,} held-out tokens, seen or scored, are outside the training vocabulary."
        )
        formats = dict.fromkeys(("elpd", "elpd_diff", "dse", "seed_sd", "margin", "seconds"), "{:,.1f}".format)
        table = self.table.to_string(formatters=formats, float_format="{:.4g}".format, na_rep="")
        failures = [f"{_label(key)} failed: {error}" for key, error in self.errors.items()]
        return "\n".join([fill(heading, 110), table, *(fill(line, 110) for line in [self.verdict, *failures])])

    def _row(self, key: Any) -> dict[str, float]:
        entry, best, score = self._entries[key], self._entries[self.best], self.scores[key]
        differences = (score.log_likelihood - self.scores[self.best].log_likelihood).to_numpy()
        dse, (own, others) = standard_error(differences), (_variance(each.by_seed.sum(1)) for each in (entry, best))
        repeats = len(entry.trials)
        # Welch's degrees of freedom, since two models' seeds may vary very differently.
        freedom = (repeats - 1) * (own + others) ** 2 / (own**2 + others**2) if own + others > 0 else np.inf
        by_seeds = stdtrit(freedom, _LEVEL) * np.sqrt((own + others) / repeats)
        margin = 0.0 if entry is best else np.hypot(_by_documents(differences), by_seeds)
        trials = pd.DataFrame([{"npmi": t.npmi, "seconds": t.seconds, **t.response_scores} for t in entry.trials])
        row = {"perplexity": score.perplexity, "elpd": score.elpd, "elpd_diff": differences.sum(), "dse": dse}
        return {**row, "seed_sd": np.sqrt(own), "margin": margin, **trials.mean().to_dict()}


def _mean_score(entry: Entry) -> Score:
    first = entry.trials[0].score
    return replace(first, log_likelihood=pd.Series(entry.by_seed.mean(0), first.log_likelihood.index))


def _by_documents(differences: np.ndarray) -> float:
    return stdtrit(len(differences) - 1, _LEVEL) * standard_error(differences)


def _variance(values: np.ndarray) -> float:
    return float(values.var(ddof=1)) if len(values) > 1 else np.nan


def _label(key: Any) -> str:
    if not isinstance(key, tuple):
        return str(key)
    return f"{key[0]} ({key[1]} topic{'s' * int(key[1] != 1)})" if key[1] else str(key[0])
