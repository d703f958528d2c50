"""A normal site with a row for each document, whose softmax is `doc_topic`.

Independent normals give its mean well and its spread badly, and a covariance learned from them shrinks by half. So
the kernel gets the mean, and the sites above it get a draw, made from whole counts.
"""

from collections.abc import Callable

import numpy as np

from .kernels.logits import draw_rows, fit_rows
from .kernels.threads import run_rows
from .pseudo_counts import PseudoCounts

_SETTLING = 30  # passes, where no more follow


class LogisticRows:
    CHANGING = ("counted", "shares", "drawn", "_logits", "_centres", "_precision")

    def __init__(self, name: str, shape: tuple[int, ...]) -> None:
        self.name, self.counted = name, PseudoCounts(shape, collapsed=True, messaged=False)
        self._logits, self.shares = np.zeros(shape, np.float32), np.full(shape, 1 / shape[1], np.float32)
        self.drawn: np.ndarray | None = None
        self.set_prior(np.zeros(shape), np.eye(shape[1]))

    def set_prior(self, centres: np.ndarray, precision: np.ndarray) -> None:
        self._centres = np.array(np.broadcast_to(centres, self.shares.shape), np.float32, order="C")
        self._precision = np.vstack([precision, precision.sum(0)], dtype=np.float32)
        # One token moves the proportions as far as it would move those of a Dirichlet with this prior.
        self.counted.concentration = self._precision.diagonal()[None].copy()

    def absorb(self, counts: np.ndarray, momentum: float) -> None:
        self.counted.absorb(counts, momentum)
        self._fit(1 if momentum else _SETTLING // 6)

    def settle(self) -> None:
        self.counted.settle()
        self._fit(_SETTLING)

    def variances(self) -> np.ndarray:
        return 1 / (self.counted.counts.sum(1, keepdims=True) * self.shares + self.counted.concentration)

    def means(self) -> np.ndarray:
        return self._logits - self.variances() / 2

    def draw(self, whole: np.ndarray, key: int) -> np.ndarray:
        """Move a Markov chain on, given these whole counts."""
        rows = self.drawn = self.means() if self.drawn is None else self.drawn
        self._in_parts(lambda *span: draw_rows(*span, whole, self._centres, self._precision, key, rows))
        return rows

    def _fit(self, passes: int) -> None:
        inputs = np.ascontiguousarray(self.counted.counts), self._centres, self._precision, passes
        self._in_parts(lambda *span: fit_rows(*span, *inputs, self._logits, self.shares))

    def _in_parts(self, work: Callable[..., None]) -> None:
        run_rows(work, len(self.shares), self.shares.size * 4)
