"""The course of a fit in memory: a start, minibatches, tuning, then full sweeps until they converge."""

from typing import NamedTuple

import numpy as np

from . import continuation, plain, summary, truncation
from .convergence import Monitor
from .course import CELLS_PER_BATCH, FIRST_BATCH_STEPS, LATER_BATCH_STEPS, Course, Job
from .engine import Batch, Engine
from .finishing import finish_by_sampling
from .posterior import Posterior
from .progress import restore
from .settings import progress_bar
from .splits import split_tokens
from .state import State

_SET_ASIDE = 0.1
_TUNING_SLACK = 4  # times the tolerance: the stage that follows tuning will move the counts anyway
_GRADIENT_SLACK = 4  # likewise, where an input takes gradient steps: each costs several sweeps, and the start is good
_MANY_TOPICS_SLACK = 2  # likewise: hundreds of small topics go on trading tokens, for little gain
_BATCHED_FROM = 5_000_000  # cells
_PLAIN_STEPS = 100
_EARLY_SPREAD, _EARLY_STEPS = 0.25, 150


class _Stage(NamedTuple):
    """Full sweeps, until they converge."""

    tolerance: float
    limit: int
    spread: float = 1.0
    must_converge: bool = True


class InMemory(Course):
    CHANGING = ("engine", "history", "converged", "_batches", "_stage", "_monitor")

    def __init__(self, job: Job, state: State) -> None:
        super().__init__(job, state)
        self.counts, self.truncated = self.corpus.counts, self.survey.truncated and state.plan.collapses("doc_topic")
        self.engine, self._stage = Engine(state, self.make_kernel), 0
        self.enumerators = self.engine.enumerators
        self._monitor = Monitor([family for family in (state.fitted, state.tuned) if family])

    def run(self) -> Posterior:
        state, engine, stages = self.state, self.engine, self._stages()
        resumed = self.resumed
        tuning = (state.tuned or self.truncated) and not (resumed and resumed["stage"] == len(stages) - 1)
        with progress_bar(self.settings.progress, "Fitting") as self.bar:
            counts = split_tokens(self.counts, _SET_ASIDE, self.seed) if tuning else [self.counts]
            engine.use(*(parts := list(map(self.survey.cells, counts))))
            engine.begin(self._start(), as_it_is=bool(self.job.earlier))
            self._batches = self._plan_batches()
            if resumed:
                restore(self, resumed)
            self._run_batches()
            for stage in stages[self._stage :]:
                if tuning and stage is stages[-1]:
                    if self.truncated:
                        aside = self.make_kernel(parts[1], self.survey.num_topics)
                        truncation.retire_surplus(engine, aside, self._steps)
                    engine.use(self.survey.cells(self.counts))
                self._converge(stage)
                self._stage += 1
            finish_by_sampling(engine, self.settings.gibbs_steps, self.bar)
        summary.settle(engine, self.seed)
        return self.posterior(self.converged)

    def gather(self) -> None:
        self.engine.gather()

    def _stages(self) -> list[_Stage]:
        """All but the last leave out the tokens that are set aside for tuning, if any are."""
        tolerance, stages = self.settings.tolerance, []
        if self.engine.learner and self.engine.learner.sides:
            tolerance *= _GRADIENT_SLACK
        if self.engine.shortlisted:
            tolerance *= _MANY_TOPICS_SLACK
        if self.engine.learner and self.state.plan.reads_shares and not self.job.earlier:
            # With little spread in the shares a response pulls hard, and gets topics of its own.
            stages.append(_Stage(tolerance, min(_EARLY_STEPS, self.max_steps), _EARLY_SPREAD, must_converge=False))
        if self.state.tuned or self.truncated:
            stages.append(_Stage(tolerance * _TUNING_SLACK, self.max_steps))
        return [*stages, _Stage(tolerance, self.max_steps)]

    def _start(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the inputs of observe_words take gradient steps, cheap sweeps under plain Dirichlets go first."""
        if self.job.earlier:
            docs, words = continuation.sides(self.job.earlier, self.corpus, self.make_kernel)
            return self.engine.counts_under(docs, words.prior)
        counts, engine = self.first_counts(self.counts, np.random.default_rng(self.seed)), self.engine
        if not (self.survey.versions or (engine.learner and engine.learner.sides)):
            return counts
        kernel = self.make_kernel(self.counts, self.survey.num_topics)
        docs, words = plain.learn_topics(kernel, counts, _PLAIN_STEPS)
        return engine.counts_under(docs, words.counts + words.prior)

    def _plan_batches(self) -> list[np.ndarray]:
        num_docs, cells = self.counts.shape[0], self.counts.nnz
        if self.job.earlier:
            number = 1
        elif self.settings.batch_size:
            number = -(-num_docs // self.settings.batch_size)
        elif cells > _BATCHED_FROM and not self.state.plan.reads_shares and not self.engine.enumerators:
            number = min(max(cells // CELLS_PER_BATCH, 4), 16, num_docs // (20 * self.survey.num_topics))
        else:
            number = 1
        if number < 2:
            return []
        self.state.plan.note("words", f"{number} minibatches, then full sweeps")
        return np.array_split(self.state.rng.permutation(num_docs), number)

    def _run_batches(self) -> None:
        """Learn the topics on one batch, then add the others in turn. Few full sweeps are left to do."""
        while self._batches:
            later = bool(self.history)
            if later:
                self.checkpoint()
            batch = Batch(np.sort(self._batches.pop(0)), self.engine.counts["topic_word"] if later else None)
            self._steps(min(LATER_BATCH_STEPS if later else FIRST_BATCH_STEPS, self.max_steps), batch)

    def _converge(self, stage: _Stage) -> None:
        if self.engine.learner:
            self.engine.learner.spread = stage.spread
        while True:
            values = self._stretch(stage.limit - self._monitor.steps, None)
            if self.agreed(np.any([self._monitor.converged(value, stage.tolerance) for value in values])):
                break
            if self._monitor.steps == stage.limit:
                self.converged &= not stage.must_converge
                break
            self.checkpoint()
        self._monitor.reset()

    def _steps(self, number: int, batch: Batch | None = None) -> None:
        while number:
            number -= len(self._stretch(number, batch))

    def _stretch(self, most: int, batch: Batch | None) -> list[float]:
        # Stretches end at the powers of two whether or not anyone watches, so that watching changes nothing.
        most = min(most, (1 << len(self.history).bit_length()) - len(self.history))
        values = [value + self.survey.log_versions for value in self.engine.steps_until_due(most, batch)]
        self.record(values)
        return values
