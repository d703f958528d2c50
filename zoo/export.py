"""A fit as ArviZ reads it: a DataTree."""

from typing import Any

import numpy as np
import xarray as xr

from topiczoo.inference.plan import Rule
from topiczoo.inference.posterior import Posterior, Sampling
from topiczoo.models.corpus import Corpus

from .diagnostics import QUESTIONS
from .labels import labelled_sites

_APPROXIMATE_DRAWS, _APPROXIMATE_CELLS = 100, 100_000  # the most cells of a site that is drawn unasked
APPROXIMATE = "Approximate draws from SVI: their means are good, but their spread is too narrow for intervals."


def sampled_groups(posterior: Posterior, sampling: Sampling, corpus: Corpus, names: list[str] | None) -> dict[str, Any]:
    samples, held = sampling.samples, posterior.plan.sites(Rule.HELD)

    def group(values: dict[str, np.ndarray], *leading: str, step: int = 1) -> xr.Dataset:
        moving = {name: value for name, value in values.items() if name not in held}
        labelled = labelled_sites(moving, posterior.survey, corpus, *leading)
        return labelled.assign_coords(draw=labelled["draw"] * step) if "draw" in labelled.dims else labelled

    if names is None:
        main, step = (samples.draws, 1)
    else:
        main, step = samples.together(names), samples.stride if samples.thinned.keys() & set(names) else 1
    groups = {
        "posterior": group(main, "chain", "draw", step=step).assign_attrs(start=QUESTIONS[sampling.settings.start]),
        "sample_stats": _stats(samples.stats).isel(draw=slice(None, None, step)),
        "posterior_mean": group(samples.means, "chain"),
        "posterior_sd": group(samples.sds),
    }
    if samples.thinned and names is None:
        groups["posterior_thinned"] = group(samples.thinned, "chain", "draw", step=samples.stride)
    if samples.warmup_stats:
        groups["warmup_sample_stats"] = _stats(samples.warmup_stats)
    if held:
        values = {name: posterior.estimates[name] for name in held}
        groups["constant_data"] = labelled_sites(values, posterior.survey, corpus)
    return groups


def approximate_groups(posterior: Posterior, corpus: Corpus, names: list[str] | None) -> dict[str, Any]:
    """The draws have no chain or draw axis, so that ArviZ computes no R-hat or ESS from them."""
    small = [name for name, value in posterior.estimates.items() if value.size <= _APPROXIMATE_CELLS]
    chosen = small if names is None else [name for name in names if name in posterior.survey.sites]
    draws = labelled_sites(posterior.draw(_APPROXIMATE_DRAWS, 0, chosen), posterior.survey, corpus, "sample")
    history = xr.Dataset({history_name(posterior): ("step", posterior.history)})
    return {"approximate": draws.assign_attrs(approximate=APPROXIMATE), "svi_history": history}


def history_name(posterior: Posterior) -> str:
    return "log_likelihood" if posterior.plan.fast else "elbo"


def tree(groups: dict[str, xr.Dataset]) -> xr.DataTree:
    def legal(group: xr.Dataset) -> xr.Dataset:  # in a tree, a slash separates groups
        names = {name: str(name).replace("/", "_") for name in group.variables if "/" in str(name)}
        return group.rename(names).assign_attrs(inference_library="topiczoo")

    return xr.DataTree.from_dict({name: legal(group) for name, group in groups.items()})


def _stats(stats: dict[str, np.ndarray]) -> xr.Dataset:
    # ArviZ takes a statistic called log_likelihood for pointwise values in an old layout.
    names = {name: "log_likelihood_per_token" if name == "log_likelihood" else name for name in stats}
    dataset = xr.Dataset({names[name]: (("chain", "draw"), values) for name, values in stats.items()})
    return dataset.assign_coords({dim: np.arange(size) for dim, size in dataset.sizes.items()})
