"""A draw from a model's prior: site by site, and by MCMC where a factor ties sites together."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import scipy.sparse as sp
from numpyro import handlers

from ..messages import Message, words_in
from ..program import SHARES, Program
from ..sites import INPUTS, Model, Survey
from ..surveying import survey
from ..traced import Traced
from .assigned import Assigned, draw_tokens
from .draw import Arrays, Start
from .gibbs import GibbsChain, Samplers
from .target import Target

_TARGET_ACCEPT = 0.8
_FEW_VALUES = 500_000  # fewer are drawn by plain code sooner than XLA can optimise it
_SEED = "<seed>"


class Generator:
    """Runs a model forwards, with its observations hidden. Factors are ignored."""

    def __init__(self, model: Model, once: bool = False) -> None:
        self.model = replace(model, corpus=model.corpus.without_observations().snapshot())
        self.survey = survey(self.model)
        self._once = once and sum(math.prod(site.shape) for site in self.survey.sites.values()) < _FEW_VALUES
        self._programs: dict[Any, Callable[[Arrays], Any]] = {}

    def __call__(self, given: Arrays, rng: np.random.Generator, names: Iterable[str] = ()) -> Arrays:
        """Every site that is not `given`, and the inputs of observe_words in angle brackets; or only `names`."""
        return self._run(given | {_SEED: np.asarray(rng.integers(2**31), np.int32)}, tuple(names))

    def replicate(self, given: Arrays, rng: np.random.Generator, names: list[str]) -> tuple[Assigned, Arrays]:
        """The tokens, and the inputs with the sites in `names`. NumPy draws words many times faster than JAX."""
        corpus, direct = self.model.corpus, self.survey.direct
        given = given | {_SEED: np.asarray(rng.integers(2**31), np.int32)}
        if all(direct.get(side) in given for side in INPUTS) and not self.survey.versions:
            values = {f"<{side}>": given[direct[side]] for side in INPUTS}
        else:
            values = self._run(given, tuple(f"<{side}>" for side in INPUTS))
        doc_topic, topic_word = (values[f"<{side}>"] for side in INPUTS)
        tokens = draw_tokens(corpus.lengths, doc_topic, topic_word, self.survey.versions, rng)
        if names:
            words = tokens.words[np.argsort(tokens.docs, kind="stable")] % corpus.num_words
            values |= self._run(given | {"words": words, SHARES: tokens.shares(doc_topic)}, tuple(names))
        return tokens, values

    def _run(self, given: Arrays, names: tuple[str, ...]) -> Arrays:
        if (key := (frozenset(given), names)) not in self._programs:
            types = jax.eval_shape(lambda values: values, given)
            traced = Traced(partial(self._values, names), types)
            self._programs[key] = traced.compile(lambda run, values: run(values), self._once)
        return jax.tree.map(np.asarray, self._programs[key](given))

    def _values(self, names: tuple[str, ...], given: Arrays) -> dict[str, Any]:
        def value(message: Message) -> Any:
            if SHARES in given and (words := words_in(message.get("fn"))):
                words.shares = jnp.asarray(given[SHARES])
            return given.get(message["name"])

        model = handlers.seed(handlers.substitute(self.model, substitute_fn=value), jax.random.key(given[_SEED]))
        with numpyro.validation_enabled(False):
            trace = handlers.trace(model).get_trace()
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
