"""The course of a variational fit, from reading the model to convergence."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from . import plain, start, stock, summary, team, truncation
from .approximation import Approximation
from .convergence import ConvergenceWarning, Monitor
from .engine import Batch, Engine
from .kernels import KERNELS, Counts, Side
from .plan import Plan, Rule, read, stock_plan
from .posterior import Posterior
from .program import Program
from .progress import Checkpoints, capture, restore
from .settings import SVI, progress_bar
from .sites import INPUTS, Model
from .splits import split_tokens
from .state import State
from .surveying import survey

Watcher = Callable[[Posterior], None]

_MAX_STEPS = 1000
_SET_ASIDE = 0.1
_TUNING_SLACK = 4  # times the tolerance: the stage that follows tuning will move the counts anyway
_GRADIENT_SLACK = 4  # likewise, where an input takes gradient steps: each costs several sweeps, and the start is good
_BATCHED_FROM, _CELLS_PER_BATCH = 5_000_000, 4_000_000
_FIRST_BATCH_STEPS, _LATER_BATCH_STEPS = 100, 15
_GIBBS_STEPS, _SHORT = 40, 80  # the mean length in tokens up to which they pay
_PLAIN_STEPS, _PLAIN_ALPHA, _PLAIN_ETA = 100, 0.1, 0.05
_EARLY_SPREAD, _EARLY_STEPS = 0.25, 150


def run_svi(
    model: Model, settings: SVI, seed: int, watch: Watcher | None = None, checkpoints: Checkpoints | None = None
) -> Posterior:
    """The fast engine shows `watch` the fit so far, at steps 1, 2, 4, 8 and so on."""
    found = survey(model)
    if not found.num_topics and not any(site.kind in ("observed", "factor") for site in found.sites.values()):
        raise ValueError("The model observes nothing. End it with tz.observe_words(corpus, doc_topic, topic_word).")
    guided = settings.guide is not None or model.guide
    if reason := "a guide was given" if guided else found.obstacle:
        plan = stock_plan(found, reason)
    else:
        program, plan = read(model, found)
    if plan.fast:
        posterior = run_engine(model, program, plan, settings, seed, watch, checkpoints)
    else:
        if not guided:
            warnings.warn(f"Fitting by stock NumPyro SVI, which is far slower, because {plan.reason}.", stacklevel=4)
        posterior = stock.run(model, found, plan, settings, seed, checkpoints)
    if not posterior.converged:
        warnings.warn(
            f"The fit had not converged after {len(posterior.history)} steps. Raise the limit with "
            "method=tz.SVI(max_steps=...), and look at fit.history.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return posterior


def run_engine(
    model: Model,
    program: Program,
    plan: Plan,
    settings: SVI,
    seed: int,
    watch: Watcher | None = None,
    checkpoints: Checkpoints | None = None,
) -> Posterior:
    # BLAS threads that spin between calls take the cores from the kernel.
    with threadpool_limits(1, "blas"):
        return _Course(
            model, State(program, plan, np.random.default_rng(seed)), settings, seed, watch, checkpoints
        ).run()


class _Stage(NamedTuple):
    """Full sweeps, until they converge."""

    tolerance: float
    limit: int
    spread: float = 1.0
    must_converge: bool = True


class _Course:
    CHANGING = ("engine", "history", "converged", "_batches", "_stage", "_monitor")

    def __init__(
        self,
        model: Model,
        state: State,
        settings: SVI,
        seed: int,
        watch: Watcher | None,
        checkpoints: Checkpoints | None,
    ) -> None:
        self.watch, self.checkpoints, self.corpus = watch, checkpoints, model.corpus
        self.survey, self.state, self.settings, self.seed = state.program.survey, state, settings, seed
        self.counts, self.truncated = model.corpus.counts, self.survey.truncated and state.plan.collapses("doc_topic")
        self.engine = Engine(state, KERNELS[settings.chosen_kernel])
        self.max_steps = settings.max_steps or _MAX_STEPS
        self.history: list[float] = []
        self.converged, self._stage = True, 0
        self._monitor = Monitor([family for family in (state.fitted, state.tuned) if family])

    def run(self) -> Posterior:
        state, engine, stages = self.state, self.engine, self._stages()
        resumed = self.checkpoints and self.checkpoints.resumed
        tuning = (state.tuned or self.truncated) and not (resumed and resumed["stage"] == len(stages) - 1)
        with progress_bar(self.settings.progress, "Fitting") as self.bar:
            counts = split_tokens(self.counts, _SET_ASIDE, self.seed) if tuning else [self.counts]
            engine.use(*(parts := list(map(self.survey.cells, counts))))
            engine.begin(self._start())
            self._batches = self._plan_batches()
            if resumed:
                restore(self, resumed)
            self._run_batches()
            for stage in stages[self._stage :]:
                if tuning and stage is stages[-1]:
                    if self.truncated:
                        aside = KERNELS[self.settings.chosen_kernel](parts[1], self.survey.num_topics)
                        truncation.retire_surplus(engine, aside, self._steps)
                    engine.use(self.survey.cells(self.counts))
                self._converge(stage)
                self._stage += 1
            self._finish_by_sampling()
        summary.settle(engine, self.seed)
        return self._posterior(self.converged)

    def _stages(self) -> list[_Stage]:
        """All but the last leave out the tokens that are set aside for tuning, if any are."""
        tolerance, stages = self.settings.tolerance, []
        if self.engine.learner and self.engine.learner.sides:
            tolerance *= _GRADIENT_SLACK
        if self.engine.learner and self.state.plan.reads_shares:
            # With little spread in the shares a response pulls hard, and gets topics of its own.
            stages.append(_Stage(tolerance, min(_EARLY_STEPS, self.max_steps), _EARLY_SPREAD, must_converge=False))
        if self.state.tuned or self.truncated:
            stages.append(_Stage(tolerance * _TUNING_SLACK, self.max_steps))
        return [*stages, _Stage(tolerance, self.max_steps)]

    def _posterior(self, converged: bool) -> Posterior:
        state, engine, approximation = self.state, self.engine, Approximation.of(self.engine)
        estimates, derived = summary.estimates(state)
        return Posterior(
            state.program.survey,
            state.plan,
            estimates,
            summary.mean_input(engine, "doc_topic"),
            summary.mean_input(engine, "topic_word"),
            np.array(self.history),
            converged,
            partial(approximation.draw, state.program),
            state.scales(of_points=True),
            # With other metadata, a model that reads some might take another branch.
            doc_prior=None if self.corpus.consulted or self.survey.versions else summary.shared_doc_prior(state),
            approximation=approximation,
            derived=derived,
        )

    def _start(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the inputs of observe_words take gradient steps, cheap sweeps under plain Dirichlets go first."""
        counts, engine = self._first_counts(), self.engine
        if not (self.survey.versions or (engine.learner and engine.learner.sides)):
            return counts
        kernel = KERNELS[self.settings.chosen_kernel](self.counts, self.survey.num_topics)
        docs, words = plain.learn_topics(kernel, Counts(*counts), _PLAIN_ALPHA, _PLAIN_ETA, _PLAIN_STEPS)
        topics = np.tile(words.counts + words.prior, (engine.matrix.shape[1] // self.counts.shape[1], 1))
        return engine.kernel.sweep(docs, Side.fixed(topics))[:2]

    def _first_counts(self) -> tuple[np.ndarray, np.ndarray]:
        rng, num_topics = np.random.default_rng(self.seed), self.survey.num_topics
        if self.state.plan.reads_shares:
            # A clustered start is already an optimum for the words alone, and a response cannot move it far.
            return start.random_counts(self.counts, num_topics, rng)
        return start.clustered_counts(self.counts, num_topics, rng, not self.state.plan.sites(Rule.ENUMERATED))

    def _plan_batches(self) -> list[np.ndarray]:
        num_docs, cells = self.counts.shape[0], self.counts.nnz
        if self.settings.batch_size:
            number = -(-num_docs // self.settings.batch_size)
        elif cells > _BATCHED_FROM and not self.state.plan.reads_shares and not self.engine.enumerators:
            number = min(max(cells // _CELLS_PER_BATCH, 4), 16, num_docs // (20 * self.survey.num_topics))
        else:
            number = 1
        if number < 2:
            return []
        self.state.plan.notes["words"] = f"{number} minibatches, then full sweeps"
        return np.array_split(self.state.rng.permutation(num_docs), number)

    def _run_batches(self) -> None:
        """Learn the topics on one batch, then add the others in turn. Few full sweeps are left to do."""
        while self._batches:
            later = bool(self.history)
            if later:
                self._checkpoint()
            batch = Batch(np.sort(self._batches.pop(0)), self.engine.counts["topic_word"] if later else None)
            self._steps(min(_LATER_BATCH_STEPS if later else _FIRST_BATCH_STEPS, self.max_steps), batch)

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

    def _converge(self, stage: _Stage) -> None:
        if self.engine.learner:
            self.engine.learner.spread = stage.spread
        while True:
            values = self._stretch(stage.limit - self._monitor.steps, None)
            # Machines that round differently must still stop together.
            if team.current().first(np.any([self._monitor.converged(value, stage.tolerance) for value in values])):
                break
            if self._monitor.steps == stage.limit:
                self.converged &= not stage.must_converge
                break
            self._checkpoint()
        self._monitor.reset()

    def _checkpoint(self) -> None:
        if self.checkpoints and self.checkpoints.due:
            self.engine.gather()
            self.checkpoints.write(capture(self))

    def _steps(self, number: int, batch: Batch | None = None) -> None:
        while number:
            number -= len(self._stretch(number, batch))

    def _stretch(self, most: int, batch: Batch | None) -> list[float]:
        # Stretches end at the powers of two whether or not anyone watches, so that watching changes nothing.
        most = min(most, (1 << len(self.history).bit_length()) - len(self.history))
        values = [value + self.survey.log_versions for value in self.engine.steps_until_due(most, batch)]
        self.history += values
        self.bar.set_postfix_str(f"log-likelihood per token {values[-1]:.4f}", refresh=False)
        self.bar.update(len(values))
        if self.watch and len(self.history).bit_count() == 1:
            self.watch(self._posterior(False))
        return values
