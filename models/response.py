"""A response for each document, regressed on its topic shares."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax import Array

from . import covariates
from .checks import not_found
from .corpus import Corpus

FAMILIES = ("normal", "binary", "categorical", "count")
# A coefficient is the response of a document wholly in one topic, which lies well outside the usual range.
_SPREAD = 3.0


def observe_response(corpus: Corpus, shares: Array, column: str, family: str | None = None) -> None:
    """Observe a metadata column through a linear model on `shares`. A missing value is an unlabelled document.

    Without a `family`, two values are "binary", other numbers "normal" and other labels "categorical".
    """
    values = covariates.select(corpus.meta, column).iloc[: corpus.num_trained]
    known = values.notna().to_numpy()
    levels = covariates.sorted_levels(values)
    if len(levels) < 2:
        raise ValueError(f"The response {column!r} has {len(levels)} distinct value(s). It needs at least two.")
    if family is None:
        family = "binary" if len(levels) == 2 else "normal" if covariates.is_numeric(values) else "categorical"
    labels: dict[str, Any] = {}
    if family in ("binary", "categorical"):
        observed, labels["levels"] = covariates.level_codes(values, levels), levels.tolist()
        response = (_binary if family == "binary" else _categorical)(column, shares, observed[known], levels)
    elif family in FAMILIES:
        observed = covariates.numbers(values)
        covariates.require_present(pd.Series(np.where(known, observed, 0), name=column))
        response = (_normal if family == "normal" else _count)(column, shares, observed[known])
    else:
        raise not_found("response family", family, FAMILIES)
    with numpyro.plate("doc", corpus.num_docs):
        if corpus.observed:
            filled = np.pad(np.where(known, observed, observed[known][0]), (0, corpus.num_new))
            numpyro.sample(column, response.mask(np.pad(known, (0, corpus.num_new))), obs=filled, infer=labels)
        else:
            numpyro.sample(column, response, infer=labels)


def _linear(column: str, shares: Array, centre: float, spread: float) -> Array:
    """Shares sum to 1, so the coefficients carry the intercept."""
    prior = dist.Normal(centre, spread).expand(shares.shape[1:]).to_event(1)
    coefficients = numpyro.sample(f"{column}_coefficients", prior, infer={"event_dims": ["topic"]})
    return centre + shares @ (coefficients - centre)


def _normal(column: str, shares: Array, values: np.ndarray) -> dist.Distribution:
    if abs(values.mean()) > 1e5 * values.std():
        raise ValueError(
            f"The response {column!r} varies by {values.std():.3g} around {values.mean():.3g}, too little for single "
            "precision to tell its values apart. Subtract a constant from it."
        )
    noise = numpyro.sample(f"{column}_noise", dist.HalfNormal(values.std()))
    return dist.Normal(_linear(column, shares, values.mean(), _SPREAD * values.std()), noise)


def _count(column: str, shares: Array, values: np.ndarray) -> dist.Distribution:
    bad = values[(values < 0) | (values != np.round(values))]
    if bad.size:
        raise ValueError(f"The response {column!r} holds {bad[0]}, which is not a count. Use family='normal'.")
    # Real counts vary more than a Poisson allows, and the topics would be bent to explain the excess.
    dispersion = numpyro.sample(f"{column}_dispersion", dist.LogNormal(np.log(5.0), 1.5))
    return dist.NegativeBinomial2(jnp.exp(_linear(column, shares, np.log(values.mean()), _SPREAD)), dispersion)


def _binary(column: str, shares: Array, codes: np.ndarray, levels: pd.Index) -> dist.Distribution:
    if len(levels) != 2:
        raise ValueError(f"The response {column!r} has {len(levels)} values, not two. Use family='categorical'.")
    return dist.Bernoulli(logits=_linear(column, shares, np.log(codes.mean() / (1 - codes.mean())), _SPREAD))


def _categorical(column: str, shares: Array, codes: np.ndarray, levels: pd.Index) -> dist.Distribution:
    if len(levels) > max(len(codes) // 2, 100):
        raise ValueError(f"The response {column!r} has {len(levels)} classes in {len(codes)} documents. Merge some.")
    prior = dist.Normal(np.log(np.bincount(codes) / len(codes)), _SPREAD).expand([shares.shape[1], len(levels)])
    labels = {"event_dims": ["topic", f"{column}_class"], "coords": {f"{column}_class": levels.tolist()}}
    return dist.Categorical(logits=shares @ numpyro.sample(f"{column}_coefficients", prior.to_event(2), infer=labels))
