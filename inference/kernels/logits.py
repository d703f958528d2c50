"""Rows with a normal prior, whose softmax gives counts: their mean proportions, and exact draws.

Both go one coordinate at a time. The likelihood cannot see a shift of a whole row, so that is a move of its own.
"""

import math

import numpy as np

from .hashing import uniform
from .threads import compiled, inlined
from .variates import log_gamma, normal


@inlined
def _pull(gaps: np.ndarray, precision: np.ndarray, noise: float, pull: np.ndarray) -> np.float32:
    """Shift a row's `gaps` from its prior mean to their best level, plus noise. Stores the prior's pull on them."""
    pull[:] = 0
    for k in range(len(gaps)):
        for j in range(len(pull)):
            pull[j] += precision[k, j] * gaps[k]
    # The last row holds the sums of the others.
    stiffness = precision[-1].sum()
    shift = np.float32(noise / math.sqrt(stiffness) - pull.sum() / stiffness)
    for j in range(len(pull)):
        pull[j] += precision[-1, j] * shift
    return shift


@inlined
def _softmax(logits: np.ndarray, out: np.ndarray) -> np.float32:
    """Returns the log of the normaliser."""
    top, total = logits.max(), np.float32(0)
    for k in range(len(out)):
        out[k] = math.exp(max(logits[k] - top, np.float32(-60)))
        total += out[k]
    out /= total
    return top + np.float32(math.log(total))


@compiled
def fit_rows(
    first: int,
    end: int,
    counts: np.ndarray,
    centres: np.ndarray,
    precision: np.ndarray,
    passes: int,
    logits: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Newton steps for independent normals. `logits` are their means plus half their variances."""
    gaps, pull = np.empty(counts.shape[1], np.float32), np.empty(counts.shape[1], np.float32)
    for doc in range(first, end):
        own, share, length = logits[doc], shares[doc], counts[doc].sum()
        for _ in range(passes):
            for k in range(len(own)):
                gaps[k] = own[k] - np.float32(0.5) / (length * share[k] + precision[k, k]) - centres[doc, k]
            own += _pull(gaps, precision, 0.0, pull)
            for k in range(len(own)):
                rate = length * share[k]
                slope = np.float32(1) + np.float32(0.5) * rate / (rate + precision[k, k]) ** 2
                step = (counts[doc, k] - rate - pull[k]) / (rate + precision[k, k] * slope)
                step /= np.float32(1) + np.float32(0.5) * abs(step)  # the likelihood is far from quadratic
                own[k] += step
                for j in range(len(pull)):
                    pull[j] += precision[k, j] * (step * slope)
            _softmax(own, share)


@compiled
def draw_rows(
    first: int, end: int, whole: np.ndarray, centres: np.ndarray, precision: np.ndarray, key: int, rows: np.ndarray
) -> None:
    """One Metropolis-Hastings pass. Given a gamma variable for the normaliser, each count is Poisson."""
    size = whole.shape[1]
    pull, scratch = np.empty(size, np.float32), np.empty(size, np.float32)
    for doc in range(first, end):
        own, length, number = rows[doc], whole[doc].sum(), 2 * doc * (size + 1)
        own += _pull(own - centres[doc], precision, normal(key, number + 2 * size), pull)
        level = log_gamma(length, key + 1, doc) - _softmax(own, scratch) if length else -200.0
        for k in range(size):
            count, stiffness, old = whole[doc, k], precision[k, k], np.float64(own[k])
            centre = old - pull[k] / stiffness
            # The proposal is logistic about the mode, and does not depend on the old value.
            mode = min(centre + count / stiffness, max(centre, math.log(count + 0.1) - level))
            for _ in range(3):
                rate = math.exp(min(mode + level, 30))
                mode += (count - rate - stiffness * (mode - centre)) / (rate + stiffness)
            width, share = 0.6 / math.sqrt(rate + stiffness), (uniform(key, number + 2 * k) + 1e-7) / (1 + 2e-7)
            new, away = mode + width * math.log(share / (1 - share)), abs(old - mode) / width
            gain = count * (new - old) - math.exp(min(new + level, 30)) + math.exp(old + level)
            gain -= stiffness * ((new - centre) ** 2 - (old - centre) ** 2) / 2 + away
            if uniform(key, number + 2 * k + 1) * share * (1 - share) * (1 + math.exp(-away)) ** 2 < math.exp(
                min(gain, 30)
            ):
                own[k] = new
                for j in range(size):
                    pull[j] += precision[k, j] * np.float32(new - old)
