"""A rule for each site, chosen from what depends on it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from itertools import product

import numpy as np

from . import forms
from .program import SHARES, Program
from .sites import INPUTS, Model, Site, Survey


class Rule(Enum):
    COLLAPSED = "collapsed: expected counts, each token's own share left out"
    MAXIMISED = "maximum likelihood: expected counts, no prior"
    MIXED = "mixed linearly into the words: its share of their expected counts"
    GRADIENT = "gradient steps on an independent normal approximation"
    LOGISTIC = "logistic-normal rows: Newton steps for their means, and draws for the sites above them"
    POINT = "gradient steps on a point estimate"
    TUNED = "tuned on tokens set aside, then held fixed"
    ENUMERATED = "enumerated for each document"
    WORDS = "the sparse kernel"
    MESSAGE = "its gradient joins the pseudo-counts of the Dirichlet that it reads"
    TILT = "its gradient tilts each document's topic assignments"
    TERM = "a term in the objective of the sites that it reads"
    STOCK = "stock NumPyro SVI"
    # Under MCMC
    INTEGRATED = "integrated out of the Gibbs sweep, and drawn from its conditional"
    SOURCED = "drawn given the tokens that it gave to the mixture"
    METROPOLIS = "Metropolis-Hastings on each row"
    WITHIN_GIBBS = "NUTS, given the assignments"
    HELD = "held at its SVI value, since a factor lacks its normaliser: it has no interval"
    GIBBS = "Gibbs sampling of each token's topic"
    ACCEPTS = "Metropolis-Hastings on each document's assignments"
    DENSITY = "a term in the density of the sites that it reads"
    NUTS = "NumPyro's NUTS, with the assignments summed out"
    SUMMED = "summed out, then drawn given the other sites"


@dataclass
class Plan:
    """How each site is fitted. Print it."""

    rules: dict[str, Rule]
    reason: str | None = None  # why stock SVI is needed, if it is
    direct: dict[str, str] = field(default_factory=dict)  # input of observe_words -> the counted site that it is
    terms: list[str] = field(default_factory=list)
    messaged: list[str] = field(default_factory=list)  # counted sites that a term reads
    learned: list[str] = field(default_factory=list)  # counted sites whose whole counts inform other sites
    reads_shares: bool = False
    notes: dict[str, str] = field(default_factory=dict)
    unnormalised: list[str] = field(default_factory=list)  # sites that a bare factor's missing normaliser depends on
    tree: list[str] = field(default_factory=list)  # a document's Dirichlet over branches, and theirs over topics

    @property
    def fast(self) -> bool:
        """Whether the fit runs on the sparse kernel."""
        return self.reason is None

    @property
    def counted(self) -> list[str]:
        return self.sites(Rule.COLLAPSED, Rule.MAXIMISED, Rule.MIXED)

    def collapses(self, side: str) -> bool:
        """Whether this input of observe_words is a collapsed Dirichlet."""
        return side in self.direct and self.rules[self.direct[side]] is Rule.COLLAPSED

    def note(self, name: str, remark: str) -> None:
        self.notes[name] = ", then ".join(filter(None, [self.notes.get(name), remark]))

    def sites(self, *rules: Rule) -> list[str]:
        return [name for name, rule in self.rules.items() if rule in rules]

    def __repr__(self) -> str:
        width = max(map(len, self.rules), default=0)
        lines = [
            f"{name:{width}}  {rule.value}" + (f" ({self.notes[name]})" if name in self.notes else "")
            for name, rule in self.rules.items()
        ]
        return "\n".join(lines if self.fast else [f"The fast engine was not used, because {self.reason}.", *lines])


def stock_plan(survey: Survey, reason: str) -> Plan:
    names = [name for name, site in survey.sites.items() if site.kind != "deterministic"]
    return Plan(dict.fromkeys(names + ["words"] * bool(survey.num_topics), Rule.STOCK), reason)


def read(model: Model, survey: Survey, frozen: Mapping[str, np.ndarray] | None = None) -> tuple[Program, Plan]:
    """The model's program and plan. With `frozen` values, the plan is for new documents and hides their responses."""
    program = counted_program(model, survey, frozen)
    weights = _mixing_weights(program) if frozen is None else set()
    if weights.intersection(program.counted):
        program = Program(model, survey, {*program.counted} - weights)
    sites, reads, free = program.sites, program.reads, set(program.free)
    counted = free & set(program.counted)
    terms = [name for name in reads.terms if frozen is None or not _is_response(program, name)]
    direct = {side: name for side, name in survey.direct.items() if name in counted}
    discrete = {name for name in free if sites[name].discrete}
    for name in sorted(discrete):
        if not _enumerable(program, name, terms):
            if any(name in parents for parents in (*reads.inputs.values(), *reads.concentrations.values())):
                raise ValueError(
                    f"The discrete site {name!r} affects the words, so it must be one choice for each document: "
                    "sample it in the plate 'doc' from a Categorical or Bernoulli, and use it only for that document."
                )
            return program, stock_plan(survey, f"the discrete site {name!r} is not one choice for each document")
    tree = forms.tree(program, counted - {*direct.values()})
    tuned = (
        set() if frozen is not None else _tuned(program, terms, counted, {*direct.values(), *tree}, weights) - discrete
    )
    rules = {"words": Rule.WORDS}
    for name in free:
        param = sites[name].kind == "param"
        if name in counted:
            rules[name] = Rule.MIXED if name not in direct.values() else Rule.MAXIMISED if param else Rule.COLLAPSED
        elif forms.is_logistic(program, name, terms):
            rules[name] = Rule.LOGISTIC
        elif name in discrete:
            rules[name] = Rule.ENUMERATED
        else:
            rules[name] = Rule.TUNED if name in tuned else Rule.POINT if param else Rule.GRADIENT
    for name in terms:
        if not sites[name].unknown:
            tilts, sends = SHARES in reads.terms[name], reads.terms[name] & counted
            rules[name] = Rule.TILT if tilts else Rule.MESSAGE if sends else Rule.TERM
    plan = Plan({name: rules[name] for name in [*sites, "words"] if name in rules}, None, direct, terms)
    plan.unnormalised = sorted(_under_bare_factors(program, terms, counted) - discrete)
    plan.reads_shares = any(SHARES in reads.terms[name] for name in terms)
    plan.messaged = sorted(counted & _union(reads.terms[name] for name in terms))
    plan.tree = tree
    plan.learned = [name for name in plan.sites(Rule.COLLAPSED) + tree if reads.concentrations[name] - tuned]
    for name in terms:
        for parent in sorted(reads.terms[name] & set(plan.learned)) if sites[name].kind == "factor" else []:
            note = f"from {parent}'s whole counts alone, since a factor on it lacks its normaliser"
            plan.notes |= dict.fromkeys(reads.concentrations[parent] - tuned, note)
    return program, plan


def _union(sets: Iterable[frozenset[str]]) -> set[str]:
    return set().union(*sets)


def counted_program(model: Model, survey: Survey, frozen: Mapping[str, np.ndarray] | None = None) -> Program:
    """Count every Dirichlet that enters one input of observe_words linearly, and no concentration."""
    countable = {name for name, site in survey.sites.items() if site.countable}
    program = Program(model, survey, countable, frozen)
    in_concentrations = _union(program.reads.concentrations.values())
    unfit = {
        name
        for name in countable & set(program.free)
        if name in in_concentrations or sum(program.degree(name).inputs.values()) != 1
    }
    return Program(model, survey, countable - unfit, frozen) if unfit else program


def _mixing_weights(program: Program) -> set[str]:
    """The small sites that scale a counted table. On its own tokens, the table would earn all the weight."""
    sites, found = program.sites, set()
    for side, parents in program.reads.inputs.items():
        width, names = program.shapes.inputs[side].shape[-1], parents - {SHARES}
        small = {name for name in names if _may_be_weights(sites[name], width, program.survey.num_topics)}
        for name, table in product(small, names.intersection(program.counted) - small):
            if program.degree(name, table).inputs[side] > program.degree(name).inputs[side]:
                found.add(name)
    return found


def _may_be_weights(site: Site, width: int, num_topics: int) -> bool:
    """Up to a pair of numbers for each topic. Rows as wide as the input are what is mixed."""
    is_mixed = site.countable and site.shape[-1] == width
    return math.prod(site.shape) <= 2 * num_topics and not (is_mixed or site.discrete or "doc" in site.dims)


def _is_response(program: Program, name: str) -> bool:
    kind = program.sites[name].kind
    return kind == "observed" or (kind == "factor" and SHARES in program.reads.terms[name])


def _enumerable(program: Program, name: str, terms: list[str]) -> bool:
    site, reads = program.sites[name], program.reads
    readers = [term for term in terms if name in reads.terms[term]]
    readers += [other for other, parents in reads.concentrations.items() if name in parents]
    collapsed = program.survey.direct.get("doc_topic")
    return (
        bool(site.choices)
        and site.dims == ("doc",)
        and name not in reads.inputs["topic_word"]
        and all(other == collapsed or program.sites[other].dims[:1] == ("doc",) for other in readers)
        and all(other == collapsed or other not in reads.concentrations for other in readers)
    )


def _tuned(program: Program, terms: list[str], counted: set[str], direct: set[str], weights: set[str]) -> set[str]:
    """The sites that the model's own density cannot inform.

    A bare factor on a Dirichlet lacks its normaliser, which would bias the factor's parameters. A mixed
    Dirichlet outside a tree has no whole counts to learn its concentration from.
    """
    reads = program.reads
    tuned = weights | _union(reads.concentrations.get(name, frozenset()) for name in counted - direct)
    for name in terms:
        if program.sites[name].kind == "factor" and reads.terms[name] & counted:
            tuned |= reads.terms[name]
        elif program.sites[name].kind == "factor":
            _refuse_vanishing_strength(program, name)
    return _with_ancestors(program, tuned, counted)


def _under_bare_factors(program: Program, terms: list[str], counted: set[str]) -> set[str]:
    """The parameters of each factor on a Dirichlet, and of that Dirichlet."""
    reads = program.reads
    read = _union(reads.terms[n] for n in terms if program.sites[n].kind == "factor" and reads.terms[n] & counted)
    return _with_ancestors(program, read | _union(reads.concentrations.get(n, frozenset()) for n in read), counted)


def _with_ancestors(program: Program, names: set[str], counted: set[str]) -> set[str]:
    skipped = counted | {SHARES}
    names = names - skipped
    while parents := _union(program.reads.terms.get(name, frozenset()) for name in names) - names - skipped:
        names |= parents
    return names


def _refuse_vanishing_strength(program: Program, factor: str) -> None:
    reads = program.reads
    upstream = _union(reads.inputs[side] for side in INPUTS)
    elsewhere = upstream | _union(parents for name, parents in reads.terms.items() if name != factor)
    params = sorted(name for name in reads.terms[factor] - elsewhere - {SHARES} if program.sites[name].kind == "param")
    if params and reads.terms[factor] & upstream and SHARES not in reads.terms[factor]:
        raise ValueError(
            f"The parameter {params[0]!r} cannot be learned: the factor {factor!r} lacks its normaliser, and tuning "
            "works only for factors on a Dirichlet site. Give it a fixed value, such as strength=10."
        )
