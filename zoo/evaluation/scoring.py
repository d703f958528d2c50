"""Held-out likelihood."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from topiczoo.inference.fold_in import FoldIn
from topiczoo.inference.probabilities import ByProbabilities

from .splits import Fold

ESTIMATORS = {"completion": "document completion", "marginal": "a left-to-right particle filter"}


@dataclass(frozen=True, repr=False)
class Score:
    """By completion, some of each document's tokens give its topics, and the others are scored."""

    log_likelihood: pd.Series  # of each document's scored tokens, in nats
    tokens: pd.Series  # scored in each document
    unknown_tokens: int  # not in the training vocabulary, and left out
    estimator: str = ESTIMATORS["completion"]

    @property
    def elpd(self) -> float:
        """The log predictive density of all scored tokens."""
        return float(self.log_likelihood.sum())

    @property
    def perplexity(self) -> float:
        return float(np.exp(-self.elpd / self.tokens.sum()))

    def to_arviz(self) -> Any:
        """The documents' log-likelihoods as a cross-validation result, for `arviz_stats.compare`."""
        from arviz_stats.utils import ELPDDataLOOKFold  # slow to import

        pointwise = xr.DataArray(self.log_likelihood.rename_axis("doc"))
        error = standard_error(pointwise.to_numpy())
        fields: dict[str, Any] = {"elpd": self.elpd, "se": error, "elpd_i": pointwise, "p": np.nan}
        fields |= {"n_samples": 1, "n_data_points": pointwise.size, "scale": "log", "warning": False, "good_k": None}
        return ELPDDataLOOKFold(**fields, n_folds=1)

    def __repr__(self) -> str:
        return (
            f"Score(perplexity {self.perplexity:,.1f} by {self.estimator}, on {self.tokens.sum():,} tokens of "
            f"{len(self.tokens):,} documents; {self.unknown_tokens:,} unknown tokens left out)"
        )


def score_fold(fold_in: FoldIn | ByProbabilities, fold: Fold, estimator: str, seed: int) -> Score:
    test = fold.test
    if estimator == "marginal" and test is None:
        raise ValueError("The estimator 'marginal' scores whole documents, and this split holds out only tokens.")
    scored = test.counts if test and estimator == "marginal" else fold.scored
    if test and estimator == "marginal":
        values = fold_in.marginal_log_likelihoods(test, seed)
    else:
        values = fold_in.completion(replace(test, counts=fold.seen) if test else None, scored)
    ids = (test or fold.train).ids.rename("doc")
    tokens = pd.Series(np.asarray(scored.sum(1)).ravel(), ids)
    return Score(pd.Series(values, ids), tokens, fold.unknown_tokens, ESTIMATORS[estimator])


def standard_error(by_document: np.ndarray) -> float:
    """Of the sum."""
    return float(np.sqrt(len(by_document) * by_document.var(ddof=1))) if len(by_document) > 1 else np.nan
