"""The current value of every unknown site, and the kernel's inputs that follow from them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import jax
import numpy as np
from scipy.special import softmax

from . import gradients
from .gradients import Values
from .kernels import FLOOR, Side
from .logistic_rows import LogisticRows
from .mean_field import MeanField
from .plan import Plan, Rule
from .program import SHARES, Program
from .pseudo_counts import LEAST_TILT, Damped, PseudoCounts
from .sites import INPUTS

_STEEPEST_TILT, _SHARINGS = 20.0, 3
_TUNING_REACH = 0.5  # the tuning objective sees only the first effect of a change


class State:
    CHANGING = (
        "rng",
        "counted",
        "choices",
        "fitted",
        "tuned",
        "shares",
        "logistic",
        "_tilt",
        "_log_tilt",
        "_fixed",
        "retired",
    )

    def __init__(
        self,
        program: Program,
        plan: Plan,
        rng: np.random.Generator,
        topic_word: np.ndarray | None = None,
        centres: Values | None = None,
    ) -> None:
        """A given `topic_word` stays fixed. Sites fitted by gradient start at any `centres`, or at their priors'."""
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
        starts = {name: ((centres or {}).get(name, centre), spread) for name, (centre, spread) in starts.items()}
        self.fitted = self._mean_field(starts, plan.sites(Rule.GRADIENT, Rule.POINT), {}, np.inf)
        slack = {gradients.SLACK: (np.zeros(2, np.float32), np.ones(2, np.float32))}
        self.tuned = self._mean_field(starts, plan.sites(Rule.TUNED), slack, _TUNING_REACH)
        self._fixed = {} if topic_word is None else {"topic_word": Side.fixed(topic_word.T)}
        self.logistic = next((LogisticRows(name, shapes[name]) for name in plan.sites(Rule.LOGISTIC)), None)
        own = {*plan.direct, *self._fixed, *(["doc_topic"] if self.logistic else [])}
        self.computed = [side for side in INPUTS if side not in own]
        by_doc = program.num_docs, program.survey.num_topics
        self._log_tilt = Damped(by_doc) if plan.reads_shares else None
        self._tilt: np.ndarray | None = None
        self.shares = np.broadcast_to(np.float32(1 / program.survey.num_topics), by_doc)
        self._shows_shares = any(SHARES in parents for parents in jax.tree.leaves(program.reads))
        self.retired = np.zeros(program.survey.num_topics, bool)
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

    @property
    def only_counts(self) -> bool:
        """Whether the words meet nothing but two collapsed Dirichlets, whose priors their whole counts can inform."""
        survey, plan = self.program.survey, self.plan
        others = self.follows_counts or survey.versions or survey.truncated or plan.sites(Rule.ENUMERATED, Rule.TUNED)
        return not others and all(map(plan.collapses, INPUTS))

    @property
    def tilt(self) -> np.ndarray | None:
        if self.logistic or self.plan.tree:
            # Their side says only how far one token moves the proportions. This makes it give the proportions too.
            ratios = self.mean("doc_topic") / np.add(*self.side("doc_topic"))
            own = np.maximum(ratios / ratios.max(1, keepdims=True), LEAST_TILT)
        else:
            own = self.counted[self.plan.direct["doc_topic"]].mask if "doc_topic" in self.plan.direct else None
        return own if self._tilt is None else self._tilt if own is None else own * self._tilt

    def values(self, also: Iterable[str] = ()) -> Values:
        """The program's inputs. A counted site that the program does not read is left out, unless it is in `also`."""
        values: Values = {name: self.counted[name].mean() for name in {*self._read, *also}}
        for family in filter(None, (self.fitted, self.tuned)):
            values |= family.means()
        values |= {self.logistic.name: self.logistic.means()} if self.logistic else {}
        return values | self.choices | ({SHARES: self.shares} if self._shows_shares else {})

    def side(self, side: str) -> Side:
        if side in self.plan.direct:
            return self.counted[self.plan.direct[side]].side(transposed=side == "topic_word")
        if side == "doc_topic" and self.logistic:
            return self.logistic.counted.side(False)
        return self._tree_side() if side == "doc_topic" and self.plan.tree else self._fixed[side]

    def sides(self) -> tuple[Side, Side]:
        return self.side("doc_topic"), self.side("topic_word")

    def for_sampling(self) -> tuple[Side, Side, np.ndarray | None]:
        """The sides and tilt of a Gibbs pass. Where rows are drawn from its counts, it must be given that draw."""
        if self.logistic and self.logistic.drawn is not None:
            return Side.fixed(softmax(self.logistic.drawn, 1)), self.side("topic_word"), self._tilt
        return *self.sides(), self.tilt

    def mean(self, side: str) -> np.ndarray:
        """An input of observe_words, with topics last."""
        if side not in self.plan.direct:
            return self.logistic.shares if self.logistic and side == "doc_topic" else self._fixed[side].prior
        mean = self.counted[self.plan.direct[side]].mean()
        return mean.T if side == "topic_word" else mean

    def absorb(self, counts: dict[str, np.ndarray], momentum: float = 0.0) -> None:
        """Hand expected counts, by input of observe_words, to the sites that they belong to."""
        for side, name in self.plan.direct.items():
            self.counted[name].absorb(counts[side].T if side == "topic_word" else counts[side], momentum)
        if self.logistic:
            self.logistic.absorb(counts["doc_topic"], momentum)
        if self.plan.sites(Rule.MIXED):
            self._share(counts, momentum)

    def share_afresh(self, counts: dict[str, np.ndarray]) -> None:
        """Share the counts among a tree's branches anew, from their priors. Each would keep the tokens it first got."""
        for name in self.plan.tree:
            self.counted[name].absorb(0 * self.counted[name].counts)
        for _ in range(_SHARINGS):
            self._share(counts, 0.0)

    def _share(self, counts: dict[str, np.ndarray], momentum: float) -> None:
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
        if self.logistic:
            centres, root = pulls.normals[self.logistic.name]
            self.logistic.set_prior(centres[self.program.docs], np.linalg.inv(root.astype(float) @ root.T))
        if self.retired.any():
            self.counted[self.plan.direct["doc_topic"]].concentration[:, self.retired] = FLOOR
        for name, message in pulls.messages.items():
            self.counted[name].message.follow(message)  # type: ignore[union-attr]
        self._fixed |= {side: Side.fixed(value) for side, value in pulls.inputs.items()}
        if self._log_tilt:
            target = pulls.on_shares / np.maximum(lengths, 1)[:, None]
            self._log_tilt.follow(np.maximum(target - target.max(1, keepdims=True), -_STEEPEST_TILT))
            self._tilt = np.exp(self._log_tilt.value)

    def scales(self, of_points: bool) -> Values:
        """Spreads in unconstrained space. Those `of_points` say how far a parameter can move at little cost."""
        scales = (self.fitted.widths() if of_points else self.fitted.scales()) if self.fitted else {}
        return scales | ({self.logistic.name: np.sqrt(self.logistic.variances())} if self.logistic else {})

    def _tree_side(self) -> Side:
        """One Dirichlet for each document, whose prior blends those of the branches that it uses."""
        upper, lower = (self.counted[name] for name in self.plan.tree)
        shares, prior = upper.mean(), np.broadcast_to(lower.prior, lower.counts.shape)
        weights = shares / (np.einsum("dsk->ds", lower.counts) + lower.prior.sum(2))
        weights /= np.einsum("ds,ds->d", shares, weights)[:, None]
        return Side(np.einsum("dsk->dk", lower.counts), np.maximum(np.einsum("ds,dsk->dk", weights, prior), FLOOR))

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
            rows = pulls.inputs[side].T if side == "topic_word" else pulls.inputs[side]
            require_simplex(side, rows, self.program.reads.inputs[side])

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


def require_simplex(side: str, rows: np.ndarray, sites: Iterable[str] = ()) -> None:
    totals, made = rows.sum(1, dtype=float), ", ".join(map(repr, sorted(sites)))
    if not (np.allclose(totals, 1, atol=0.01) and rows.min() >= 0):
        raise ValueError(
            f"The rows of {side} passed to observe_words{f' (made from {made})' * bool(made)} must be probabilities "
            f"that sum to 1, but their sums run from {totals.min():.3g} to {totals.max():.3g} "
            f"and the least entry is {rows.min():.3g}. "
            "Normalise them along the last axis, as jax.nn.softmax does; for Poisson rates, use tz.observe_counts."
        )
