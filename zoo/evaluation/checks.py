"""Posterior predictive checks: does data that the fit makes look like the data that it was given?"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import exprel, ndtri_exp

from topiczoo.inference.posterior import Posterior
from topiczoo.inference.probabilities import ByProbabilities
from topiczoo.inference.sampling.assigned import Assigner
from topiczoo.inference.sampling.launch import launch
from topiczoo.inference.sampling.prior import Generator
from topiczoo.inference.settings import MCMC, progress_bar
from topiczoo.inference.sites import INPUTS, Model, Survey
from topiczoo.models import covariates
from topiczoo.models.alerts import warn
from topiczoo.models.checks import not_found
from topiczoo.models.corpus import Corpus

from ..replicates import as_corpus, response_sites
from . import plots, statistics
from .quality import leading_words

Statistic = Callable[[Corpus], Any]
_FLAG_Z, _FLAG_TAIL, _ROUNDING = 3.5, 0.02, 1e-9
_RUN = MCMC(chains=2, warmup=40, sweeps=3)
_ADVICE = {
    "burstiness": "Words repeat within documents more or less often than the model expects.",
    "distinct_words": "Documents use another number of different words than the model expects.",
    "spectrum": "The numbers of rare and common words differ, as they do whenever a vocabulary has been pruned.",
    "cooccurrence": "A topic's top words share documents more or less often than the model expects.",
    "mi_documents": "Where z is positive, words depend on the document within the topic: more topics may split it.",
    "mi_groups": "Where z is positive, the groups word the topic differently.",
    "topics_by_group": "The groups differ in their topics, which a prior with that covariate (DMR) would capture.",
}


class Checks:
    """Print it. `observed` and `replicated` have a row for each draw, and `table` sums them up."""

    def __init__(
        self, observed: pd.DataFrame, replicated: pd.DataFrame, notes: list[str], numeric: Iterable[str] = ()
    ) -> None:
        observed, replicated = (
            observed.align(replicated) if set(observed) != set(replicated) else (observed, replicated)
        )
        usable = np.isfinite(observed - replicated).sum() >= len(observed) / 2
        if not usable.all():
            names = ", ".join(usable.index[~usable][:10])
            warn(f"These statistics are mostly missing or not finite, and are left out: {names}.")
        kept = [name for name in observed if usable[name]]
        self.observed, self.replicated, self.notes = observed[kept], replicated[kept], notes
        gaps = (self.observed - self.replicated).where(np.isfinite)
        gaps = gaps.mask(gaps.abs() < _ROUNDING * np.maximum(self.observed.abs(), 1e-3), 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            z = _as_normal_scores((gaps.mean() / gaps.std()).fillna(0), numeric)
        tail = ((gaps < 0).sum() + (gaps == 0).sum() / 2) / gaps.count()
        columns = {"observed": self.observed.mean(), "replicated": self.replicated.mean()}
        columns |= {"lower": self.replicated.quantile(0.05), "upper": self.replicated.quantile(0.95), "p": tail, "z": z}
        self.table = pd.DataFrame(columns).rename_axis("statistic")
        self.table["flagged"] = (z.abs() > _FLAG_Z) & (np.minimum(tail, 1 - tail) <= _FLAG_TAIL)

    @property
    def ok(self) -> bool:
        return not self.table["flagged"].any()

    def plot(self, statistic: str | None = None, ax: Any = None) -> Any:
        """One statistic against its replicates, or how far all of them are from theirs."""
        if statistic is None:
            return plots.scores(self.table, _FLAG_Z, ax)
        if statistic not in self.table.index:
            raise not_found("statistic", statistic, self.table.index)
        return plots.histogram(
            statistic, self.observed[statistic].to_numpy(), self.replicated[statistic].to_numpy(), ax
        )

    def __repr__(self) -> str:
        verdict, *advice = findings(self)
        lines = [fill(f"- {line}", 110, subsequent_indent="  ") for line in advice]
        table = self.table.to_string(float_format="{:.4g}".format, max_rows=40)
        return "\n".join([table, verdict, *lines, *self.notes])


def _as_normal_scores(z: pd.Series, responses: Iterable[str]) -> pd.Series:
    """An extreme has a Gumbel's long outer tail, and would raise ten times the false alarms of a mean."""
    outwards = {f"{name}[{end}]": sign for name in responses for end, sign in (("min", -1), ("max", 1))}
    outer = z[(z.index.map(outwards) * z > 0) & np.isfinite(z)]
    reduced = np.euler_gamma + outer.abs() * np.pi / np.sqrt(6)
    scores = -ndtri_exp(np.log(exprel(-np.exp(-reduced))) - reduced)
    return (np.sign(outer) * np.minimum(scores, outer.abs())).reindex(z.index).fillna(z)


def findings(checks: Checks) -> list[str]:
    """The verdict, and then what each kind of flagged statistic means."""
    flagged = checks.table.index[checks.table["flagged"]].to_series()
    lines = [f"{len(flagged)} of {len(checks.table)} statistics are flagged, in {len(checks.observed)} replicates."]
    for family, names in flagged.groupby(lambda name: name.split("[")[0], sort=False):
        listing = ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)
        lines.append(f"{listing}: {_ADVICE.get(str(family), 'The model does not reproduce it.')}")
    return lines


def check(
    model: Model, posterior: Posterior, own: Mapping[str, Statistic], groups: str | None, draws: int, seed: int
) -> Checks:
    corpus, survey, rng = model.corpus, posterior.survey, np.random.default_rng(seed)
    if (topics := posterior.topics(corpus.lengths)) is None:
        raise ValueError(
            "Checks need a model that calls observe_words or has a site 'topic_word', and this has neither."
        )
    if taken := own.keys() & _ADVICE.keys():
        raise ValueError(f"There is a built-in statistic named {min(taken)!r}. Give yours another name.")
    codes, leading = _group_codes(corpus, groups), leading_words(topics, 10)

    def of_words(data: Corpus) -> statistics.Values:
        theirs = {label: value for name, each in own.items() for label, value in _labelled(name, each(data))}
        return statistics.of_words(data, leading) | theirs

    if not survey.num_topics:
        copies = progress_bar(None, "Checking", draws, ByProbabilities(model, posterior).replicates(draws, rng))
        rows = [of_words(replace(corpus, counts=counts, pruned=None, texts=None)) for counts in copies]
        return _checks([of_words(corpus)] * draws, rows, ["Only words are checked: the model assigns them no topics."])
    generate = Generator(model)
    responses = [site for site in response_sites(corpus, generate.survey) if site.name not in posterior.estimates]
    unchecked = {name for name, site in survey.sites.items() if site.kind == "observed"} - {r.name for r in responses}
    notes = [f"Not checked, as the model cannot simulate them as columns: {', '.join(sorted(unchecked))}."] * bool(
        unchecked
    )

    def of_data(data: Corpus) -> statistics.Values:
        values = of_words(data)
        for site in responses:
            values |= statistics.of_response(data, site, covariates.select(corpus.meta, site.name).notna().to_numpy())
        return values

    assign = Assigner(survey.cells(corpus.counts), survey.num_topics)

    def of_real_topics(inputs: list[np.ndarray], rng: np.random.Generator) -> statistics.Values:
        return statistics.of_topics(assign(inputs[0], inputs[1], rng), survey.num_topics, codes)

    unknown = [name for name, site in survey.sites.items() if site.unknown]
    local = _drawn_afresh(survey) if codes is not None else []
    if codes is not None and not local:
        notes.append("topics_by_group needs several topics, latent sites in the plate 'doc', and no factor.")
    real, observed, replicated = of_data(corpus), list[statistics.Values](), []
    pending: list[Future[statistics.Values]] = []
    draw = _source(model, posterior, draws, seed).draw
    with ThreadPoolExecutor(1, "topiczoo-check") as beside:
        for index in progress_bar(None, "Checking", draws, range(draws)):
            given = {name: value[0] for name, value in draw(1, seed * draws + index, unknown).items()}
            tokens, values = generate.replicate(
                given, rng, [site.name for site in response_sites(corpus, generate.survey)]
            )
            inputs = [values[f"<{side}>"] for side in INPUTS]
            wait(pending[-1:])  # each holds a draw of the topics
            pending.append(beside.submit(of_real_topics, inputs, rng.spawn(1)[0]))
            copy = as_corpus(corpus, generate.survey, values, tokens.counts(*corpus.counts.shape))
            replicated.append(of_data(copy) | statistics.of_topics(tokens, survey.num_topics, codes))
            observed.append({})
            if local and codes is not None:
                fresh = generate({name: given[name] for name in unknown if name not in local}, rng, ["<doc_topic>"])
                observed[-1] |= statistics.of_prevalence(inputs[0], codes)
                replicated[-1] |= statistics.of_prevalence(fresh["<doc_topic>"], codes)
    observed = [real | own.result() | more for own, more in zip(pending, observed, strict=True)]
    return _checks(observed, replicated, notes, [site.name for site in responses if site.levels is None])


def _checks(
    observed: list[statistics.Values],
    replicated: list[statistics.Values],
    notes: list[str],
    numeric: Iterable[str] = (),
) -> Checks:
    tables = pd.DataFrame(observed, dtype=float), pd.DataFrame(replicated, dtype=float)
    empty = [name for name in tables[0] if name.startswith("spectrum[") and not any(t[name].any() for t in tables)]
    return Checks(tables[0].drop(columns=empty), tables[1].drop(columns=empty), notes, numeric)


def _source(model: Model, posterior: Posterior, draws: int, seed: int) -> Posterior:
    """SVI's own draws would fail the checks on data from the model, once there are thousands of documents.

    A maximum-likelihood fit is checked as it is: MCMC would give its topics a prior that it does not have.
    """
    plan, sites = posterior.plan, posterior.survey.sites
    if posterior.sampling or not plan.fast or any(sites[name].kind == "param" for name in plan.counted):
        return posterior
    settings = replace(_RUN, draws=max(draws // _RUN.chains, 10))
    return launch(model, settings, seed, posterior).sample(settings.draws)


def _drawn_afresh(survey: Survey) -> list[str]:
    """The sites to draw from their prior, for documents that know nothing of their groups but what the model says."""
    if survey.num_topics < 2 or any(site.kind == "factor" for site in survey.sites.values()):
        return []
    return [name for name, site in survey.sites.items() if site.kind == "latent" and "doc" in survey.dims(name)]


def _group_codes(corpus: Corpus, groups: str | None) -> np.ndarray | None:
    if groups is None:
        return None
    if not isinstance(groups, Hashable):
        raise TypeError(f"groups must be the name of one column of the metadata, not a {type(groups).__name__}.")
    covariates.require_present(labels := covariates.select(corpus.meta, groups))
    if labels.nunique() < 2:
        raise ValueError(f"Column {groups!r} has one value, so it makes no groups. Choose another.")
    return pd.factorize(labels)[0]


def _labelled(name: str, value: Any) -> list[tuple[str, float]]:
    if not isinstance(value, Mapping | pd.Series) and np.ndim(value) == 0:
        return [(name, value)]
    series = value if isinstance(value, Mapping | pd.Series) else pd.Series(np.ravel(value))
    return [(f"{name}[{label}]", each) for label, each in series.items()]
