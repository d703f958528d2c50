"""The current value of every unknown site, and the kernel's inputs that follow from them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import jax
import numpy as np

from . import gradients
from .gradients import Values
from .kernels import FLOOR, Side
from .mean_field import MeanField
from .plan import Plan, Rule
from .program import SHARES, Program
from .pseudo_counts import Damped, PseudoCounts
from .sites import INPUTS

_STEEPEST_TILT = 20.0
_TUNING_REACH = 0.5  # the tuning objective sees only the first effect of a change


class State:
    CHANGING = ("rng", "counted", "choices", "fitted", "tuned", "shares", "tilt", "_log_tilt", "_fixed")

    def __init__(
        self, program: Program, plan: Plan, rng: np.random.Generator, topic_word: np.ndarray | None = None
    ) -> None:
        """A given `topic_word` stays fixed."""
        self.program, self.plan, self.rng = program, plan, rng
        shapes = {name: kind.shape for name, kind in program.free.items()}
        self.counted = {
            name: PseudoCounts(shapes[name], plan.rules[name] is Rule.COLLAPSED, name in plan.messaged)
            for name in plan.counted
        }
        self.choices = {
            name: rng.choice(program.sites[name].choices, shapes[name]) for name in plan.sites(Rule.ENUMERATED)
        }
        starts = program.survey.starts(plan.sites(Rule.GRADIENT, Rule.POINT, Rule.TUNED))
        self.fitted = self._mean_field(starts, plan.sites(Rule.GRADIENT, Rule.POINT), {}, np.inf)
        slack = {gradients.SLACK: (np.zeros(2, np.float32), np.ones(2, np.float32))}
        self.tuned = self._mean_field(starts, plan.sites(Rule.TUNED), slack, _TUNING_REACH)
        self._fixed = {} if topic_word is None else {"topic_word": Side.fixed(topic_word.T)}
        self.computed = [side for side in INPUTS if side not in plan.direct and side not in self._fixed]
        self._log_tilt = Damped((program.num_docs, program.survey.num_topics))
        self.tilt: np.ndarray | None = None
        self.shares = np.full_like(self._log_tilt.value, 1 / program.survey.num_topics)
        self._read = {*plan.messaged, *plan.sites(Rule.MIXED)}
        for name in plan.sites(Rule.MIXED):
            if name not in program.frozen:
                # Rows that are mixed alike, such as Pachinko's super-topics, would stay equal for ever.
                self.counted[name].absorb(rng.uniform(0.9, 1.1, shapes[name]).astype(np.float32))
        self._pulls = self.compile(gradients.pulls, self.computed)
        self._mixed_counts = self.compile(gradients.mixed_counts)

    def compile(self, function: Callable[..., Any], *settings: Any) -> Callable[..., Any]:
        return self.program.compile(partial(function, self.program, self.plan, *settings))

    @property
    def follows_counts(self) -> bool:
        """Whether new counts change what the rest of the model tells the kernel."""
        return bool(self._read) or self.plan.reads_shares

    def values(self, also: Iterable[str] = ()) -> Values:
        """The program's inputs. A counted site that the program does not read is left out, unless it is in `also`."""
        values: Values = {name: self.counted[name].mean() for name in {*self._read, *also}}
        for family in filter(None, (self.fitted, self.tuned)):
            values |= family.means()
        return values | self.choices | {SHARES: self.shares}

    def side(self, side: str) -> Side:
        if side in self.plan.direct:
            return self.counted[self.plan.direct[side]].side(transposed=side == "topic_word")
        return self._fixed[side]

    def sides(self) -> tuple[Side, Side]:
        return self.side("doc_topic"), self.side("topic_word")

    def mean(self, side: str) -> np.ndarray:
        """An input of observe_words, with topics last."""
        if side not in self.plan.direct:
            return self._fixed[side].prior
        mean = self.counted[self.plan.direct[side]].mean()
        return mean.T if side == "topic_word" else mean

    def absorb(self, counts: dict[str, np.ndarray], momentum: float = 0.0) -> None:
        """Hand expected counts, by input of observe_words, to the sites that they belong to."""
        for side, name in self.plan.direct.items():
            self.counted[name].absorb(counts[side].T if side == "topic_word" else counts[side], momentum)
        if self.plan.sites(Rule.MIXED):
            shared = self._mixed_counts(self.values(), {side: counts[side] for side in self.computed})
            for name, share in shared.items():
                self.counted[name].absorb(np.array(share, np.float32), momentum)

    def to_shares(self, doc_counts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        shares = doc_counts / np.maximum(lengths, 1)[:, None]
        if not lengths.all():
            shares[lengths == 0] = self.mean("doc_topic")[lengths == 0]
        return shares

    def pulls(self, values: Values) -> gradients.Pulls:
        return jax.tree.map(lambda array: np.asarray(array, np.float32), self._pulls(values))

    def refresh(self, lengths: np.ndarray) -> None:
        """Run the model at the current values."""
        pulls = self.pulls(self.values())
        self._check(pulls)
        for name, concentration in pulls.concentrations.items():
            self.counted[name].concentration = np.maximum(concentration, FLOOR)
        for name, message in pulls.messages.items():
            self.counted[name].message.follow(message)  # type: ignore[union-attr]
        self._fixed |= {side: Side.fixed(value) for side, value in pulls.inputs.items()}
        if pulls.on_shares is not None:
            target = pulls.on_shares / np.maximum(lengths, 1)[:, None]
            self._log_tilt.follow(np.maximum(target - target.max(1, keepdims=True), -_STEEPEST_TILT))
            self.tilt = np.exp(self._log_tilt.value)

    def _check(self, pulls: gradients.Pulls) -> None:
        for name, total in pulls.terms.items():
            # A discrete site may start at a value that is impossible.
            if np.isnan(total) or (np.isinf(total) and not self.program.reads.terms[name] & self.choices.keys()):
                raise FloatingPointError(
                    f"The log density of site {name!r} is {total}. Look for missing data, an observation that its "
                    "distribution cannot produce, and a log, root or division at zero"
                )
        for name, concentration in pulls.concentrations.items():
            require_concentration(name, concentration)
        for side in pulls.inputs.keys() - self._fixed.keys():
            require_simplex(side, pulls.inputs[side].T if side == "topic_word" else pulls.inputs[side])

    def _mean_field(self, starts: Values, names: list[str], extra: Values, reach: float) -> MeanField | None:
        if not names:
            return None
        rows = self.program.new_rows
        own = {name: (starts[name][0][rows(name)], starts[name][1][rows(name)]) for name in names}
        points = [name for name in names if self.program.sites[name].kind == "param"]
        return MeanField(own | extra, [*points, *extra], self.rng, reach)


def require_concentration(name: str, concentration: np.ndarray) -> None:
    if not 0 <= concentration.min() <= concentration.max() < np.inf:
        raise FloatingPointError(
            f"The concentration of site {name!r} runs from {concentration.min()} to {concentration.max()}. It must be "
            "positive and finite: scale covariates with corpus.design, and bound what goes into exp"
        )


def require_simplex(side: str, rows: np.ndarray) -> None:
    totals = rows.sum(1, dtype=float)
    if not (np.allclose(totals, 1, atol=0.01) and rows.min() >= 0):
        raise ValueError(
            f"The rows of {side} passed to observe_words must be probabilities that sum to 1, but their sums run from "
            f"{totals.min():.3g} to {totals.max():.3g} and the least entry is {rows.min():.3g}. Normalise them along "
            "the last axis, for instance with jax.nn.softmax."
        )
