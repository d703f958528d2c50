"""A model, and what is known of its sites."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import jax
import numpy as np
import scipy.sparse as sp

from topiczoo.models.amortised import WORD_PROBS
from topiczoo.models.corpus import Corpus
from topiczoo.models.versions import Versions

from .traced import Traced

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
        carriers = (layer for layer in layers(self.function) if hasattr(layer[0], "guide"))
        return next((partial(function.guide, **options) for function, options in carriers), None)

    @property
    def at_hand(self) -> bool:
        """False for a fit that was loaded without its function."""
        return not getattr(self.function, "absent", False)


def layers(function: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """A function and each that it wraps, as `partial` does, with the options that the wrappers around it have set."""
    options: dict[str, Any] = {}
    yield function, options
    while hasattr(function, "func"):
        function, options = function.func, getattr(function, "keywords", {}) | options
        yield function, options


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
