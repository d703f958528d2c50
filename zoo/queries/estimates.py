"""Means, regressions and correlations of documents' shares, with intervals that assume no shape for their scatter."""

import numpy as np
import scipy  # its slow submodules load when first used
import scipy.sparse as sp
from scipy.special import ndtri, rel_entr, stdtr, stdtrit

from .blas import one_thread

Columns = dict[str, np.ndarray]
_BORROWED = 2  # documents' worth of the whole corpus's scatter, which a group of one needs to have any
_TINY = 1e-12


def wilson(share: np.ndarray, trials: np.ndarray, critical: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval, which is skewed as shares are."""
    pad = critical**2 / trials
    centre, half = share + pad / 2, np.sqrt(pad * np.maximum(share * (1 - share), 0) + pad**2 / 4)
    return np.clip((centre - half) / (1 + pad), 0, share), np.clip((centre + half) / (1 + pad), share, 1)


def nearest_shares(means: np.ndarray) -> np.ndarray:
    """The nearest rows that sum to 1 and have nothing negative. They are never further from the truth."""
    excess = (np.cumsum(-np.sort(-means), -1) - 1) / np.arange(1, means.shape[-1] + 1)
    return np.clip(means - excess.max(-1, keepdims=True), 0, 1)


def group_means(shares: np.ndarray, members: sp.csr_matrix, prob: float) -> Columns:
    """(group, topic) arrays, from a (group, doc) matrix of ones."""
    sizes, everyone = members.getnnz(1)[:, None], shares[np.unique(members.indices)]
    means = members @ shares / sizes
    scatter, share = np.maximum(members @ shares**2 - sizes * means**2, 0), nearest_shares(means)
    dispersion = np.minimum(everyone.var(0) / _binomial(everyone.mean(0)), 1) if len(everyone) > 1 else 1
    freedom = sizes - 1 + _BORROWED
    borrowed = dispersion * _binomial(_padded(share, sizes, everyone.mean(0), _BORROWED))
    variance = np.maximum((scatter + _BORROWED * borrowed) / freedom / sizes, _TINY**2)
    # Within a standard error of 0 or 1, the scatter is noise and no longer shrinks with the share.
    margin = np.minimum(np.sqrt(variance), 0.5)
    trials = _binomial(np.clip(share, margin, 1 - margin)) / variance
    lower, upper = wilson(share, trials, stdtrit(freedom, (1 + prob) / 2))
    return {"share": share, "lower": lower, "upper": upper}


def evidence(share: np.ndarray, documents: np.ndarray, usual: float) -> np.ndarray:
    """The binomial log-likelihood ratio of a group's own share against the usual one; negative below it.

    The share is taken as if the group had one usual document more, which tells most against the smallest groups.
    """
    usual = np.clip(usual, _TINY, 1 - _TINY)
    share = _padded(share, documents, usual, 1)
    return np.sign(share - usual) * documents * (rel_entr(share, usual) + rel_entr(1 - share, 1 - usual))


@one_thread()
def redundant_columns(design: np.ndarray) -> np.ndarray:
    """Those that the columns before them determine."""
    left = np.zeros(design.shape[1])
    left[: len(design)] = np.abs(np.diag(np.linalg.qr(design, "r")))
    return np.flatnonzero(left <= 1e-5 * np.linalg.norm(design, axis=0))


@one_thread()
def regress(shares: np.ndarray, design: np.ndarray, clusters: sp.csr_matrix | None, prob: float) -> Columns:
    """Least squares as (column, topic) arrays, with HC2 standard errors, summed within any (cluster, doc) sets."""
    influence = np.linalg.inv(design.T @ design) @ design.T
    effect, free = influence @ shares, 1 - np.einsum("dc,cd->d", design, influence)
    residuals, weights = (shares - design @ effect) / np.sqrt(np.maximum(free, _TINY))[:, None], influence**2
    # A document or cluster that is fitted exactly, as the only one of its category is, shows no scatter.
    if clusters is None:
        unknown = weights[:, free < 1e-6].sum(1) > 1e-6 * weights.sum(1)
        variance = weights @ residuals**2
    else:
        totals, sizes = clusters @ influence.T, clusters.getnnz(1)
        exact = (totals * (clusters @ design)).sum(1) / sizes > 1 - 1e-6
        unknown = (1 / sizes[exact]) @ totals[exact] ** 2 > 1e-6 * weights.sum(1)
        sums = (clusters.multiply(row).tocsr() @ residuals for row in influence)
        variance, weights = np.array([(each**2).sum(0) for each in sums]), weights @ clusters.T
    # Satterthwaite's count of the units that an estimate rests on: few, for a small category.
    units = (weights.sum(1) ** 2 / (weights**2).sum(1))[:, None]
    freedom = np.maximum(units - 1, 1)
    if clusters is not None:
        variance, unknown = variance * units / freedom, unknown | (units[:, 0] < 1.5)
    error = np.where(unknown[:, None], np.nan, np.sqrt(variance))
    half = stdtrit(freedom, (1 + prob) / 2) * error
    tails = np.nan_to_num(2 * stdtr(freedom, -np.abs(effect) / np.maximum(error, 1e-7)), nan=1)
    rates, tested = np.ones_like(tails), shares.std(0) > 1e-6  # a topic that no document uses is no test
    if tested.any():
        rates[:, tested] = scipy.stats.false_discovery_control(tails[:, tested], axis=1)
    rates[unknown] = np.nan
    return {"effect": effect, "se": error, "lower": effect - half, "upper": effect + half, "q": rates}


@one_thread()
def correlations(shares: np.ndarray, prob: float) -> Columns:
    """(topic, topic) arrays. The standard errors use fourth moments, since shares are far from Gaussian."""
    scores, size = (shares - shares.mean(0)) / np.maximum(shares.std(0), 1e-9), len(shares)
    squares = scores**2
    value, even, odd = (
        left.T @ right / size for left, right in [(scores, scores), (squares, squares), (squares * scores, scores)]
    )
    np.fill_diagonal(value := np.clip(value, -1, 1), 1)
    fourth = np.diag(even)
    variance = (even - value * (odd + odd.T) + value**2 / 4 * (fourth + fourth[:, None] + 2 * even)) / size
    half = ndtri((1 + prob) / 2) * np.sqrt(np.maximum(variance, 0))
    return {"correlation": value, "lower": np.maximum(value - half, -1), "upper": np.minimum(value + half, 1)}


def _padded(share: np.ndarray, documents: np.ndarray, usual: np.ndarray | float, more: int) -> np.ndarray:
    return (documents * share + more * usual) / (documents + more)


def _binomial(share: np.ndarray) -> np.ndarray:
    return np.maximum(share * (1 - share), _TINY)
