"""What passes between a chain and the run that it belongs to."""

from typing import Any, NamedTuple, Protocol

import numpy as np

Arrays = dict[str, np.ndarray]


class Start(NamedTuple):
    values: Arrays  # of every unknown site
    inputs: Arrays  # of observe_words
    scales: Arrays  # a guess at the posterior spread of some sites, in unconstrained space


class Draw(NamedTuple):
    values: Arrays  # of every unknown site, and the shares if a deterministic site reads them
    inputs: Arrays
    means: Arrays  # of the inputs that have a known mean given the assignments


class Chain(Protocol):
    def advance(self, adapting: bool) -> dict[str, Any]:
        """Make one iteration. Returns its statistics, by ArviZ's names where it has some."""

    def draw(self) -> Draw: ...

    def acceptance(self) -> Arrays:
        """For each Metropolis-Hastings step: (2, row) counts of proposals accepted and made since the warm-up."""
