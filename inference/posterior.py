"""What a method of inference hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .approximation import Approximation
from .plan import Plan
from .sampling.record import Samples
from .settings import Sampler
from .sites import Survey


@dataclass
class Sampling:
    samples: Samples
    settings: Sampler
    topic_word: str | None  # its name among the samples
    acceptance: dict[str, np.ndarray]  # each row's proposals accepted and made, by Metropolis-Hastings step
    aligned: int  # the number of topics that could be renumbered


@dataclass
class Posterior:
    survey: Survey
    plan: Plan
    estimates: dict[str, np.ndarray]  # of every unknown site
    doc_topic: np.ndarray | None  # None: the model has no such thing
    topic_word: np.ndarray | None  # as the kernel has it: any versions side by side
    history: np.ndarray  # the objective per token, at each step
    converged: bool | None  # None: for the diagnostics of the draws to say
    draw: Callable[[int, int, list[str]], dict[str, np.ndarray]]  # (number, seed, sites)
    scales: dict[str, np.ndarray] = field(default_factory=dict)  # rough spreads, in unconstrained space
    sampling: Sampling | None = None
    doc_prior: np.ndarray | None = None  # where known: with it, new documents need no run of the model
    approximation: Approximation | None = None  # from the fast engine
    derived: dict[str, np.ndarray] = field(default_factory=dict)  # estimates of the deterministic sites
    params: dict[str, np.ndarray] = field(default_factory=dict)  # of a model and the guide that it carries

    def topics(self, lengths: np.ndarray) -> np.ndarray | None:
        """(topic, word), with any versions pooled. `lengths` are the training documents'."""
        if self.survey.versions and self.topic_word is not None:
            return self.survey.versions.pooled(self.topic_word, lengths[:, None] * self.doc_topic)
        return self.topic_word


def commonest(draws: np.ndarray) -> np.ndarray:
    values = np.unique(draws)
    return values[np.argmax([(draws == value).sum(0) for value in values], 0)]
