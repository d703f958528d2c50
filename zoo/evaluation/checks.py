"""Posterior predictive checks: does data that the fit makes look like the data that it was given?"""

from collections.abc import Callable, Mapping
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from topiczoo.inference.posterior import Posterior
from topiczoo.inference.sampling.prior import Generator
from topiczoo.inference.settings import progress_bar
from topiczoo.inference.sites import INPUTS, Model
from topiczoo.models import covariates
from topiczoo.models.checks import not_found
from topiczoo.models.corpus import Corpus

from ..replicates import as_corpus, response_sites
from . import plots, statistics
from .quality import leading_words

Statistic = Callable[[Corpus], Any]
_FLAG_Z, _FLAG_TAIL = 3.5, 0.02
_ADVICE = {
    "burstiness": "Words repeat within documents more or less often than the model expects.",
    "distinct_words": "Documents use another number of different words than the model expects.",
    "spectrum": "The numbers of rare and common words differ, as they do whenever a vocabulary has been pruned.",
    "cooccurrence": "A topic's top words share documents more or less often than the model expects.",
    "mi_documents": "Within these topics, words depend on the document: more topics may split them.",
    "mi_groups": "Within these topics, the groups use different words.",
    "topics_by_group": "The groups differ in their topics, which a prior with that covariate (DMR) would capture.",
}


class Checks:
    """Print it. `observed` and `replicated` have a row for each draw, and `table` sums them up."""

    def __init__(self, observed: pd.DataFrame, replicated: pd.DataFrame) -> None:
        self.observed, self.replicated, gaps = observed, replicated, observed - replicated
        with np.errstate(divide="ignore", invalid="ignore"):
            z = (gaps.mean() / gaps.std()).fillna(0)
        tail = ((gaps < 0).sum() + (gaps == 0).sum() / 2) / gaps.count()
        lower, upper = replicated.quantile([0.05, 0.95]).to_numpy()
        columns = {"observed": observed.mean(), "replicated": replicated.mean(), "lower": lower, "upper": upper}
        self.table = pd.DataFrame({**columns, "p": tail, "z": z}).rename_axis("statistic")
        self.table["flagged"] = (z.abs() > _FLAG_Z) & (np.minimum(tail, 1 - tail) <= _FLAG_TAIL)

    @property
    def ok(self) -> bool:
        return not self.table["flagged"].any()

    def plot(self, statistic: str | None = None, ax: Any = None) -> Any:
        """One statistic against its replicates, or how far all of them are from theirs."""
        if statistic is None:
            return plots.scores(self.table, ax)
        if statistic not in self.table.index:
            raise not_found("statistic", statistic, self.table.index)
        return plots.histogram(
            statistic, self.observed[statistic].to_numpy(), self.replicated[statistic].to_numpy(), ax
        )

    def __repr__(self) -> str:
        flagged = self.table.index[self.table["flagged"]].to_series()
        lines = [f"{len(flagged)} of {len(self.table)} statistics are flagged, in {len(self.observed)} replicates."]
        for family, names in flagged.groupby(lambda name: name.split("[")[0], sort=False):
            listing = ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)
            advice = _ADVICE.get(str(family), "The model does not reproduce it.")
            lines.append(fill(f"- {listing}: {advice}", 110, subsequent_indent="  "))
        return "\n".join([self.table.to_string(float_format="{:.4g}".format, max_rows=40), *lines])


def check(
    model: Model, posterior: Posterior, own: Mapping[str, Statistic], groups: str | None, draws: int, seed: int
) -> Checks:
    corpus, survey, rng = model.corpus, posterior.survey, np.random.default_rng(seed)
    if posterior.topic_word is None or not survey.num_topics:
        raise ValueError("Checks need a model that calls observe_words, and this one does not.")
    codes = None
    if groups is not None:
        covariates.require_present(labels := covariates.select(corpus.meta, groups))
        codes = pd.factorize(labels)[0]
    generate, leading = Generator(model), leading_words(posterior.topic_word, 10)
    responses = [site for site in response_sites(corpus, generate.survey) if site.name not in posterior.estimates]

    def fixed(data: Corpus) -> statistics.Values:
        values = statistics.of_words(data, leading)
        for site in responses:
            values |= statistics.of_response(data, site, covariates.select(corpus.meta, site.name).notna().to_numpy())
        return values | {label: value for name, each in own.items() for label, value in _labelled(name, each(data))}

    unknown = [name for name, site in survey.sites.items() if site.unknown]
    # Prevalence is judged against documents drawn afresh from their prior, which a factor would not allow.
    shared = [name for name in unknown if "doc" not in survey.dims(name) or survey.sites[name].kind == "param"]
    afresh = not any(site.kind == "factor" for site in survey.sites.values())
    of_data, observed, replicated = fixed(corpus), [], []
    for index in progress_bar(None, "Checking", draws, range(draws)):
        given = {name: value[0] for name, value in posterior.draw(1, seed * draws + index, unknown).items()}
        values = generate(given, rng)
        copy, inputs = as_corpus(corpus, generate.survey, values), [values[f"<{side}>"] for side in INPUTS]
        observed.append(of_data | statistics.of_topics(corpus, inputs, codes, rng))
        replicated.append(fixed(copy) | statistics.of_topics(copy, inputs, codes, rng))
        if afresh and codes is not None:
            fresh = generate({name: given[name] for name in shared}, rng, ["<doc_topic>"])["<doc_topic>"]
            observed[-1] |= statistics.of_prevalence(inputs[0], codes)
            replicated[-1] |= statistics.of_prevalence(fresh, codes)
    tables = pd.DataFrame(observed, dtype=float), pd.DataFrame(replicated, dtype=float)
    empty = [name for name in tables[0] if name.startswith("spectrum[") and not any(t[name].any() for t in tables)]
    return Checks(*(table.drop(columns=empty) for table in tables))


def _labelled(name: str, value: Any) -> list[tuple[str, float]]:
    if not isinstance(value, Mapping | pd.Series) and np.ndim(value) == 0:
        return [(name, value)]
    series = value if isinstance(value, Mapping | pd.Series) else pd.Series(np.ravel(value))
    return [(f"{name}[{label}]", each) for label, each in series.items()]
