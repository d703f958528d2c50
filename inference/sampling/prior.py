"""A draw from a model's prior: site by site, and by MCMC where a factor ties sites together."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import numpyro
import scipy.sparse as sp
from numpyro import handlers

from ..messages import words_in
from ..program import SHARES, Program
from ..sites import INPUTS, Model, Survey
from ..surveying import survey
from .draw import Arrays, Start
from .gibbs import GibbsChain, Samplers
from .target import Target

_TARGET_ACCEPT = 0.8


class Generator:
    """Runs a model forwards, with its observations hidden. Factors are ignored."""

    def __init__(self, model: Model) -> None:
        self.model = replace(model, corpus=model.corpus.without_observations().snapshot())
        self.survey = survey(self.model)
        self._run = jax.jit(self._values, static_argnums=2)

    def __call__(self, given: Arrays, rng: np.random.Generator, names: Iterable[str] = ()) -> Arrays:
        """Every site that is not `given`, and the inputs of observe_words in angle brackets; or only `names`."""
        return jax.tree.map(np.asarray, self._run(jax.random.key(rng.integers(2**31)), given, tuple(names)))

    def _values(self, key: Any, given: Arrays, names: tuple[str, ...]) -> dict[str, Any]:
        with numpyro.validation_enabled(False):
            trace = handlers.trace(handlers.seed(handlers.substitute(self.model, given), key)).get_trace()
        values = {name: each["value"] for name, each in trace.items() if each["type"] != "plate"}
        for message in trace.values():
            if words := words_in(message.get("fn")):
                values |= {f"<{side}>": getattr(words, side) for side in INPUTS}
        return {name: values[name] for name in names or values}


def draw_prior(generate: Generator, seed: int, steps: int) -> Arrays:
    """A factor reshapes the distribution of the sites that it reads, given their parents. The parents keep their own
    priors, which its missing normaliser would otherwise drag away.
    """
    model, survey = generate.model, generate.survey
    rng = np.random.default_rng(seed)
    values = generate({}, rng)
    for field, factors, counted in _fields(model, survey):
        others = {name for name, site in survey.sites.items() if site.unknown} - field
        target = Target(model, survey, counted, others, survey.sites.keys() - field - factors)
        start = Start(values, {side: values[f"<{side}>"] for side in INPUTS}, {})
        no_words = survey.cells(sp.csr_matrix(model.corpus.counts.shape, dtype=np.int32))
        chain = GibbsChain(Samplers(target, steps // 2, _TARGET_ACCEPT, 1), no_words, start, rng)
        for step in range(steps):
            chain.advance(step < steps // 2)
        drawn, kept = chain.draw().values, others - _descendants(target.program, field)
        values = generate({name: values[name] for name in kept} | {name: drawn[name] for name in field}, rng)
    return values


def _fields(model: Model, survey: Survey) -> list[tuple[set[str], set[str], set[str]]]:
    """Sets of sites with the factors on them, parents first, and the Dirichlets among those sites."""
    sites = survey.sites
    factors = [name for name, site in sites.items() if site.kind == "factor"]
    if not factors:
        return []
    if survey.obstacle:
        raise ValueError(f"The factor {factors[0]!r} cannot be simulated, because {survey.obstacle}.")
    program, groups = Program(model, survey, ()), list[tuple[set[str], set[str]]]()
    for factor in factors:
        field, own = _field(program, factor), {factor}
        for other in [group for group in groups if group[0] & field]:
            groups.remove(other)
            field, own = field | other[0], own | other[1]
        between = _ancestors(program, field) & _descendants(program, field)
        groups += [(field | between, own)] * bool(field)
    groups.sort(key=lambda group: len(_ancestors(program, group[0] | group[1])))
    return [(field, own, {name for name in field if sites[name].countable}) for field, own in groups]


def _field(program: Program, factor: str) -> set[str]:
    """The largest sites that a factor reads, of any that lead to the words. The rest are its parameters."""
    sites, reads = program.sites, program.reads
    read = {name for name in reads.terms[factor] if name == SHARES or sites[name].kind == "latent"}
    if SHARES in read or any(sites[name].discrete for name in read):
        raise ValueError(
            f"The factor {factor!r} reads the assigned shares or a discrete site, and cannot be simulated. Write "
            "data as numpyro.sample(..., obs=), with obs=None when corpus.observed is false."
        )
    read = read & _ancestors(program, {*reads.inputs["doc_topic"], *reads.inputs["topic_word"]}) or read
    sizes = {name: np.prod(sites[name].shape) for name in read}
    return {name for name in read if sites[name].countable or sizes[name] == max(sizes.values())}


def _ancestors(program: Program, names: set[str]) -> set[str]:
    found = set(names)
    for name in reversed(program.sites):
        found |= program.reads.terms.get(name, set()) if name in found else set()
    return found


def _descendants(program: Program, names: set[str]) -> set[str]:
    """With the sites that read the shares, since the words are drawn again."""
    parents, found = program.reads.terms | program.reads.concentrations, {*names, SHARES}
    for name, site in program.sites.items():
        if site.kind == "latent" and parents[name] & found:
            found.add(name)
    return found
