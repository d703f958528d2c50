"""Corpora drawn from a model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import xarray as xr

from topiczoo.inference.sampling.prior import draw_prior
from topiczoo.inference.settings import require_whole
from topiczoo.inference.sites import INPUTS, Site, survey
from topiczoo.models.corpus import Corpus

from .fitting import bind
from .labels import labelled_input, labelled_sites


def simulate(
    model: Callable[..., Any],
    corpus: Corpus,
    *,
    seed: int = 0,
    steps: int = 1000,
    with_sites: bool = False,
    **options: Any,
) -> Corpus | tuple[Corpus, xr.Dataset]:
    """A draw from the model's prior: `corpus` with new words and responses. Lengths, covariates and links stay.

    Sites under a factor take `steps` of MCMC. `with_sites` also returns the values that gave the corpus.
    """
    require_whole("steps", steps, 1)
    bound = bind(model, corpus, seed, options)
    hidden = replace(bound, corpus=bound.corpus.without_observations().snapshot())
    found = survey(hidden)
    if not found.num_topics:
        raise ValueError("Only a model that calls observe_words can simulate a corpus, and this one does not.")
    values = draw_prior(hidden, found, int(seed), steps)
    docs = np.repeat(np.arange(corpus.num_docs), corpus.lengths)
    counts = sp.csr_matrix((np.ones(len(docs), corpus.counts.dtype), (docs, values["words"])), corpus.counts.shape)
    responses = {
        name: _as_column(values[name], site)
        for name, site in found.sites.items()
        if name in corpus.meta.columns and site.kind == "latent" and site.shape == (corpus.num_docs,)
    }
    simulated = replace(corpus, counts=counts, meta=corpus.meta.assign(**responses), pruned=None, observed=True)
    if not with_sites:
        return simulated
    names = [name for name, site in found.sites.items() if site.kind != "factor" and name not in responses]
    inputs = {side: labelled_input(side, values[f"<{side}>"], corpus) for side in INPUTS if side not in names}
    return simulated, labelled_sites({name: values[name] for name in names}, found, corpus).assign(inputs)


def _as_column(values: np.ndarray, site: Site) -> np.ndarray:
    return values if site.levels is None else np.array(site.levels)[values]
