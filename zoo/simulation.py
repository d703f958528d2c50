"""Corpora drawn from a model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from topiczoo.inference.sampling.prior import Generator, draw_prior
from topiczoo.inference.settings import require_whole
from topiczoo.inference.sites import INPUTS
from topiczoo.inference.state import require_simplex
from topiczoo.models.corpus import Corpus

from .fitting import bind
from .labels import labelled_input, labelled_sites
from .replicates import as_corpus, response_sites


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
    generate = Generator(bind(model, corpus, seed, options), once=True)
    if not (found := generate.survey).num_topics:
        raise ValueError("Only a model that calls observe_words can simulate a corpus, and this one does not.")
    values = draw_prior(generate, int(seed), steps)
    for name in found.sites:
        if np.isnan(values[name]).any():
            raise ValueError(
                f"Site {name!r} came out as NaN. Check the values that it depends on, such as a concentration."
            )
    for side in INPUTS:
        require_simplex(side, values[f"<{side}>"])
    simulated, responses = as_corpus(corpus, found, values), [site.name for site in response_sites(corpus, found)]
    if not with_sites:
        return simulated
    names = [name for name, site in found.sites.items() if site.kind != "factor" and name not in responses]
    if found.versions:
        values["<topic_word>"] = found.versions.pooled(
            values["<topic_word>"], corpus.lengths[:, None] * values["<doc_topic>"]
        )
    inputs = {side: labelled_input(side, values[f"<{side}>"], corpus) for side in INPUTS if side not in names}
    return simulated, labelled_sites({name: values[name] for name in names}, found, corpus).assign(inputs)
