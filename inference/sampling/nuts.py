"""A chain of NumPyro's own NUTS, on the model with its assignments summed out."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions import constraints
from numpyro.infer import init_to_uniform, init_to_value
from numpyro.primitives import Messenger

from ..messages import Message, OnRows, support, words_in
from ..program import SHARES
from ..progress import leaves, with_leaves
from ..settings import NUTS
from ..sites import INPUTS, Model, Survey
from .draw import Arrays, Draw, Start

_STATS = {"accept_prob": "acceptance_rate", "diverging": "diverging", "energy": "energy", "num_steps": "n_steps"}


class StockSampler:
    """What the chains of a run share. All of it is in double precision, without which sparse simplexes diverge."""

    def __init__(self, model: Model, survey: Survey, held: Arrays, settings: NUTS) -> None:
        self._survey, self._warmup = survey, settings.warmup
        self._options = {"target_accept_prob": settings.target_accept, "max_tree_depth": settings.max_tree_depth}
        self._tokens = max(int(model.corpus.lengths.sum()), 1)
        self._model = _FlatPriors(OnRows(np.arange(model.corpus.num_docs), handlers.substitute(model, held)))
        self._held, self._discrete = held, [name for name, site in survey.sites.items() if site.discrete]
        if self._discrete:
            from numpyro.contrib.funsor import config_enumerate  # slow to import

            self._summed = config_enumerate(self._model)
        self.step: Any = None
        self.describe, self._derive = jax.jit(self._describe), jax.jit(self._deterministic)

    def begin(self, start: Start | None, seed: int) -> Any:
        strategy = init_to_uniform if start is None else init_to_value(values=_inside(start.values, self._survey))
        kernel = numpyro.infer.NUTS(
            self._summed if self._discrete else self._model, init_strategy=strategy, **self._options
        )
        state = kernel.init(jax.random.key(seed), self._warmup, None, (), {})
        if self.step is None:
            self.step = jax.jit(lambda state: kernel.sample(state, (), {}))
            self._constrain = kernel.postprocess_fn((), {})
        return state

    def derive(self, values: Arrays) -> Arrays:
        """The deterministic sites."""
        with jax.enable_x64(True):
            return jax.tree.map(np.asarray, self._derive({name: values[name] for name in values.keys() - {SHARES}}))

    def _describe(self, position: Any, key: Any) -> tuple[Any, Any, Any]:
        """The unknown sites, the inputs of observe_words, and the log-likelihood per token."""
        values = {name: value for name, value in self._constrain(position).items() if name in position}
        if self._discrete:
            from numpyro.contrib.funsor import infer_discrete

            given = handlers.substitute(self._summed, values)
            deepest = max(len(site.shape) for site in self._survey.sites.values())
            trace = handlers.trace(infer_discrete(given, -1 - deepest, rng_key=key)).get_trace()
            values |= {name: trace[name]["value"].reshape(self._survey.sites[name].shape) for name in self._discrete}
        trace, inputs, total = self._trace(values), {}, jnp.zeros(())
        for message in trace.values():
            if words := words_in(message.get("fn")):
                inputs = {side: jnp.asarray(getattr(words, side)) for side in INPUTS}
                total += words.log_prob(message["value"])
            elif message["type"] == "sample" and message["is_observed"] and not self._survey.num_topics:
                total += message["fn"].log_prob(message["value"]).sum()
        return values | self._held, inputs, total / self._tokens

    def _trace(self, values: Any) -> Any:
        return handlers.trace(handlers.seed(handlers.substitute(self._model, values), 0)).get_trace()

    def _deterministic(self, values: Arrays) -> Any:
        return {name: each["value"] for name, each in self._trace(values).items() if name in self._survey.derived}


class NutsChain:
    CHANGING = ("leaves",)

    def __init__(self, sampler: StockSampler, start: Start | None, rng: np.random.Generator) -> None:
        self._sampler = sampler
        with jax.enable_x64(True):
            self._state = sampler.begin(start, int(rng.integers(2**31)))

    @property
    def leaves(self) -> list[np.ndarray]:
        return leaves(self._state)

    @leaves.setter
    def leaves(self, saved: list[np.ndarray]) -> None:
        with jax.enable_x64(True):
            self._state = with_leaves(self._state, saved)

    def advance(self, adapting: bool) -> dict[str, Any]:
        with jax.enable_x64(True):
            self._state = state = self._sampler.step(self._state)
            *self._latest, log_likelihood = jax.tree.map(np.asarray, self._sampler.describe(state.z, state.rng_key))
        stats = {name: getattr(state, field) for field, name in _STATS.items()}
        stats |= {"step_size": state.adapt_state.step_size, "log_likelihood": log_likelihood}
        return jax.tree.map(np.asarray, stats)

    def draw(self) -> Draw:
        return Draw(self._latest[0], self._latest[1], {})

    def acceptance(self) -> Arrays:
        return {}


class _FlatPriors(Messenger):
    """Turns each parameter that has no value yet into a latent site with a flat prior."""

    def __enter__(self) -> _FlatPriors:
        self._values: dict[str, Any] = {}
        return super().__enter__()

    def process_message(self, message: Message) -> None:
        if message["type"] != "param" or message["value"] is not None:
            return
        name, shape, allowed = message["name"], jnp.shape(message["args"][0]), support(message)
        if name not in self._values:
            event_rank = message["kwargs"].get("event_dim")
            event_rank = len(shape) if event_rank is None else event_rank
            if allowed is constraints.simplex:
                flat = dist.Dirichlet(jnp.ones(shape)).to_event(max(event_rank - 1, 0))
            else:
                split = len(shape) - event_rank
                flat = dist.ImproperUniform(allowed, shape[:split], shape[split:])
            self._values[name] = numpyro.sample(name, flat)
        message["value"], message["stop"] = self._values[name], True


def _inside(values: Arrays, survey: Survey) -> Arrays:
    """In double precision, with simplexes away from their edges."""
    inside = {name: np.asarray(value, float) for name, value in values.items() if not survey.sites[name].discrete}
    for name, value in inside.items():
        if survey.sites[name].countable:
            inside[name] = (value + 1e-6) / (value + 1e-6).sum(-1, keepdims=True)
    return inside
