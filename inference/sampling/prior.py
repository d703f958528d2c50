"""A draw from a model's prior: site by site, and by MCMC where a factor ties sites together."""

from typing import Any

import jax
import numpy as np
import numpyro
import scipy.sparse as sp
from numpyro import handlers

from ..program import SHARES, Program
from ..sites import INPUTS, Model, Survey, words_in
from .draw import Arrays, Start
from .gibbs import GibbsChain, Samplers
from .target import Target

_TARGET_ACCEPT = 0.8


def draw_prior(model: Model, survey: Survey, seed: int, steps: int) -> Arrays:
    """Every site's value, and the inputs and shares of observe_words. The model's corpus hides its observations.

    A factor reshapes the distribution of the sites that it reads, given their parents. The parents keep their own
    priors, which its missing normaliser would otherwise drag away.
    """
    rng = np.random.default_rng(seed)
    values = _ancestral(model, {}, rng)
    for field, factors, counted in _fields(model, survey):
        others = {name for name, site in survey.sites.items() if site.unknown} - field
        target = Target(model, survey, counted, others, survey.sites.keys() - field - factors)
        start = Start(values, {side: values[f"<{side}>"] for side in INPUTS}, {})
        no_words = sp.csr_matrix(model.corpus.counts.shape, dtype=np.int32)
        chain = GibbsChain(Samplers(target, steps // 2, _TARGET_ACCEPT, 1), no_words, start, rng)
        for step in range(steps):
            chain.advance(step < steps // 2)
        drawn, kept = chain.draw().values, others - _descendants(target.program, field)
        values = _ancestral(model, {name: values[name] for name in kept} | {name: drawn[name] for name in field}, rng)
    return values


def _ancestral(model: Model, given: Arrays, rng: np.random.Generator) -> Arrays:
    def run(key: Any, given: Arrays) -> dict[str, Any]:
        with numpyro.validation_enabled(False):
            trace = handlers.trace(handlers.seed(handlers.substitute(model, given), key)).get_trace()
        values = {name: each["value"] for name, each in trace.items() if each["type"] != "plate"}
        for message in trace.values():
            if words := words_in(message.get("fn")):
                values |= {f"<{side}>": getattr(words, side) for side in INPUTS} | {SHARES: words.shares}
        return values

    return jax.tree.map(np.asarray, jax.jit(run)(jax.random.key(rng.integers(2**31)), given))


def _fields(model: Model, survey: Survey) -> list[tuple[set[str], set[str], set[str]]]:
    """Sets of sites with the factors on them, parents first, and the Dirichlets among those sites."""
    factors = [name for name, site in survey.sites.items() if site.kind == "factor"]
    if factors and survey.obstacle:
        raise ValueError(f"The factor {factors[0]!r} cannot be simulated, because {survey.obstacle}.")
    reads = Program(model, survey, ()).reads if factors else None
    groups: list[tuple[set[str], set[str]]] = []
    for factor in factors:
        assert reads
        read = {name for name in reads.terms[factor] if name == SHARES or survey.sites[name].kind == "latent"}
        if SHARES in read or any(survey.sites[name].discrete for name in read):
            raise ValueError(
                f"The factor {factor!r} reads the assigned shares or a discrete site, and cannot be simulated. Write "
                "data as numpyro.sample(..., obs=), with obs=None when corpus.observed is false."
            )
        # The others that it reads, such as a strength, are its parameters.
        field, own = read.intersection(reads.inputs["doc_topic"] | reads.inputs["topic_word"]) or read, {factor}
        for other in [group for group in groups if group[0] & field]:
            groups.remove(other)
            field, own = field | other[0], own | other[1]
        groups += [(field, own)] * bool(field)
    order = list(survey.sites)
    groups.sort(key=lambda group: min(map(order.index, group[0])))
    return [(field, own, {name for name in field if survey.sites[name].countable}) for field, own in groups]


def _descendants(program: Program, names: set[str]) -> set[str]:
    """With the sites that read the shares, since the words are drawn again."""
    parents, found = program.reads.terms | program.reads.concentrations, {*names, SHARES}
    for name, site in program.sites.items():
        if site.kind == "latent" and parents[name] & found:
            found.add(name)
    return found
