"""Whether a fit can be believed, in plain words."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from textwrap import fill

import numpy as np
import pandas as pd

from topiczoo.inference.plan import Rule
from topiczoo.inference.posterior import Posterior, Sampling
from topiczoo.inference.sampling.record import SIZES, Samples
from topiczoo.inference.sampling.symmetry import any_order

from .evaluation.quality import leading_words

MOST_R_HAT, LEAST_ESS = 1.05, 100
_ELEMENTS = 250  # of each site: R-hat and ESS take a millisecond each
_LEAST_DRAWS = 8
_STABLE = 0.25  # total variation between two versions of a topic
_LEAST_ACCEPTANCE = 0.02
_LONGER = "Run longer: raise `draws` or `thin`, or call fit.resume."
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
        lines = (fill(line, 110, initial_indent="- ", subsequent_indent="  ") for line in self.problems + self.findings)
        return "\n".join([verdict(self), *lines])


def verdict(diagnosis: Diagnosis) -> str:
    if not diagnosis.ok:
        return "Do not rely on this fit yet."
    if len(diagnosis.topics) and not diagnosis.topics["stable"].all():
        return "The fit converged, but rely only on its stable topics."
    return "No problem found."


def mixing(draws: np.ndarray) -> pd.DataFrame:
    """ArviZ's rank-normalised R-hat and ESS for each column of (chain, draw, column). A constant one gets NaN."""
    from arviz_stats.base import array_stats  # slow to import

    table = pd.DataFrame(np.nan, range(draws.shape[2]), ["r_hat", "ess_bulk", "ess_tail"])
    varies = (draws != draws[0, 0]).any((0, 1)) & np.isfinite(draws).all((0, 1))
    if draws.shape[1] >= _LEAST_DRAWS and varies.any():
        # In the export's precision: the two draws next to the median tie in one precision, and not in another.
        columns = np.moveaxis(draws[..., varies], 2, 0).astype(np.result_type(draws, np.float32))
        halves = np.concatenate(np.split(columns[..., draws.shape[1] % 2 :], 2, -1), 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            table.loc[varies, "r_hat"] = array_stats.rhat(columns if len(draws) > 1 else halves)
            table.loc[varies, "ess_bulk"] = array_stats.ess(columns)
            table.loc[varies, "ess_tail"] = array_stats.ess(columns, method="tail", prob=(0.05, 0.95))
    return table


def diagnose_sampling(posterior: Posterior, sampling: Sampling) -> Diagnosis:
    samples, rows, topics = sampling.samples, {}, pd.DataFrame()
    chains, draws = samples.stats["log_likelihood"].shape
    for name, means in samples.means.items():
        size = means[0].size
        table = _site_mixing(samples, name, chosen := np.random.default_rng(0).permutation(size)[:_ELEMENTS])
        rows[name] = {**table.min(), "r_hat": table["r_hat"].max(), "checked": len(chosen), "of": size}
    rows["log_likelihood"] = {**mixing(samples.stats["log_likelihood"][..., None]).iloc[0], "checked": 1, "of": 1}
    sites = pd.DataFrame(rows).T.dropna(subset="r_hat").astype({"checked": int, "of": int}).rename_axis("site")
    if sampling.topic_word:
        versions, topics = samples.means[sampling.topic_word], _topic_table(samples, sampling.topic_word)
        if sampling.topic_word in sites.index:
            sites.loc[sampling.topic_word, "r_hat"] = np.nanmax([*topics["r_hat"], sites["r_hat"][sampling.topic_word]])
    problems: list[str] = []
    findings = [QUESTIONS[sampling.settings.start]] * (chains > 1) or ["There is one chain: R-hat compares its halves."]
    checks = [_mixed(sites, draws), _moved(sampling)]
    if sampling.topic_word and chains > 1 and draws >= _LEAST_DRAWS:
        checks.insert(0, _topics_agree(topics, versions))
    for passed, sentence in chain(*checks):
        (findings if passed else problems).append(sentence)
    if broken := [name for name, means in samples.means.items() if not np.isfinite(means).all()]:
        problems.append(f"Some draws of {', '.join(broken)} are not finite. Look for a log or division at zero.")
    if samples.thinned:
        checked = "their R-hat compares whole chains, and they have no ESS" if chains > 1 else "they are not checked"
        findings.append(f"Not all draws of {', '.join(samples.thinned)} fit in memory: {checked}.")
    return Diagnosis(problems, findings + caveats(posterior), sites, topics)


def _site_mixing(samples: Samples, name: str, elements: np.ndarray) -> pd.DataFrame:
    """Where draws were thinned, R-hat is the classical one, from the running moments."""
    if name in samples.draws:
        return mixing(samples.draws[name].reshape(*samples.draws[name].shape[:2], -1)[..., elements])
    means = samples.means[name].reshape(len(samples.means[name]), -1)[:, elements]
    between, total = means.var(0), samples.sds[name].ravel()[elements] ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = between * len(means) / (len(means) - 1) / np.maximum(total - between, 1e-6 * total)
    return pd.DataFrame(
        {"r_hat": np.where(total > 0, np.sqrt(1 + ratio), np.nan), "ess_bulk": np.nan, "ess_tail": np.nan}
    )


def _topic_table(samples: Samples, name: str) -> pd.DataFrame:
    """Every topic is checked by its size, and by as many of its leading words as there is time for."""
    versions = samples.means[name]
    num_topics, num_words = versions.shape[1:]
    leading = leading_words(versions.mean(0), int(np.clip(_ELEMENTS // num_topics, 1, 10)))
    by_word = _site_mixing(samples, name, (leading + num_words * np.arange(num_topics)[:, None]).ravel())["r_hat"]
    r_hats = pd.DataFrame(by_word.to_numpy().reshape(leading.shape))
    if samples.means[SIZES].shape[1:] == (num_topics,):
        r_hats[SIZES] = _site_mixing(samples, SIZES, np.arange(num_topics))["r_hat"]
    topics = _stability(versions[0], versions[1:]).assign(r_hat=r_hats.max(axis=1))
    return topics.assign(stable=topics["stable"] & ~(topics["r_hat"] > MOST_R_HAT))


def diagnose_svi(posterior: Posterior, others: list[Posterior]) -> Diagnosis:
    """`others` are fits from other seeds."""
    steps, problems, findings, topics = len(posterior.history), [], [], pd.DataFrame()
    if posterior.converged:
        findings.append(f"SVI converged in {steps} steps, at {posterior.history[-1]:.4f} per token.")
    else:
        problems.append(f"SVI was still improving after {steps} steps. Raise the limit with tz.SVI(max_steps=...).")
    if others and posterior.topic_word is not None:
        own = posterior.topic_word
        versions = [each.topic_word for each in others if each.topic_word is not None]
        topics = _stability(own, _matched(versions, own))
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
        yield False, f"{draws} draw(s) in a chain are too few to judge. {_LONGER}"
        return
    r_hat, ess = sites["r_hat"], sites[["ess_bulk", "ess_tail"]].min(axis=1).dropna()
    if r_hat.max() > MOST_R_HAT:
        names, worst = _listing(r_hat.index[r_hat > MOST_R_HAT]), f"{r_hat.max():.3f} ({r_hat.idxmax()})"
        yield False, f"R-hat is above {MOST_R_HAT} for {names}, and reaches {worst}. {_LONGER}"
    elif len(r_hat):
        yield True, f"R-hat is at most {r_hat.max():.3f}."
    if ess.min() < LEAST_ESS:
        least, times = f"{ess.min():.0f} ({ess.idxmin()})", np.ceil(LEAST_ESS / ess.min())
        yield (
            False,
            f"The effective sample size (ESS) falls to {least}. That needs a run at least {times:.0f} times as long.",
        )
    elif len(ess):
        yield True, f"The effective sample size (ESS) is at least {ess.min():.0f}."


def _topics_agree(topics: pd.DataFrame, versions: np.ndarray) -> Checks:
    different = topics.index[topics["distance"] > _STABLE]
    if len(different) and _stability(versions[0], _matched(versions[1:], versions[0]))["stable"].all():
        problem = (
            f"The chains give the same topics different numbers ({_listing(different)}), and the means blend them."
        )
        yield False, f"{problem} This model's sites could not be renumbered safely: use one chain."
    elif len(different):
        problem = f"The chains found different versions of topic(s) {_listing(different)}, and the means blur them."
        yield False, f"{problem} Rely on the other topics, or try fewer: a longer run seldom brings modes together."
    if len(drifting := topics.index[~topics["stable"]].difference(different)):
        yield False, f"Topic(s) {_listing(drifting)} have the same words in all chains, but their weights still drift."
    if topics["stable"].all():
        yield True, f"All {len(topics)} topics are stable across the chains."


def _matched(versions: Iterable[np.ndarray], reference: np.ndarray) -> list[np.ndarray]:
    return [each[any_order(len(each)).match(each, np.sqrt(reference))] for each in versions]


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
    for name, (taken, made) in sampling.acceptance.items():
        sentence = f"Metropolis-Hastings accepted {taken.sum() / max(made.sum(), 1):.0%} of its proposals for {name}"
        if stuck := (taken + 1 < _LEAST_ACCEPTANCE * made).sum():
            yield (
                False,
                f"{sentence}, but {stuck} row(s) hardly moved. Weaken the term that reads them, or raise `sweeps`.",
            )
        else:
            yield True, f"{sentence}."


def _stability(own: np.ndarray, others: Iterable[np.ndarray]) -> pd.DataFrame:
    distance = np.max([np.zeros(len(own)), *(np.abs(own - other).sum(1) / 2 for other in others)], 0)
    return pd.DataFrame({"distance": distance, "stable": distance <= _STABLE}).rename_axis("topic")


def _listing(labels: pd.Index, most: int = 12) -> str:
    return ", ".join(map(str, labels[:most])) + (f" and {len(labels) - most} more" if len(labels) > most else "")
