"""A fitted model."""

import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from topiczoo.inference.convergence import ConvergenceWarning
from topiczoo.inference.fold_in import FoldIn
from topiczoo.inference.posterior import Posterior, Sampling
from topiczoo.inference.probabilities import ByProbabilities
from topiczoo.inference.progress import Progress
from topiczoo.inference.sampling.launch import launch
from topiczoo.inference.sampling.run import Run
from topiczoo.inference.settings import MCMC, SVI, Sampler, method_settings, require_share, require_whole
from topiczoo.inference.sites import Model
from topiczoo.inference.splits import split_tokens
from topiczoo.inference.svi import run_svi
from topiczoo.models.checks import not_found
from topiczoo.models.corpus import Corpus
from topiczoo.models.new_documents import in_vocabulary

from . import export, intervals
from .destinations import PathLike, atomic, require_writable
from .diagnostics import Diagnosis, diagnose_sampling, diagnose_svi
from .evaluation import quality
from .evaluation.checks import Checks, Statistic, check
from .evaluation.scoring import ESTIMATORS, Score, score_fold
from .evaluation.splits import Fold
from .labels import RECORDED_DIMS, Sites, labelled_input, labelled_sites, prediction_table, site_names
from .plots.methods import Plots
from .queries import Queries
from .report import columns, contents, page
from .summaries import summarise

NewDocuments = Corpus | Iterable[str]

_TOPICS_IN_REPR = 10
_SHORT_RUN = MCMC(chains=2, warmup=150, draws=400)


class Paused(NamedTuple):
    """A sampler's run as it was saved."""

    settings: Sampler
    saved: Progress

    def progress(self) -> Progress:
        return self.saved


class Fit(Queries):
    """What `topiczoo.fit` returns. Topics are numbered from 0, the same way everywhere."""

    def __init__(
        self, model: Model, posterior: Posterior, engine: SVI | Run | Paused, seed: int, seconds: float
    ) -> None:
        self._model, self._posterior, self._engine, self._seed = model, posterior, engine, seed
        kernel = (engine if isinstance(engine, SVI) else SVI()).chosen_kernel
        self._fold_in = (
            FoldIn(model, posterior, kernel) if posterior.survey.num_topics else ByProbabilities(model, posterior)
        )
        self._own_guide = getattr(engine, "guide", None) is not None
        self.corpus, self.seconds, self.plan = model.corpus, seconds, posterior.plan
        self.validation = pd.Series(name="perplexity", dtype=float).rename_axis("step")  # see tz.SVI(validation=)

    @property
    def converged(self) -> bool:
        """Whether SVI settled, or a sampler's diagnostics found no problem."""
        return self._diagnosis.ok if self._posterior.converged is None else self._posterior.converged

    @cached_property
    def estimates(self) -> xr.Dataset:
        """A point estimate of every parameter and every site, latent or deterministic, such as DMR's `weights`."""
        return labelled_sites(self._posterior.estimates | self._posterior.derived, self._posterior.survey, self.corpus)

    @property
    def history(self) -> pd.Series:
        """Per token, at each step: the log-likelihood, averaged over any chains, or stock SVI's ELBO."""
        return pd.Series(self._posterior.history, name=export.history_name(self._posterior)).rename_axis("step")

    @property
    def responses(self) -> list[str]:
        """The observed sites that have a value for each document."""
        sites = self._posterior.survey.sites
        return [name for name, site in sites.items() if site.kind == "observed" and site.shape == (len(self.corpus),)]

    @property
    def plot(self) -> Plots:
        """The plots, as in `fit.plot.sizes()`."""
        return Plots(self)

    def draws(self, number: int = 100, sites: Sites = None, seed: int = 0) -> xr.Dataset:
        """Draws of these sites (default: all). SVI's are approximate, and too narrow to give intervals.

        A sampler's are picked from those that it kept, so there may be fewer than `number`.
        """
        require_whole("number", number, 1)
        known = self._posterior.survey.drawn
        names = site_names(sites, self._posterior.sampling.samples.means if self._posterior.sampling else known)
        values = self._posterior.draw(number, seed, known if names is None else names)
        draws = labelled_sites(values, self._posterior.survey, self.corpus, "draw")
        for each in () if self._posterior.sampling else (draws, *draws.data_vars.values()):
            each.attrs["approximate"] = export.APPROXIMATE
        return draws

    def intervals(self, sites: Sites = None, prob: float = 0.9) -> pd.DataFrame:
        """Credible intervals for a site, indexed by its axes, or for several (default: all small ones).

        They always come from MCMC. After SVI, the first call makes a short run from the fit.
        """
        require_share("prob", prob)
        posterior, sampling = self._sampled(sites)
        names = site_names(sites, None) or intervals.small_sites(posterior, sampling)
        tables = {name: intervals.site_intervals(posterior, sampling, self.corpus, name, prob) for name in names}
        if not tables:
            raise ValueError(
                f"The model has no small continuous site. Name one of: {', '.join(sampling.samples.means)}."
            )
        if isinstance(sites, str):
            table = tables[sites]
        else:
            table = pd.concat([intervals.flat_labels(*pair) for pair in tables.items()])
        intervals.warn_if_unreliable(
            table, min(each.attrs["draws"] for each in tables.values()), posterior is not self._posterior
        )
        if posterior is not self._posterior:
            intervals.warn_if_apart(tables, self._posterior.estimates)
        return table

    def diagnose(self, seeds: int = 2) -> Diagnosis:
        """Whether to believe the fit, and what to do next. SVI is run again with this many other seeds."""
        require_whole("seeds", seeds, 0)
        if not isinstance(self._engine, SVI):
            return self._diagnosis
        if seeds and self._own_guide and self._engine.guide is None:
            raise ValueError("Other seeds need the guide, and code is never saved. Call diagnose(seeds=0).")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # this fit has given them already
            others = [run_svi(self._model, self._engine, self._seed + 1 + index) for index in range(seeds)]
        return diagnose_svi(self._posterior, others)

    def to_arviz(self, sites: Sites = None, mcmc: bool = True) -> xr.DataTree:
        """The draws and sampler statistics, labelled. `posterior` has `sites`, or those whose draws were all kept.

        After SVI, `posterior` comes from a short MCMC run, unless `mcmc` is false or the fit was loaded without its
        model. SVI's own draws are `approximate`.
        """
        names, groups = site_names(sites, None), dict[str, xr.Dataset]()
        if self._posterior.sampling or (mcmc and self._model.at_hand and not self._model.guide):
            groups |= export.sampled_groups(*self._sampled(names), self.corpus, names)
        else:
            site_names(names, self._posterior.estimates)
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
        from .fitting import sampled_fit  # which makes Fits

        sampled = sampled_fit(self._model, settings, seed, self._posterior)
        sampled._given_names = self._given_names
        return sampled

    def resume(self, draws: int) -> "Fit":
        """Add this many draws to every chain. The fit changes in place, and is returned."""
        if isinstance(run := self._engine, SVI):
            raise ValueError("Only a fit by MCMC or NUTS can be resumed. To sample from this one, call fit.sample().")
        require_whole("draws", draws, 1)
        if isinstance(run, Paused):
            run = launch(self._model, run.settings, self._seed, resumed=run.saved)
        started, posterior = time.perf_counter(), run.sample(draws)
        seconds = self.seconds + time.perf_counter() - started
        renewed = Fit(self._model, posterior, run, self._seed, seconds)
        self.__dict__ = renewed.__dict__ | {"_given_names": self._given_names}  # drops all that is cached
        warn_unless_mixed(self, 3)
        return self

    def save(self, path: PathLike, overwrite: bool = False, texts: bool = True) -> None:
        """Write one netCDF file, for `topiczoo.load`. It holds the corpus's counts, metadata and, by default, texts."""
        from .saving import fits  # which makes Fits

        with atomic(require_writable(path, overwrite)) as temporary:
            fits.write(self, temporary, texts)

    def report(
        self,
        path: PathLike,
        overwrite: bool = False,
        texts: bool = True,
        *,
        title: str | None = None,
        time: str | Literal[False] | None = None,
        groups: str | Iterable[str] | None = None,
        sep: str | None = None,
        label: str | None = None,
        checks: Checks | bool | None = None,
    ) -> None:
        """Write one HTML file for browsing the fit offline. It holds the documents' text, unless `texts` is false.

        `time`, `groups` (whose cells `sep` splits) and the documents' `label` are columns, by default chosen from
        their values. The predictive `checks` are run by default only if the fit is small.
        """
        with atomic(require_writable(path, overwrite)) as temporary:
            chosen = columns.choose(self.corpus, time, groups, sep, label, texts)
            temporary.write_bytes(page.page(contents.contents(self, title, texts, chosen, checks)))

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
        sites, known = self._posterior.survey.sites, self.responses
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
        return prediction_table(predictions, sites[name].levels).set_axis(corpus.ids.rename("doc"))

    def score(
        self, new: NewDocuments | Fold, share: float = 0.5, seed: int = 0, estimator: str = "completion"
    ) -> Score:
        """Held-out likelihood. By completion, about `share` of each document's tokens are scored, given the others.

        The estimator "marginal" scores whole documents. A `Fold` of a split brings its own choice of tokens.
        """
        require_share("share", share)
        if estimator not in ESTIMATORS:
            raise not_found("estimator", estimator, ESTIMATORS)
        if isinstance(new, Fold):
            fold = new
            if not _same_documents(fold.train, self.corpus):
                raise ValueError("This fit is not of that fold's training part. Fit the model to fold.train.")
        else:
            test, unknown = in_vocabulary(new, self.corpus)
            fold = Fold(self.corpus, test, *split_tokens(test.counts, share, seed), unknown)
            if not (fold.scored if estimator == "completion" else test.counts).nnz:
                raise ValueError(f"There is nothing to score: {test.counts.sum()} tokens are known, and {unknown} not.")
        return score_fold(self._fold_in, fold, estimator, seed)

    def coherence(self, measure: str = "npmi", top: int = 10, reference: NewDocuments | None = None) -> pd.Series:
        """How often each topic's `top` words share a document of `reference`, by default the training corpus."""
        if measure not in quality.MEASURES:
            raise not_found("coherence measure", measure, quality.MEASURES)
        leading, counts = self._leading(top, reference)
        return (
            pd.Series(quality.coherence(leading, counts, measure), name=measure).rename_axis("topic").where(self._live)
        )

    def topic_quality(self, top: int = 10, reference: NewDocuments | None = None) -> pd.DataFrame:
        """Each topic's size, coherence, exclusivity and diversity, and whether it is junk or a duplicate."""
        sizes = self.topic_sizes.to_numpy()
        return quality.quality_table(self.topic_word.to_numpy(), sizes, self._leading(top, reference)[1], top)

    def check(
        self,
        statistics: Mapping[str, Statistic] | None = None,
        groups: str | None = None,
        draws: int = 100,
        seed: int = 0,
    ) -> Checks:
        """Compare the corpus with `draws` replicates that the fit makes. `groups` is a column of the metadata.

        Each of your own `statistics` takes a Corpus, and returns a number or several.
        """
        require_whole("draws", draws, 10)
        require_whole("seed", seed, 0)
        if not (isinstance(own := statistics or {}, Mapping) and all(map(callable, own.values()))):
            raise TypeError("statistics must be a dict of functions of a Corpus, as in {'longest': longest_run}.")
        return check(self._model, self._posterior, own, groups, draws, seed)

    def summary(self, topics: int | None = None, words: int = 8) -> str:
        """The fit in words: the first `topics` topics, or by default all, with their coefficients."""
        return summarise(self, self._model, self._posterior, topics, words)

    def __repr__(self) -> str:
        return self.summary(_TOPICS_IN_REPR)

    def __reduce__(self) -> tuple[Any, ...]:
        from .saving import fits

        return fits.reduced(self)

    def _leading(self, top: int, reference: NewDocuments | None) -> tuple[np.ndarray, Any]:
        require_whole("top", top, 2)
        counts = (self.corpus if reference is None else in_vocabulary(reference, self.corpus)[0]).counts
        quality.warn_of_absent_words(
            leading := quality.leading_words(self.topic_word.to_numpy(), top), counts, self.corpus.vocab
        )
        return leading, counts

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
        site_names(sites, {**self._posterior.survey.sites, **RECORDED_DIMS})
        posterior = self._posterior if self._posterior.sampling else self._short_run
        assert posterior.sampling
        site_names(sites, posterior.sampling.samples.means)
        return posterior, posterior.sampling


def warn_unless_mixed(fit: Fit, stacklevel: int) -> None:
    if not fit.converged:
        problem = f"The chains cannot be trusted yet. {fit.diagnose().problems[0]} fit.diagnose() says more."
        warnings.warn(problem, ConvergenceWarning, stacklevel=stacklevel)


def warn_of_empty_documents(corpus: Corpus) -> None:
    rows = np.flatnonzero(corpus.lengths == 0)
    if rows.size:
        listing = ", ".join(map(str, rows[:10])) + (", ..." if rows.size > 10 else "")
        if corpus.ids[rows].tolist() != rows.tolist():
            listing += f" (ids {', '.join(map(str, corpus.ids[rows[:10]]))})"
        warnings.warn(
            f"{rows.size} document(s) have no word in the vocabulary, so their topics come from the prior alone: "
            f"rows {listing}.",
            stacklevel=3,
        )


def _same_documents(one: Corpus, other: Corpus) -> bool:
    return one.vocab == other.vocab and one.ids.equals(other.ids) and not (one.counts != other.counts).nnz
