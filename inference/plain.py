"""Sweeps in which only the counts move, so that the model need not run."""

import numpy as np

from .kernels import Counts, Kernel, Side
from .pseudo_counts import PseudoCounts

MOMENTUM = 0.8
ALPHA, ETA = 0.1, 0.05  # where the model's own priors do not apply


def momenta(steps: int, done: int = 0, last: bool = False) -> list[float]:
    """Counts jump when the data changes, and momentum must not carry that on. The `last` steps end at rest."""
    return [MOMENTUM * (done + step >= 2 and step < steps - last) for step in range(steps)]


def collapsed(counts: np.ndarray, concentration: np.ndarray | float) -> PseudoCounts:
    site = PseudoCounts(counts.shape, collapsed=True, messaged=False)
    site.concentration = np.atleast_2d(np.asarray(concentration, np.float32))
    site.absorb(counts)
    return site


def learn_topics(kernel: Kernel, start: Counts, steps: int) -> tuple[Side, Side]:
    docs, words = collapsed(start.docs, ALPHA).side(False), collapsed(start.words, ETA).side(False)
    found = kernel.run(docs, words, start, momenta(steps, last=True)).latest
    return docs._replace(counts=found.docs), words._replace(counts=found.words)


def fold_in(kernel: Kernel, docs: PseudoCounts, words: Side, steps: int) -> None:
    """Move the documents' counts under fixed topics."""
    mask = docs.mask
    for momentum in momenta(steps, last=True):
        docs.absorb(kernel.sweep(docs.side(False), words, mask, by_word=False).doc_counts, momentum)
