"""Independent normals over continuous sites, in unconstrained space, fitted to an objective that keeps moving.

This is the family of NumPyro's AutoNormal. It is fitted by second-order steps, because the engine has a
few dozen updates to spend and Adam needs thousands, and a step size to suit each site's units.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from .lbfgs import ascend

Objective = Callable[[dict[str, np.ndarray]], tuple[Any, dict[str, Any]]]  # log density and its gradient

_FIRST_PROBES, _FIRST_STEPS, _SHRINKS = 8, 20, 12
_MOMENTUM = 0.6


class MeanField:
    CHANGING = ("loc", "scale", "updates", "last_move")

    def __init__(
        self,
        starts: dict[str, tuple[np.ndarray, np.ndarray]],
        points: Collection[str],
        rng: np.random.Generator,
        reach: float,
    ) -> None:
        """`starts` holds each site's prior centre and spread. `points` are maximised, with no spread of their own.

        One update moves a site by at most `reach` prior spreads.
        """
        self._shapes, self._rng, self.updates = {name: start[0].shape for name, start in starts.items()}, rng, 0
        self.loc, self.unit = (self._flat({name: start[i] for name, start in starts.items()}) for i in (0, 1))
        self._random = self._flat({name: np.full(shape, name not in points) for name, shape in self._shapes.items()})
        self._widest = self.unit * np.where(self._random, 3, 0.3 if reach < np.inf else 1e6).astype(np.float32)
        self._reach = reach * self.unit
        self.scale, self.last_move = 0.1 * self.unit, 0 * self.unit
        # Means are fitted to the average over one fixed pair of opposite draws, which is exact for a quadratic
        # and lets the fit settle.
        self._offset = self._signs() * self._random

    def means(self) -> dict[str, np.ndarray]:
        return self._named(self.loc)

    def scales(self) -> dict[str, np.ndarray]:
        return self._named(self.scale * self._random)

    def widths(self) -> dict[str, np.ndarray]:
        """How far each site can move at little cost, be it a point or not."""
        return self._named(self.scale)

    def update(self, objective: Objective, steps: int) -> None:
        def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = objective(self._named(point))
            flat = self._flat(gradient) * self.scale
            return (float(value), flat) if np.isfinite(value) and np.isfinite(flat).all() else (-np.inf, 0 * self.loc)

        def averaged(shift: np.ndarray) -> tuple[float, np.ndarray]:
            signs = (1, -1) if self._random.any() else (0,)
            values, gradients = zip(
                *(evaluate(self.loc + self.scale * (shift + sign * self._offset)) for sign in signs), strict=True
            )
            return sum(values) / len(signs), np.mean(gradients, 0)

        with np.errstate(over="ignore", invalid="ignore"):
            if not self.updates:
                self._leave_saddles(evaluate(self.loc)[1])
            for _ in range(self._probes_due()):
                self._probe(evaluate)
            value, gradient = averaged(np.zeros_like(self.loc))
            if not np.isfinite(value):
                raise FloatingPointError(
                    f"The log density of {', '.join(self._shapes)}, or its gradient, is not finite. Look for a log, "
                    "root or division at zero, and for overflow"
                )
            shift = ascend(averaged, value, gradient, steps if self.updates else _FIRST_STEPS)
        # Each objective is a lower bound, so steps that keep their direction are all too short.
        last = self.last_move / self.scale
        if self.updates > 2 and shift @ last > 0.3 * np.linalg.norm(shift) * np.linalg.norm(last):
            shift += _MOMENTUM * last
        self.last_move = np.clip(self.scale * shift, -self._reach, self._reach)
        self.loc = self.loc + self.last_move
        self.updates += 1

    def _leave_saddles(self, gradient: np.ndarray) -> None:
        """Two matrices that are multiplied, and start at zero, would hold each other there."""
        stuck = {
            name: np.full(part.shape, part.ndim > 1 and not part.any()) for name, part in self._named(gradient).items()
        }
        if (flat := self._flat(stuck)).any():
            self.loc = self.loc + flat * self.unit * self._rng.standard_normal(len(flat), np.float32) / 2

    def _probes_due(self) -> int:
        return int(self.updates < 12 or self.updates % 3 == 0) if self.updates else _FIRST_PROBES

    def _probe(self, evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]]) -> None:
        """At the optimum, scale squared times expected curvature is 1: measure it along random signs."""
        signs = self._signs()
        for _ in range(_SHRINKS):
            up, down = (evaluate(self.loc + sign * self.scale * signs) for sign in (1, -1))
            if np.isfinite(up[0] + down[0]):
                break
            self.scale = self.scale / 10
        curvature = (down[1] - up[1]) * signs / 2
        rate = max(0.6 * 0.9**self.updates, 0.15)
        precision = np.clip(1 + rate * (curvature - 1), 0.4, 25)
        # A parameter has no prior to suggest its units, and may be flat at this scale.
        precision[(np.abs(curvature) < 1e-3) & (self._random == 0)] = 0.01
        self.scale = np.minimum(self.scale / np.sqrt(precision), self._widest)

    def _signs(self) -> np.ndarray:
        return self._rng.integers(2, size=len(self.loc), dtype=np.int8).astype(np.float32) * 2 - 1

    def _flat(self, named: dict[str, Any]) -> np.ndarray:
        return np.concatenate([np.asarray(named[name], np.float32).ravel() for name in self._shapes])

    def _named(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        parts = np.split(flat, np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes.values()])[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=True)}
