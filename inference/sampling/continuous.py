"""NUTS on all continuous sites that are not counted, given the assignments."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.scipy.special import gammaln
from numpyro.infer import hmc_util

from ..gradients import Values
from ..kernels import FLOOR
from ..kernels.variates import draw_tables, log_gammas
from ..plan import Rule
from .draw import Arrays
from .target import Target

_TREE_DEPTHS, _FIRST_STEP = (4, 8), 0.3
_FINE_SHARE, _FINE_HALVINGS, _FINE_DEPTH = 0.3, (1, 5), 5  # iterations that add a move by smaller steps
_CELLS_PER_TOKEN = 10  # a gradient works through this many in the time of one Gibbs draw
_SCALING, _LEAST_RATE = 0.7, 0.03  # the share of the warm-up in which scales adapt, and how fast they forget


class Evidence(NamedTuple):
    """What the rest of the state says about these sites."""

    tables: Values  # for each integrated site: the weights of log(concentration) and of -concentration
    logs: Values  # for each Dirichlet that is drawn: the logs of its rows
    counts: Values  # for each computed input of observe_words: the weights of its log


class Tuning:
    """One chain's step size, and the spread of each coordinate given all else.

    NUTS usually takes that from the variance of its draws. Here those move with the assignments, and vary far more
    than one trajectory can. The mean squared gradient is the conditional's own curvature.
    """

    CHANGING = ("scale", "step_size", "_updates")

    def __init__(self, scales: Arrays, warmup: int, target_accept: float) -> None:
        self.scale = np.concatenate([np.ravel(scales[name]) for name in sorted(scales)], dtype=np.float32)
        self.step_size, self._warmup, self._target_accept, self._updates = _FIRST_STEP, warmup, target_accept, 0

    def adapt(self, acceptance: float, gradient: np.ndarray) -> None:
        """`gradient` is per unit of `scale`."""
        self._updates += 1
        self.step_size *= math.exp((acceptance - self._target_accept) * 3 / (self._updates + 3) ** 0.6)
        if self._updates < _SCALING * self._warmup:
            rate = max(1 / (self._updates + 2), _LEAST_RATE)
            self.scale = self.scale / np.sqrt(1 + rate * (np.minimum(np.nan_to_num(np.abs(gradient)), 7) ** 2 - 1))


class ContinuousSampler:
    def __init__(self, target: Target, sweeps: int) -> None:
        self._target, self.names, reads = target, target.plan.sites(Rule.WITHIN_GIBBS), target.program.reads
        self.priors = [name for name in target.priors if reads.concentrations[name].intersection(self.names)]
        self.sides = [side for side in target.computed if reads.inputs[side].intersection(self.names)]
        self._terms = [name for name in target.plan.terms if reads.terms[name].intersection(self.names)]
        # A long trajectory is wasted if it starves the assignments, on which its own target depends.
        shapes = target.program.shapes
        arrays = [shapes.terms[name] for name in self._terms] + [shapes.inputs[side] for side in self.sides]
        cells = sum(array.size for array in [*arrays, *(shapes.concentrations[name] for name in self.priors)])
        affordable = _CELLS_PER_TOKEN * max(sweeps * target.model.corpus.lengths.sum(), 100_000) / max(cells, 1)
        self._depth = int(np.clip(round(math.log2(affordable)), *_TREE_DEPTHS))
        self._step = target.program.compile(self._transition)

    def update(
        self, values: Values, evidence: Evidence, tuning: Tuning, adapting: bool, rng: np.random.Generator
    ) -> dict[str, Any]:
        def move(step_size: float, depth: int) -> tuple[np.ndarray, dict[str, Any]]:
            noise = rng.standard_normal(len(tuning.scale), np.float32), rng.integers(2**32, size=2, dtype=np.uint32)
            results = self._step(values, evidence, tuning.scale, np.float32(step_size), np.int32(depth), *noise)
            moved, gradient, stats = jax.tree.map(np.asarray, results)
            values.update(moved)
            return gradient, stats | {"step_size": step_size}

        gradient, stats = move(tuning.step_size, self._depth)
        if adapting:
            tuning.adapt(float(stats["acceptance_rate"]), gradient)
        elif rng.random() < _FINE_SHARE:
            # The tuned step never enters the neck of a funnel, where a learned scale is near zero.
            _, fine = move(tuning.step_size / 2 ** rng.uniform(*_FINE_HALVINGS), min(self._depth, _FINE_DEPTH))
            stats["diverging"] = stats["diverging"] | fine["diverging"]
        return stats

    def _transition(
        self,
        run: Any,
        values: Values,
        evidence: Evidence,
        scale: Array,
        step_size: Array,
        depth: Array,
        momentum: Array,
        bits: Array,
    ) -> Any:
        before, (origin, unflatten) = run(values), ravel_pytree({name: values[name] for name in self.names})

        def potential(shift: Array) -> Array:
            return -self._gain(run({**values, **unflatten(origin + scale * shift)}), before, evidence)

        energy = hmc_util.euclidean_kinetic_energy
        begin, leapfrog = hmc_util.velocity_verlet(potential, energy)
        state, mass, key = (
            begin(jnp.zeros_like(origin), momentum),
            jnp.ones_like(origin),
            jax.random.wrap_key_data(bits),
        )
        tree = hmc_util.build_tree(leapfrog, energy, state, mass, step_size, key, max_tree_depth=(depth, self._depth))
        acceptance = tree.sum_accept_probs / tree.num_proposals
        stats = {"acceptance_rate": acceptance, "diverging": tree.diverging, "n_steps": tree.num_proposals}
        return unflatten(origin + scale * tree.z_proposal), tree.z_proposal_grad, stats

    def _gain(self, now: Any, before: Any, evidence: Evidence) -> Array:
        """The rise in log density. Differences are taken before sums, which single precision could not resolve."""
        program = self._target.program
        gain = sum(((now.terms[name] - before.terms[name]).sum() for name in self._terms), jnp.zeros(()))
        for name in self.priors:
            new, old = (jnp.maximum(program.concentration(outputs, name), FLOOR) for outputs in (now, before))
            if name in evidence.tables:
                tables, exposures = evidence.tables[name]
                gain += jnp.sum(tables * _log_ratio(new, old) - exposures * (new - old))
            else:
                sharing = evidence.logs[name].size // new.size
                gain += jnp.sum((new - old) * evidence.logs[name]) - sharing * jnp.sum(gammaln(new) - gammaln(old))
                gain += sharing * jnp.sum(gammaln(new.sum(-1)) - gammaln(old.sum(-1)))
        for side, counts in evidence.counts.items():
            gain += jnp.sum(counts * _log_ratio(now.inputs[side] + FLOOR, before.inputs[side] + FLOOR))
        return gain


def _log_ratio(new: Array, old: Array) -> Array:
    """A value that many tokens share needs the digits of log1p, and a large table the speed of log."""
    if new.size > 100_000:
        return jnp.log(new / old)
    near = jnp.abs(new - old) < old / 2
    return jnp.where(near, jnp.log1p(jnp.where(near, (new - old) / old, 0)), jnp.log(new / old))


def draw_augmentation(
    counts: np.ndarray, sizes: np.ndarray, concentration: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Auxiliary draws that turn a Dirichlet-multinomial into `tables * log(a) - exposures * a` in its concentration.

    These are the table counts and beta variables of Teh and others (2006). `sizes` are the sums of the counts' rows.
    """
    concentration = np.maximum(concentration, FLOOR)
    if counts.strides[0] < counts.strides[1]:
        tables = draw_tables(counts.T, concentration.T, rng).T
    else:
        tables = draw_tables(counts, concentration, rng)
    prior, tokens = log_gammas(np.broadcast_to(concentration.sum(1), sizes.shape), rng), log_gammas(sizes, rng)
    exposures = np.logaddexp(0, tokens - prior)
    if len(concentration) == 1:
        exposures = exposures.sum(keepdims=True, dtype=float)
    return tables, exposures[:, None].astype(np.float32)
