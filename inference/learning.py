"""Updates of the sites that are not fitted by counting: by gradient, on tokens set aside, or by enumeration."""

import jax
import numpy as np
from scipy.special import digamma, softmax

from . import gradients
from .gradients import Evidence, Values
from .kernels import Kernel, Side
from .kernels.assignments import Assignments, count_tables
from .plan import Rule
from .program import SHARES
from .sites import INPUTS
from .state import State

_STEPS = 3  # of L-BFGS in one update: the evidence is soon stale
_TUNING_REACH = 0.5  # the tuning objective sees only the first effect of a change


class GradientLearner:
    def __init__(self, state: State) -> None:
        self.state, self._objective = state, state.compile(gradients.objective)
        reads, names = state.program.reads, set(state.plan.sites(Rule.GRADIENT, Rule.POINT))
        self.spread = 1.0  # the share of their posterior spread that drawn shares are given
        self.sides = [side for side in state.computed if reads.inputs[side] & names]

    def update(self, counts: dict[str, np.ndarray], assignments: Assignments | None, lengths: np.ndarray) -> None:
        state, values = self.state, self.state.values()
        evidence = Evidence({}, {}, {side: counts[side] for side in self.sides})
        if assignments:
            for side, name in state.plan.direct.items():
                if name in state.plan.learned:
                    whole = assignments.doc_counts if side == "doc_topic" else assignments.word_counts()
                    summary = _summarise(whole, state.counted[name].concentration, side == "topic_word")
                    evidence.tables[name], evidence.exposures[name] = summary
            if state.plan.reads_shares:
                values[SHARES] = self._drawn_shares(values, state.to_shares(assignments.doc_counts, lengths), lengths)
        on_device = jax.device_put((values, evidence))
        assert state.fitted
        state.fitted.update(lambda point: self._objective(point, *on_device), _STEPS)

    def _drawn_shares(self, values: Values, sampled: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Shares with their posterior spread. Expected shares would let a response be fitted without error.

        The tilt moves the sampler's mean but does not narrow it as the response does: by 1 + v / sigma^2 in
        variance, for a normal one. That ratio is the change in gradient along the sample's deviation.
        """
        deviation = sampled - values[SHARES]
        at_mean, at_sample = (self.state.pulls({**values, SHARES: at}).on_shares for at in (values[SHARES], sampled))
        ratios = np.einsum("dk,dk->d", at_mean - at_sample, deviation)
        per_token = max((ratios @ lengths) / max(np.count_nonzero(at_mean.any(1)), 1), 0)
        return values[SHARES] + self.spread * deviation / np.sqrt(1 + per_token / np.maximum(lengths, 1))[:, None]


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
        state.tuned.update(lambda point: self._objective(point, *on_device), _STEPS, _TUNING_REACH)


class Enumerator:
    """Draws a discrete site for each document, by that document's likelihood at every value of it."""

    def __init__(self, state: State, name: str) -> None:
        self.state, self.name, self._scores = state, name, state.compile(gradients.choice_scores, name)
        self.values = np.array(state.program.sites[name].choices)
        self.moves_words = name in state.program.reads.inputs["doc_topic"]
        self._moves_prior = any(name in parents for parents in state.program.reads.concentrations.values())
        self.probabilities = np.zeros((state.program.num_docs, len(self.values)))

    def update(self, kernel: Kernel, assignments: Assignments | None) -> None:
        state = self.state
        scores = np.empty_like(self.probabilities)
        for column in range(len(self.values)):
            doc_topic, scores[:, column] = self._at(column, assignments)
            if self.moves_words:
                scores[:, column] += kernel.sweep(Side.fixed(doc_topic), state.side("topic_word")).log_likelihood
        self.probabilities = softmax(scores, 1)
        state.choices[self.name] = self.values[(scores + state.rng.gumbel(size=scores.shape)).argmax(1)]

    def mean_doc_topic(self) -> np.ndarray:
        parts = (weight[:, None] * self._at(column, None)[0] for column, weight in enumerate(self.probabilities.T))
        return sum(parts, np.zeros(()))

    def _at(self, column: int, assignments: Assignments | None) -> tuple[np.ndarray, np.ndarray]:
        chosen = np.full(len(self.probabilities), self.values[column])
        whole = assignments.doc_counts if assignments and self._moves_prior else None
        doc_topic, score = self._scores({**self.state.values(), self.name: chosen}, whole)
        return np.asarray(doc_topic), np.asarray(score)


def _summarise(whole: np.ndarray, concentration: np.ndarray, transposed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The Dirichlet-multinomial's tables and exposures, summed where the concentration is shared."""
    tables = count_tables(whole, concentration.T).T if transposed else count_tables(whole, concentration)
    sizes = np.ones(len(whole), np.float32) @ whole if transposed else whole @ np.ones(whole.shape[1], np.float32)
    mass = concentration.sum(1, dtype=float)
    exposures = digamma(mass + sizes) - digamma(mass)
    if len(concentration) == 1:
        exposures = exposures.sum(keepdims=True)
    return tables.astype(np.float32), exposures[:, None].astype(np.float32)
