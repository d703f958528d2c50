"""The course of a variational fit, from reading the model to convergence."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from . import start, stock, summary
from .convergence import ConvergenceWarning, Monitor
from .engine import Batch, Engine
from .kernels import KERNELS
from .plan import Plan, Rule, read, stock_plan
from .posterior import Posterior
from .program import Program
from .settings import SVI, progress_bar
from .sites import INPUTS, Model, survey
from .splits import split_tokens
from .state import State

Watcher = Callable[[Posterior], None]

_MAX_STEPS = 1000
_SET_ASIDE = 0.1
_TUNING_SLACK = 4  # times the tolerance: the stage that follows tuning will move the counts anyway
_BATCHED_FROM, _CELLS_PER_BATCH = 5_000_000, 4_000_000
_FIRST_BATCH_STEPS, _LATER_BATCH_STEPS = 100, 15
_GIBBS_STEPS, _SHORT = 40, 80  # the mean length in tokens up to which they pay
_EARLY_SPREAD, _EARLY_STEPS = 0.25, 150


def run_svi(model: Model, settings: SVI, seed: int, watch: Watcher | None = None) -> Posterior:
    """The fast engine shows `watch` the fit so far, at steps 1, 2, 4, 8 and so on."""
    found = survey(model)
    if reason := "a guide was given" if settings.guide is not None else found.obstacle:
        plan = stock_plan(found, reason)
    else:
        program, plan = read(model, found)
    if plan.fast:
        posterior = run_engine(model, program, plan, settings, seed, watch)
    else:
        if settings.guide is None:
            warnings.warn(f"Fitting by stock NumPyro SVI, which is far slower, because {plan.reason}.", stacklevel=4)
        posterior = stock.run(model, found, plan, settings, seed)
    if not posterior.converged:
        warnings.warn(
            f"The fit had not converged after {len(posterior.history)} steps. Raise the limit with "
            "method=tz.SVI(max_steps=...), and look at fit.history.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return posterior


def run_engine(
    model: Model, program: Program, plan: Plan, settings: SVI, seed: int, watch: Watcher | None = None
) -> Posterior:
    # BLAS threads that spin between calls take the cores from the kernel.
    with threadpool_limits(1, "blas"):
        return _Course(model, State(program, plan, np.random.default_rng(seed)), settings, seed, watch).run()


class _Course:
    def __init__(self, model: Model, state: State, settings: SVI, seed: int, watch: Watcher | None) -> None:
        self.watch, self.corpus = watch, model.corpus
        self.counts, self.state, self.settings, self.seed = model.corpus.counts, state, settings, seed
        self.engine = Engine(state, KERNELS[settings.chosen_kernel])
        self.max_steps = settings.max_steps or _MAX_STEPS
        self.history: list[float] = []

    def run(self) -> Posterior:
        state, engine = self.state, self.engine
        with progress_bar(self.settings.progress, "Fitting") as self.bar:
            engine.use(*(split_tokens(self.counts, _SET_ASIDE, self.seed) if state.tuned else [self.counts]))
            engine.begin(self._start())
            self._run_batches()
            tuned = True
            if engine.learner and state.plan.reads_shares:
                # With little spread in the shares a response pulls hard, and gets topics of its own.
                engine.learner.spread = _EARLY_SPREAD
                self._converge(self.settings.tolerance, min(_EARLY_STEPS, self.max_steps))
                engine.learner.spread = 1.0
            if state.tuned:
                tuned = self._converge(self.settings.tolerance * _TUNING_SLACK, self.max_steps)
                engine.use(self.counts)
            converged = self._converge(self.settings.tolerance, self.max_steps) and tuned
            self._finish_by_sampling()
        summary.settle(engine, self.seed)
        return self._posterior(converged)

    def _posterior(self, converged: bool) -> Posterior:
        state, engine = self.state, self.engine
        return Posterior(
            state.program.survey,
            state.plan,
            summary.estimates(state),
            summary.mean_input(engine, "doc_topic"),
            summary.mean_input(engine, "topic_word"),
            np.array(self.history),
            converged,
            partial(summary.draw, state, engine.enumerators),
            state.fitted.widths() if state.fitted else {},
            # With other metadata, a model that reads some might take another branch.
            doc_prior=None if self.corpus.consulted else summary.shared_doc_prior(state),
        )

    def _start(self) -> tuple[np.ndarray, np.ndarray]:
        rng, num_topics = np.random.default_rng(self.seed), self.state.program.survey.num_topics
        if self.state.plan.reads_shares:
            # A clustered start is already an optimum for the words alone, and a response cannot move it far.
            return start.random_counts(self.counts, num_topics, rng)
        return start.clustered_counts(self.counts, num_topics, rng, not self.state.plan.sites(Rule.ENUMERATED))

    def _run_batches(self) -> None:
        """Learn the topics on one batch, then add the others in turn. Few full sweeps are left to do."""
        num_docs, cells = self.counts.shape[0], self.counts.nnz
        if self.settings.batch_size:
            number = -(-num_docs // self.settings.batch_size)
        elif cells > _BATCHED_FROM and not self.state.plan.reads_shares and not self.engine.enumerators:
            number = min(max(cells // _CELLS_PER_BATCH, 4), 16, num_docs // (20 * self.state.program.survey.num_topics))
        else:
            number = 1
        if number < 2:
            return
        self.state.plan.notes["words"] = f"{number} minibatches, then full sweeps"
        for index, rows in enumerate(np.array_split(self.state.rng.permutation(num_docs), number)):
            batch = Batch(np.sort(rows), self.engine.counts["topic_word"] if index else 0.0)
            for _ in range(min(_LATER_BATCH_STEPS if index else _FIRST_BATCH_STEPS, self.max_steps)):
                self._step(batch)

    def _finish_by_sampling(self) -> None:
        """In a short document, expected counts let each token echo itself through the others, and the topics blur."""
        plan, steps = self.state.plan, self.settings.gibbs_steps
        if steps is None:
            steps = _GIBBS_STEPS if self.engine.lengths[self.engine.lengths > 0].mean() <= _SHORT else 0
        if not all(map(plan.collapses, INPUTS)) or self.engine.enumerators or not steps:
            return
        plan.notes["words"] = ", then ".join(filter(None, [plan.notes.get("words"), f"{steps} Gibbs steps to finish"]))
        moving = steps * 2 // 3
        for step in range(steps):
            self.engine.sampled_step(1 / max(step - moving + 3, 2))  # the last third are averaged
            self.bar.update()

    def _converge(self, tolerance: float, limit: int) -> bool:
        monitor = Monitor(tolerance, [family for family in (self.state.fitted, self.state.tuned) if family])
        return any(monitor.converged(self._step(None)) for _ in range(limit))

    def _step(self, batch: Batch | None) -> float:
        self.history.append(self.engine.step(batch))
        self.bar.set_postfix_str(f"log-likelihood per token {self.history[-1]:.4f}", refresh=False)
        self.bar.update()
        if self.watch and len(self.history).bit_count() == 1:
            self.watch(self._posterior(False))
        return self.history[-1]
