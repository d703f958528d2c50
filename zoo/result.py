"""A fitted model: what makes, continues and stores one. Its bases hold the methods that only read it."""

import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import pandas as pd
import xarray as xr

from topiczoo.inference.fold_in import FoldIn
from topiczoo.inference.posterior import Posterior
from topiczoo.inference.probabilities import ByProbabilities
from topiczoo.inference.sampling.launch import launch
from topiczoo.inference.sampling.run import Run
from topiczoo.inference.settings import SVI, Sampler, method_settings, require_whole
from topiczoo.inference.sites import Model
from topiczoo.models.corpus import Corpus

from . import export
from .destinations import PathLike, atomic, require_writable
from .evaluation.checks import Checks
from .evaluation.methods import Evaluation
from .extension import extended
from .labels import labelled_sites
from .plots.methods import Plots
from .prediction import Prediction, warn_of_empty_documents
from .queries import Queries
from .report import columns, contents, page
from .summaries import summarise
from .uncertainty import Paused, Uncertainty, warn_unless_mixed

_TOPICS_IN_REPR = 10


class Fit(Queries, Evaluation, Prediction, Uncertainty):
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

    @cached_property
    def estimates(self) -> xr.Dataset:
        """A point estimate of every parameter and every site, latent or deterministic, such as DMR's `weights`."""
        return labelled_sites(self._posterior.estimates | self._posterior.derived, self._posterior.survey, self.corpus)

    @property
    def history(self) -> pd.Series:
        """Per token, at each step: the log-likelihood, averaged over any chains, or stock SVI's ELBO."""
        return pd.Series(self._posterior.history, name=export.history_name(self._posterior)).rename_axis("step")

    @property
    def plot(self) -> Plots:
        """The plots, as in `fit.plot.sizes()`."""
        return Plots(self)

    def sample(self, method: Sampler | str = "mcmc", seed: int | None = None) -> Fit:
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

    def resume(self, draws: int) -> Fit:
        """Add this many draws to every chain. The fit changes in place, and is returned."""
        if isinstance(run := self._engine, SVI):
            raise ValueError("Only a fit by MCMC or NUTS can be resumed. To sample from this one, call fit.sample().")
        require_whole("draws", draws, 1)
        if isinstance(run, Paused):
            run = launch(self._model, run.settings, self._seed, resumed=run.saved)
        started, posterior = time.perf_counter(), run.sample(draws)
        seconds = self.seconds + time.perf_counter() - started
        warn_unless_mixed(self._become(Fit(self._model, posterior, run, self._seed, seconds)))
        return self

    def update(self, new: Corpus | Iterable[str]) -> Fit:
        """Go on fitting, with these documents after the old ones. The fit changes in place, and is returned.

        The topics keep their numbers and names, and the vocabulary stays as it is.
        """
        if not (isinstance(self._engine, SVI) and self.plan.fast):
            raise ValueError(
                "Only a fit by the fast SVI engine can be updated. Fit the model afresh, to all the documents."
            )
        from .fitting import variational_fit  # which makes Fits

        model = replace(self._model, corpus=extended(self.corpus, new).snapshot())
        settings = replace(self._engine, validation=None)  # those documents may be among the new ones
        renewed = variational_fit(model, settings, self._seed, None, self._posterior)
        renewed.seconds += self.seconds
        warn_of_empty_documents(renewed.corpus)
        return self._become(renewed)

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

    def summary(self, topics: int | None = None, words: int = 8) -> str:
        """The fit in words: the first `topics` topics, or by default all, with their coefficients."""
        return summarise(self, topics, words)

    def _become(self, renewed: Fit) -> Fit:
        self.__dict__ = renewed.__dict__ | {"_given_names": self._given_names}  # drops all that is cached
        return self

    def __repr__(self) -> str:
        return self.summary(_TOPICS_IN_REPR)

    def __reduce__(self) -> tuple[Any, ...]:
        from .saving import fits

        return fits.reduced(self)
