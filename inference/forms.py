"""Forms of `doc_topic` that have a rule of their own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from .program import SHARES, Program


def is_logistic(program: Program, name: str, terms: list[str]) -> bool:
    """Whether `doc_topic` is the softmax of these normal rows, and nothing else depends on them."""
    reads = program.reads
    if name not in reads.normals or reads.inputs["doc_topic"] != {name}:
        return False
    others = [reads.inputs["topic_word"], *reads.concentrations.values(), *(reads.terms[n] for n in terms if n != name)]
    parents = reads.terms[name] - {name}
    if any(name in each for each in others) or any(each == SHARES or program.takes_as_is(each) for each in parents):
        return False
    return _doc_topic_is(jax.nn.softmax, program, [name])


def tree(program: Program, mixed: set[str]) -> list[str]:
    """Two Dirichlets, if `doc_topic` is one's mixture of the other's rows, document by document."""
    names = sorted(program.reads.inputs["doc_topic"], key=lambda name: len(program.sites[name].shape))
    shapes, topics = [program.free[name].shape for name in names], program.survey.num_topics
    if len(names) != 2 or not set(names) <= mixed & program.reads.concentrations.keys():
        return []
    if shapes[0][:-1] != (program.num_docs,) or shapes[1] != (*shapes[0], topics):
        return []
    return names if _doc_topic_is(partial(jax.numpy.einsum, "ds,dsk->dk"), program, names) else []


def _doc_topic_is(function: Callable[..., Any], program: Program, names: list[str]) -> bool:
    """By trial at one random point, so that it does not matter how the model wrote it."""
    rng = np.random.default_rng(0)
    point = {name: rng.standard_normal(program.free[name].shape, np.float32) for name in names}
    # Rows of many sizes, and of either sign where that is possible, so that a bound or a kink shows.
    point = {
        name: abs(x) if name in program.counted else x * 30 ** rng.random((len(x), 1), np.float32)
        for name, x in point.items()
    }

    def agrees(run: Any, point: dict[str, Any]) -> Any:
        expected = function(*(point[name] for name in names))
        return jax.numpy.allclose(program.input(run(point), "doc_topic"), expected, 1e-4, 1e-6)

    return bool(program.compile(agrees, once=True)(point))
