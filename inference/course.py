"""What every course of the fast engine has: its history, its watcher and its checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
from tqdm import tqdm

from . import start, summary, team
from .approximation import Approximation
from .enumeration import Enumerator
from .kernels import KERNELS, Counts
from .posterior import Posterior
from .progress import Checkpoints, capture
from .settings import SVI
from .sites import Model
from .state import State

Watcher = Callable[[Posterior], None]

CELLS_PER_BATCH = 4_000_000
FIRST_BATCH_STEPS, LATER_BATCH_STEPS = 100, 15
_MAX_STEPS = 1000


@dataclass
class Job:
    model: Model
    settings: SVI
    seed: int
    watch: Watcher | None = None  # is shown the fit so far, at steps 1, 2, 4, 8 and so on
    checkpoints: Checkpoints | None = None
    earlier: Posterior | None = None  # a fit of the corpus's first documents, to go on from


class Course:
    bar: tqdm

    def __init__(self, job: Job, state: State) -> None:
        self.job, self.state, self.survey, self.corpus = job, state, state.program.survey, job.model.corpus
        self.settings, self.seed = job.settings, job.seed
        self.resumed = job.checkpoints.resumed if job.checkpoints else None
        self.make_kernel = KERNELS[job.settings.chosen_kernel]
        self.max_steps = job.settings.max_steps or _MAX_STEPS
        self.history: list[float] = []
        self.converged = True
        self.enumerators: list[Enumerator] = []

    def gather(self) -> None:
        """Collect what only other processes hold, before a checkpoint."""

    def checkpoint(self) -> None:
        if self.job.checkpoints and self.job.checkpoints.due:
            self.gather()
            self.job.checkpoints.write(capture(self))

    def agreed(self, decision: object) -> bool:
        """Process 0's: machines that round differently must still stop together."""
        return bool(team.current().first(np.asarray(decision, bool)))

    def first_counts(self, matrix: sp.csr_matrix, rng: np.random.Generator) -> Counts:
        # A clustered start is already an optimum for the words alone, and a response cannot move it far.
        if self.settings.start == "random" or self.state.plan.reads_shares:
            return Counts(*start.random_counts(matrix, self.survey.num_topics, rng))
        counts = start.clustered_counts(matrix, self.survey.num_topics, rng, background=not self.enumerators)
        # Process 0's: a clustering can differ outright between machines that round differently.
        return Counts(*map(team.current().first, counts))

    def record(self, log_likelihoods: list[float]) -> None:
        before = len(self.history)
        self.history += log_likelihoods
        self.bar.set_postfix_str(f"log-likelihood per token {self.history[-1]:.4f}", refresh=False)
        self.bar.update(len(log_likelihoods))
        if self.job.watch and len(self.history).bit_length() > before.bit_length():
            self.job.watch(self.posterior(False))

    def posterior(self, converged: bool) -> Posterior:
        state, approximation = self.state, Approximation.of(self.state, self.enumerators)
        estimates, derived = summary.estimates(state)
        return Posterior(
            self.survey,
            state.plan,
            estimates,
            summary.mean_input(state, self.enumerators, "doc_topic"),
            summary.mean_input(state, self.enumerators, "topic_word"),
            np.array(self.history),
            converged,
            partial(approximation.draw, state.program),
            state.scales(of_points=True),
            # With other metadata, a model that reads some might take another branch.
            doc_prior=None if self.corpus.consulted or self.survey.versions else summary.shared_doc_prior(state),
            approximation=approximation,
            derived=derived,
        )
