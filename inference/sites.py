"""A first, abstract run of the model: which sites it has, and where each starts."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import scipy.sparse as sp
from jax import Array
from numpyro import handlers
from numpyro.distributions import biject_to, constraints
from numpyro.primitives import Messenger

from topiczoo.models.amortised import WORD_PROBS
from topiczoo.models.corpus import Corpus
from topiczoo.models.likelihood import ShapeError, Words
from topiczoo.models.priors import Restricted
from topiczoo.models.versions import Versions

from .traced import Traced

Message = dict[str, Any]
INPUT_DIMS = {"doc_topic": ("doc", "topic"), "topic_word": ("topic", "word")}  # the inputs of observe_words
INPUTS = tuple(INPUT_DIMS)


@dataclass(frozen=True)
class Model:
    """A model function with its corpus and options."""

    function: Callable[..., Any]
    corpus: Corpus
    options: dict[str, Any]

    def __call__(self) -> Any:
        return self.function(self.corpus, **self.options)

    @property
    def guide(self) -> Callable[..., Any] | None:
        """The guide that the function carries, with the options of any `partial` around it."""
        function, options = self.function, dict[str, Any]()
        while hasattr(function, "func") and not hasattr(function, "guide"):
            function, options = function.func, getattr(function, "keywords", {}) | options
        return partial(function.guide, **options) if hasattr(function, "guide") else None

    @property
    def at_hand(self) -> bool:
        """False for a fit that was loaded without its function."""
        return not getattr(self.function, "absent", False)


@dataclass(frozen=True)
class Site:
    name: str
    kind: Literal["latent", "param", "observed", "factor", "deterministic"]
    shape: tuple[int, ...]
    dims: tuple[str | None, ...]
    coords: dict[str, list[Any]] = field(default_factory=dict)
    levels: list[Any] | None = None  # the labels of a discrete response
    countable: bool = False  # a Dirichlet without scale or mask, or a parameter on the simplex
    discrete: bool = False
    choices: tuple[int, ...] = ()  # the values of a discrete site, if they can be listed
    cholesky: bool = False  # the factor of a correlation matrix with an LKJ prior
    raw_shape: tuple[int, ...] = ()  # in unconstrained space
    truncated: bool = False  # its topics are a bound, and not all need be used
    normal: bool = False  # its rows are normal, with one covariance for all, and have no scale or mask

    @property
    def unknown(self) -> bool:
        return self.kind in ("latent", "param")


@dataclass
class Survey:
    sites: dict[str, Site]
    num_topics: int  # 0 without observe_words
    direct: dict[str, str]  # input of observe_words -> the site that goes straight into it
    obstacle: str | None  # why the engine cannot read the model, if it cannot
    traced: Traced | None = None  # a saved survey has none
    versions: Versions | None = None
    dictating: tuple[str, ...] = ()  # columns that fix or restrict a document's topics, whatever its words

    def cells(self, counts: sp.csr_matrix) -> sp.csr_matrix:
        """The counts of the last documents, with a column for each of `topic_word`'s."""
        return self.versions.spread(counts) if self.versions else counts

    @property
    def log_versions(self) -> float:
        """What the kernels' log-likelihood per token lacks: they do not know a document's version."""
        return math.log(len(self.versions.labels)) if self.versions else 0.0

    @property
    def derived(self) -> list[str]:
        """The deterministic sites, but for word probabilities, which are too large to keep."""
        return [name for name, site in self.sites.items() if site.kind == "deterministic" and name != WORD_PROBS]

    @property
    def drawn(self) -> list[str]:
        return [name for name, site in self.sites.items() if site.unknown or name in self.derived]

    @property
    def per_document(self) -> bool:
        """Whether any site lets a document have topics of its own."""
        return any(site.unknown and "doc" in self.dims(name) for name, site in self.sites.items())

    @property
    def truncated(self) -> bool:
        return any(site.truncated for site in self.sites.values())

    def dims(self, name: str) -> tuple[str | None, ...]:
        """A site's axes: as observe_words implies, or else as the model names them."""
        return next((INPUT_DIMS[side] for side, site in self.direct.items() if site == name), self.sites[name].dims)

    def observed(self, name: str) -> np.ndarray:
        return self.starts([name])[name][0]

    def starts(self, names: list[str]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The centre and spread of each site's prior, in unconstrained space."""
        if not names:
            return {}
        assert self.traced
        run = self.traced.compile(lambda evaluate: {name: evaluate()[name] for name in names})
        return jax.tree.map(lambda value: np.array(value, np.float32), run())


def survey(model: Model) -> Survey:
    surveyor = _Surveyor()

    def run() -> dict[str, tuple[Array, Array]]:
        with numpyro.validation_enabled(False), handlers.seed(rng_seed=0), surveyor:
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


def bare(distribution: Any) -> Any:
    """The distribution inside any expansion and reinterpretation of batch axes."""
    while isinstance(distribution, dist.ExpandedDistribution | dist.Independent):
        distribution = distribution.base_dist
    return distribution


def unmasked(distribution: Any) -> Any:
    while isinstance(distribution := bare(distribution), dist.MaskedDistribution):
        distribution = distribution.base_dist
    return distribution


def support(message: Message) -> Any:
    return (
        message["kwargs"].get("constraint", constraints.real) if message["type"] == "param" else message["fn"].support
    )


def is_weighted(message: Message) -> bool:
    return message["scale"] is not None or isinstance(bare(message["fn"]), dist.MaskedDistribution)


class OnRows(Messenger):
    """Gives a subsampled plate "doc" these rows."""

    def __init__(self, rows: Any, function: Any = None) -> None:
        super().__init__(function)
        self._rows, self.subsampled = rows, False

    def __enter__(self) -> "OnRows":
        super().__enter__()
        return self

    def process_message(self, message: Message) -> None:
        if message["type"] == "plate" and message["name"] == "doc" and message["args"][1] is not None:
            self.subsampled = True
            _take_rows(message, jnp.asarray(self._rows))


def _take_rows(plate: Message, rows: Array) -> None:
    plate["args"], plate["value"] = (plate["args"][0], len(rows)), rows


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
                _take_rows(message, jnp.arange(message["args"][0]))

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


def words_in(distribution: Any) -> Words | None:
    return words if isinstance(words := unmasked(distribution), Words) else None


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
