"""Updates of the sites that are not fitted by counting: by gradient, on the words or on tokens set aside."""

import jax
import numpy as np
from scipy.special import digamma

from . import gradients, start
from .gradients import Evidence, Values
from .kernels import Kernel, Side
from .kernels.assignments import Assignments, count_tables
from .kernels.branches import draw_branches
from .kernels.hashing import new_key
from .kernels.sparse_gibbs import SparseChain
from .kernels.variates import draw_dirichlet
from .plan import Rule
from .program import SHARES
from .sites import INPUTS
from .state import State

_STEPS = 3  # of L-BFGS in one update: the evidence is soon stale


class GradientLearner:
    def __init__(self, state: State) -> None:
        self.state, self._objective = state, state.compile(gradients.objective)
        reads, names = state.program.reads, set(state.plan.sites(Rule.GRADIENT, Rule.POINT))
        self.spread = 1.0  # the share of their posterior spread that drawn shares are given
        self.sides = [side for side in state.computed if reads.inputs[side] & names]
        beside = {name for term in state.plan.terms if reads.terms[term] & names for name in reads.terms[term]}
        self._drawn = [name for name in state.plan.messaged if name in beside and name in reads.concentrations]

    def update(
        self, counts: dict[str, np.ndarray], assignments: Assignments | SparseChain | None, lengths: np.ndarray
    ) -> None:
        state, values = self.state, self.state.values()
        evidence = Evidence({}, {}, {side: counts[side] for side in self.sides})
        if assignments:
            for side, name in state.plan.direct.items():
                if name in state.plan.learned:
                    whole = assignments.doc_counts if side == "doc_topic" else assignments.word_counts()
                    summary = summarise(whole, state.counted[name].concentration, side == "topic_word")
                    evidence.tables[name], evidence.exposures[name] = summary
            if set(state.plan.tree) & set(state.plan.learned):
                self._add_tree(evidence, assignments.doc_counts)
            if state.logistic:
                values[state.logistic.name] = state.logistic.draw(assignments.doc_counts, new_key(state.rng))
            if state.plan.reads_shares:
                sampled = state.to_shares(assignments.doc_counts, lengths)
                values[SHARES] = self._narrowed(values, SHARES, sampled, lengths)
        for name in self._drawn:
            site = state.counted[name]
            sizes = (site.counts + site.concentration).sum(-1)
            values[name] = self._narrowed(
                values, name, draw_dirichlet(values[name] * sizes[..., None], state.rng), sizes
            )
        self.fit_to(values, evidence)

    def fit_to(self, values: Values, evidence: Evidence) -> None:
        on_device = jax.device_put((values, evidence))
        assert self.state.fitted
        self.state.fitted.update(lambda point: self._objective(point, *on_device), _STEPS - bool(self.sides))

    def _add_tree(self, evidence: Evidence, whole: np.ndarray) -> None:
        state, (top, bottom) = self.state, self.state.plan.tree
        upper, lower = (state.counted[name].concentration for name in (top, bottom))
        lower = np.broadcast_to(lower, (len(lower), upper.shape[1], whole.shape[1]))
        if state.fitted and state.fitted.updates:
            counts = draw_branches(whole, upper, lower, new_key(state.rng))
        else:
            counts = start.clustered_branches(whole, upper.shape[1], state.rng)
        evidence.tables[top], evidence.exposures[top] = summarise(counts.sum(2), upper, False)
        parts = [summarise(counts[:, branch].copy(), lower[:, branch], False) for branch in range(upper.shape[1])]
        evidence.tables[bottom], evidence.exposures[bottom] = (np.stack(each, 1) for each in zip(*parts, strict=True))

    def _narrowed(self, values: Values, name: str, sampled: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Proportions with their posterior spread. Their mean would let a response be fitted without error.

        A tilt or message moves the sampler's mean, but does not narrow it as the response does: by
        1 + v / sigma^2 in variance, for a normal one. That ratio is the change in gradient along the sample's
        deviation, and falls with the row's size in tokens.
        """

        def gradient(at: np.ndarray) -> np.ndarray:
            pulls = self.state.pulls({**values, name: at})
            return pulls.on_shares if name == SHARES else pulls.messages[name] / at

        deviation, at_mean = sampled - values[name], gradient(values[name])
        ratios = np.einsum("...k,...k->...", at_mean - gradient(values[name] + deviation / 2), 2 * deviation)
        per_token = max(np.vdot(ratios, sizes) / max(np.count_nonzero(at_mean.any(-1)), 1), 0)
        return values[name] + self.spread * deviation / np.sqrt(1 + per_token / np.maximum(sizes, 1))[..., None]


class Tuner:
    def __init__(self, state: State, aside: Kernel) -> None:
        self.state, self._aside, self._objective = state, aside, state.compile(gradients.tuning_objective)
        reads, tuned = state.program.reads, set(state.plan.sites(Rule.TUNED))
        moved = {name for name in state.counted if reads.concentrations.get(name, frozenset()) & tuned}
        self._moved = sorted(moved | set(state.plan.messaged))
        self._sides = [side for side in INPUTS if reads.inputs[side] & {*self._moved, *tuned}]

    def update(self) -> None:
        state = self.state
        aside = self._aside.sweep(Side.fixed(state.mean("doc_topic")), Side.fixed(state.mean("topic_word")))
        counts = {side: aside[INPUTS.index(side)] for side in self._sides}
        on_device = jax.device_put((state.values(), {name: state.counted[name].counts for name in self._moved}, counts))
        assert state.tuned
        state.tuned.update(lambda point: self._objective(point, *on_device), _STEPS)


def summarise(whole: np.ndarray, concentration: np.ndarray, transposed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The Dirichlet-multinomial's tables and exposures, summed where the concentration is shared."""
    tables = count_tables(whole, concentration.T).T if transposed else count_tables(whole, concentration)
    sizes = np.ones(len(whole), np.float32) @ whole if transposed else whole @ np.ones(whole.shape[1], np.float32)
    mass = concentration.sum(1, dtype=float)
    exposures = digamma(mass + sizes) - digamma(mass)
    if len(concentration) == 1:
        exposures = exposures.sum(keepdims=True)
    return tables.astype(np.float32), exposures[:, None].astype(np.float32)
