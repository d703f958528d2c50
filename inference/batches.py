"""A model and its own guide, run on chosen documents, a batch at a time."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from numpyro import handlers
from numpyro.primitives import Messenger

from .messages import Message, OnRows
from .sampling.draw import Arrays
from .sites import Model

_CELLS = 4_000_000  # documents times words in a batch


class Batches:
    def __init__(self, model: Model, names: list[str]) -> None:
        self._model, self._names, self._run = model, names, jax.jit(self._values)
        self._local: set[str] = set()

    def __call__(self, given: Arrays, rows: np.ndarray, seed: int | None) -> Iterator[tuple[np.ndarray, Arrays]]:
        """Without a `seed`, the guide's sites are at their means, so that no document's batch matters to it."""
        size = int(np.clip(_CELLS // self._model.corpus.num_words, 1, len(rows)))
        for first in range(0, len(rows), size):
            own = rows[first : first + size]
            values = self._run(given, np.resize(own, size), None if seed is None else jax.random.key(seed))
            local = {name: value[: len(own)] for name, value in values.items() if name in self._local}
            yield own, jax.tree.map(np.asarray, values | local)

    def whole(self, given: Arrays, seed: int | None) -> Arrays:
        parts = [values for _, values in self(given, np.arange(self._model.corpus.num_docs), seed)]
        return {
            name: np.concatenate([part[name] for part in parts]) if name in self._local else parts[0][name]
            for name in self._names
        }

    def draw(self, given: Arrays, number: int, seed: int) -> Arrays:
        draws = [self.whole(given, each) for each in np.random.default_rng(seed).integers(2**31, size=number).tolist()]
        return {name: np.stack([draw[name] for draw in draws]) for name in self._names}

    def _values(self, given: Arrays, rows: Any, key: Any) -> dict[str, Any]:
        model, seeded = self._model, handlers.seed(rng_seed=jax.random.key(0) if key is None else key)
        with _Noise(None if key is None else rows[0]), seeded, OnRows(rows) as batch, handlers.substitute(data=given):
            guided = handlers.trace(model.guide).get_trace(model.corpus, **model.options) if model.guide else {}
            latent = {name: site["value"] for name, site in guided.items() if site["type"] == "sample"}
            trace = handlers.trace(handlers.substitute(model, latent)).get_trace()
        values = {name: trace[name]["value"] for name in self._names}
        for name, value in values.items():
            if _in_documents(trace[name]) if batch.subsampled else value.shape[:1] == (model.corpus.num_docs,):
                self._local.add(name)
                values[name] = value if batch.subsampled else value[rows]
        return values


class _Noise(Messenger):
    """Each batch has noise of its own in its documents' sites, and the same in all others. None means no noise."""

    def __init__(self, batch: Any) -> None:
        super().__init__()
        self._batch = batch

    def process_message(self, message: Message) -> None:
        if message["type"] == "sample" and message["value"] is None:
            if self._batch is None:
                message["value"] = message["fn"].mean
            elif _in_documents(message):
                message["kwargs"]["rng_key"] = jax.random.fold_in(message["kwargs"]["rng_key"], self._batch)


def _in_documents(message: Message) -> bool:
    return any(frame.name == "doc" for frame in message["cond_indep_stack"])
