"""Which topics a model cannot tell apart, and how to renumber a draw's topics.

Both are found by trial: renumber random values of the sites, and see whether the model's density notices.
"""

from itertools import combinations
from typing import Any, NamedTuple

import jax
import numpy as np

from ..program import SHARES
from ..sites import INPUT_DIMS
from .draw import Arrays, Draw, Start
from .target import Target

_MOST_TRIALS, _MOST_GROUPS_TRIED = 256, 6
_LABELS = -1  # in place of an axis: the site's values are topics
_INPUT_AXES = {side: dims.index("topic") for side, dims in INPUT_DIMS.items()}


class Symmetry(NamedTuple):
    groups: list[np.ndarray]  # of topics that can be exchanged, two or more in each
    axes: dict[str, list[int]]  # the topic axes of each site
    cholesky: frozenset[str] = frozenset()

    def match(self, topic_word: np.ndarray, reference_roots: np.ndarray) -> np.ndarray:
        """For each reference topic, the topic that takes its number. Closeness is Bhattacharyya's coefficient."""
        from scipy.optimize import linear_sum_assignment  # slow to import

        order, overlap = np.arange(len(topic_word)), reference_roots @ np.sqrt(topic_word).T
        for group in self.groups:
            order[group] = group[linear_sum_assignment(overlap[np.ix_(group, group)], maximize=True)[1]]
        return order

    def renumber_draw(self, draw: Draw, order: np.ndarray) -> Draw:
        if (order == np.arange(len(order))).all():
            return draw
        return Draw(self.renumber(draw.values, order), _inputs(draw.inputs, order), _inputs(draw.means, order))

    def renumber_start(self, start: Start, order: np.ndarray) -> Start:
        scales = {name: scale for name, scale in start.scales.items() if scale.shape == start.values[name].shape}
        scales = self._replace(cholesky=frozenset()).renumber(scales, order)
        return Start(self.renumber(start.values, order), _inputs(start.inputs, order), scales)

    def renumber(self, values: Arrays, order: np.ndarray) -> Arrays:
        return {name: self._renumbered(name, value, order) for name, value in values.items()}

    def _renumbered(self, name: str, value: np.ndarray, order: np.ndarray) -> np.ndarray:
        if name in self.cholesky and self.axes.get(name):
            # Any square root of the renumbered matrix becomes triangular by a rotation.
            upper = np.linalg.qr(np.swapaxes(value[..., order, :], -1, -2), mode="r")
            return np.swapaxes(upper * np.sign(np.diagonal(upper, 0, -2, -1))[..., None], -1, -2)
        for axis in self.axes.get(name, []):
            value = np.argsort(order).astype(value.dtype)[value] if axis == _LABELS else value.take(order, axis)
        return value


def find_symmetry(target: Target) -> Symmetry:
    num_topics, sites = target.survey.num_topics, target.survey.sites
    named, possible = {SHARES: [1]}, []
    for name in target.program.free:
        site, dims = sites[name], target.survey.dims(name)
        axes = [
            axis for axis, size in enumerate(site.shape) if size == num_topics and dims[axis] not in ("doc", "word")
        ]
        named[name] = [axis for axis in axes if dims[axis] == "topic"]
        possible += [(name, axis) for axis in axes if dims[axis] != "topic" and not (site.cholesky and axis > axes[0])]
        possible += [(name, _LABELS)] * (site.choices == tuple(range(num_topics)))

    def using(chosen: Any) -> Symmetry:
        axes = {name: [*own, *(axis for site, axis in chosen if site == name)] for name, own in named.items()}
        return Symmetry([], axes, frozenset(name for name in target.program.free if sites[name].cholesky))

    if num_topics < 2:
        return using([])
    trial, topics = _Trial(target), np.arange(num_topics)
    subsets = (subset for size in range(len(possible), -1, -1) for subset in combinations(possible, size))
    for _, subset in zip(range(_MOST_TRIALS), subsets, strict=False):
        # One swap and one cycle generate every permutation.
        if trial.passes(using(subset), _swap(num_topics, 0, 1)) and trial.passes(using(subset), np.roll(topics, 1)):
            return using(subset)._replace(groups=[topics])
    symmetry, groups = using(possible), list[list[int]]()
    for topic in range(num_topics):
        likeliest = sorted(groups, key=lambda group: (len(group), group[-1]), reverse=True)[:_MOST_GROUPS_TRIED]
        same = next((each for each in likeliest if trial.passes(symmetry, _swap(num_topics, each[0], topic))), None)
        groups.append([topic]) if same is None else same.append(topic)
    return symmetry._replace(groups=[np.array(group) for group in groups if len(group) > 1])


class _Trial:
    def __init__(self, target: Target) -> None:
        program, rng = target.program, np.random.default_rng(0)
        centre = target.as_inputs(target.prior_start().values) | {SHARES: np.zeros(program.input_types[SHARES].shape)}
        values = {}
        for name, value in centre.items():
            if name == SHARES or name in program.counted:
                weights = 0.1 + rng.random(value.shape, np.float32)
                values[name] = weights / weights.sum(-1, keepdims=True)
            elif program.sites[name].discrete:
                values[name] = rng.choice(program.sites[name].choices, value.shape).astype(value.dtype)
            else:
                values[name] = value
        for name, (_, spread) in target.survey.starts(
            [name for name in program.free if not program.takes_as_is(name)]
        ).items():
            values[name] = values[name] + np.minimum(spread, 1) * rng.uniform(-0.5, 0.5, spread.shape).astype("f4")
        self._values = values | target.evaluate(values).values
        self._run = target.constrained.compile(lambda run, values: self._observe(target, run(values)))
        self._before = jax.tree.map(np.asarray, self._run(self._values))

    def passes(self, symmetry: Symmetry, order: np.ndarray) -> bool:
        terms, concentrations, inputs = jax.tree.map(np.asarray, self._run(symmetry.renumber(self._values, order)))
        expected = {}
        for name, before in self._before[1].items():
            axes = [axis for axis in symmetry.axes[name] if before.shape[axis] > 1]
            expected[name] = Symmetry([], {name: axes}).renumber({name: before}, order)[name]
        return (
            _same(concentrations, expected)
            # A term's elements may be renumbered along with its site.
            and _same(
                *({name: np.sort(term, None) for name, term in each.items()} for each in (terms, self._before[0]))
            )
            and _same(inputs, _inputs(self._before[2], order))
        )

    @staticmethod
    def _observe(target: Target, outputs: Any) -> Any:
        # An LKJ prior treats all topics alike, though the density of its Cholesky factor does not.
        terms = {name: term for name, term in outputs.terms.items() if not target.survey.sites[name].cholesky}
        concentrations = {name: target.program.concentration(outputs, name) for name in outputs.concentrations}
        return terms, concentrations, outputs.inputs


def _same(left: Arrays, right: Arrays) -> bool:
    return all(
        np.allclose(value, right[name], 2e-4, 1e-5 * np.abs(value[np.isfinite(value)]).max(initial=0))
        for name, value in left.items()
    )


def _swap(size: int, first: int, second: int) -> np.ndarray:
    order = np.arange(size)
    order[[first, second]] = second, first
    return order


def _inputs(inputs: Arrays, order: np.ndarray) -> Arrays:
    return {side: value.take(order, _INPUT_AXES[side]) for side, value in inputs.items()}
