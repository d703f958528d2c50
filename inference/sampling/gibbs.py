"""One Gibbs chain: the order of its updates, and the state that they share."""

from collections import defaultdict
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..kernels import Side
from ..kernels.gibbs import Table, Tokens
from ..kernels.hashing import new_key
from ..kernels.variates import draw_dirichlet
from ..plan import Rule
from ..program import SHARES
from ..sites import INPUTS
from .continuous import ContinuousSampler, Evidence, Tuning, draw_augmentation
from .dirichlets import DirichletSampler, Rows
from .discrete import ChoiceSampler
from .draw import Arrays, Draw, Start
from .shares import ShareSampler
from .target import Target

_CENTRING = 0.1  # how fast the warm-up moves the point at which a term on the shares is approximated


class Samplers:
    """What the chains of a run share. None of it changes as they go."""

    def __init__(self, target: Target, warmup: int, target_accept: float, sweeps: int) -> None:
        plan = target.plan
        self.target, self.sweeps, self.tuning = target, sweeps, (warmup, target_accept)
        self.dirichlets = [DirichletSampler(target, name) for name in plan.sites(Rule.SOURCED, Rule.METROPOLIS)]
        self.choices = [ChoiceSampler(target, name) for name in plan.sites(Rule.ENUMERATED)]
        self.shares = ShareSampler(target) if plan.reads_shares else None
        self.continuous = ContinuousSampler(target, sweeps) if plan.sites(Rule.WITHIN_GIBBS) else None
        self.gives_shares = any(SHARES in target.program.reads.values[name] for name in target.survey.derived)


class GibbsChain:
    CHANGING = ("values", "tokens", "_rng", "_rows", "_tuning", "_tallies", "_centre")

    def __init__(self, samplers: Samplers, counts: sp.csr_matrix, start: Start, rng: np.random.Generator) -> None:
        self._samplers, self._rng = samplers, rng
        self._target = target = samplers.target
        values = target.as_inputs(start.values)
        self.values = {name: value for name, value in values.items() if name not in target.integrated.values()}
        self._rows = {each.name: Rows(self.values[each.name]) for each in samplers.dirichlets}
        self._kernels = [each.kernel(counts) for each in samplers.choices]
        self._tuning = samplers.continuous and Tuning(target.scales(start), *samplers.tuning)
        self._tallies: dict[str, Any] = defaultdict(int)
        self.tokens = Tokens(counts, target.survey.num_topics)
        for side in INPUTS:
            self._give(side, start.inputs[side], False)
        self.tokens.sweep(new_key(rng))
        self._centre = np.array(start.inputs["doc_topic"], np.float32)
        self.refresh()

    def refresh(self) -> None:
        """Bring all that follows from `values` and `tokens` in line with them."""
        if self._samplers.shares:
            self.values[SHARES] = self.tokens.shares()
        self._found = self._target.evaluate(self.values)
        for side in INPUTS:
            self._reset(side)

    restored = refresh

    def advance(self, adapting: bool) -> dict[str, Any]:
        samplers, tallies = self._samplers, defaultdict[str, Any](int)
        for sweep in range(samplers.sweeps):
            log_likelihood, accepted = self._sweep(adapting, choose=not sweep)
            accepted |= self._update_dirichlets(adapting)
            for name, rows in accepted.items():
                tally = np.array([rows == 1, rows >= 0], np.int32)
                tallies[name] += tally.sum(1)
                self._tallies[name] += tally * (not adapting)
        rates = {f"{name}_acceptance": taken / made if made else 1.0 for name, (taken, made) in tallies.items()}
        stats = {"log_likelihood": log_likelihood + self._target.survey.log_versions, **rates}
        if samplers.continuous and self._tuning:
            stats |= samplers.continuous.update(self.values, self._evidence(), self._tuning, adapting, self._rng)
            self.refresh()
        return stats

    def draw(self) -> Draw:
        values = {name: value for name, value in self.values.items() if name != SHARES} | self._found.values
        inputs, means = {}, {}
        for side in INPUTS:
            if side in self._target.integrated:
                means[side] = posterior = self._posterior(side)
                inputs[side] = values[self._target.integrated[side]] = draw_dirichlet(posterior, self._rng)
                posterior /= posterior.sum(1, keepdims=True, dtype=float).astype(np.float32)
            else:
                inputs[side] = self._input(side)
        if self._samplers.gives_shares:
            values[SHARES] = self.tokens.shares()
        return Draw(values, inputs, means)

    def acceptance(self) -> Arrays:
        return {name: tally.copy() for name, tally in self._tallies.items()}

    def _sweep(self, adapting: bool, choose: bool) -> tuple[float, Arrays]:
        samplers, rng = self._samplers, self._rng
        # With the topics drawn, no document's update depends on another's assignments.
        drawn = "topic_word" in self._target.integrated and (samplers.shares or (choose and any(self._kernels)))
        topics = draw_dirichlet(self._posterior("topic_word"), rng) if drawn else None
        for sampler, kernel in zip(samplers.choices, self._kernels, strict=True) if choose else ():
            words = None
            if kernel:
                words = kernel, Side.fixed((self._input("topic_word") if topics is None else topics).T)
            sampler.update(self.values, self.tokens.docs.counts, self._logs(), words, rng)
            self.refresh()
        if topics is not None:
            self._give("topic_word", topics, False)
        accepted = {}
        if samplers.shares:
            log_likelihood, accepted["assignments"] = samplers.shares.sweep(self.tokens, self.values, self._centre, rng)
            self._centre += _CENTRING * adapting * (self.values[SHARES] - self._centre)
        else:
            log_likelihood = self.tokens.sweep(new_key(rng))
        if topics is not None:
            self._reset("topic_word")
        return log_likelihood, accepted

    def _update_dirichlets(self, adapting: bool) -> Arrays:
        accepted = {}
        for sampler in self._samplers.dirichlets:
            name, counts = sampler.name, self._counts(sampler.side)
            if sampler.mixed:
                counts = sampler.own_counts(self.values, self._input(sampler.side), counts, self._rng)
            posterior = counts + self._found.concentrations[name]
            if (rows := sampler.update(self._rows[name], self.values, posterior, adapting, self._rng)) is not None:
                accepted[name] = rows
            if sampler.mixed:
                self._found = self._target.evaluate(self.values)
            self._reset(sampler.side)
        return accepted

    def _evidence(self) -> Evidence:
        sampler, tokens, tables = self._samplers.continuous, self.tokens, {}
        assert sampler
        for side, name in self._target.integrated.items():
            if name in sampler.priors:
                sizes = tokens.lengths if side == "doc_topic" else tokens.sizes[: self._target.survey.num_topics]
                tables[name] = draw_augmentation(self._counts(side), sizes, self._found.concentrations[name], self._rng)
        logs = {name: logs for name, logs in self._logs().items() if name in sampler.priors}
        return Evidence(tables, logs, {side: self._counts(side) for side in sampler.sides})

    def _logs(self) -> Arrays:
        return {name: rows.logs for name, rows in self._rows.items()}

    def _table(self, side: str) -> Table:
        return self.tokens.docs if side == "doc_topic" else self.tokens.words

    def _counts(self, side: str) -> np.ndarray:
        """As the model has it, like all arrays here but the tables': topics are `topic_word`'s first axis."""
        return self._table(side).counts if side == "doc_topic" else self._table(side).counts.T

    def _posterior(self, side: str) -> np.ndarray:
        counts = self._counts(side)
        return np.add(counts, self._found.concentrations[self._target.integrated[side]], out=np.empty_like(counts))

    def _input(self, side: str) -> np.ndarray:
        return (
            self._found.inputs[side] if side in self._target.computed else self.values[self._target.plan.direct[side]]
        )

    def _reset(self, side: str) -> None:
        if name := self._target.integrated.get(side):
            self._give(side, self._found.concentrations[name], True)
        else:
            self._give(side, self._input(side), False)

    def _give(self, side: str, weights: np.ndarray, collapsed: bool) -> None:
        if side == "topic_word":
            weights = weights.T[:1] if weights.shape[0] == 1 and (weights == weights[0, 0]).all() else weights.T
        self._table(side).set(weights, collapsed)
