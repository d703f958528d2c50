"""Updates of a Dirichlet site that cannot be integrated out, because it is mixed or a term reads it."""

import math

import numpy as np

from ..gradients import Values
from ..kernels.hashing import new_key, uniform
from ..kernels.threads import compiled
from ..kernels.variates import draw_sources, log_gamma, log_gammas, normal, normalise
from ..plan import Rule
from ..sites import INPUTS
from ..structure.mixing import Mixing
from .target import Target

_ACCEPTANCE, _ADAPTATION = 0.4, 0.15  # what the warm-up aims for, and how fast
_WALKS = 0.3  # of the proposals, in a row where few redraws are accepted


class Rows:
    """One chain's value of such a site."""

    CHANGING = ("logs", "log_reach")

    def __init__(self, probabilities: np.ndarray) -> None:
        self.logs = np.log(np.maximum(probabilities, 1e-30), dtype=np.float32, order="C")
        self.log_reach = np.zeros(self.logs[..., 0].size)  # the share of each row's coordinates that a proposal moves


class DirichletSampler:
    def __init__(self, target: Target, name: str) -> None:
        self.name = name
        self.side = next((side for side in INPUTS if name in target.program.reads.inputs[side]), "doc_topic")
        self.mixed = name not in target.plan.direct.values()
        if self.mixed:
            self._mixing = Mixing(target.circuit(lambda outputs: [outputs.inputs[self.side]]), name)
        self._interactions = target.interactions(name) if target.plan.rules[name] is Rule.METROPOLIS else None

    def own_counts(
        self, values: Values, mixture: np.ndarray, counts: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw how many of a mixture's tokens came from each element of this site."""
        matrix, own, flat = self._mixing.matrix(values), values[self.name], mixture.ravel()
        if matrix.data.min(initial=0) < 0 or (matrix @ own.ravel() > flat * 1.001 + 1e-12).any():
            raise self._mixing.refusal("finds a part of that mixture negative")
        return draw_sources(matrix, own.ravel(), flat, counts.ravel(), rng).reshape(own.shape)

    def update(
        self, rows: Rows, values: Values, posterior: np.ndarray, adapting: bool, rng: np.random.Generator
    ) -> np.ndarray | None:
        """Redraw the site, whose conditional is Dirichlet(`posterior`) but for the terms. Returns the rows accepted."""
        if self._interactions is None:
            rows.logs = log_gammas(np.ascontiguousarray(posterior), rng)
            values[self.name] = normalise(rows.logs)
            return None
        length, reach = rows.logs.shape[-1], np.exp(rows.log_reach)
        walks, logs = rng.random(len(reach)) < _WALKS * (1 - reach), rows.logs.copy()
        shapes = np.ascontiguousarray(posterior, np.float32).reshape(-1, length)
        log_ratios = _propose(logs.reshape(-1, length), shapes, reach, walks, new_key(rng), new_key(rng))
        proposed = normalise(logs)
        accepted = self._interactions.accept(values, proposed, log_ratios, rng)
        rejected = ~accepted.reshape(logs.shape[:-1])
        logs[rejected], proposed[rejected] = rows.logs[rejected], values[self.name][rejected]
        rows.logs, values[self.name] = logs, proposed
        if adapting:
            moved = rows.log_reach + _ADAPTATION * (accepted - _ACCEPTANCE) * ~walks
            rows.log_reach = np.clip(moved, -math.log(length), 0)
        return accepted


@compiled
def _propose(
    logs: np.ndarray, shapes: np.ndarray, reach: np.ndarray, walks: np.ndarray, key: int, gamma_key: int
) -> np.ndarray:
    """A Dirichlet is independent gammas over their sum. Draw that sum, then move some of the gammas.

    A redraw needs no correction. A random walk does, and reaches values that a term favours and a redraw never hits.
    """
    log_ratios, length = np.zeros(len(logs)), logs.shape[1]
    for row in range(len(logs)):
        first = row * (length + 1)
        log_total = log_gamma(shapes[row].sum(), gamma_key, first + length)
        step, sure = 2 * 0.02 ** uniform(key, 2 * (first + length)), uniform(key, 2 * (first + length) + 1) * length
        for k in range(length):
            shape, log = shapes[row, k], logs[row, k] + log_total
            if k == int(sure) or uniform(key, 2 * (first + k)) < reach[row]:
                if walks[row]:
                    move = step * math.sqrt(1 + shape) / shape * normal(key, 2 * (first + k) + 1)
                    moved = np.float32(log + move)
                    log_ratios[row] += shape * np.float64(moved - log) - math.exp(min(np.float64(moved), 60.0))
                    log_ratios[row] += math.exp(np.float64(log))
                    log = moved
                else:
                    log = log_gamma(shape, gamma_key, first + k)
            logs[row, k] = log
    return log_ratios
