"""From a model and settings to chains that are ready to run."""

import math
from dataclasses import fields

import numpy as np

from topiczoo.models.alerts import warn

from ..course import Job
from ..plan import Plan, Rule, counted_program, read, stock_plan
from ..posterior import Posterior
from ..program import Program
from ..progress import Progress, restore
from ..settings import MCMC, NUTS, SVI, Sampler
from ..sites import INPUTS, Model, Survey
from ..surveying import survey
from ..svi import run_engine
from .draw import Chain, Start
from .gibbs import GibbsChain, Samplers
from .nuts import NutsChain, StockSampler
from .run import Run
from .symmetry import Symmetry, any_order, find_symmetry
from .target import Target, flat_prior_notes

_TOKENS_PER_CELL, _LEAST_TOKENS, _MOST_SWEEPS = 8, 1_000_000, 5


def launch(
    model: Model, settings: Sampler, seed: int, fitted: Posterior | None = None, resumed: Progress | None = None
) -> Run:
    """`fitted` is an SVI fit to start from, if there is one already. `resumed` is a run to go on with."""
    found = survey(model)
    if model.guide:
        raise ValueError(
            "This model is fitted through an encoder network, which only SVI trains, and sampling its dense word "
            "probabilities is impractical at real sizes. Use method='svi'; it has no intervals."
        )
    if isinstance(settings, NUTS):
        _require_small(model, found, settings)
    program, plan = (None, stock_plan(found, found.obstacle)) if found.obstacle else read(model, found)
    if not plan.fast and isinstance(settings, MCMC):
        settings = NUTS(**{field.name: getattr(settings, field.name) for field in fields(Sampler)})
        _require_small(model, found, settings, plan.reason)
        warn(f"Sampling by tz.NUTS, which is far slower, because {plan.reason}.")
    rngs = np.random.default_rng(seed).spawn(settings.chains)
    starts: list[Start] = []
    symmetry, held = None, plan.unnormalised
    if program and plan.fast:
        if isinstance(settings, NUTS):
            _refuse_choices_in_words(program)
        # A Dirichlet of mixing weights, which SVI tunes, can be counted here.
        counted = (counted_program(model, found) if plan.sites(Rule.TUNED) else program).counted
        target = Target(model, found, counted, held)
        symmetry = find_symmetry(target)
        if resumed:
            starts = [Start(**resumed["start"])] * settings.chains
        else:
            starts = _starts(target, program, plan, symmetry, settings, seed, fitted)
        if any(symmetry.axes[name] for name in held):
            symmetry = None  # the values that are held tell the topics apart
    chains: list[Chain]
    if isinstance(settings, MCMC):
        samplers = Samplers(target, settings.warmup, settings.target_accept, settings.sweeps or _sweeps(model, found))
        chains = [
            GibbsChain(samplers, found.cells(model.corpus.counts), *pair) for pair in zip(starts, rngs, strict=True)
        ]
        target.plan.notes["words"] = f"{samplers.sweeps} sweep{'s' * (samplers.sweeps > 1)} in each iteration"
        shown, derive = target.plan, target.derive
    else:
        assert isinstance(settings, NUTS)
        stock = StockSampler(model, found, {name: starts[0].values[name] for name in held}, settings)
        chains = [NutsChain(stock, starts[index] if starts else None, rng) for index, rng in enumerate(rngs)]
        shown, derive = _nuts_plan(found, plan), stock.derive
    run = Run(model, found, shown, settings, chains, derive, symmetry, starts[0] if starts else None)
    return restore(run, resumed["run"]) if resumed else run


def _starts(
    target: Target,
    program: Program,
    plan: Plan,
    symmetry: Symmetry,
    settings: Sampler,
    seed: int,
    fitted: Posterior | None,
) -> list[Start]:
    if not target.model.corpus.counts.nnz:
        if plan.sites(Rule.ENUMERATED):
            raise ValueError("The corpus has no words to fit. To draw a discrete site from its prior, use tz.simulate.")
        return [target.prior_start()] * settings.chains

    def fit(chain: int) -> Start:
        # A fit that has not converged will do, since the warm-up goes on from it.
        own = SVI(progress=settings.progress), seed + chain
        posterior = fitted if fitted and not chain else run_engine(Job(target.model, *own), program, plan)
        return Start(posterior.estimates, {side: getattr(posterior, side) for side in INPUTS}, posterior.scales)

    starts = [first := fit(0)]
    roots, held = np.sqrt(first.inputs["topic_word"]), {name: first.values[name] for name in target.held}
    for chain in range(1, settings.chains):
        start = fit(chain) if settings.start == "apart" else first
        if start is not first:
            # Without a known symmetry, some sites may not follow their topics. They catch up in the warm-up.
            order = (symmetry if symmetry.groups else any_order(len(roots))).match(start.inputs["topic_word"], roots)
            start = symmetry.renumber_start(start, order)
        starts.append(start._replace(values=start.values | held))
    return starts


def _sweeps(model: Model, found: Survey) -> int:
    """Enough that the work on docs x topics and topics x words, which each iteration has once, does not dominate."""
    cells = found.num_topics * (model.corpus.num_docs + model.corpus.num_words)
    wanted = max(_TOKENS_PER_CELL * cells, _LEAST_TOKENS)
    return min(math.ceil(wanted / max(model.corpus.lengths.sum(), 1)), _MOST_SWEEPS)


def _require_small(model: Model, found: Survey, settings: NUTS, reason: str | None = None) -> None:
    size = sum(math.prod(site.shape) for site in found.sites.values() if site.unknown)
    size += model.corpus.counts.nnz * found.num_topics
    if size > settings.max_size:
        remedy = f"tz.MCMC cannot take it either, because {reason}." if reason else "Use tz.MCMC, which is exact too."
        raise ValueError(
            f"This is too large for tz.NUTS: unknowns plus non-zero counts times topics come to {size:,}, and the "
            f"limit is {settings.max_size:,}. {remedy} To wait for NUTS all the same, use tz.NUTS(max_size={size})."
        )


def _refuse_choices_in_words(program: Program) -> None:
    for name, site in program.sites.items():
        if site.discrete and name in program.reads.inputs["doc_topic"]:
            raise ValueError(f"tz.NUTS cannot sum out the discrete site {name!r}, which sets doc_topic. Use tz.MCMC.")


def _nuts_plan(found: Survey, read_plan: Plan) -> Plan:
    rules = {}
    for name in read_plan.rules:
        site = found.sites.get(name)
        if name in read_plan.unnormalised:
            rules[name] = Rule.HELD
        else:
            rules[name] = Rule.DENSITY if not (site and site.unknown) else Rule.SUMMED if site.discrete else Rule.NUTS
    plan = Plan(rules, notes=flat_prior_notes(found, read_plan.unnormalised))
    if read_plan.reads_shares:
        plan.notes["words"] = "the shares are their expectation, which is another model"
        warn(
            "tz.NUTS gives the model the expected shares, not those of sampled assignments. That is another model on "
            "short documents, and no reference for supervised LDA: tz.MCMC is exact."
        )
    return plan
