"""Inference for new documents, with everything learned in training frozen.

The model runs on the training documents followed by the new ones. So it sees the levels, scales and
neighbours that it was fitted with, and any change to the training documents' priors gives away a model
whose priors depend on the batch.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from topiczoo.models.corpus import Corpus
from topiczoo.models.likelihood import ShapeError
from topiczoo.models.new_documents import appended

from . import plain, summary
from .engine import Engine
from .kernels import FLOOR, KERNELS, Side
from .kernels.hashing import document_keys
from .likelihoods import left_to_right, log_likelihoods
from .plan import read
from .posterior import Posterior
from .program import SHARES, Program
from .sites import Model, Site, Survey
from .state import State, require_concentration
from .surveying import survey

_DRAWS, _BURN_IN = 64, 10
_STEPS, _PERIOD = 60, 4  # fixed, so that a document's result does not depend on the others in its batch


class _Reading(NamedTuple):
    """New documents, ready for the kernel."""

    survey: Survey
    counts: sp.csr_matrix
    topic_word: np.ndarray
    keys: np.ndarray
    prior: Any  # their concentration, if that is all that the model says of them, and otherwise their State


class FoldIn:
    def __init__(self, model: Model, posterior: Posterior, kernel: str) -> None:
        self.model, self.posterior, self._kernel = model, posterior, kernel
        self._trained_priors: dict[str, np.ndarray] | None = None

    def doc_topic(self, new: Corpus) -> np.ndarray:
        return self._doc_topic(self._read(new))

    def completion(self, seen: Corpus | None, scored: sp.csr_matrix) -> np.ndarray:
        """Each document's log-likelihood of `scored`, given its `seen` tokens. None stands for the training ones."""
        reading = self._read(seen) if seen else None
        doc_topic = self._doc_topic(reading) if reading else self.posterior.doc_topic
        return self._log_likelihoods(doc_topic, reading.survey if reading else self.posterior.survey, scored)

    def marginal_log_likelihoods(self, new: Corpus, seed: int) -> np.ndarray:
        """Of each whole document, with its `doc_topic` integrated out."""
        prior, found = (reading := self._read(new)).prior, reading.survey
        if not isinstance(prior, State):
            return (
                left_to_right(found.cells(new.counts), prior, self._topic_word, seed) + new.lengths * found.log_versions
            )
        if prior.program.reads.inputs["doc_topic"]:
            raise ValueError(
                "A whole document's likelihood can be estimated where doc_topic is a plain Dirichlet or is known from "
                "the metadata, and in this model it is neither. Score by completion, the default."
            )
        return self._log_likelihoods(self._doc_topic(reading), found, new.counts)

    def predictions(self, new: Corpus, name: str) -> np.ndarray:
        """A response's mean, or its classes' probabilities."""
        engine = self._infer(self._read_model(new))
        state, program = engine.state, engine.state.program
        if name not in program.shapes.predictions:
            raise ValueError(f"The distribution of {name!r} has no mean, so there is nothing to predict.")
        compiled = program.compile(lambda run, values: run(values).predictions[name][program.docs])
        values = state.values(also=state.counted)

        def predict(shares: np.ndarray) -> np.ndarray:
            return np.asarray(compiled({**values, SHARES: shares}), float)

        at_mean = predict(state.shares)
        self._require_finite(at_mean, new, f"The prediction of {name!r}")
        if program.degree(SHARES).predictions[name] <= 1:
            return at_mean
        # A curved link: the response at the expected shares is not the expected response.
        chain, sides = engine.new_chain(), state.sides()
        total = np.zeros_like(at_mean)
        for draw, seed in enumerate(np.random.default_rng(0).integers(2**62, size=_DRAWS)):
            chain.resample(*sides, state.tilt, seed, 1 if draw else _BURN_IN)
            total += predict(state.to_shares(chain.doc_counts, engine.lengths))
        return total / _DRAWS

    @cached_property
    def _topic_word(self) -> np.ndarray:
        return np.asarray(self.posterior.topic_word, np.float32)

    def _log_likelihoods(self, doc_topic: Any, found: Survey, counts: sp.csr_matrix) -> np.ndarray:
        totals = log_likelihoods(np.asarray(doc_topic, np.float32), self._topic_word, found.cells(counts))
        return totals + np.asarray(counts.sum(1)).ravel() * found.log_versions

    def _doc_topic(self, reading: _Reading) -> np.ndarray:
        if isinstance(reading.prior, State):
            engine = self._infer(reading)
            return summary.mean_input(engine.state, engine.enumerators, "doc_topic")
        words, num_topics = Side.fixed(reading.topic_word.T), len(reading.topic_word)
        rows = plain.collapsed(np.zeros((len(reading.keys), num_topics), np.float32), reading.prior)
        with threadpool_limits(1, "blas"):
            plain.fold_in(KERNELS[self._kernel](reading.counts, num_topics), rows, words, _STEPS)
        rows.absorb(
            summary.average_short_documents(reading.counts, reading.keys, rows.side(False), words, rows.mask, 0)
        )
        return rows.mean(float)

    def _reading(self, new: Corpus, found: Survey, prior: Any) -> _Reading:
        """With the words that occur, and one that holds the rest of each topic: a sweep then ignores the vocabulary."""
        counts = found.cells(new.counts)
        used, columns = np.unique(counts.indices, return_inverse=True)
        topic_word = self._topic_word[:, used]
        rest = np.maximum(1 - topic_word.sum(1, dtype=float), 0).astype(np.float32)
        narrow = sp.csr_matrix((counts.data, columns, counts.indptr), (counts.shape[0], len(used) + 1))
        return _Reading(found, narrow, np.column_stack([topic_word, rest]), document_keys(new.counts), prior)

    def _read(self, new: Corpus) -> _Reading:
        if self.posterior.doc_prior is not None:
            return self._reading(new, self.posterior.survey, self.posterior.doc_prior)
        state = (reading := self._read_model(new)).prior
        if not state.plan.collapses("doc_topic") or len(state.program.free) > 1 or state.plan.messaged:
            return reading
        program, name = state.program, state.plan.direct["doc_topic"]
        concentration = program.compile(lambda run: program.concentration(run(), name), once=True)()
        require_concentration(name, concentration := np.asarray(concentration, np.float32))
        return reading._replace(prior=np.maximum(concentration, FLOOR))

    def _read_model(self, new: Corpus) -> _Reading:
        joined = replace(self.model, corpus=appended(self.model.corpus, new))
        program, plan = read(joined, self._survey(joined), self.posterior.estimates)
        if not plan.fast:
            raise ValueError(f"This model cannot be applied to new documents, because {plan.reason}.")
        if program.reads.inputs["topic_word"]:
            raise ValueError("This model cannot be applied to new documents: its topics depend on their own sites.")
        reading = self._reading(new, program.survey, None)
        self._check_priors(state := State(program, plan, np.random.default_rng(0), reading.topic_word), new)
        return reading._replace(prior=state)

    def _infer(self, reading: _Reading) -> Engine:
        engine = Engine(reading.prior, KERNELS[self._kernel])
        with threadpool_limits(1, "blas"):
            engine.use(reading.counts, keys=reading.keys, period=_PERIOD)
            engine.begin(None)
            for _ in range(_STEPS):
                engine.step()
        summary.settle(engine, 0)
        return engine

    def _survey(self, joined: Model) -> Survey:
        try:
            found = survey(joined)
        except (TypeError, ShapeError) as error:
            raise ValueError(
                f"The model fails with new documents after the training ones: {error} Data with a row for each "
                "document must come through the corpus (corpus.column, design, groups or edges), to stay in step."
            ) from error
        if found.obstacle:
            raise ValueError(f"This model cannot be applied to new documents, because {found.obstacle}.")
        for name, site in found.sites.items():
            if site.unknown and not _same_but_for_documents(self.posterior.survey.sites.get(name), site, joined.corpus):
                raise ValueError(
                    f"Site {name!r} appears or changes shape when documents are added. Only one axis, of documents "
                    "or of their groups, may grow."
                )
        return found

    def _check_priors(self, state: State, new: Corpus) -> None:
        program = state.program
        local = sorted(program.free)
        if self._trained_priors is None:
            trained = Program(self.model, self.posterior.survey, program.counted, self.posterior.estimates)
            self._trained_priors = _document_priors(trained, local, {})
        for name, now in _document_priors(program, local, state.values(also=state.counted)).items():
            before = self._trained_priors[name]
            if not name.startswith("The prediction"):
                self._require_finite(now, new, name)
            now = now[tuple(slice(size) for size in before.shape)]
            if np.isfinite(now).all() and not np.allclose(now, before, rtol=1e-4, atol=1e-5):
                raise ValueError(
                    f"{name} for one document depends on which others are in its batch, as `x - x.mean()` does. "
                    "Use corpus.design(formula), which keeps the training values, or fixed constants."
                )

    def _require_finite(self, values: np.ndarray, new: Corpus, what: str) -> None:
        if not np.isfinite(values).all():
            lacking = new.meta.reindex(columns=self.model.corpus.meta.columns).isna().any()
            raise ValueError(
                f"{what} is not finite for the new documents. Give them, in `meta`, every column that the model "
                f"reads; they lack values in: {', '.join(map(str, lacking.index[lacking])) or 'none'}."
            )


def _same_but_for_documents(before: Site | None, after: Site, joined: Corpus) -> bool:
    if before is None or len(before.shape) != len(after.shape):
        return False
    changes = [pair for pair in zip(before.shape, after.shape, strict=True) if pair[0] != pair[1]]
    return len(changes) <= 1 and set(changes) <= set(joined.growth)


def _document_priors(program: Program, local: list[str], values: dict[str, Any]) -> dict[str, np.ndarray]:
    """All that the model says of each document before its words are seen, by a phrase that names it."""
    shares = np.full((program.num_docs, program.survey.num_topics), 1 / program.survey.num_topics, np.float32)

    def evaluate(run: Any, values: dict[str, Any]) -> dict[str, Any]:
        outputs = run(values)
        priors = {**outputs.terms, **outputs.concentrations}
        return {
            **{f"The prior of {name!r}": priors[name] for name in local if name in priors},
            **{f"The prediction of {name!r}": value for name, value in outputs.predictions.items()},
            "The doc_topic": outputs.inputs["doc_topic"],
        }

    return jax.tree.map(np.asarray, program.compile(evaluate, once=True)({**values, SHARES: shares}))
