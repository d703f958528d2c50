"""The state of a site that is fitted by counting, and the two ways in which its updates are paced."""

import numpy as np

from .kernels import FLOOR, Side
from .kernels.tables import extrapolate
from .kernels.threads import compiled

LEAST_TILT = np.float32(1e-9)


class Damped:
    """Rows that follow a moving target, each more slowly the more it has overshot."""

    CHANGING = ("value", "_last_gap", "_rates")

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.value, self._last_gap = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        self._rates = np.full(shape[:-1], 0.5, np.float32).ravel()

    def follow(self, target: np.ndarray) -> None:
        rows = (len(self._rates), -1)
        target = np.array(target, np.float32, order="C")
        _follow(self.value.reshape(rows), target.reshape(rows), self._last_gap.reshape(rows), self._rates)


class PseudoCounts:
    """A Dirichlet posterior, or a simplex parameter, as expected counts plus a prior and other terms' messages."""

    CHANGING = ("counts", "_latest", "concentration", "message")

    def __init__(self, shape: tuple[int, ...], collapsed: bool, messaged: bool) -> None:
        self.collapsed = collapsed
        self.counts = self._latest = np.broadcast_to(np.float32(0), shape)  # takes no memory
        self.concentration = np.full((1,) * len(shape), FLOOR)
        self.message = Damped(shape) if messaged else None

    @property
    def prior(self) -> np.ndarray:
        return self.concentration + self.message.value if self.message else self.concentration

    @property
    def mask(self) -> np.ndarray | None:
        """A tilt that shuts the cells with no concentration. Expected counts would grow there from next to nothing."""
        shut = self.concentration <= FLOOR
        return np.where(shut, LEAST_TILT, np.float32(1)) if self.collapsed and shut.any() else None

    def absorb(self, counts: np.ndarray, momentum: float = 0.0) -> None:
        """Take new counts, and carry on past them by the share `momentum` of the last move."""
        previous, self.counts, self._latest = self._latest, counts, counts
        if momentum and previous.strides == counts.strides:
            self.counts = np.empty_like(counts)
            extrapolate(counts.ravel("K"), previous.ravel("K"), np.float32(momentum), self.counts.ravel("K"))

    def arrive(self, ahead: np.ndarray, latest: np.ndarray) -> None:
        """Take counts whose momentum a kernel has applied."""
        self.counts, self._latest = ahead, latest

    @property
    def latest(self) -> np.ndarray:
        return self._latest

    def settle(self) -> None:
        self.counts = self._latest

    def total(self) -> np.ndarray:
        return self.counts + self.prior

    def mean(self, dtype: type = np.float32) -> np.ndarray:
        pseudo_counts = np.add(self.counts, self.prior, dtype=dtype)
        pseudo_counts /= pseudo_counts.sum(-1, keepdims=True)
        return pseudo_counts

    def side(self, transposed: bool) -> Side:
        """This site as the kernel takes it: with topics last, so `topic_word` is `transposed`."""
        if not self.collapsed:
            return Side.fixed(self.mean().T if transposed else self.mean())
        counts, prior = (self.counts.T, self.prior.T) if transposed else (self.counts, self.prior)
        if prior.shape[1] == 1 and (prior == prior[0]).all():
            prior = prior[:1]
        prior = np.broadcast_to(prior, (len(prior), counts.shape[1]))
        return Side(np.ascontiguousarray(counts), np.require(prior, requirements=["C", "W"]))


@compiled
def _follow(value: np.ndarray, target: np.ndarray, last_gap: np.ndarray, rates: np.ndarray) -> None:
    for row in range(len(value)):
        agreement = np.float32(0)
        for k in range(value.shape[1]):
            gap = target[row, k] - value[row, k]
            agreement += gap * last_gap[row, k]
            last_gap[row, k] = gap
        rates[row] = max(rates[row] * 0.5, 0.01) if agreement < 0 else min(rates[row] * 1.1, 0.5)
        for k in range(value.shape[1]):
            value[row, k] += rates[row] * last_gap[row, k]
