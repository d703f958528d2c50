"""A discrete site with one value for each document."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from . import gradients
from .kernels import Kernel, Side
from .kernels.assignments import Assignments
from .state import State

_FOLDS = 8


class Enumerator:
    """Draws the site for each document, by that document's likelihood at every value of it."""

    CHANGING = ("probabilities", "_updates")

    def __init__(self, state: State, name: str) -> None:
        self.state, self.name, self._scores = state, name, state.compile(gradients.choice_scores, name)
        self.values = np.array(state.program.sites[name].choices)
        self.moves_words = name in state.program.reads.inputs["doc_topic"]
        self._moves_prior = any(name in parents for parents in state.program.reads.concentrations.values())
        self.probabilities = np.zeros((state.program.num_docs, len(self.values)))
        self._updates = 0

    def update(self, kernel: Kernel, assignments: Assignments | None) -> None:
        state = self.state
        whole = assignments.doc_counts if assignments and self._moves_prior else None
        if not self._updates:
            self._require_independent()
        folds = list(self._folds(kernel)) if self.moves_words else []
        scores = np.empty_like(self.probabilities)
        for column, value in enumerate(self.values):
            doc_topic, scores[:, column] = self._at(np.full(len(scores), value), whole)
            docs = Side.fixed(doc_topic)
            for rows, words in folds:
                scores[rows, column] += kernel.sweep(docs, words, None, rows).log_likelihood
        # Whole counts are one sample of the assignments: average over the latest few.
        rate = max(1 / max(self._updates, 1), 0.15) if self._moves_prior else 1
        self.probabilities += rate * (softmax(scores, 1) - self.probabilities)
        state.choices[self.name] = self.values[(scores + state.rng.gumbel(size=scores.shape)).argmax(1)]
        self._updates += 1

    def mean_doc_topic(self) -> np.ndarray:
        pairs = zip(self.values, self.probabilities.T, strict=True)
        return sum(
            (weight[:, None] * self._at(np.full(len(weight), value))[0] for value, weight in pairs), np.zeros(())
        )

    def _folds(self, kernel: Kernel) -> Iterator[tuple[np.ndarray, Side]]:
        """Groups of documents, each with the topics of all the others. Its own words would hold a document in place."""
        state = self.state
        docs, words = state.sides()
        order = state.rng.permutation(len(self.probabilities))
        if not self._updates or not state.plan.collapses("topic_word"):
            yield order, Side.fixed(state.mean("topic_word"))
            return
        everything = kernel.sweep(docs, words).word_counts
        for rows in np.array_split(order, min(_FOLDS, len(order))):
            others = np.maximum(everything - kernel.sweep(docs, words, None, rows).word_counts, 0)
            yield rows, Side.fixed(others + words.prior)

    def _require_independent(self) -> None:
        """All documents are tried at one value together, which is right only if none reads another's."""
        state, num_docs = self.state, len(self.probabilities)
        whole = state.shares * (1 + np.arange(state.shares.shape[1])) if self._moves_prior else None
        # Any two documents differ in some bit of their numbers.
        bits = [np.arange(num_docs) >> bit & 1 for bit in range(num_docs.bit_length())]
        for pair in (self.values[[0, -1]], self.values[[-1, len(self.values) // 3]]):
            alike = [self._at(np.full(num_docs, value), whole) for value in pair]
            for bit in bits:
                for part, mixed in enumerate(self._at(pair[bit], whole)):
                    expected = np.stack([each[part] for each in alike])[bit, np.arange(num_docs)]
                    if not np.allclose(mixed, expected, 1e-4, 1e-5, equal_nan=True):  # a collapsed doc_topic is NaN
                        raise ValueError(
                            f"The discrete site {self.name!r} ties documents to each other, so it cannot be enumerated "
                            "one document at a time. Use each document's value for that document only."
                        )

    def _at(self, chosen: np.ndarray, whole: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        doc_topic, score = self._scores({**self.state.values(), self.name: chosen}, whole)
        return np.asarray(doc_topic), np.asarray(score)
