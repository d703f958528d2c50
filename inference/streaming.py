"""The course of a fit from disk: minibatch SVI, in memory that does not grow with the tokens.

A pass visits each batch once. Its word counts replace the last pass's in proportion to the tokens visited, word by
word, so that they add up to each word's total and no step size is needed.
"""

from collections import deque

import numpy as np
import scipy.sparse as sp

from topiczoo.models.alerts import warn

from . import continuation, plain, start, summary
from .convergence import has_settled
from .course import CELLS_PER_BATCH, FIRST_BATCH_STEPS, LATER_BATCH_STEPS, Course, Job
from .disk_rows import DiskCounts
from .engine import per_token
from .gradients import Evidence
from .kernels import Counts, Kernel, Side, of_rows
from .kernels.assignments import Assignments
from .kernels.hashing import apart, document_keys, new_key
from .learning import GradientLearner, summarise
from .posterior import Posterior
from .progress import restore
from .settings import progress_bar
from .sites import INPUTS
from .state import State

_STREAMED_FROM = 20_000_000  # cells; fewer are read into memory
_MOST_VALUES = 2**24  # documents x topics in a batch
_RUNS = 64  # of consecutive documents in a batch: enough to mix a sorted corpus, and few enough to read quickly
_REVISIT_STEPS, _LEARNING_PERIOD, _GIBBS_PASSES = 5, 8, 3
_HORIZON = 8  # passes: the priors can creep far along a ridge on which the likelihood is nearly level
_SLACK = 10  # times the tolerance: every step is a pass over a corpus that is too large to sweep for long


def chosen(job: Job, state: State) -> bool:
    """Whether to stream. Only a model whose documents meet in nothing but the topics and their priors can be."""
    corpus, plan = job.model.corpus, state.plan
    if not corpus.stored or not (job.settings.batch_size or corpus.counts.nnz > _STREAMED_FROM):
        return False
    if not state.only_counts:
        plan.note("words", "read into memory, since this model cannot be fitted a batch at a time")
        return False
    return True


class FromDisk(Course):
    CHANGING = (
        "rng",
        "fitted",
        "table",
        "history",
        "_visits",
        "_last",
        "_seen",
        "_totals",
        "_evidence",
        "_levels",
        "_places",
    )

    def __init__(self, job: Job, state: State) -> None:
        super().__init__(job, state)
        self._names = [state.plan.direct[side] for side in INPUTS]
        self._docs = state.counted[self._names[0]] = DiskCounts((self.corpus.num_docs, self.survey.num_topics))
        self._words, self.table = state.counted[self._names[1]], self._docs.table
        self.rng, self.fitted, self._learner = state.rng, state.fitted, state.fitted and GradientLearner(state)
        self._batches, self._visits = self._plan_batches(), 0
        shape = self.corpus.num_words, self.survey.num_topics
        self._last = np.zeros(shape, np.float32)  # the last pass's word counts, per token of each word
        self._seen = np.zeros((2, *shape), np.float32)  # this pass's so far: expected, and sampled
        self._totals = np.zeros(shape[0])  # the tokens that it has visited
        self._evidence = Evidence({}, {}, {})
        self._levels: list[float] = []  # each pass's log-likelihood per token
        self._places: deque[np.ndarray] = deque(maxlen=_HORIZON + 1)  # where the latest passes left the priors

    def run(self) -> Posterior:
        state, number = self.state, len(self._batches)
        state.plan.note("words", f"from disk, in {number} minibatches")
        if self.settings.gibbs_steps:
            warn("A fit from disk takes no gibbs_steps. Leave the setting out, or fit the corpus in memory.")
        if self.resumed:
            restore(self, self.resumed)
        elif self.job.earlier:
            self._go_on_from(self.job.earlier)
        self._words.absorb(self._word_counts().T)
        state.refresh(self.corpus.lengths)
        with progress_bar(self.settings.progress, "Fitting") as self.bar:
            while self._visits % number or not self._finished():
                self._visit(*divmod(self._visits, number))
                self.record(self._latest)
                self.checkpoint()
        self._average_short_documents()
        return self.posterior(self.converged)

    def _plan_batches(self) -> list[np.ndarray]:
        num_docs = self.corpus.num_docs
        size = min(CELLS_PER_BATCH * num_docs // self.corpus.counts.nnz, _MOST_VALUES // self.survey.num_topics)
        number = -(-num_docs // (self.settings.batch_size or max(size, 1)))
        runs = np.array_split(np.arange(num_docs), min(number * _RUNS, num_docs))
        parts = np.array_split(self.rng.permutation(len(runs)), number)
        return [np.concatenate([runs[run] for run in np.sort(part)]) for part in parts]

    def _go_on_from(self, earlier: Posterior) -> None:
        assert earlier.doc_topic is not None
        sizes = np.zeros(self.survey.num_topics)
        for rows in self._batches:
            rows = rows[rows < len(earlier.doc_topic)]
            self._docs.write(rows, counts := earlier.doc_topic[rows] * self.corpus.lengths[rows, None])
            sizes += counts.sum(0)
        joint = continuation.topics(earlier, self.corpus) * sizes
        self._last = (joint / joint.sum(1, keepdims=True)).astype(np.float32, order="C")

    def _finished(self) -> bool:
        passes = len(self._levels)
        # The second pass still revises the priors.
        if passes > 2 and self.agreed(self._is_still()):
            return True
        self.converged = not passes or LATER_BATCH_STEPS + (passes - 1) * _REVISIT_STEPS < self.max_steps
        return not self.converged

    def _is_still(self) -> bool:
        level = abs(self._levels[-1] - self._levels[-2]) < self.settings.tolerance * _SLACK * _REVISIT_STEPS
        # The priors are waited for until they have had the work that a full first batch gives them.
        patient = len(self._levels) * _REVISIT_STEPS * self.corpus.counts.nnz < FIRST_BATCH_STEPS * CELLS_PER_BATCH
        return level and not (patient and self.fitted and not has_settled(self.fitted, self._places, _HORIZON))

    def _visit(self, passes: int, index: int) -> None:
        assert self.corpus.stored
        rows, num_topics = self._batches[index], self.survey.num_topics
        matrix = self.corpus.stored.rows(rows)
        kernel, own = self.make_kernel(matrix, num_topics), np.asarray(matrix.sum(0)).ravel()
        if not index:
            self._seen[:], self._totals, self._levels = 0, 0 * self._totals, [*self._levels, 0.0]
        earlier = self._word_counts(without=own)
        if self._last.any() or self._seen[0].any() or not matrix.nnz:
            counts = Counts(np.array(self.table.values[rows]), self._word_counts())
            counts = self._sweep(kernel, rows, counts, earlier, _REVISIT_STEPS if passes else LATER_BATCH_STEPS)
        else:
            counts = self._first_topics(kernel, rows, matrix)
        self._docs.write(rows, counts.docs)
        self._levels[-1] += self._latest[0] * own.sum() / self.corpus.lengths.sum()
        self._learn(rows, matrix, counts, passes, index)
        self._seen[0] += np.maximum(counts.words - earlier, 0)
        self._totals, self._visits = self._totals + own, self._visits + 1
        if index == len(self._batches) - 1:
            self._last = self._seen[0] / np.maximum(self._totals, 1).astype(np.float32)[:, None]
            if passes and self.fitted:
                self._places.append(self.fitted.loc)
        self._words.absorb(self._word_counts().T)

    def _word_counts(self, without: np.ndarray | int = 0) -> np.ndarray:
        unseen = self.corpus.word_totals - self._totals - without
        return self._seen[0] + self._last * unseen.astype(np.float32)[:, None]

    def _first_topics(self, kernel: Kernel, rows: np.ndarray, matrix: sp.csr_matrix) -> Counts:
        """A fit of one batch alone."""
        counts = self.first_counts(matrix, self.rng)
        docs, words = self._sides(rows, counts)[:2]
        counts = Counts(*start.following_priors(matrix, counts, docs.prior, words.prior))
        for _ in range(-(-min(FIRST_BATCH_STEPS, self.max_steps) // _LEARNING_PERIOD)):
            counts = self._sweep(kernel, rows, counts, None, _LEARNING_PERIOD)
            self._learn(rows, matrix, counts, 0, 0)
        return counts

    def _sides(self, rows: np.ndarray, counts: Counts) -> tuple[Side, Side, np.ndarray | None]:
        docs = plain.collapsed(counts.docs, of_rows(self._docs.concentration, rows))
        return docs.side(False), plain.collapsed(counts.words.T, self._words.concentration).side(True), docs.mask

    def _sweep(
        self, kernel: Kernel, rows: np.ndarray, counts: Counts, earlier: np.ndarray | None, steps: int
    ) -> Counts:
        docs, words, tilt = self._sides(rows, counts)
        found = kernel.run(docs, words, counts, plain.momenta(min(steps, self.max_steps), last=True), tilt, earlier)
        self._latest = per_token(found.log_likelihoods, self.corpus.lengths[rows].sum())[-1:]
        return found.latest

    def _learn(self, rows: np.ndarray, matrix: sp.csr_matrix, counts: Counts, passes: int, index: int) -> None:
        """A prior that all documents share needs only a pass's first batches."""
        state, word_site = self.state, self._names[1]
        if not self._learner:
            return
        if sampled := len(self._docs.concentration) > 1 or self._totals.sum() < CELLS_PER_BATCH:
            self._add_evidence(rows, matrix, counts, afresh=not index)
        # Where each document has its own prior, an update costs as much as a batch: they grow rarer.
        if index == len(self._batches) - 1 or (sampled and not passes and (index + 1).bit_count() == 1):
            if word_site in state.plan.learned:
                found = summarise(self._seen[1], self._words.concentration, True)
                self._evidence.tables[word_site], self._evidence.exposures[word_site] = found
            self._learner.fit_to(state.values(), self._evidence)
            state.refresh(self.corpus.lengths)

    def _add_evidence(self, rows: np.ndarray, matrix: sp.csr_matrix, counts: Counts, afresh: bool) -> None:
        """Whole counts, from a short chain that starts at the documents' expected proportions."""
        (doc_site, word_site), concentration = self._names, self._docs.concentration
        chain = Assignments(matrix, self.survey.num_topics, apart(document_keys(matrix)))
        docs, words, tilt = self._sides(rows, counts)
        chain.resample(Side.fixed(docs.counts + docs.prior), words, tilt, new_key(self.rng))
        chain.resample(docs, words, tilt, new_key(self.rng), _GIBBS_PASSES)
        if word_site in self.state.plan.learned:
            self._seen[1] = chain.word_counts() + (0 if afresh else self._seen[1])
        if doc_site in self.state.plan.learned:
            found = summarise(chain.doc_counts, of_rows(concentration, rows), False)
            for known, new in zip(self._evidence[:2], found, strict=True):
                if len(concentration) == 1:
                    known[doc_site] = new + (0 if afresh else known[doc_site])
                else:
                    known.setdefault(doc_site, np.zeros((len(concentration), new.shape[1]), np.float32))[rows] = new

    def _average_short_documents(self) -> None:
        assert self.corpus.stored
        for rows in self._batches:
            if (rows := rows[self.corpus.lengths[rows] <= summary.LONGEST_AVERAGED]).size:
                matrix = self.corpus.stored.rows(rows)
                sides = self._sides(rows, Counts(np.array(self.table.values[rows]), self._words.counts.T))
                self._docs.write(
                    rows, summary.average_short_documents(matrix, document_keys(matrix), *sides, self.seed)
                )
