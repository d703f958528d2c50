"""The contract that every built-in model keeps, for a model of your own."""

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from topiczoo.inference.convergence import ConvergenceWarning
from topiczoo.inference.probabilities import ByProbabilities
from topiczoo.inference.sampling.prior import Generator
from topiczoo.inference.sampling.symmetry import any_order
from topiczoo.inference.settings import MCMC
from topiczoo.models.corpus import Corpus

from .fitting import fit
from .replicates import as_corpus
from .result import Fit
from .saving.fits import load
from .simulation import simulate

_RUN = MCMC(chains=2, warmup=50, draws=50, sweeps=2)
_SAME_TOPICS = 0.2  # total variation, averaged over the tokens; unrelated topics are near 1

Outcome = tuple[bool | None, str]  # None: it does not apply


def example_corpus(num_docs: int = 400, length: int = 40, seed: int = 0) -> Corpus:
    """Four topics, of ten words each: w00 to w09, and so on. Each `party`, a to d, favours one of them.

    There are also the columns `authors` (with ";" between two), `year` and `rating`, and the graph "cites".
    """
    rng = np.random.default_rng(seed)
    party = rng.integers(4, size=num_docs)
    assigned = rng.multinomial(length, [rng.dirichlet(row) for row in 0.1 + 2 * np.eye(4)[party]])
    counts = rng.multinomial(assigned, np.kron(np.eye(4), np.full(10, 0.1))).sum(1)
    meta = pd.DataFrame({"party": np.array(list("abcd"))[party], "year": rng.integers(1990, 2020, num_docs)})
    meta["rating"] = 3 * assigned[:, 0] / length + rng.normal(0, 0.1, num_docs)
    meta["authors"] = [";".join(f"{name}{each}" for each in rng.choice(9, 2, False)) for name in meta["party"]]
    order = np.argsort(party, kind="stable")
    graphs = {"cites": np.column_stack([order[:-1], order[1:]])}
    return Corpus.from_counts(counts, [f"w{word:02}" for word in range(40)], meta=meta, graphs=graphs)


def check_model(model: Callable[..., Any], corpus: Corpus | None = None, **options: Any) -> pd.DataFrame:
    """Fit a model to most of a small corpus with clear topics, by default `example_corpus` with four, and test it.

    Returns a row for each test. If any fails, raises an AssertionError that says which, and why.
    """
    if corpus is None:
        corpus, options = example_corpus(), {"num_topics": 4} | options
    held_out, rows = np.arange(len(corpus)) % 4 == 3, {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the runs are short on purpose
        trial = _Trial(model, options, fit(model, corpus[~held_out], **options), corpus[held_out])
        for test in (trial.shapes, trial.held_out, trial.recovery, trial.mcmc, trial.checks, trial.saving):
            try:
                rows[test.__name__] = test()
            except Exception as error:  # the other tests still have something to say
                rows[test.__name__] = False, f"{type(error).__name__}: {error}"
    if failed := [
        f"- {name}: {detail}" for name, (passed, detail) in rows.items() if passed is not None and not passed
    ]:
        raise AssertionError("\n".join(["The model failed these tests:", *failed]))
    results = {name: ("skipped" if passed is None else "passed", detail) for name, (passed, detail) in rows.items()}
    return pd.DataFrame.from_dict(results, "index", columns=["result", "detail"]).rename_axis("test")


class _Trial:
    def __init__(self, model: Callable[..., Any], options: dict[str, Any], fitted: Fit, test: Corpus) -> None:
        self._model, self._options, self._fit, self._test = model, options, fitted, test

    def shapes(self) -> Outcome:
        fitted, topics = self._fit, len(self._fit.topic_word)
        tables = [each.to_numpy() for each in (fitted.topic_word, fitted.doc_topic, fitted.transform(self._test))]
        wanted = [(topics, fitted.corpus.num_words), (len(fitted.corpus), topics), (len(self._test), topics)]
        sound = all(each.min() >= 0 and np.allclose(each.sum(1), 1, atol=1e-4) for each in tables)
        detail = "looked for rows of probabilities in topic_word, doc_topic and transform, with shapes"
        return sound and [each.shape for each in tables] == wanted, f"{detail} {', '.join(map(str, wanted))}"

    def held_out(self) -> Outcome:
        score, few = self._fit.score(self._test), self._fit.score(self._test[:5])
        if not np.allclose(few.log_likelihood, score.log_likelihood[:5], rtol=0.02):
            return False, "a document's score depends on which others are scored with it"
        totals = self._fit.corpus.word_totals + 0.5
        unigram = np.exp(-(self._test.counts @ np.log(totals / totals.sum())).sum() / self._test.lengths.sum())
        return (
            score.perplexity < 0.95 * unigram,
            f"perplexity {score.perplexity:.1f}, against {unigram:.1f} for one topic",
        )

    def recovery(self) -> Outcome:
        """From the fitted values: a draw from a vague prior may have no topics to find."""
        model, posterior, rng = self._fit._model, self._fit._posterior, np.random.default_rng(0)
        if posterior.survey.num_topics:
            simulate(self._model, model.corpus, steps=10, **self._options)
            generate = Generator(model)
            copy = as_corpus(model.corpus, generate.survey, generate(posterior.estimates, rng))
        else:
            copy = replace(model.corpus, counts=next(ByProbabilities(model, posterior).replicates(1, rng)))
        return self._same_topics(fit(self._model, copy, seed=1, **self._options), "a fit to words simulated from them")

    def mcmc(self) -> Outcome:
        if self._fit._model.guide or not self._fit.plan.fast:
            return None, f"the Gibbs sampler does not apply, because {self._fit.plan.reason}"
        return self._same_topics(self._fit.sample(_RUN), "MCMC")

    def checks(self) -> Outcome:
        table = self._fit.check(draws=10).table
        return len(table) > 0, f"{len(table)} statistics were replicated"

    def saving(self) -> Outcome:
        with tempfile.TemporaryDirectory() as folder:
            self._fit.save(path := Path(folder) / "fit.nc")
            loaded = load(path, partial(self._model, **self._options))
        return loaded.transform(self._test).equals(
            self._fit.transform(self._test)
        ), "compared transform before saving and after loading"

    def _same_topics(self, other: Fit, source: str) -> Outcome:
        own, theirs = self._fit.topic_word.to_numpy(), other.topic_word.to_numpy()
        gaps = np.abs(own - theirs[any_order(len(own)).match(theirs, np.sqrt(own))]).sum(1) / 2
        gap = self._fit.topic_sizes.to_numpy() @ gaps
        return gap < _SAME_TOPICS, f"SVI's topics are {gap:.3f} in total variation from those of {source}"
