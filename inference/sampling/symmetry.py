"""Which topics a model cannot tell apart, and how to renumber a draw's topics.

Both are found by trial: renumber random values of the sites, and see whether the model's density notices.
"""

from itertools import combinations
from typing import Any, NamedTuple

import jax
import numpy as np

from ..kernels.variates import draw_dirichlet
from ..program import SHARES
from ..sites import INPUT_DIMS
from .draw import Arrays, Draw, Start
from .target import Target

_MOST_TRIALS, _MOST_GROUPS_TRIED = 256, 6
_TRIAL_POINTS = [(0.5, 10.0), (3.0, 0.1), (3.0, 1.0)]  # the reach from the priors' centres, and how even simplexes are
_LABELS = -1  # in place of an axis: the site's values are topics
_INPUT_AXES = {side: dims.index("topic") for side, dims in INPUT_DIMS.items()}


class Symmetry(NamedTuple):
    groups: list[np.ndarray]  # of topics that can be exchanged, two or more in each
    axes: dict[str, list[int]]  # the topic axes of each site
    cholesky: frozenset[str] = frozenset()
    trial: _Trial | None = None

    def match(self, topic_word: np.ndarray, reference_roots: np.ndarray) -> np.ndarray:
        """For each reference topic, the topic that takes its number. Closeness is Bhattacharyya's coefficient."""
        from scipy.optimize import linear_sum_assignment  # slow to import

        order, overlap = np.arange(len(topic_word)), reference_roots @ np.sqrt(topic_word).T
        for group in self.groups:
            order[group] = group[linear_sum_assignment(overlap[np.ix_(group, group)], maximize=True)[1]]
        return order

    def agree(self, chains: np.ndarray, reference_roots: np.ndarray) -> np.ndarray:
        """An order for each chain's `topic_word` that matches it to the others, and their mean to the reference."""
        consensus = chains[0]
        for _ in range(2):
            orders = np.array([self.match(own, np.sqrt(consensus)) for own in chains])
            consensus = np.mean([own[order] for own, order in zip(chains, orders, strict=True)], 0)
        return orders[:, self.match(consensus, reference_roots)]

    def only_moves(self, name: str) -> bool:
        """Whether renumbering just rearranges the site's elements."""
        return name in self.axes and name not in self.cholesky and _LABELS not in self.axes[name]

    def renumber_draw(self, draw: Draw, order: np.ndarray) -> Draw:
        """A draw at which the model does tell the two numberings apart is left as it is."""
        if (order == np.arange(len(order))).all():
            return draw
        if self.trial and not self.trial.passes_at({SHARES: draw.inputs["doc_topic"]} | draw.values, self, order):
            return draw
        return Draw(self.renumber(draw.values, order), _inputs(draw.inputs, order), _inputs(draw.means, order))

    def renumber_start(self, start: Start, order: np.ndarray) -> Start:
        scales = {name: scale for name, scale in start.scales.items() if scale.shape == start.values[name].shape}
        scales = self._replace(cholesky=frozenset()).renumber(scales, order)
        return Start(self.renumber(start.values, order), _inputs(start.inputs, order), scales)

    def renumber(self, values: Arrays, order: np.ndarray) -> Arrays:
        return {name: self._renumbered(name, value, order) for name, value in values.items()}

    def _renumbered(self, name: str, value: np.ndarray, order: np.ndarray) -> np.ndarray:
        axes = self.axes.get(name, [])
        if name in self.cholesky and value.ndim - 2 in axes:
            # Any square root of the renumbered matrix becomes triangular by a rotation.
            upper = np.linalg.qr(np.swapaxes(value[..., order, :], -1, -2), mode="r")
            value = np.swapaxes(upper * np.sign(np.diagonal(upper, 0, -2, -1))[..., None], -1, -2)
            axes = [axis for axis in axes if axis < value.ndim - 2]
        for axis in axes:
            value = np.argsort(order).astype(value.dtype)[value] if axis == _LABELS else value.take(order, axis)
        return value


def any_order(num_topics: int) -> Symmetry:
    return Symmetry([np.arange(num_topics)], {})


def find_symmetry(target: Target) -> Symmetry:
    num_topics, sites = target.survey.num_topics, target.survey.sites
    named, possible = {SHARES: [1]}, []
    for name in target.program.free:
        site, dims = sites[name], target.survey.dims(name)
        axes = [
            axis for axis, size in enumerate(site.shape) if size == num_topics and dims[axis] not in ("doc", "word")
        ]
        named[name] = [axis for axis in axes if dims[axis] == "topic"]
        possible += [
            (name, axis) for axis in axes if dims[axis] != "topic" and not (site.cholesky and axis == len(dims) - 1)
        ]
        possible += [(name, _LABELS)] * (site.choices == tuple(range(num_topics)))

    def using(chosen: Any) -> Symmetry:
        axes = {name: [*own, *(axis for site, axis in chosen if site == name)] for name, own in named.items()}
        return Symmetry([], axes, frozenset(name for name in target.program.free if sites[name].cholesky), trial)

    if num_topics < 2:
        return Symmetry([], named)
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
        self._target, self._run = target, target.constrained.compile(lambda run, x: self._observe(target, run(x)))
        program, rng = target.program, np.random.default_rng(0)
        self._priors = target.survey.starts([name for name in program.free if not program.takes_as_is(name)])
        points = [self._point(*spread, rng) for spread in _TRIAL_POINTS]
        self._points = [(values, self._evaluate(values)) for values in points]

    def passes(self, symmetry: Symmetry, order: np.ndarray) -> bool:
        return all(self._unnoticed(*point, symmetry, order) for point in self._points)

    def passes_at(self, values: Arrays, symmetry: Symmetry, order: np.ndarray) -> bool:
        return self._unnoticed(values, self._evaluate(values), symmetry, order)

    def _point(self, reach: float, evenness: float, rng: np.random.Generator) -> Arrays:
        values: Arrays = {}
        sites = self._target.survey.sites
        for name, kind in self._target.program.input_types.items():
            if name in self._priors:
                centre, spread = self._priors[name]
                # A large correlation matrix would be too near singular for single precision.
                own = 0.5 / np.sqrt(sites[name].shape[-1]) if sites[name].cholesky else reach
                values[name] = np.asarray(centre + np.minimum(spread, 1) * rng.uniform(-own, own, kind.shape), "f4")
            elif name != SHARES and sites[name].discrete:
                values[name] = rng.choice(sites[name].choices, kind.shape).astype(kind.dtype)
            else:
                values[name] = draw_dirichlet(np.full(kind.shape, evenness), rng)
        return values | self._target.evaluate(values).values

    def _evaluate(self, values: Arrays) -> list[Arrays]:
        terms, concentrations, inputs = jax.tree.map(np.asarray, self._run(values))
        # A term's elements may be renumbered along with its site.
        return [{name: np.sort(term, None) for name, term in terms.items()}, concentrations, inputs]

    def _unnoticed(self, values: Arrays, before: list[Arrays], symmetry: Symmetry, order: np.ndarray) -> bool:
        terms, concentrations, inputs = before
        axes = {
            name: [axis for axis in symmetry.axes[name] if each.shape[axis] > 1]
            for name, each in concentrations.items()
        }
        expected = terms, Symmetry([], axes).renumber(concentrations, order), _inputs(inputs, order)
        return all(map(_same, self._evaluate(symmetry.renumber(values, order)), expected, strict=True))

    @staticmethod
    def _observe(target: Target, outputs: Any) -> Any:
        # An LKJ prior treats all topics alike, though the density of its Cholesky factor does not.
        terms = {name: term for name, term in outputs.terms.items() if not target.survey.sites[name].cholesky}
        concentrations = {name: target.program.concentration(outputs, name) for name in outputs.concentrations}
        allowed = {f"<{name} allowed>": each.astype(float) for name, each in outputs.allowed.items()}
        return terms | allowed, concentrations, outputs.inputs


def _same(left: Arrays, right: Arrays) -> bool:
    return all(
        np.allclose(value, right[name], 2e-4, 1e-5 * np.abs(value[np.isfinite(value)]).max(initial=0), equal_nan=True)
        for name, value in left.items()
    )


def _swap(size: int, first: int, second: int) -> np.ndarray:
    order = np.arange(size)
    order[[first, second]] = second, first
    return order


def _inputs(inputs: Arrays, order: np.ndarray) -> Arrays:
    return {side: value.take(order, _INPUT_AXES[side]) for side, value in inputs.items()}
