"""A first, abstract run of the model: which sites it has, and where each starts."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpyro import handlers
from numpyro.distributions import biject_to, constraints
from numpyro.primitives import Messenger

from topiczoo.models.likelihood import ShapeError, Words, words_unread
from topiczoo.models.priors import Restricted
from topiczoo.models.versions import Versions

from .messages import Message, bare, is_weighted, support, take_rows, unmasked, words_in
from .sites import INPUTS, Model, Site, Survey
from .traced import Traced


def survey(model: Model) -> Survey:
    surveyor = _Surveyor()

    def run() -> dict[str, tuple[Array, Array]]:
        with numpyro.validation_enabled(False), handlers.seed(rng_seed=0), words_unread(), surveyor:
            model()
        return surveyor.starts

    try:
        traced = Traced(run)
    except ShapeError as error:
        names = [name for name, value in surveyor.values.items() if value is error.value]
        raise ShapeError(f"Site {names[0]!r}: {error}" if names else str(error)) from None
    except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError) as error:
        raise TypeError(
            "The model gives the value of a site to NumPy, or to Python's if, int or float. Use jax.numpy for it, "
            "as in jnp.exp and jnp.where."
        ) from error
    obstacle = surveyor.obstacle if surveyor.num_topics else "it does not call observe_words"
    found = Survey(surveyor.sites, surveyor.num_topics, surveyor.direct, obstacle, traced, surveyor.versions)
    return replace(
        found, dictating=model.corpus.consulted_columns if surveyor.restricts or not found.per_document else ()
    )


class _Surveyor(Messenger):
    def __init__(self) -> None:
        super().__init__()
        self.sites: dict[str, Site] = {}
        self.starts: dict[str, tuple[Array, Array]] = {}
        self.direct: dict[str, str] = {}
        self.num_topics, self.restricts = 0, False
        self.versions: Versions | None = None
        self.obstacle: str | None = None
        self.values: dict[str, Array] = {}

    def process_message(self, message: Message) -> None:
        if message["type"] == "sample" and (words := words_in(message["fn"])):
            self._note_words(message, words)
        elif message["type"] == "sample" and message["value"] is None:
            distribution = message["fn"]
            if isinstance(restricted := bare(distribution), Restricted):
                restricted.exact = self.restricts = True
            shape = distribution.shape(message["kwargs"]["sample_shape"])
            if distribution.support.is_discrete:
                message["value"] = jnp.zeros(shape, int)
            else:
                self.starts[message["name"]] = start = _prior_start(distribution, shape)
                message["value"] = biject_to(distribution.support)(start[0])
        elif message["type"] in ("control_flow", "mutable"):
            self.obstacle = "it uses NumPyro's control flow or mutable state"
        elif message["type"] == "plate" and message["args"][1] not in (None, message["args"][0]):
            self.obstacle = f"its plate {message['name']!r} is subsampled"
            if message["name"] == "doc":
                take_rows(message, jnp.arange(message["args"][0]))

    def postprocess_message(self, message: Message) -> None:
        if message["type"] not in ("sample", "param", "deterministic") or words_in(message.get("fn")):
            return
        name, value = message["name"], message["value"]
        if (name == "words" and self.num_topics) or (name in self.sites and message["type"] != "param"):
            raise ValueError(f"The model has two sites named {name!r}. Rename one, or the column that it observes.")
        if not jax.tree_util.all_leaves([value]):
            self.obstacle = f"site {name!r} is a neural network or another tree of arrays"
            return
        if message["type"] == "param":
            value = message["value"] = self.values.get(name, jnp.array(value, float))
            centre = biject_to(support(message)).inv(value)
            self.starts[name] = centre, jnp.ones_like(centre)
        elif message.get("is_observed") and not message["infer"].get("is_auxiliary"):
            self.starts[name] = (jnp.asarray(value, float),) * 2  # an observed site is where its data is
        self.values[name] = value
        site = _describe(message, latent=not message.get("is_observed"))
        self.sites[name] = replace(site, raw_shape=jnp.shape(self.starts.get(name, [value])[0]))

    def _note_words(self, message: Message, words: Words) -> None:
        if self.num_topics:
            raise ValueError("The model calls observe_words twice. A corpus's words can be observed only once.")
        if message["cond_indep_stack"]:
            raise ValueError("observe_words is inside a plate. It covers all documents itself: move it outside.")
        self.num_topics, self.versions = words.doc_topic.shape[1], words.versions
        if is_weighted(message):
            self.obstacle = "observe_words is scaled or masked"
        unknown = {id(value): name for name, value in self.values.items() if self.sites[name].unknown}
        self.direct = {side: name for side in INPUTS if (name := unknown.get(id(getattr(words, side))))}
        words.shares = jnp.full(words.doc_topic.shape, 1 / self.num_topics)


def _describe(message: Message, latent: bool) -> Site:
    name, shape, notes = message["name"], jnp.shape(message["value"]), message.get("infer", {})
    if message["type"] == "deterministic":
        # Its plates say nothing of how many axes follow them; the usual case is one plate, first.
        plates = [frame.name for frame in message["cond_indep_stack"] if shape[:1] == (frame.size,)]
        return Site(name, "deterministic", shape, tuple([*plates[:1], *[None] * len(shape)][: len(shape)]))
    if message["type"] == "param":
        simplex = support(message) is constraints.simplex
        dims = _dims(message, shape, message["kwargs"].get("event_dim", int(simplex)))
        return Site(name, "param", shape, dims, countable=simplex)
    distribution = message["fn"]
    if notes.get("is_auxiliary"):
        return Site(name, "factor", distribution.batch_shape, _dims(message, distribution.batch_shape, 0))
    if not latent:
        _refuse_outer_product(name, unmasked(distribution).shape(), shape)
    discrete, choices = latent and distribution.support.is_discrete, ()
    if discrete and distribution.has_enumerate_support:
        with jax.ensure_compile_time_eval():
            choices = tuple(np.asarray(bare(distribution).enumerate_support(expand=False)).ravel().tolist())
    countable = latent and type(bare(distribution)) in (dist.Dirichlet, Restricted) and not is_weighted(message)
    dims = _dims(message, shape, distribution.event_dim)
    normal = latent and not is_weighted(message) and _shares_a_covariance(bare(distribution))
    kind: Any = "latent" if latent else "observed"
    labels, cholesky = (notes.get("coords", {}), notes.get("levels")), isinstance(bare(distribution), dist.LKJCholesky)
    return Site(
        name,
        kind,
        shape,
        dims,
        *labels,
        countable,
        discrete,
        choices,
        cholesky,
        truncated=notes.get("truncated", False),
        normal=normal,
    )


def _shares_a_covariance(distribution: Any) -> bool:
    if type(distribution) is dist.MultivariateNormal:
        return math.prod(distribution.scale_tril.shape[:-2]) == 1
    return type(distribution) is dist.Normal and math.prod(jnp.shape(distribution.scale)[:-1]) == 1


def _refuse_outer_product(name: str, expected: tuple[int, ...], observed: tuple[int, ...]) -> None:
    if math.prod(np.broadcast_shapes(expected, observed)) > max(math.prod(expected), math.prod(observed)):
        raise ValueError(
            f"Site {name!r} has a distribution of shape {expected} and observations of shape {observed}, so every "
            "observation would be scored against every distribution. Give the two the same shape."
        )


def _dims(message: Message, shape: tuple[int, ...], event_rank: int) -> tuple[str | None, ...]:
    dims: list[str | None] = [None] * len(shape)
    for frame in message["cond_indep_stack"]:
        axis = len(shape) - event_rank + frame.dim
        if axis >= 0 and shape[axis] == frame.size:
            dims[axis] = frame.name
    own = list(message.get("infer", {}).get("event_dims", []))
    return (*dims[: len(dims) - len(own)], *own)


def _prior_start(distribution: Any, shape: tuple[int, ...]) -> tuple[Array, Array]:
    transform = biject_to(distribution.support)
    centre, spread = jnp.zeros(transform.inverse_shape(shape)), jnp.ones(transform.inverse_shape(shape))
    base = bare(distribution)
    if isinstance(base, dist.LogNormal):
        return centre + base.loc, spread * base.scale
    if base.event_dim == 0 or base.support is constraints.real_vector:
        with suppress(NotImplementedError):
            mean = transform.inv(jnp.broadcast_to(base.mean, shape))
            centre = jnp.where(jnp.isfinite(mean), mean, centre)
            if base.support in (constraints.real, constraints.real_vector):
                spread = jnp.where(jnp.isfinite(base.variance), jnp.sqrt(base.variance), spread)
    return centre, spread
