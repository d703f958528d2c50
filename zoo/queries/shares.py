"""Documents' topic shares in a form that can be averaged.

A posterior mean is pulled towards the prior, and so is every posterior draw. Averages of either understate how groups
differ, most on short texts, and no number of documents cures that. But a document's expected word
frequencies are `shares @ topic_word`, so regressing its frequencies on the topics estimates its shares without bias,
whatever the model's prior. That estimate is noisy, and the noise shows in the scatter between documents, from which
robust standard errors take it up.

Real documents also depart from every mixture of topics, and the regression takes that misfit for shares. So where the
two estimates differ by more than sampling explains, as they do in long documents, doc_topic prevails.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .blas import one_thread

_LEAST_DISTINCT = 0.01  # of a contrast between topics: 1 if they share no word, 0 for duplicates
_TINY = 1e-12


class Shares(NamedTuple):
    unshrunk: np.ndarray  # (doc, topic). Rows sum to 1, and a value may be negative.
    reliability: np.ndarray  # the part of the variation between documents that one of this length reveals


@one_thread()
def unshrink(doc_topic: np.ndarray, topic_word: np.ndarray, counts: sp.csr_matrix, lengths: np.ndarray) -> Shares:
    present = doc_topic[lengths > 0]
    sizes = np.maximum(lengths @ doc_topic / lengths.sum(), _TINY)
    weighted = topic_word / np.maximum(sizes @ topic_word, _TINY)  # a count's variance is about its mean
    information = weighted @ topic_word.T  # in one token
    scales = np.sqrt(np.outer(sizes, sizes))
    distinct, contrasts = np.linalg.eigh(information * scales)
    kept = distinct > _LEAST_DISTINCT  # in the other directions the words say next to nothing, and doc_topic stands
    inverse = (contrasts[:, kept] / distinct[kept]) @ contrasts[:, kept].T * scales
    projected = counts.astype(np.float32) @ (inverse @ weighted).T.astype(np.float32, order="C")
    correction = projected / np.maximum(lengths, 1)[:, None] - doc_topic @ (information @ inverse)
    noise = max(np.trace(inverse) - sizes @ sizes, _TINY)  # the most squared error that one token gives, by the model
    trust = (lengths > 0) * noise / (noise + _misfit(correction, doc_topic, lengths, noise) * lengths)
    reliability = 1 - _shrinkage(present - present.mean(0), information, lengths)
    return Shares(doc_topic + trust[:, None] * correction, reliability)


def _misfit(correction: np.ndarray, doc_topic: np.ndarray, lengths: np.ndarray, noise: float) -> float:
    """The part of a correction's square that is neither sampling noise nor shrinkage, which is linear in doc_topic."""
    scaled, design = (np.sqrt(lengths)[:, None] * each for each in (correction, doc_topic))
    residuals = scaled - design @ np.linalg.lstsq(design.T @ design, design.T @ scaled)[0]
    freedom = max(np.count_nonzero(lengths) - doc_topic.shape[1], 1)
    return max((residuals**2).sum() / freedom - noise, 0) / lengths[lengths > 0].mean()


def _shrinkage(centred: np.ndarray, information: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Posterior variance over prior variance, as if shares and words were Gaussian."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    root = axes * np.sqrt(np.maximum(variances, _TINY))
    signals, directions = np.linalg.eigh(root.T @ information @ root)
    importance = ((root @ directions) ** 2).sum(0)
    return 1 / (1 + np.outer(lengths, np.maximum(signals, 0))) @ (importance / importance.sum())
