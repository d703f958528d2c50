"""The course of a fit with nearly as many topics as documents: sparse Gibbs sweeps, the last of which are averaged.

Small topics have counts of one or two, where expected counts are a poor guide, and a clustered start would give each
topic to a single document.
"""

import numpy as np

from . import continuation, team
from .convergence import Monitor
from .course import Course, Job
from .engine import per_token
from .kernels import Side
from .kernels.assignments import Assignments
from .kernels.hashing import apart, document_keys, new_key
from .kernels.shortlists import FROM_TOPICS
from .kernels.sparse_gibbs import SparseChain
from .learning import GradientLearner
from .posterior import Posterior
from .progress import restore
from .settings import progress_bar
from .state import State

_DOCUMENTS_PER_TOPIC = 3  # with more, expected counts predict as well or better
_WARM_UP, _PERIOD = 40, 10  # sweeps before the priors first move, and between their moves
_EARLY_ETA = np.float32(0.01)  # at most, until then: a wider prior lets a few broad topics take each document
_LEAST_STEPS, _AVERAGED = 100, 30
_SLACK = 6  # times the tolerance: a chain's likelihood creeps up for thousands of sweeps


def chosen(job: Job, state: State) -> bool:
    settings, resumed = job.settings, job.checkpoints and job.checkpoints.resumed
    if resumed:
        return "chain" in resumed
    by_default = settings.gibbs_steps is None and not settings.batch_size and settings.chosen_kernel == "numba"
    many = state.program.survey.num_topics >= max(FROM_TOPICS, len(job.model.corpus) / _DOCUMENTS_PER_TOPIC)
    if not (by_default and state.only_counts and many):
        return False
    prior = state.program.shapes.concentrations[state.plan.direct["topic_word"]]
    return team.current().size == 1 and np.prod(prior.shape[:-1]) == 1


class Sampled(Course):
    CHANGING = ("rng", "fitted", "chain", "history", "_monitor")

    def __init__(self, job: Job, state: State) -> None:
        super().__init__(job, state)
        self.rng, self.fitted, self._learner = state.rng, state.fitted, state.fitted and GradientLearner(state)
        self._docs, self._words = (state.counted[state.plan.direct[side]] for side in ("doc_topic", "topic_word"))
        self._monitor, counts, num_topics = Monitor([]), self.corpus.counts.sorted_indices(), self.survey.num_topics
        self._warm_up = 0 if job.earlier else min(_WARM_UP, self.max_steps // 2)
        self._least_steps = 0 if job.earlier else _LEAST_STEPS
        state.refresh(self.corpus.lengths)
        start = Assignments(counts, num_topics, apart(document_keys(counts)))
        start.resample(*self._first_sides(), None, new_key(self.rng))
        self.chain = SparseChain(counts, start.topics, num_topics)

    def run(self) -> Posterior:
        self.state.plan.note("words", "by sparse Gibbs sweeps, the last of them averaged")
        if self.resumed:
            restore(self, self.resumed)
            self.state.refresh(self.corpus.lengths)
        with progress_bar(self.settings.progress, "Fitting") as self.bar:
            self._converge()
            number = min(_AVERAGED, -(-self.max_steps // 4))
            doc_counts, word_counts = np.zeros_like(self.chain.doc_counts), None
            for _ in range(number):
                self._sweep()
                doc_counts += self.chain.doc_counts
                word_counts = self.chain.word_counts(word_counts)
        assert word_counts is not None
        self.state.absorb({"doc_topic": doc_counts / number, "topic_word": word_counts / number})
        return self.posterior(self.converged)

    def _first_sides(self) -> tuple[Side, Side]:
        if self.job.earlier:
            return continuation.sides(self.job.earlier, self.corpus, self.make_kernel)
        # Tokens start as the documents' priors would have them, so that none is in a topic that it may not use.
        return Side.fixed(self._doc_prior()), Side.fixed(np.ones((1, self.survey.num_topics)))

    def _converge(self) -> None:
        while True:
            level = self._monitor.converged(self._sweep(), self.settings.tolerance * _SLACK)
            steps = len(self.history)
            if self._learner and steps >= self._warm_up and steps % _PERIOD == 0:
                self._learner.update({}, self.chain, self.corpus.lengths)
                self.state.refresh(self.corpus.lengths)
            self.converged = self.agreed(level and steps >= self._least_steps)
            if self.converged or steps >= self.max_steps:
                return
            self.checkpoint()

    def _sweep(self) -> float:
        word_prior = np.broadcast_to(self._words.prior, (1, self.corpus.num_words))[0].copy()
        if len(self.history) < self._warm_up:
            word_prior = np.minimum(word_prior, _EARLY_ETA)
        total = self.chain.sweep(self._doc_prior(), word_prior, new_key(self.rng))
        if self.job.watch and (len(self.history) + 1).bit_count() == 1:
            self.state.absorb({"doc_topic": self.chain.doc_counts.copy(), "topic_word": self.chain.word_counts()})
        self.record(per_token(np.array([total]), self.corpus.lengths.sum()))
        return self.history[-1]

    def _doc_prior(self) -> np.ndarray:
        return np.array(np.broadcast_to(self._docs.prior, (len(self._docs.prior), self.survey.num_topics)), order="C")
