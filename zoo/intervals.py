"""Credible intervals from a sampler's draws."""

import numpy as np
import pandas as pd

from topiczoo.inference.convergence import ConvergenceWarning
from topiczoo.inference.plan import Rule
from topiczoo.inference.posterior import Posterior, Sampling
from topiczoo.inference.sampling.record import SIZES
from topiczoo.models.alerts import warn
from topiczoo.models.corpus import Corpus

from .diagnostics import LEAST_ESS, MOST_R_HAT, mixing
from .labels import labelled_sites

_MOST_DIAGNOSED = 2000  # elements of a site


def small_sites(posterior: Posterior, sampling: Sampling) -> list[str]:
    """The continuous sites that grow with neither the documents nor the words."""
    survey, held = posterior.survey, posterior.plan.sites(Rule.HELD)
    return [
        name
        for name, site in survey.sites.items()
        if name in sampling.samples.draws
        and not (site.discrete or name in held or {"doc", "word"} & set(survey.dims(name)))
        and np.prod(site.shape) <= _MOST_DIAGNOSED
    ] + [SIZES] * (SIZES in sampling.samples.draws and SIZES not in survey.sites)


def site_intervals(posterior: Posterior, sampling: Sampling, corpus: Corpus, name: str, prob: float) -> pd.DataFrame:
    """Equal-tailed intervals, with a row for each element."""
    if name in posterior.plan.sites(Rule.HELD):
        raise ValueError(
            f"{name!r} has no interval: it was held at its SVI value, since a factor lacks its normaliser and would "
            "bias it. Fit the model without that factor to get one."
        )
    samples = sampling.samples
    draws = samples.together([name])[name]
    flat = draws.reshape(*draws.shape[:2], -1)
    lower, upper = np.quantile(flat.astype(np.float32, copy=False), [(1 - prob) / 2, (1 + prob) / 2], (0, 1))
    columns = {"mean": samples.means[name].mean(0).ravel(), "sd": samples.sds[name].ravel()}
    table = pd.DataFrame({**columns, "lower": lower, "upper": upper})
    table = table.join(mixing(flat[..., : flat.shape[2] * (flat.shape[2] <= _MOST_DIAGNOSED)]))
    site = labelled_sites({name: samples.sds[name]}, posterior.survey, corpus)[name]
    table.index = site.to_series().index if site.ndim else pd.Index([name])
    table.attrs["draws"] = flat.shape[0] * flat.shape[1]
    return table


def flat_labels(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Rows named as ArviZ names them, so that several sites fit in one table."""
    if table.index.names == [None]:
        return table
    labels = (", ".join(map(str, row if isinstance(row, tuple) else [row])) for row in table.index)
    return table.set_axis([f"{name}[{label}]" for label in labels])


def warn_if_unreliable(table: pd.DataFrame, draws: int, after_svi: bool) -> None:
    doubtful = (table["r_hat"] > MOST_R_HAT) | (table[["ess_bulk", "ess_tail"]].min(axis=1) < LEAST_ESS)
    if draws < LEAST_ESS:
        problem = f"These intervals rest on only {draws} draws; a large site needs more `memory_mb` to keep more."
    elif doubtful.any():
        problem = f"{doubtful.sum()} of {len(table)} intervals have R-hat above {MOST_R_HAT} or ESS below {LEAST_ESS}, "
        problem += "and are probably too narrow."
    else:
        return
    remedy = "fit.sample(tz.MCMC(...)).intervals()" if after_svi else "fit.resume(draws), or a larger `thin`"
    warn(f"{problem} For a longer run, use {remedy}.", ConvergenceWarning)


def warn_if_apart(tables: dict[str, pd.DataFrame], estimates: dict[str, np.ndarray]) -> None:
    apart = [
        name
        for name, table in tables.items()
        if name in estimates and (np.abs(estimates[name].ravel() - table["mean"]) > 1.5 * table["sd"]).mean() > 0.05
    ]
    if apart:
        warn(
            f"SVI's estimates of {', '.join(apart)} differ from MCMC's means. Report these intervals with their own "
            "means, and with the topics of fit.sample(), not with fit.estimates.",
            ConvergenceWarning,
        )
