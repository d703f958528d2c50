"""Sweeps in which only the counts move, so that the model need not run."""

import numpy as np

from .engine import MOMENTUM
from .kernels import Kernel, Side
from .pseudo_counts import PseudoCounts


def collapsed(counts: np.ndarray, concentration: np.ndarray | float) -> PseudoCounts:
    site = PseudoCounts(counts.shape, collapsed=True, messaged=False)
    site.concentration = np.atleast_2d(np.asarray(concentration, np.float32))
    site.absorb(counts)
    return site


def sweep(kernel: Kernel, docs: PseudoCounts, words: PseudoCounts | Side, steps: int) -> None:
    """`words` are learned too, unless they are a fixed `Side`. Topics are last in both."""
    learned, mask = isinstance(words, PseudoCounts), docs.mask
    for step in range(steps):
        found = kernel.sweep(
            docs.side(False), words if isinstance(words, Side) else words.side(False), mask, by_word=learned
        )
        for site, counts in zip((docs, words), found[:2], strict=True):
            if isinstance(site, PseudoCounts):
                site.absorb(counts, MOMENTUM * (1 < step < steps - 1))
