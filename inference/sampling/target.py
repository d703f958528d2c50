"""The distribution that Gibbs chains sample, and the rule that each site gets."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from ..gradients import Values
from ..plan import Plan, Rule
from ..program import SHARES, Program
from ..sites import INPUTS, Model, Survey
from ..structure.circuit import Circuit
from ..structure.interactions import Interactions
from .draw import Arrays, Start

_START_SPREAD = 0.1  # of the prior's


class Evaluation(NamedTuple):
    concentrations: Arrays
    inputs: Arrays  # of observe_words, where they are not counted sites themselves
    values: Arrays  # of the sites whose inputs are unconstrained


class Target:
    def __init__(
        self,
        model: Model,
        survey: Survey,
        counted: Collection[str],
        held: Collection[str],
        ignored: Collection[str] = (),
    ) -> None:
        """`held` sites keep their first values, and the densities of `ignored` ones are left out."""
        self.model, self.survey, self.held = model, survey, sorted(held)
        self.program = program = Program(model, survey, counted, sampling=True)
        self.moving = moving = {*program.free} - {*held}
        reads, sites = program.reads, survey.sites
        terms = [name for name in reads.terms if name not in ignored and reads.terms[name] & {*moving, SHARES}]
        self.priors = [name for name in reads.concentrations if name not in ignored]
        read = set().union(*(reads.terms[name] for name in terms))
        direct = {side: name for side, name in survey.direct.items() if name in counted and name in moving}
        rules = {"words": Rule.GIBBS} | dict.fromkeys(held, Rule.HELD)
        for name in moving:
            if name not in counted:
                rules[name] = Rule.ENUMERATED if sites[name].discrete else Rule.WITHIN_GIBBS
            elif name in read:
                rules[name] = Rule.METROPOLIS
            else:
                rules[name] = Rule.INTEGRATED if name in direct.values() else Rule.SOURCED
        for name in terms:
            rules.setdefault(name, Rule.ACCEPTS if SHARES in reads.terms[name] else Rule.DENSITY)
        self.plan = Plan({name: rules[name] for name in [*sites, "words"] if name in rules}, None, direct, terms)
        self.plan.reads_shares, self.plan.notes = SHARES in read, flat_prior_notes(survey, held)
        self.integrated = {side: name for side, name in direct.items() if rules[name] is Rule.INTEGRATED}
        self.computed = [side for side in INPUTS if side not in direct]
        self._transformed = [name for name in program.free if not program.takes_as_is(name)]
        self._evaluate = program.compile(self._evaluation)

    @cached_property
    def constrained(self) -> Program:
        return Program(self.model, self.survey, self.program.counted, sampling=True, constrained=True)

    def evaluate(self, values: Values) -> Evaluation:
        return jax.tree.map(np.asarray, self._evaluate(values))

    def as_inputs(self, values: Arrays) -> Values:
        """The program's inputs, from the sites' own values."""
        inputs = {name: np.asarray(values[name], kind.dtype) for name, kind in self.program.free.items()}
        # A value that has been rounded to the edge of its support comes back infinite.
        return inputs | jax.tree.map(
            lambda raw: np.nan_to_num(raw, nan=0, posinf=15, neginf=-15), self._unconstrain(inputs)
        )

    def derive(self, values: Arrays) -> Arrays:
        """The deterministic sites."""
        names = tuple(self.survey.derived)
        return jax.tree.map(np.asarray, self.constrained.values_of(names)(values))

    def interactions(self, name: str) -> Interactions:
        terms = [term for term in self.plan.terms if name in self.program.reads.terms[term]]
        return Interactions(self.circuit(lambda outputs: [outputs.terms[term] for term in terms]), name)

    def circuit(self, select: Any) -> Circuit:
        return Circuit(lambda values: select(self.program(values)), self.program.input_types)

    def prior_start(self) -> Start:
        """The centre of every prior."""
        types, sites = self.program.free, self.survey.sites
        centres = self.survey.starts(self._transformed)
        values = {name: centre for name, (centre, _) in centres.items()}
        for name in types.keys() - values.keys():
            even = sites[name].choices[0] if sites[name].discrete else 1 / sites[name].shape[-1]
            values[name] = np.full(types[name].shape, even, types[name].dtype)
        found = self.evaluate(values)
        inputs = found.inputs | {side: values[name] for side, name in self.plan.direct.items()}
        return Start(values | found.values, inputs, {})

    def scales(self, start: Start) -> Arrays:
        names = self.plan.sites(Rule.WITHIN_GIBBS)
        priors = self.survey.starts([name for name in names if name not in start.scales])
        return {name: start.scales[name] if name in start.scales else _START_SPREAD * priors[name][1] for name in names}

    @cached_property
    def _unconstrain(self) -> Any:
        return self.constrained.compile(lambda run, values: run(values).unconstrained)

    def _evaluation(self, run: Any, values: Values) -> Evaluation:
        outputs = run(values)
        return Evaluation(
            {name: self.program.concentration(outputs, name) for name in self.priors},
            {side: outputs.inputs[side] for side in self.computed},
            {name: outputs.values[name] for name in self._transformed},
        )


def flat_prior_notes(survey: Survey, held: Collection[str]) -> dict[str, str]:
    params = [name for name, site in survey.sites.items() if site.kind == "param" and name not in held]
    return dict.fromkeys(params, "a parameter, given a flat prior")
