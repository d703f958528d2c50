"""NUTS on all continuous sites that are not counted, given the assignments."""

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

_MAX_TREE_DEPTH, _FIRST_STEP = 7, 0.3


class Evidence(NamedTuple):
    """What the rest of the state says about these sites."""

    tables: Values  # for each integrated site: the weights of log(concentration) and of -concentration
    logs: Values  # for each Dirichlet that is drawn: the logs of its rows
    counts: Values  # for each computed input of observe_words: the weights of its log


class Tuning(NamedTuple):
    """One chain's step size and mass matrix, which apply to `(value - origin) / scale`."""

    origin: Arrays
    scales: Arrays
    adapted: Any
    iteration: int


class ContinuousSampler:
    def __init__(self, target: Target, warmup: int, target_accept: float) -> None:
        self._target, self._warmup = target, warmup
        self.names = target.plan.sites(Rule.WITHIN_GIBBS)
        reads = target.program.reads
        self.priors = [name for name in target.priors if reads.concentrations[name].intersection(self.names)]
        self.sides = [side for side in target.computed if reads.inputs[side].intersection(self.names)]
        self._terms = [name for name in target.plan.terms if reads.terms[name].intersection(self.names)]
        begin, self._adapt = hmc_util.warmup_adapter(warmup, target_accept_prob=target_accept)
        self._begin = jax.jit(lambda flat: begin((flat, None, None, None), jax.random.key(0), _FIRST_STEP))
        self._step = target.program.compile(self._transition)

    def begin(self, values: Values, scales: Arrays) -> Tuning:
        origin = {name: values[name] for name in self.names}
        flat = np.zeros(sum(map(np.size, origin.values())), np.float32)
        return Tuning(*jax.device_put((origin, scales)), self._begin(flat), 0)

    def update(
        self, values: Values, evidence: Evidence, tuning: Tuning, rng: np.random.Generator
    ) -> tuple[Tuning, dict[str, Any]]:
        momentum = rng.standard_normal(tuning.adapted.mass_matrix_sqrt.shape, np.float32)
        moved, adapted, stats = self._step(values, evidence, tuning, momentum, rng.integers(2**32, size=2, dtype="u4"))
        values |= jax.tree.map(np.asarray, moved)
        return tuning._replace(adapted=adapted, iteration=tuning.iteration + 1), jax.tree.map(np.asarray, stats)

    def _transition(
        self, run: Any, values: Values, evidence: Evidence, tuning: Tuning, momentum: Any, bits: Any
    ) -> Any:
        (origin, unflatten), scale = ravel_pytree(tuning.origin), ravel_pytree(tuning.scales)[0]
        before, adapted = run(values), tuning.adapted

        def potential(flat: Array) -> Array:
            return -self._gain(run({**values, **unflatten(origin + scale * flat)}), before, evidence)

        energy = hmc_util.euclidean_kinetic_energy
        begin, leapfrog = hmc_util.velocity_verlet(potential, energy)
        position = (ravel_pytree({name: values[name] for name in self.names})[0] - origin) / scale
        tree = hmc_util.build_tree(
            leapfrog,
            energy,
            begin(position, adapted.mass_matrix_sqrt * momentum),
            adapted.inverse_mass_matrix,
            adapted.step_size,
            jax.random.wrap_key_data(bits),
            max_tree_depth=_MAX_TREE_DEPTH,
        )
        accepted = tree.sum_accept_probs / tree.num_proposals
        stats = {"acceptance_rate": accepted, "diverging": tree.diverging, "n_steps": tree.num_proposals}
        stats["step_size"] = adapted.step_size
        arrived = hmc_util.IntegratorState(tree.z_proposal)
        adapted = jax.lax.cond(
            tuning.iteration < self._warmup,
            lambda: self._adapt(tuning.iteration, accepted, arrived, adapted),
            lambda: adapted,
        )
        return unflatten(origin + scale * tree.z_proposal), adapted, stats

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
