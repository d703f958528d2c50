"""A Gibbs update of a discrete site with one value for each document."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaln

from .. import gradients
from ..gradients import Values
from ..kernels import Side
from ..kernels.cpu import NumbaKernel
from .target import Target


class ChoiceSampler:
    """Where the site moves `doc_topic`, the assignments are summed out: they would only echo its current value."""

    def __init__(self, target: Target, name: str) -> None:
        self._target, self._name, program = target, name, target.program
        self.moves_words = name in program.reads.inputs["doc_topic"]
        if self.moves_words and target.plan.reads_shares:
            raise ValueError(
                f"The discrete site {name!r} sets doc_topic, and a term reads the shares, so tz.MCMC cannot sum the "
                "assignments out. Let that term read doc_topic, or fit by SVI."
            )
        self._prior = next((site for site in target.priors if name in program.reads.concentrations[site]), None)
        self._scores = program.compile(partial(gradients.choice_scores, program, target.plan, name))

    def kernel(self, counts: sp.csr_matrix) -> NumbaKernel | None:
        return NumbaKernel(counts, self._target.survey.num_topics) if self.moves_words else None

    def update(
        self,
        values: Values,
        doc_counts: np.ndarray,
        logs: dict[str, np.ndarray],
        words: tuple[NumbaKernel, Side] | None,
        rng: np.random.Generator,
    ) -> None:
        """`logs` are those of the Dirichlets that are drawn. `words` is needed if the site moves them."""
        choices, current = np.array(self._target.survey.sites[self._name].choices), values[self._name]
        whole = doc_counts if self._prior and self._prior not in logs else None
        scores = np.empty((len(current), len(choices)))
        for column, choice in enumerate(choices):
            trial = {**values, self._name: np.full_like(current, choice)}
            doc_topic, scores[:, column] = self._scores(trial, whole)
            if words:
                scores[:, column] += words[0].sweep(Side.fixed(doc_topic), words[1], by_word=False).log_likelihood
            if self._prior in logs:
                alpha = self._target.evaluate(trial).concentrations[self._prior].astype(float)
                scores[:, column] += (alpha * logs[self._prior] - gammaln(alpha)).sum(1) + gammaln(alpha.sum(1))
        values[self._name] = choices[(scores + rng.gumbel(size=scores.shape)).argmax(1)].astype(current.dtype)
