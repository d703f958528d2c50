"""The model as one pure function, in which every unknown site and the assigned shares are separate inputs."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.primitives import Messenger

from topiczoo.models.likelihood import words_unread
from topiczoo.models.priors import Restricted

from . import log_space
from .kernels import FLOOR
from .messages import Message, bare, is_weighted, support, unmasked, words_in
from .sites import INPUTS, Model, Site, Survey
from .traced import Traced

SHARES = "<shares>"


class Outputs(NamedTuple):
    terms: dict[str, Any]  # log densities, not summed; the words and the counted Dirichlets have none
    concentrations: dict[str, Any]  # of the counted Dirichlets, not broadcast
    inputs: dict[str, Any]  # of observe_words
    values: dict[str, Any]  # of unknown sites, constrained, and of deterministic ones
    predictions: dict[str, Any]  # each response's mean, or its classes' probabilities
    unconstrained: dict[str, Any]  # from a constrained program: the inputs that the other kind would need
    allowed: dict[str, Any]  # from a constrained program: whether those values lie in their supports
    normals: dict[str, Any]  # of normal (doc, topic) sites: their means, and the Cholesky factor of their covariance


class Program(Traced):
    """Inputs are unconstrained, except for `counted` and discrete sites.

    `frozen` values take the place of inputs. Where one has fewer rows than its site, the input is the
    rows that follow: those of new documents.

    For `sampling`, parameters have flat priors, and an empty document's shares follow from its `doc_topic`.
    A `constrained` program takes every value as it is, and has no Jacobians.
    """

    def __init__(
        self,
        model: Model,
        survey: Survey,
        counted: Collection[str],
        frozen: Mapping[str, np.ndarray] | None = None,
        sampling: bool = False,
        constrained: bool = False,
    ) -> None:
        self.sampling, self.constrained = sampling, constrained
        self.survey, self.sites, self.counted, self.frozen = survey, survey.sites, counted, frozen or {}
        self.free = {
            name: self._input_type(site)
            for name, site in self.sites.items()
            if site.unknown and (name not in self.frozen or self.frozen[name].shape != site.shape)
        }
        self.docs = slice(model.corpus.num_trained if model.corpus.num_new else 0, None)  # those being fitted
        self.num_docs = model.corpus.num_docs - self.docs.start
        shares = jax.ShapeDtypeStruct((self.num_docs, survey.num_topics), jnp.result_type(float))

        def run(inputs: dict[str, Array]) -> Outputs:
            with (
                numpyro.validation_enabled(False),
                words_unread(),
                handlers.seed(rng_seed=0),
                _Runner(self, inputs) as runner,
            ):
                model()
            return runner.outputs

        self.input_types = {**self.free, SHARES: shares}
        super().__init__(run, self.input_types)
        self.reads: Outputs = self.dependence()
        self._readers: dict[tuple[str, ...], Any] = {}

    def values_of(self, names: tuple[str, ...]) -> Any:
        """A compiled function from the inputs to these sites' values."""
        if names not in self._readers:
            self._readers[names] = self.compile(lambda run, x: {name: run(x).values[name] for name in names})
        return self._readers[names]

    def new_rows(self, name: str) -> tuple[slice, ...]:
        """Where a site's input lies within the site."""
        if name not in self.frozen:
            return ()
        axis = growing_axis(self.frozen[name].shape, self.sites[name].shape)
        return (*[slice(None)] * axis, slice(self.frozen[name].shape[axis], None))

    def concentration(self, outputs: Outputs, name: str) -> Any:
        """A counted site's concentration for the rows being fitted, with axes of size 1 where it is shared."""
        full = outputs.concentrations[name]
        full = full.reshape((1,) * (len(self.sites[name].shape) - full.ndim) + full.shape)
        rows = self.new_rows(name)
        return full[rows] if rows and full.shape[len(rows) - 1] > 1 else full

    def input(self, outputs: Outputs, side: str) -> Any:
        """An input of observe_words as the kernel holds it: topics last."""
        return outputs.inputs[side][self.docs] if side == "doc_topic" else outputs.inputs[side].T

    def takes_as_is(self, name: str) -> bool:
        return self.constrained or self.sites[name].discrete or name in self.counted

    def _input_type(self, site: Site) -> jax.ShapeDtypeStruct:
        shape = site.shape if self.takes_as_is(site.name) else site.raw_shape
        shape = np.broadcast_to(0, shape)[self.new_rows(site.name)].shape
        return jax.ShapeDtypeStruct(shape, jnp.result_type(int if site.discrete else float))


def growing_axis(before: tuple[int, ...], after: tuple[int, ...]) -> int:
    return next(axis for axis, size in enumerate(before) if size != after[axis])


class _Runner(Messenger):
    def __init__(self, program: Program, inputs: dict[str, Array]) -> None:
        super().__init__()
        self.program, self.inputs, self.outputs = program, inputs, Outputs(*({} for _ in Outputs._fields))
        self._log_jacobians: dict[str, Array] = {}

    def __enter__(self) -> _Runner:
        super().__enter__()
        return self

    def process_message(self, message: Message) -> None:
        if message["type"] == "sample" and (words := words_in(message["fn"])):
            self.outputs.inputs.update({side: jnp.asarray(getattr(words, side)) for side in INPUTS})
            words.shares = _after_frozen(self.inputs[SHARES], (self.program.docs,), 1 / self.program.survey.num_topics)
            if self.program.sampling and not words.corpus.lengths.all():
                words.shares = jnp.where(words.corpus.lengths[:, None] > 0, words.shares, words.doc_topic)
        elif message["type"] in ("sample", "param") and self.program.sites[message["name"]].unknown:
            message["value"] = self.outputs.values[message["name"]] = self._value(message)

    def postprocess_message(self, message: Message) -> None:
        if message["type"] == "deterministic":
            self.outputs.values[message["name"]] = jnp.asarray(message["value"])
        if message["type"] == "param" and self.program.sampling:
            self._give_flat_prior(message["name"])
        if message["type"] != "sample" or words_in(message["fn"]):
            return
        name, distribution = message["name"], message["fn"]
        if name in self.program.counted:
            concentration = jnp.asarray((prior := bare(distribution)).concentration, float)
            if isinstance(prior, Restricted):
                prior.exact, concentration = True, jnp.where(prior.allowed, concentration, FLOOR)
            self.outputs.concentrations[name] = concentration
            return
        site, num_topics = self.program.sites[name], self.program.survey.num_topics
        if site.normal and site.dims[:1] == ("doc",) and site.shape[1:] == (num_topics,):
            normal = bare(distribution)
            root = normal.scale_tril if normal.event_dim else jnp.eye(num_topics) * jnp.ravel(normal.scale)
            self.outputs.normals[name] = jnp.broadcast_to(normal.loc, site.shape), root.reshape(num_topics, -1)
        plain = self.program.sampling and name in self._log_jacobians and not is_weighted(message)
        if plain and (term := log_space.log_density(bare(distribution), self.inputs[name])) is not None:
            self.outputs.terms[name] = term
            return
        term = distribution.log_prob(message["value"])
        if self.program.sites[name].kind == "observed":
            if not isinstance(bare(distribution), dist.MaskedDistribution):
                term = jnp.where(distribution.support(message["value"]), term, jnp.nan)
            with suppress(NotImplementedError):
                self.outputs.predictions[name] = _prediction(distribution)
        scale = 1 if message["scale"] is None else message["scale"]
        self.outputs.terms[name] = scale * term + self._log_jacobians.get(name, 0.0)

    def _give_flat_prior(self, name: str) -> None:
        if name in self.program.counted:
            self.outputs.concentrations[name] = jnp.ones(self.program.sites[name].shape[-1])
        else:
            self.outputs.terms[name] = self._log_jacobians.get(name, jnp.zeros(()))

    def _value(self, message: Message) -> Array:
        name, program = message["name"], self.program
        if name not in program.free:
            return jnp.asarray(program.frozen[name])
        value, rows = self.inputs[name], program.new_rows(name)
        value = _after_frozen(value, rows)
        if program.constrained and name not in program.counted and not program.sites[name].discrete:
            self.outputs.unconstrained[name] = biject_to(support(message)).inv(value)
            if not (program.sites[name].countable or program.sites[name].cholesky):  # their checks trip on rounding
                self.outputs.allowed[name] = support(message)(value)
        elif not program.takes_as_is(name):
            transform = biject_to(support(message))
            raw, value = value, transform(value)
            if program.sampling and program.sites[name].countable:
                value = jnp.exp(jnp.maximum(log_space.log_simplex(raw), -80))
            if message["type"] == "sample":
                log_jacobian = transform.log_abs_det_jacobian(raw, value)
                batch_rank = value.ndim - message["fn"].event_dim
                log_jacobian = jnp.zeros_like(log_jacobian).at[rows].set(log_jacobian[rows]) if rows else log_jacobian
                self._log_jacobians[name] = log_jacobian.sum(tuple(range(batch_rank, log_jacobian.ndim)))
            elif program.sampling:
                self._log_jacobians[name] = transform.log_abs_det_jacobian(raw, value)
        if rows:
            value = jax.lax.dynamic_update_slice(
                value, jnp.asarray(program.frozen[name], value.dtype), [0] * value.ndim
            )
        return value


def _after_frozen(value: Array, rows: tuple[slice, ...], filler: float = 0) -> Array:
    if not any(part.start for part in rows):
        return value
    widths = [(part.start or 0, 0) for part in rows] + [(0, 0)] * (value.ndim - len(rows))
    return jnp.pad(value, widths, constant_values=filler)


def _prediction(distribution: Any) -> Array:
    base = unmasked(distribution)
    if isinstance(base, dist.CategoricalLogits | dist.CategoricalProbs):
        return jnp.broadcast_to(base.probs, (*distribution.batch_shape, base.probs.shape[-1]))
    return jnp.broadcast_to(base.mean, distribution.shape())
