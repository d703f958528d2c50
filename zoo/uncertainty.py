"""The methods of `Fit` that say how far to believe it: draws, intervals and diagnoses."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd
import xarray as xr

from topiczoo.inference.convergence import ConvergenceWarning
from topiczoo.inference.course import Job
from topiczoo.inference.posterior import Posterior, Sampling
from topiczoo.inference.progress import Progress
from topiczoo.inference.sampling.launch import launch
from topiczoo.inference.sampling.run import Run
from topiczoo.inference.settings import MCMC, SVI, Sampler, require_share, require_whole
from topiczoo.inference.sites import Model
from topiczoo.inference.svi import run_svi
from topiczoo.models.alerts import warn
from topiczoo.models.corpus import Corpus

from . import export, intervals
from .diagnostics import Diagnosis, diagnose_sampling, diagnose_svi
from .labels import RECORDED_DIMS, Sites, labelled_sites, site_names

_SHORT_RUN = MCMC(chains=2, warmup=150, draws=400)


class Paused(NamedTuple):
    """A sampler's run as it was saved."""

    settings: Sampler
    saved: Progress

    def progress(self) -> Progress:
        return self.saved


class Uncertainty:
    corpus: Corpus
    _model: Model
    _posterior: Posterior
    _engine: SVI | Run | Paused
    _seed: int
    _own_guide: bool

    @property
    def converged(self) -> bool:
        """Whether SVI settled, or a sampler's diagnostics found no problem."""
        return self._diagnosis.ok if self._posterior.converged is None else self._posterior.converged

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
            others = [run_svi(Job(self._model, self._engine, self._seed + 1 + index)) for index in range(seeds)]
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


def warn_unless_mixed(fit: Uncertainty) -> None:
    if not fit.converged:
        problem = f"The chains cannot be trusted yet. {fit.diagnose().problems[0]} fit.diagnose() says more."
        warn(problem, ConvergenceWarning)
