"""When to stop."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from .mean_field import MeanField

_WINDOW = 10  # steps
_STILL_WINDOW = 24  # long enough for three updates of the sites fitted by gradient


class ConvergenceWarning(UserWarning):
    """SVI reached its step limit while it was still improving, or a sampler's chains cannot be trusted yet."""


class Monitor:
    """Converged means that the log-likelihood has levelled off and the sites fitted by gradient are still."""

    CHANGING = ("_history", "_earlier")

    def __init__(self, families: list[MeanField]) -> None:
        self._families = families
        self.reset()

    def reset(self) -> None:
        self._history: list[float] = []
        self._earlier: deque[list[np.ndarray]] = deque(maxlen=_STILL_WINDOW + 1)

    @property
    def steps(self) -> int:
        return len(self._history)

    def converged(self, log_likelihood: float, tolerance: float) -> bool:
        self._history.append(log_likelihood)
        self._earlier.append([family.loc for family in self._families])
        return self._level(tolerance) and self._still()

    def _level(self, tolerance: float) -> bool:
        if len(self._history) < 2 * _WINDOW:
            return False
        windows = min(len(self._history) // _WINDOW, 4)
        gains = np.diff(np.reshape(self._history[-windows * _WINDOW :], (-1, _WINDOW)).mean(1)) / _WINDOW
        # Sampled updates keep a small corpus jittering above any tolerance: up, down and up is no trend.
        jitters = len(gains) == 3 and gains[0] * gains[1] < 0 and gains[1] * gains[2] < 0
        return abs(gains[-1]) < tolerance or jitters

    def _still(self) -> bool:
        pairs = zip(self._families, self._earlier[0], strict=True)
        return all(_is_small(family, family.loc - before) for family, before in pairs)


def at_rest(family: MeanField | None) -> bool:
    """Whether three updates like the last would still count as none."""
    return family is None or (family.updates > 2 and _is_small(family, 3 * family.last_move))


def has_settled(family: MeanField, places: Sequence[np.ndarray], horizon: int) -> bool:
    """Whether `horizon` more moves would count as none, at the average pace between these places."""
    return _is_small(family, (places[-1] - places[0]) * horizon / (len(places) - 1))


def _is_small(family: MeanField, move: np.ndarray) -> bool:
    return bool(np.mean((move / np.maximum(2 * family.scale, 0.04 * family.unit)) ** 2) <= 1)
