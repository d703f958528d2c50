"""Predictions of a model that does not call observe_words, from its sites `doc_topic` and `word_probs`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpyro import handlers

from topiczoo.models.amortised import WORD_PROBS
from topiczoo.models.corpus import Corpus
from topiczoo.models.new_documents import appended

from . import stock
from .batches import Batches
from .plan import stock_plan
from .posterior import Posterior
from .settings import SVI
from .sites import Model
from .surveying import survey


class ByProbabilities:
    """It has the methods of `FoldIn`."""

    def __init__(self, model: Model, posterior: Posterior) -> None:
        self.model, self.posterior = model, posterior

    def doc_topic(self, new: Corpus) -> np.ndarray:
        shares = np.concatenate([values for _, values in self._values(new, "doc_topic")], dtype=float)
        return shares / shares.sum(1, keepdims=True)

    def completion(self, seen: Corpus | None, scored: sp.csr_matrix) -> np.ndarray:
        totals = np.zeros(scored.shape[0])
        for rows, probabilities in self._values(seen, WORD_PROBS):
            cells = scored[rows].tocoo()
            totals[rows] = np.bincount(cells.row, cells.data * np.log(probabilities[cells.row, cells.col]), len(rows))
        return totals

    def replicates(self, number: int, rng: np.random.Generator) -> Iterator[sp.csr_matrix]:
        """Counts like the training corpus's, each from a draw of the posterior."""
        batches, lengths = self._batches(self.model, WORD_PROBS), self.model.corpus.lengths
        unknown = [] if self.model.guide else list(self.posterior.estimates)
        for seed in rng.integers(2**31, size=number).tolist():
            drawn = self.posterior.draw(1, seed, unknown) if unknown else {}
            given = self.posterior.params | {name: value[0] for name, value in drawn.items()}
            parts = batches(given, np.arange(len(lengths)), seed)
            yield sp.vstack([_multinomial(lengths[rows], values[WORD_PROBS], rng) for rows, values in parts], "csr")

    def marginal_log_likelihoods(self, *_: Any) -> np.ndarray:
        raise ValueError("The estimator 'marginal' needs a model that calls observe_words. Score by completion.")

    def predictions(self, *_: Any) -> np.ndarray:
        raise ValueError("predict needs a model that calls observe_words, and this one does not.")

    def _values(self, new: Corpus | None, name: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A site's rows for the new documents, or else for the training ones, a batch at a time."""
        model = replace(self.model, corpus=appended(self.model.corpus, new)) if new else self.model
        batches, first = self._batches(model, name), model.corpus.num_trained if new else 0
        given = self.posterior.params if model.guide else self._refitted(model) if new else self.posterior.estimates
        for rows, values in batches(given, np.arange(first, model.corpus.num_docs), None):
            if name == WORD_PROBS and not np.allclose(values[name].sum(1), 1, atol=0.01):
                raise ValueError(f"The rows of {name!r} must sum to 1. Normalise them, as jax.nn.softmax does.")
            yield rows - first, values[name]

    def _batches(self, model: Model, name: str) -> Batches:
        if name not in self.posterior.survey.sites:
            raise ValueError(
                f"This needs a model that calls observe_words, or has a site {name!r} with a row for each document: "
                f"add numpyro.deterministic({name!r}, ...)."
            )
        return Batches(model, [name])

    def _refitted(self, joined: Model) -> dict[str, np.ndarray]:
        """Without an encoder, the documents' own sites are fitted again, with others frozen and responses hidden."""
        found, estimates = survey(joined), self.posterior.estimates
        frozen = {name: value for name, value in estimates.items() if found.sites[name].shape == value.shape}
        counts, tokens = joined.corpus.counts.shape, joined.corpus.tokens.shape
        responses = [
            name for name, site in found.sites.items() if site.kind == "observed" and site.shape not in (counts, tokens)
        ]
        local = replace(
            joined, function=handlers.block(handlers.substitute(joined.function, frozen), hide=[*frozen, *responses])
        )
        found = survey(local)
        return frozen | stock.run(local, found, stock_plan(found, "it has no encoder"), SVI(), 0, None).estimates


def _multinomial(lengths: np.ndarray, probabilities: np.ndarray, rng: np.random.Generator) -> sp.csr_matrix:
    """By the token, as most words of a document have no count."""
    cumulative = np.cumsum(probabilities, 1, dtype=float)
    docs = np.repeat(np.arange(len(lengths)), lengths)
    ladder = cumulative / cumulative[:, -1:] + np.arange(len(lengths))[:, None]
    words = np.searchsorted(ladder.ravel(), docs + rng.random(len(docs)), "right") - docs * probabilities.shape[1]
    return sp.csr_matrix((np.ones(len(docs), np.int32), (docs, words)), probabilities.shape)
