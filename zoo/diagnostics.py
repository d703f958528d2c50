"""Whether a fit can be believed, in plain words."""

from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import fill

import numpy as np
import pandas as pd

from topiczoo.inference.plan import Rule
from topiczoo.inference.posterior import Posterior, Sampling
from topiczoo.inference.sampling.run import SIZES, TOP_WORDS
from topiczoo.inference.sampling.symmetry import Symmetry

MOST_R_HAT, LEAST_ESS = 1.05, 100
_ELEMENTS = 250  # of each site: R-hat and ESS take a millisecond each
_LEAST_DRAWS = 8
_STABLE = 0.25  # total variation between two versions of a topic
_LEAST_ACCEPTANCE = 0.02
QUESTIONS = {
    "fit": "The chains started from one SVI fit, so they show the uncertainty around its mode, not if others exist.",
    "apart": "The chains started apart, each from an SVI fit of its own, so they also show whether modes agree.",
}


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """Print it. `sites` has the worst R-hat and ESS of each site, and `topics` says which are stable."""

    problems: list[str]  # each with what to do next
    findings: list[str]
    sites: pd.DataFrame
    topics: pd.DataFrame

    @property
    def ok(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        verdict = "No problem found." if self.ok else "Do not rely on this fit yet."
        lines = (fill(line, 110, initial_indent="- ", subsequent_indent="  ") for line in self.problems + self.findings)
        return "\n".join([verdict, *lines])


def mixing(draws: np.ndarray) -> pd.DataFrame:
    """ArviZ's rank-normalised R-hat and ESS for each column of (chain, draw, column). A constant one gets NaN."""
    from arviz_stats.base import array_stats  # slow to import

    table = pd.DataFrame(np.nan, range(draws.shape[2]), ["r_hat", "ess_bulk", "ess_tail"])
    varies = (draws != draws[0, 0]).any((0, 1)) & np.isfinite(draws).all((0, 1))
    if draws.shape[1] >= _LEAST_DRAWS and varies.any():
        columns = np.moveaxis(draws[..., varies], 2, 0).astype(float)
        halves = np.concatenate(np.split(columns[..., draws.shape[1] % 2 :], 2, -1), 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            table.loc[varies, "r_hat"] = array_stats.rhat(columns if len(draws) > 1 else halves)
            table.loc[varies, "ess_bulk"] = array_stats.ess(columns)
            table.loc[varies, "ess_tail"] = array_stats.ess(columns, method="tail", prob=(0.05, 0.95))
    return table


def diagnose_sampling(posterior: Posterior, sampling: Sampling) -> Diagnosis:
    samples, rows, by_topic = sampling.samples, {}, []
    chains, draws = samples.stats["log_likelihood"].shape
    for name, values in {**samples.draws, "log_likelihood": samples.stats["log_likelihood"]}.items():
        flat = values.reshape(chains, draws, -1)
        chosen = np.random.default_rng(0).permutation(flat.shape[2])[:_ELEMENTS]
        if name in (SIZES, TOP_WORDS):  # every topic is checked, by as many of its words as there is time for
            by_row = np.arange(flat.shape[2]).reshape(values.shape[2], -1)
            chosen = by_row[:, : max(_ELEMENTS // len(by_row), 1)].ravel()
        table = mixing(flat[..., chosen])
        if table["r_hat"].notna().any():
            rows[name] = {**table.min(), "r_hat": table["r_hat"].max(), "checked": len(chosen), "of": flat.shape[2]}
        if name in (SIZES, TOP_WORDS):
            by_topic.append(table["r_hat"].to_numpy().reshape(values.shape[2], -1))
    sites = pd.DataFrame.from_dict(rows, "index", columns=["r_hat", "ess_bulk", "ess_tail", "checked", "of"])
    topics = _stability(sampling.chain_topics[0], sampling.chain_topics[1:]) if by_topic else pd.DataFrame()  # type: ignore[index]
    if by_topic:
        topics["r_hat"] = pd.DataFrame(np.hstack(by_topic)).max(axis=1)
        topics["stable"] &= ~(topics["r_hat"] > MOST_R_HAT)
    problems: list[str] = []
    findings = [QUESTIONS[sampling.settings.start]] * (chains > 1) or ["There is one chain: R-hat compares its halves."]
    for check in (_mixed(sites, draws), _topics_agree(topics, sampling), _moved(sampling)):
        for passed, sentence in check:
            (findings if passed else problems).append(sentence)
    return Diagnosis(problems, findings + caveats(posterior), sites.rename_axis("site"), topics)


def diagnose_svi(posterior: Posterior, others: list[Posterior]) -> Diagnosis:
    """`others` are fits from other seeds."""
    steps, problems, findings, topics = len(posterior.history), [], [], pd.DataFrame()
    if posterior.converged:
        findings.append(f"SVI converged in {steps} steps, at {posterior.history[-1]:.4f} per token.")
    else:
        problems.append(f"SVI was still improving after {steps} steps. Raise the limit with tz.SVI(max_steps=...).")
    if others and posterior.topic_word is not None:
        own, free = posterior.topic_word, Symmetry([np.arange(len(posterior.topic_word))], {})
        versions = [each.topic_word for each in others if each.topic_word is not None]
        topics = _stability(own, [each[free.match(each, np.sqrt(own))] for each in versions])
        if topics["stable"].all():
            findings.append(f"All {len(own)} topics came back under {len(others)} other seed(s).")
        else:
            findings.append(
                f"{topics['stable'].sum()} of {len(own)} topics came back under {len(others)} other seed(s). Not "
                f"stable: {_listing(topics.index[~topics['stable']])}. Real corpora have many good solutions: draw "
                "conclusions from the stable topics, or try fewer topics."
            )
        best = max(others, key=lambda each: each.history[-1])
        if not topics["stable"].all() and best.history[-1] > posterior.history[-1] + 0.002:
            findings.append(f"Another seed fits better, at {best.history[-1]:.4f}: compare seeds with fit.score.")
    findings.append("SVI's own draws are approximate and have no sampler diagnostics. fit.intervals() runs MCMC.")
    return Diagnosis(problems, findings, pd.DataFrame(), topics)


def caveats(posterior: Posterior) -> list[str]:
    """Where the distribution that was sampled is not quite the one that the model function wrote."""
    plan, sites, notes = posterior.plan, posterior.survey.sites, []
    held = plan.sites(Rule.HELD)
    if flat := [name for name, site in sites.items() if site.kind == "param" and name not in held]:
        notes.append(f"These parameters were given flat priors: {', '.join(flat)}.")
    if held:
        notes.append(
            f"Held at their SVI values, without intervals, as a factor lacks its normaliser: {', '.join(held)}."
        )
    if plan.sites(Rule.NUTS) and "words" in plan.notes:
        notes.append("tz.NUTS used the expected shares, so it is no reference for supervised LDA.")
    if posterior.sampling and posterior.sampling.aligned < posterior.survey.num_topics > 1:
        fixed = posterior.survey.num_topics - posterior.sampling.aligned
        notes.append(f"{fixed} topic(s) were never renumbered, since they are not known to be interchangeable.")
    return notes


Checks = Iterable[tuple[bool, str]]


def _mixed(sites: pd.DataFrame, draws: int) -> Checks:
    if draws < _LEAST_DRAWS:
        yield False, f"{draws} draw(s) in a chain are too few to judge. Go on with fit.resume(500)."
    if sites.empty:
        return
    r_hat, ess = sites["r_hat"], sites[["ess_bulk", "ess_tail"]].min(axis=1)
    worst, least = f"{r_hat.max():.3f} ({r_hat.idxmax()})", f"{ess.min():.0f} ({ess.idxmin()})"
    if r_hat.max() <= MOST_R_HAT:
        yield True, f"The chains agree: R-hat is at most {worst}."
    else:
        names = _listing(r_hat.index[r_hat > MOST_R_HAT])
        yield False, f"R-hat is above {MOST_R_HAT} for {names}, and reaches {worst}. Go on with fit.resume({draws})."
    if ess.min() >= LEAST_ESS:
        yield True, f"The effective sample size (ESS) is at least {least}."
    else:
        thin = int(np.ceil(LEAST_ESS / ess.min()))
        yield False, f"The effective sample size (ESS) falls to {least}. Run at least {thin} times as long, with thin=."


def _topics_agree(topics: pd.DataFrame, sampling: Sampling) -> Checks:
    if topics.empty or sampling.settings.chains < 2:
        return
    if len(different := topics.index[topics["distance"] > _STABLE]):
        yield (
            False,
            (
                f"The chains found different versions of topic(s) {_listing(different)}, and the means blur them. More "
                "draws will not mend that: rely on the other topics, try fewer, or explore one mode with start='fit'."
            ),
        )
    if len(drifting := topics.index[~topics["stable"]].difference(different)):
        yield False, f"Topic(s) {_listing(drifting)} have the same words in all chains, but their weights still drift."
    if topics["stable"].all():
        yield True, f"All {len(topics)} topics are stable across the chains."


def _moved(sampling: Sampling) -> Checks:
    stats = sampling.samples.stats
    if "diverging" in stats:
        if count := stats["diverging"].sum():
            yield (
                False,
                (
                    f"NUTS diverged in {count} of {stats['diverging'].size} draws, so a part of the posterior may be "
                    "missing. Raise target_accept towards 0.99, or fix a learned scale or a tiny concentration."
                ),
            )
        else:
            yield True, f"NUTS never diverged, and its acceptance rate was {stats['acceptance_rate'].mean():.2f}."
    for name, rates in sampling.acceptance.items():
        sentence = f"Metropolis-Hastings accepted {rates.mean():.0%} of its proposals for {name}"
        if stuck := (rates.mean(0) < _LEAST_ACCEPTANCE).sum():
            yield (
                False,
                f"{sentence}, but {stuck} row(s) hardly moved. Weaken the term that reads them, or raise sweeps=.",
            )
        else:
            yield True, f"{sentence}."


def _stability(own: np.ndarray, others: Iterable[np.ndarray]) -> pd.DataFrame:
    distance = np.max([np.zeros(len(own)), *(np.abs(own - other).sum(1) / 2 for other in others)], 0)
    return pd.DataFrame({"distance": distance, "stable": distance <= _STABLE}).rename_axis("topic")


def _listing(labels: pd.Index, most: int = 12) -> str:
    return ", ".join(map(str, labels[:most])) + (f" and {len(labels) - most} more" if len(labels) > most else "")
