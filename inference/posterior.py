"""What a method of inference hands back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .plan import Plan
from .sites import Survey


@dataclass
class Posterior:
    survey: Survey
    plan: Plan
    estimates: dict[str, np.ndarray]  # of every unknown site
    doc_topic: np.ndarray | None  # None: the model has no such thing
    topic_word: np.ndarray | None
    history: np.ndarray  # the objective per token, at each step
    converged: bool
    draw: Callable[[int, int, list[str]], dict[str, np.ndarray]]  # (number, seed, sites)
