"""One step of the fit: a sweep of the kernel, then whichever other updates are due."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from . import team
from .convergence import at_rest
from .enumeration import Enumerator
from .kernels import Counts, Kernel, Side, of_rows
from .kernels.assignments import Assignments
from .kernels.hashing import apart, document_keys, new_key
from .kernels.shortlists import FROM_TOPICS
from .learning import GradientLearner, Tuner
from .plain import momenta
from .plan import Rule
from .sites import INPUTS
from .start import following_priors
from .state import State

_RARELY = 16  # sweeps
_LONGEST_STRETCH = 10  # sweeps between two looks at convergence
_THINNING = 3  # priors that are at rest take one update in so many
_WARM_UP = 5  # sweeps before the counts say anything about other sites


class Batch(NamedTuple):
    rows: np.ndarray
    earlier: np.ndarray | None  # the word counts of the batches before it


class Engine:
    CHANGING = (
        "state",
        "steps",
        "counts",
        "enumerators",
        "_assignments",
        "_sampled",
        "_full_steps",
        "_steps_in_stride",
    )

    def __init__(self, state: State, make_kernel: Callable[[sp.csr_matrix, int], Kernel]) -> None:
        self.state, self._make_kernel, self.steps = state, make_kernel, 0
        self.learner = GradientLearner(state) if state.fitted else None
        self.enumerators = [Enumerator(state, name) for name in state.plan.sites(Rule.ENUMERATED)]
        self.counts: dict[str, np.ndarray] = {}  # the latest expected counts, by input of observe_words
        self._stretches = all(map(state.plan.collapses, INPUTS)) and not state.follows_counts
        self.shortlisted = self._stretches and state.program.survey.num_topics >= FROM_TOPICS
        self._resting = False
        self._batch: Batch | None = None
        self._full_steps = self._steps_in_stride = 0

    def use(
        self, matrix: sp.csr_matrix, aside: sp.csr_matrix | None = None, keys: np.ndarray | None = None, period: int = 0
    ) -> None:
        """Fit this count matrix from now on, and tune on `aside` if it is given.

        `keys` seed each document's draws, and the sites that are not counted move every `period` sweeps.
        """
        state, num_topics = self.state, self.state.program.survey.num_topics
        self.matrix, self.kernel = matrix, self._make_kernel(matrix, num_topics)
        self.keys = document_keys(matrix) if keys is None else keys
        self._chain_keys = apart(self.keys) if keys is None else keys
        self.lengths = np.asarray(matrix.sum(1), np.float32).ravel()
        self._tuner = None if aside is None or not state.tuned else Tuner(state, self._make_kernel(aside, num_topics))
        needs_whole_counts = state.plan.learned or ((state.plan.reads_shares or state.logistic) and state.fitted)
        self._assignments = self.new_chain() if needs_whole_counts else None
        self._sampled, self._steps_in_stride = False, 0
        # Sampling costs by the token and a sweep by the cell: keep the first to a fraction of the second.
        self._period = period or int(np.clip(3 * self.lengths.sum() / max(matrix.nnz, 1), 3, 8))

    def begin(self, start: tuple[np.ndarray, np.ndarray] | None, as_it_is: bool = False) -> None:
        """Bring every site in line with these document and word counts. None starts new documents at their priors.

        Unless it is to be taken `as_it_is`, the start's topics are renumbered to suit the priors.
        """
        with self._naming_the_step():
            self._begin(start, as_it_is)

    def new_chain(self) -> Assignments:
        return Assignments(self.matrix, self.state.program.survey.num_topics, self._chain_keys)

    def counts_under(self, docs: Side, topics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected counts if these (word, topic) weights stood for every version of the topics."""
        return self.kernel.sweep(docs, Side.fixed(np.tile(topics, (self.matrix.shape[1] // len(topics), 1))))[:2]

    def step(self, batch: Batch | None = None) -> float:
        """Sweep all documents, or a batch. Returns their leave-one-out log-likelihood per token."""
        self.steps += 1
        with self._naming_the_step():
            return self._step(batch)

    def steps_until_due(self, most: int, batch: Batch | None = None) -> list[float]:
        """Up to `most` steps, as far as the next update of the other sites: within the kernel, if only counts move."""
        if not (batch or self.shortlisted):
            most, self._resting = min(most, _LONGEST_STRETCH), self._shared_priors_rest()
        number = most if batch else next((ahead for ahead in range(1, most) if self._due(ahead)), most)
        if not self._stretches:
            return [self.step(batch) for _ in range(number)]
        self.steps += number
        with self._naming_the_step():
            return self._stretch(number, batch)

    def gather(self) -> None:
        """Collect what only other processes hold, before a checkpoint."""
        if self._assignments:
            self._assignments.gather()

    def sampled_step(self, rate: float) -> None:
        """Move the counts part of the way to those of a Gibbs pass. The other sites stay as they are."""
        state, self.steps = self.state, self.steps + 1
        chain = self._assignments or self.new_chain()
        self._assignments, seed = chain, new_key(state.rng)
        sampled = chain.averaged(*state.sides(), state.tilt, seed, 2), chain.word_counts()
        for side, new in zip(INPUTS, sampled, strict=True):
            self.counts[side] = np.float32(1 - rate) * self.counts[side] + np.float32(rate) * new
        state.absorb(self.counts)
        if state.plan.reads_shares:
            state.shares = state.to_shares(self.counts["doc_topic"], self.lengths)
        if state.follows_counts:
            with self._naming_the_step():
                state.refresh(self.lengths)

    def merge(self, pairs: list[tuple[int, int]]) -> None:
        """Give the tokens of each pair's second topic to its first, and retire the second."""
        state, (kept, gone) = self.state, np.transpose(pairs)
        state.retired[gone] = True
        for side, counts in self.counts.items():
            self.counts[side] = counts * ~state.retired
            self.counts[side][:, kept] += counts[:, gone]
        state.absorb(self.counts)
        state.refresh(self.lengths)
        if self._assignments:
            self._assignments = self.new_chain()
        self._sampled, self._steps_in_stride = False, 0

    @contextmanager
    def _naming_the_step(self) -> Iterator[None]:
        try:
            yield
        except FloatingPointError as error:
            raise FloatingPointError(f"{error} (at step {self.steps}).") from None

    def _begin(self, start: tuple[np.ndarray, np.ndarray] | None, as_it_is: bool) -> None:
        state = self.state
        state.refresh(self.lengths)
        if start is None:
            counts = {"doc_topic": np.zeros(state.shares.shape, np.float32)}
        elif as_it_is:
            counts = dict(zip(INPUTS, start, strict=True))
        else:
            docs, words = state.sides()
            # A discrete site's first value is random, and says nothing about the topics.
            doc_prior = (
                np.ones_like(docs.prior[:1]) if self.enumerators or state.logistic or state.plan.tree else docs.prior
            )
            counts = dict(zip(INPUTS, following_priors(self.matrix, start, doc_prior, words.prior), strict=True))
        self.counts = counts
        state.absorb(counts)
        if self.learner and self.learner.sides:
            self.learner.update(counts, None, self.lengths)
        if state.follows_counts or state.computed:
            state.refresh(self.lengths)
        for enumerator in self.enumerators:
            enumerator.update(self.kernel, None)
            state.refresh(self.lengths)

    def _step(self, batch: Batch | None) -> float:
        state = self.state
        by_word = "topic_word" in (*state.plan.direct, *state.computed)
        sweep = self.kernel.sweep(*state.sides(), state.tilt, batch and batch.rows, by_word)
        doc_counts, word_counts = sweep[:2]
        if batch:
            doc_counts = _with_rows(self.counts["doc_topic"], batch.rows, doc_counts)
            word_counts = word_counts if batch.earlier is None else word_counts + batch.earlier
        per_token = self._per_token(sweep.log_likelihood.sum(keepdims=True), batch)
        self.counts = {"doc_topic": doc_counts, "topic_word": word_counts}
        state.absorb(self.counts, *self._momenta(1, batch))
        if state.plan.reads_shares:
            state.shares = state.to_shares(doc_counts, self.lengths)
        if self._learn() or state.follows_counts:
            state.refresh(self.lengths)
        return per_token[0]

    def _stretch(self, number: int, batch: Batch | None) -> list[float]:
        state, kernel, tilt = self.state, self.kernel, self.state.tilt
        (docs, words), (by_doc, by_word) = state.sides(), (state.counted[state.plan.direct[side]] for side in INPUTS)
        latest = Counts(by_doc.latest, by_word.latest.T)
        if batch:
            kernel = self._make_kernel(self.matrix[batch.rows], len(state.retired))
            docs, tilt = docs.of_rows(batch.rows), of_rows(tilt, batch.rows)
            latest = latest._replace(docs=latest.docs[batch.rows])
        found = kernel.run(docs, words, latest, self._momenta(number, batch), tilt, batch and batch.earlier)
        per_token = self._per_token(found.log_likelihoods, batch)
        rows = found.ahead.docs, found.latest.docs
        by_doc.arrive(*(_with_rows(by_doc.latest, batch.rows, each) if batch else each for each in rows))
        by_word.arrive(found.ahead.words.T, found.latest.words.T)
        self.counts = {"doc_topic": by_doc.latest, "topic_word": found.latest.words}
        if self._learn():
            state.refresh(self.lengths)
        return per_token

    def _momenta(self, number: int, batch: Batch | None) -> list[float]:
        done = self._steps_in_stride if batch is self._batch else 0
        self._batch, self._steps_in_stride = batch, done + number
        self._full_steps += number * (batch is None)
        return momenta(number, done)

    def _per_token(self, log_likelihoods: np.ndarray, batch: Batch | None) -> list[float]:
        return per_token(log_likelihoods, self.lengths[batch.rows if batch else ...].sum(dtype=float))

    def _shared_priors_rest(self) -> bool:
        state = self.state
        if not state.only_counts or len(state.counted[state.plan.direct["doc_topic"]].concentration) > 1:
            return False
        # Process 0's view, or machines that round differently could fall out of step.
        return bool(team.current().first(np.asarray(at_rest(state.fitted))))

    def _due(self, ahead: int = 0) -> bool:
        steps = self._full_steps + ahead
        if not self.shortlisted:
            updates, between = divmod(steps - _WARM_UP, self._period)
            return updates >= 0 and not between and not (self._resting and updates % _THINNING)
        # Shortlists make the sweeps cheap, and leave the rest as dear as it was.
        return steps in (_RARELY // 4, _RARELY // 2) or steps % _RARELY == 0

    def _learn(self) -> bool:
        """Update the sites that are not counted, if that is due, and say whether any moved."""
        state, learner = self.state, self.learner
        due = not self._batch and self._due()
        if not due:
            if not (learner and learner.sides and self.steps % 2 == 0):
                return False
        elif self._assignments:
            seed, passes = new_key(state.rng), 1 if self._sampled else 2
            self._assignments.resample(*state.for_sampling(), seed, passes)
            self._sampled = True
        if learner:
            learner.update(self.counts, self._assignments if self._sampled else None, self.lengths)
        if due:
            for enumerator in self.enumerators:
                enumerator.update(self.kernel, self._assignments)
            if state.plan.tree:
                state.refresh(self.lengths)
                state.share_afresh(self.counts)
            if self._tuner:
                self._tuner.update()
        return bool(learner or self.enumerators or self._tuner)


def per_token(log_likelihoods: np.ndarray, tokens: float) -> list[float]:
    if not np.isfinite(total := log_likelihoods.sum()):
        raise FloatingPointError(
            f"The log-likelihood became {total}. A gradient of the model is not finite: look for a log, root or "
            "division at zero, and for overflow"
        )
    return (log_likelihoods / max(tokens, 1)).tolist()


def _with_rows(table: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    table = table.copy()
    table[rows] = values
    return table
