"""A corpus from the values that a model drew."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from topiczoo.inference.sites import Site, Survey
from topiczoo.models.corpus import Corpus


def as_corpus(
    template: Corpus, survey: Survey, values: dict[str, np.ndarray], counts: sp.csr_matrix | None = None
) -> Corpus:
    """`template` with the responses in `values`, and their words or else `counts`.

    `survey` is of the model with its observations hidden.
    """
    if counts is None:
        first, ones = np.r_[0, np.cumsum(template.lengths)], np.ones(len(values["words"]), template.counts.dtype)
        counts = sp.csr_matrix((ones, np.array(values["words"]), first), template.counts.shape)
        counts.sum_duplicates()
    responses = {site.name: _as_column(values[site.name], site) for site in response_sites(template, survey)}
    unlike: dict[str, Any] = dict.fromkeys(["pruned", "texts", "dropped"])
    return replace(template, counts=counts, meta=template.meta.assign(**responses), observed=True, **unlike)


def response_sites(corpus: Corpus, survey: Survey) -> list[Site]:
    columns = [site for name, site in survey.sites.items() if name in corpus.meta.columns]
    return [site for site in columns if site.kind == "latent" and site.shape == (corpus.num_docs,)]


def _as_column(values: np.ndarray, site: Site) -> np.ndarray:
    return values if site.levels is None else np.array(site.levels)[values]
