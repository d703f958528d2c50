"""A fitted model."""

import time
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from topiczoo.inference.convergence import ConvergenceWarning
from topiczoo.inference.fold_in import FoldIn
from topiczoo.inference.posterior import Posterior, Sampling
from topiczoo.inference.sampling.launch import launch
from topiczoo.inference.sampling.run import Run
from topiczoo.inference.settings import MCMC, SVI, Sampler, method_settings, require_whole
from topiczoo.inference.sites import Model
from topiczoo.inference.splits import split_tokens
from topiczoo.inference.svi import run_svi
from topiczoo.models.checks import not_found
from topiczoo.models.corpus import Corpus
from topiczoo.models.new_documents import in_vocabulary

from . import export, intervals
from .diagnostics import Diagnosis, diagnose_sampling, diagnose_svi
from .labels import RECORDED_DIMS, labelled_input, labelled_sites
from .scoring import Score, log_likelihoods
from .summaries import summarise

NewDocuments = Corpus | Iterable[str]
Sites = Sequence[str] | str | None

_TOPICS_IN_REPR = 10
_SHORT_RUN = MCMC(chains=2, warmup=150, draws=400)


class Fit:
    """What `topiczoo.fit` returns. Topics are numbered from 0, the same way everywhere."""

    def __init__(self, model: Model, posterior: Posterior, engine: SVI | Run, seed: int, seconds: float) -> None:
        self._model, self._posterior, self._engine, self._seed = model, posterior, engine, seed
        self._fold_in = FoldIn(model, posterior, (engine if isinstance(engine, SVI) else SVI()).chosen_kernel)
        self.corpus, self.seconds, self.plan = model.corpus, seconds, posterior.plan

    @property
    def converged(self) -> bool:
        """Whether SVI settled, or a sampler's diagnostics found no problem."""
        return self._diagnosis.ok if self._posterior.converged is None else self._posterior.converged

    @cached_property
    def topic_word(self) -> xr.DataArray:
        """Posterior means, (topic, word)."""
        return self._input("topic_word")

    @cached_property
    def doc_topic(self) -> xr.DataArray:
        """Posterior means, (doc, topic), rows in corpus order."""
        return self._input("doc_topic")

    @cached_property
    def estimates(self) -> xr.Dataset:
        """A point estimate of every latent site and parameter, such as DMR's `weights`."""
        return labelled_sites(self._posterior.estimates, self._posterior.survey, self.corpus)

    @property
    def history(self) -> pd.Series:
        """Per token, at each step: the log-likelihood, averaged over any chains, or stock SVI's ELBO."""
        return pd.Series(self._posterior.history, name=export.history_name(self._posterior)).rename_axis("step")

    def top_words(self, number: int = 10) -> pd.DataFrame:
        """Each topic's likeliest words: a row for each topic, a column for each rank."""
        if number < 1:
            raise ValueError(f"The number of words must be 1 or more, not {number}.")
        order = np.argsort(-self.topic_word.to_numpy(), axis=1, kind="stable")[:, :number]
        return pd.DataFrame(np.array(self.corpus.vocab, object)[order]).rename_axis(index="topic", columns="rank")

    def draws(self, number: int = 100, sites: Sites = None, seed: int = 0) -> xr.Dataset:
        """Draws of these sites (default: all). SVI's are approximate, and too narrow to give intervals.

        A sampler's are picked from those that it kept, so there may be fewer than `number`.
        """
        require_whole("number", number, 1)
        known = [name for name, site in self._posterior.survey.sites.items() if site.kind not in ("observed", "factor")]
        names = _site_names(sites, self._posterior.sampling.samples.means if self._posterior.sampling else known)
        values = self._posterior.draw(number, seed, known if names is None else names)
        draws = labelled_sites(values, self._posterior.survey, self.corpus, "draw")
        for each in () if self._posterior.sampling else (draws, *draws.data_vars.values()):
            each.attrs["approximate"] = export.APPROXIMATE
        return draws

    def intervals(self, site: str | None = None, prob: float = 0.9) -> pd.DataFrame:
        """Credible intervals for one site, indexed by its axes, or for all small ones. They always come from MCMC.

        After SVI, the first call makes a short run from the fit.
        """
        if not 0 < prob < 1:
            raise ValueError(f"prob must lie between 0 and 1, such as 0.9, not {prob}.")
        posterior, sampling = self._sampled(site)
        names = intervals.small_sites(posterior, sampling) if site is None else [site]
        tables = {name: intervals.site_intervals(posterior, sampling, self.corpus, name, prob) for name in names}
        if not tables:
            raise ValueError(
                f"The model has no small continuous site. Name one of: {', '.join(sampling.samples.means)}."
            )
        table = tables[site] if site else pd.concat([intervals.flat_labels(*pair) for pair in tables.items()])
        intervals.warn_if_unreliable(table, tables[names[0]].attrs["draws"])
        return table

    def diagnose(self, seeds: int = 2) -> Diagnosis:
        """Whether to believe the fit, and what to do next. SVI is run again with this many other seeds."""
        require_whole("seeds", seeds, 0)
        if not isinstance(self._engine, SVI):
            return self._diagnosis
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # this fit has given them already
            others = [run_svi(self._model, self._engine, self._seed + 1 + index) for index in range(seeds)]
        return diagnose_svi(self._posterior, others)

    def to_arviz(self, sites: Sites = None, mcmc: bool = True) -> xr.DataTree:
        """The draws and sampler statistics, labelled. `posterior` has `sites`, or those whose draws were all kept.

        After SVI, `posterior` comes from a short MCMC run, unless `mcmc` is false. SVI's own draws are `approximate`.
        """
        names, groups = _site_names(sites, None), dict[str, xr.Dataset]()
        if mcmc or self._posterior.sampling:
            groups |= export.sampled_groups(*self._sampled(names), self.corpus, names)
        else:
            _site_names(names, self._posterior.estimates)
        if not self._posterior.sampling:
            groups |= export.approximate_groups(self._posterior, self.corpus, names)
        return export.tree(groups)

    def sample(self, method: Sampler | str = "mcmc", seed: int | None = None) -> "Fit":
        """A new fit by MCMC, started from this SVI fit and with its numbering of the topics."""
        if not isinstance(self._engine, SVI):
            raise ValueError("This fit has been sampled already. For more draws, call fit.resume(draws).")
        if isinstance(settings := method_settings(method), SVI):
            raise ValueError("sample needs method='mcmc' or 'nuts', or tz.MCMC(...) or tz.NUTS(...).")
        require_whole("seed", seed := self._seed if seed is None else seed, 0)
        return sampled_fit(self._model, settings, seed, self._posterior)

    def resume(self, draws: int) -> "Fit":
        """Add this many draws to every chain. The fit changes in place, and is returned."""
        if isinstance(run := self._engine, SVI):
            raise ValueError("Only a fit by MCMC or NUTS can be resumed. To sample from this one, call fit.sample().")
        require_whole("draws", draws, 1)
        started, posterior = time.perf_counter(), run.sample(draws)
        seconds = self.seconds + time.perf_counter() - started
        self.__dict__ = Fit(self._model, posterior, run, self._seed, seconds).__dict__  # drops all that is cached
        _warn_unless_mixed(self, 3)
        return self

    def transform(self, new: NewDocuments) -> xr.DataArray:
        """Topic proportions of new documents, (doc, topic). Words are matched by spelling."""
        corpus, unknown = in_vocabulary(new, self.corpus)
        doc_topic = labelled_input("doc_topic", self._fold_in.doc_topic(corpus), corpus)
        warn_of_empty_documents(corpus)
        return doc_topic.assign_attrs(unknown_tokens=unknown)

    def predict(self, new: NewDocuments, response: str | None = None) -> pd.DataFrame:
        """A response for new documents, from their words. Name it if the model has several.

        "mean" is the expected value; for two classes, the probability of the second; for more, the likeliest
        class. Classes also get "label" and a column "p(class)" each.
        """
        sites = self._posterior.survey.sites
        known = [name for name, site in sites.items() if site.kind == "observed" and site.shape == (len(self.corpus),)]
        if response is None and len(known) != 1:
            choice = f"Choose one with response=: {', '.join(known)}." if known else "Fit one such as tz.models.slda."
            raise ValueError(
                f"predict needs one observed site with a value for each document; there are {len(known)}. {choice}"
            )
        if (name := known[0] if response is None else response) not in known:
            raise not_found("response", name, known)
        corpus, _ = in_vocabulary(new, self.corpus)
        predictions = self._fold_in.predictions(corpus, name)
        warn_of_empty_documents(corpus)
        return _prediction_table(predictions, sites[name].levels).set_axis(corpus.ids.rename("doc"))

    def score(self, new: NewDocuments, share: float = 0.5, seed: int = 0) -> Score:
        """Held-out likelihood: about `share` of each document's tokens are scored, given the others."""
        if not 0 < share < 1:
            raise ValueError(f"share must lie between 0 and 1, not {share}.")
        corpus, unknown = in_vocabulary(new, self.corpus)
        seen, scored = split_tokens(corpus.counts, share, seed)
        if not scored.nnz:
            raise ValueError(f"There is nothing to score: {corpus.counts.sum()} tokens are known, and {unknown} not.")
        doc_topic = self._fold_in.doc_topic(replace(corpus, counts=seen))
        columns = log_likelihoods(doc_topic, self.topic_word.to_numpy(), scored), np.asarray(scored.sum(1)).ravel()
        log_likelihood, tokens = (pd.Series(column, corpus.ids.rename("doc")) for column in columns)
        return Score(log_likelihood, tokens, unknown)

    def summary(self, topics: int | None = None, words: int = 8) -> str:
        """The fit in words: the first `topics` topics, or by default all, with their coefficients."""
        return summarise(self, self._model, self._posterior, topics, words)

    def __repr__(self) -> str:
        return self.summary(_TOPICS_IN_REPR)

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return diagnose_sampling(*self._sampled(None))

    @cached_property
    def _short_run(self) -> Posterior:
        assert isinstance(self._engine, SVI)
        settings = replace(_SHORT_RUN, progress=self._engine.progress)
        return launch(self._model, settings, self._seed, self._posterior).sample(settings.draws)

    def _sampled(self, sites: Sites) -> tuple[Posterior, Sampling]:
        """This fit's draws or its short run's, which must have these sites. A misspelt one is refused at once."""
        _site_names(sites, [*self._posterior.survey.sites, *RECORDED_DIMS])
        posterior = self._posterior if self._posterior.sampling else self._short_run
        assert posterior.sampling
        _site_names(sites, posterior.sampling.samples.means)
        return posterior, posterior.sampling

    def _input(self, side: str) -> xr.DataArray:
        if (values := getattr(self._posterior, side)) is None:
            raise ValueError(f"The model neither calls observe_words nor has a site named {side!r}.")
        return labelled_input(side, values, self.corpus)


def sampled_fit(model: Model, settings: Sampler, seed: int, fitted: Posterior | None = None) -> Fit:
    started = time.perf_counter()
    run = launch(model, settings, seed, fitted)
    fit = Fit(model, run.sample(settings.draws), run, seed, time.perf_counter() - started)
    _warn_unless_mixed(fit, 4)
    return fit


def _warn_unless_mixed(fit: Fit, stacklevel: int) -> None:
    if not fit.converged:
        problem = f"The chains cannot be trusted yet. {fit.diagnose().problems[0]} fit.diagnose() says more."
        warnings.warn(problem, ConvergenceWarning, stacklevel=stacklevel)


def warn_of_empty_documents(corpus: Corpus) -> None:
    rows = np.flatnonzero(corpus.lengths == 0)
    if rows.size:
        listing = ", ".join(map(str, rows[:10])) + (", ..." if rows.size > 10 else "")
        warnings.warn(
            f"{rows.size} document(s) have no word in the vocabulary, so their topics come from the prior alone: "
            f"rows {listing}.",
            stacklevel=3,
        )


def _site_names(sites: Sites, known: Collection[str] | None) -> list[str] | None:
    names = None if sites is None else [sites] if isinstance(sites, str) else list(sites)
    for name in names or []:
        if known is not None and name not in known:
            raise not_found("site", name, list(known))
    return names


def _prediction_table(predictions: np.ndarray, levels: list[Any] | None) -> pd.DataFrame:
    if predictions.ndim == 1 and levels is None:
        return pd.DataFrame({"mean": predictions})
    probabilities = predictions if predictions.ndim == 2 else np.column_stack([1 - predictions, predictions])
    classes = pd.Index(range(probabilities.shape[1]) if levels is None else levels)
    label = classes[probabilities.argmax(1)]
    columns = {f"p({level})": column for level, column in zip(classes, probabilities.T, strict=True)}
    return pd.DataFrame({"mean": label if predictions.ndim == 2 else predictions, "label": label, **columns})
