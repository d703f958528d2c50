"""A posterior as values that can be saved, and its draws once the engine that made it is gone."""

import math
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from topiczoo.inference.kernels.variates import draw_dirichlet
from topiczoo.inference.posterior import Posterior
from topiczoo.inference.program import Program
from topiczoo.inference.sampling.draw import Arrays
from topiczoo.inference.sites import Model
from topiczoo.inference.stock import guided_draws
from topiczoo.models.corpus import Corpus

_MOST_DRAWS, _LEAST_DRAWS, _CELLS = 100, 4, 5_000_000


def describe(posterior: Posterior, built_in: bool) -> dict[str, Any]:
    record = {field.name: getattr(posterior, field.name) for field in fields(posterior) if field.name != "draw"}
    record["survey"] = replace(posterior.survey, traced=None)
    # SVI draws through the model or the guide. Where those may be missing, some draws are made now.
    approximation, sites = posterior.approximation, posterior.survey.sites
    if posterior.sampling or (built_in and (approximation or posterior.params)):
        return record | {"kept": {}}
    skipped = approximation.dirichlets if approximation else ()
    names = [name for name in posterior.survey.drawn if name not in skipped]
    number = np.clip(_CELLS // (1 + sum(math.prod(sites[name].shape) for name in names)), _LEAST_DRAWS, _MOST_DRAWS)
    return record | {"kept": posterior.draw(int(number), 0, names) if names else {}}


def check(record: dict[str, Any], corpus: Corpus) -> None:
    """The kernels do not check bounds."""
    if topics := record["survey"].num_topics:
        shapes = {
            "doc_topic": (corpus.num_docs, topics),
            "topic_word": (topics, record["survey"].cells(corpus.counts).shape[1]),
        }
        for name, shape in (shapes | {"doc_prior": (1, topics)}).items():
            if record[name] is not None and record[name].shape != shape:
                raise ValueError(f"its {name} does not suit its corpus")


def rebuild(record: dict[str, Any], model: Model) -> Posterior:
    parts = {name: value for name, value in record.items() if name != "kept"}
    return Posterior(**parts, draw=record["sampling"].samples.pick if record["sampling"] else _Draws(record, model))


class _Draws:
    def __init__(self, record: dict[str, Any], model: Model) -> None:
        self._approximation, self._kept, self._survey = record["approximation"], record["kept"], record["survey"]
        self._model, self._params = model, record["params"]

    def __call__(self, number: int, seed: int, names: list[str]) -> Arrays:
        if self._approximation and self._model.at_hand:
            return self._approximation.draw(self._program, number, seed, names)
        if self._params and self._model.at_hand:
            return guided_draws(self._model, self._params, number, seed, names)
        rng, kept = np.random.default_rng(seed), [self._kept[name] for name in names if name in self._kept]
        chosen = rng.permutation(len(kept[0]) if kept else number)[:number]
        return {
            name: self._kept[name][chosen]
            if name in self._kept
            else np.stack([draw_dirichlet(self._approximation.dirichlets[name], rng) for _ in chosen])
            for name in names
        }

    @cached_property
    def _program(self) -> Program:
        return Program(self._model, self._survey, self._approximation.counted)
