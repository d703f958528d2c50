"""What the engine asks of the model's own log density, as functions to compile.

Each takes the program, its plan and the traced model, then arrays.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from .kernels import FLOOR
from .plan import Plan, Rule
from .program import SHARES, Outputs, Program

SLACK = "<smoothing>"
Values = dict[str, Any]
Run = Callable[[Values], Outputs]


class Pulls(NamedTuple):
    """What the rest of the model tells the kernel, at the current values."""

    concentrations: Values
    inputs: Values  # of observe_words, where they are not counted sites themselves
    messages: Values
    on_shares: Any  # the gradient of the terms that read them
    terms: Values  # summed
    normals: Values  # of logistic-normal rows


class Evidence(NamedTuple):
    """What the words tell the sites that are fitted by gradient."""

    tables: Values  # for each learned site: the weights of log(concentration) and of -concentration
    exposures: Values
    counts: Values  # for each input of observe_words: the weights of its log


def pulls(program: Program, plan: Plan, sides: list[str], run: Run, values: Values) -> Pulls:
    outputs = run(values)
    gradient = term_gradients(plan, run, values, plan.messaged + [SHARES] * plan.reads_shares)
    return Pulls(
        {name: program.concentration(outputs, name) for name in plan.counted if name in outputs.concentrations},
        {side: program.input(outputs, side) for side in sides},
        {name: _message(values[name], gradient[name]) for name in plan.messaged},
        gradient.get(SHARES),
        {name: outputs.terms[name].sum() for name in plan.terms},
        {name: outputs.normals[name] for name in plan.sites(Rule.LOGISTIC)},
    )


def mixed_counts(program: Program, plan: Plan, run: Run, values: Values, counts: Values) -> Values:
    """Each mixed site's share of the expected counts: `x * gradient` of `sum(counts * log(mixture))`."""
    mixed = {name: values[name] for name in plan.sites(Rule.MIXED)}
    gradient = jax.grad(lambda x: _expected_log_likelihood(program, run({**values, **x}), counts))(mixed)
    return {name: jnp.maximum(mixed[name] * gradient[name], 0) for name in mixed}


def objective(program: Program, plan: Plan, run: Run, point: Values, values: Values, evidence: Evidence) -> Any:
    """The log density of the sites in `point`, and its gradient."""

    def log_density(point: Values) -> Array:
        outputs = run({**values, **point})
        total = _sum_terms(outputs, (name for name in plan.terms if program.reads.terms[name] & point.keys()))
        # Minka's bound on the Dirichlet-multinomial: the same gradient here, and no gamma functions.
        for name, tables in evidence.tables.items():
            concentration = jnp.maximum(program.concentration(outputs, name), FLOOR)
            total += jnp.sum(tables * jnp.log(concentration) - evidence.exposures[name] * concentration)
        return total + _expected_log_likelihood(program, outputs, evidence.counts)

    return jax.value_and_grad(log_density)(point)


def tuning_objective(
    program: Program, plan: Plan, run: Run, point: Values, values: Values, site_counts: Values, aside: Values
) -> Any:
    """The expected log-likelihood of the tokens set aside, as the sites in `point` move the pseudo-counts."""

    def log_density(point: Values) -> Array:
        moved = {**values, **point}
        outputs, gradient = run(moved), term_gradients(plan, run, moved, plan.messaged)
        for name, pseudo_counts in site_counts.items():
            if name in outputs.concentrations:
                pseudo_counts += program.concentration(outputs, name)
            if name in gradient:
                pseudo_counts += _message(values[name], gradient[name]) + _smoothing(values[name], point[SLACK])
            moved[name] = pseudo_counts / jnp.maximum(pseudo_counts.sum(-1, keepdims=True), FLOOR)
        bare = {
            name
            for name in plan.terms
            if program.sites[name].kind == "factor" and name in plan.sites(Rule.MESSAGE, Rule.TILT)
        }
        normalised = (name for name in plan.terms if name not in bare)
        priors = _sum_terms(outputs, (name for name in normalised if program.reads.terms[name] & point.keys()))
        return priors + _expected_log_likelihood(program, run(moved), aside)

    return jax.value_and_grad(log_density)(point)


def choice_scores(program: Program, plan: Plan, site: str, run: Run, values: Values, whole: Any) -> tuple[Array, Array]:
    """Each document's `doc_topic`, and its log density apart from the words, at one value of a discrete site."""
    outputs = run(values)
    doc_topic = program.input(outputs, "doc_topic")
    score = jnp.zeros(len(doc_topic))
    for name in plan.terms:
        if site in program.reads.terms[name]:
            score += outputs.terms[name][program.docs].reshape(len(score), -1).sum(1)
    if whole is not None:
        alpha = program.concentration(outputs, plan.direct["doc_topic"])
        score += (gammaln(alpha + whole) - gammaln(alpha)).sum(1)
        score += gammaln(alpha.sum(1)) - gammaln((alpha + whole).sum(1))
    return doc_topic, score


def _sum_terms(outputs: Outputs, names: Iterable[str]) -> Array:
    return sum((outputs.terms[name].sum() for name in names), jnp.zeros(()))


def term_gradients(plan: Plan, run: Run, values: Values, names: list[str]) -> Values:
    if not names:
        return {}
    return jax.grad(lambda x: _sum_terms(run({**values, **x}), plan.terms))({name: values[name] for name in names})


def _message(value: Array, gradient: Array) -> Array:
    """Pseudo-counts that pull as the gradient does. Adding `c * sum(value)` to a term leaves them unchanged."""
    return value * (gradient - gradient.min(-1, keepdims=True))


def _smoothing(value: Array, log_amounts: Array) -> Array:
    """Pseudo-counts that pull every row towards the average row.

    Any pull smooths a row, and smoothing alone can help on unseen tokens. Tuning gives this the credit for
    that, and then discards it, so that a factor gets strength only for what it knows about each row.
    """
    typical = value.mean(0)
    return jnp.exp(log_amounts[0]) * typical + jnp.exp(log_amounts[1]) * jnp.sqrt(value * typical)


def _expected_log_likelihood(program: Program, outputs: Outputs, counts: Values) -> Array:
    logs = (jnp.sum(weights * jnp.log(program.input(outputs, side) + FLOOR)) for side, weights in counts.items())
    return sum(logs, jnp.zeros(()))
