"""A fitted model."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from topiczoo.inference.fold_in import FoldIn
from topiczoo.inference.posterior import Posterior
from topiczoo.inference.settings import SVI
from topiczoo.inference.sites import Model
from topiczoo.inference.splits import split_tokens
from topiczoo.models.checks import not_found
from topiczoo.models.corpus import Corpus
from topiczoo.models.new_documents import in_vocabulary

from .labels import labelled_input, labelled_sites
from .scoring import Score, log_likelihoods

NewDocuments = Corpus | Iterable[str]

_TOPICS_IN_REPR, _COLUMNS_IN_SUMMARY = 10, 12
_APPROXIMATE = "Approximate draws from SVI: their means are good, but their spread is too narrow for intervals."


class Fit:
    """What `topiczoo.fit` returns. Topics are numbered from 0, the same way everywhere."""

    def __init__(self, model: Model, posterior: Posterior, settings: SVI, seconds: float) -> None:
        self._model, self._posterior = model, posterior
        self._fold_in = FoldIn(model, posterior, settings.chosen_kernel)
        self.corpus, self.seconds = model.corpus, seconds
        self.plan, self.converged = posterior.plan, posterior.converged

    @cached_property
    def topic_word(self) -> xr.DataArray:
        """Posterior means, (topic, word)."""
        return self._input("topic_word")

    @cached_property
    def doc_topic(self) -> xr.DataArray:
        """Posterior means, (doc, topic), rows in corpus order."""
        return self._input("doc_topic")

    @cached_property
    def estimates(self) -> xr.Dataset:
        """A point estimate of every latent site and parameter, such as DMR's `weights`."""
        return labelled_sites(self._posterior.estimates, self._posterior.survey, self.corpus)

    @property
    def history(self) -> pd.Series:
        """Per token, at each step: the leave-one-out log-likelihood, or stock SVI's ELBO."""
        name = "log_likelihood" if self.plan.fast else "elbo"
        return pd.Series(self._posterior.history, name=name).rename_axis("step")

    def top_words(self, number: int = 10) -> pd.DataFrame:
        """Each topic's likeliest words: a row for each topic, a column for each rank."""
        if number < 1:
            raise ValueError(f"The number of words must be 1 or more, not {number}.")
        order = np.argsort(-self.topic_word.to_numpy(), axis=1, kind="stable")[:, :number]
        return pd.DataFrame(np.array(self.corpus.vocab, object)[order]).rename_axis(index="topic", columns="rank")

    def draws(self, number: int = 100, sites: Sequence[str] | None = None, seed: int = 0) -> xr.Dataset:
        """Approximate draws of these sites (default: all). They are too narrow to give intervals."""
        known = [name for name, site in self._posterior.survey.sites.items() if site.kind not in ("observed", "factor")]
        names = known if sites is None else [sites] if isinstance(sites, str) else list(sites)
        for name in set(names) - set(known):
            raise not_found("site", name, known)
        draws = labelled_sites(self._posterior.draw(number, seed, names), self._posterior.survey, self.corpus, "draw")
        for each in (draws, *draws.data_vars.values()):
            each.attrs["approximate"] = _APPROXIMATE
        return draws

    def transform(self, new: NewDocuments) -> xr.DataArray:
        """Topic proportions of new documents, (doc, topic). Words are matched by spelling."""
        corpus, unknown = in_vocabulary(new, self.corpus)
        doc_topic = labelled_input("doc_topic", self._fold_in.doc_topic(corpus), corpus)
        warn_of_empty_documents(corpus)
        return doc_topic.assign_attrs(unknown_tokens=unknown)

    def predict(self, new: NewDocuments, response: str | None = None) -> pd.DataFrame:
        """A response for new documents, from their words. Name it if the model has several.

        "mean" is the expected value; for two classes, the probability of the second; for more, the likeliest
        class. Classes also get "label" and a column "p(class)" each.
        """
        sites = self._posterior.survey.sites
        known = [name for name, site in sites.items() if site.kind == "observed" and site.shape == (len(self.corpus),)]
        if response is None and len(known) != 1:
            choice = f"Choose one with response=: {', '.join(known)}." if known else "Fit one such as tz.models.slda."
            raise ValueError(
                f"predict needs one observed site with a value for each document; there are {len(known)}. {choice}"
            )
        if (name := known[0] if response is None else response) not in known:
            raise not_found("response", name, known)
        corpus, _ = in_vocabulary(new, self.corpus)
        predictions = self._fold_in.predictions(corpus, name)
        warn_of_empty_documents(corpus)
        return _prediction_table(predictions, sites[name].levels).set_axis(corpus.ids.rename("doc"))

    def score(self, new: NewDocuments, share: float = 0.5, seed: int = 0) -> Score:
        """Held-out likelihood: about `share` of each document's tokens are scored, given the others."""
        if not 0 < share < 1:
            raise ValueError(f"share must lie between 0 and 1, not {share}.")
        corpus, unknown = in_vocabulary(new, self.corpus)
        seen, scored = split_tokens(corpus.counts, share, seed)
        if not scored.nnz:
            raise ValueError(f"There is nothing to score: {corpus.counts.sum()} tokens are known, and {unknown} not.")
        doc_topic = self._fold_in.doc_topic(replace(corpus, counts=seen))
        columns = log_likelihoods(doc_topic, self.topic_word.to_numpy(), scored), np.asarray(scored.sum(1)).ravel()
        log_likelihood, tokens = (pd.Series(column, corpus.ids.rename("doc")) for column in columns)
        return Score(log_likelihood, tokens, unknown)

    def summary(self, topics: int | None = None, words: int = 8) -> str:
        """The fit in words: the first `topics` topics, or by default all, with their coefficients."""
        options = ", ".join(f"{name}={_brief(value)}" for name, value in self._model.options.items())
        outcome = "converged in" if self.converged else "did NOT converge in"
        lines = [
            f"Fit of {model_name(self._model.function)}({options}) to {self.corpus!r}",
            f"{'SVI' if self.plan.fast else 'Stock NumPyro SVI'} {outcome} {len(self._posterior.history)} steps, "
            f"{self.seconds:.1f} s",
        ]
        if small := [f"{name} = {value:.3g}" for name, value in self._posterior.estimates.items() if not value.shape]:
            lines.append(f"Estimates: {', '.join(small)}")
        if self._posterior.topic_word is not None and self._posterior.doc_topic is not None:
            sizes = self.corpus.lengths @ self._posterior.doc_topic / self.corpus.lengths.sum()
            lines.append("topic  share  words")
            for topic, row in enumerate(self.top_words(words).to_numpy()[:topics]):
                lines.append(f"{topic:5}  {sizes[topic]:5.1%}  {' '.join(row)}")
            if topics is not None and len(sizes) > topics:
                lines.append(f"  ...  and {len(sizes) - topics} more: see top_words()")
        if topics is None and len((table := self._by_topic()).columns):
            lines += ["", table.to_string(float_format="{:.3g}".format)]
        return "\n".join(lines)

    def _by_topic(self) -> pd.DataFrame:
        """The estimates that have a few values for each topic, such as regression coefficients."""
        columns = {}
        for name, values in self.estimates.items():
            if values.dims == ("topic",):
                columns[name] = values.to_pandas()
            elif values.ndim == 2 and "topic" in values.dims and not {"doc", "word"} & set(values.dims):
                table = values.transpose("topic", ...).to_pandas()
                if table.shape[1] <= _COLUMNS_IN_SUMMARY:
                    columns |= {f"{name}[{label}]": column for label, column in table.items()}
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        return self.summary(_TOPICS_IN_REPR)

    def _input(self, side: str) -> xr.DataArray:
        if (values := getattr(self._posterior, side)) is None:
            raise ValueError(f"The model neither calls observe_words nor has a site named {side!r}.")
        return labelled_input(side, values, self.corpus)


def model_name(model: Callable[..., Any]) -> str:
    return getattr(getattr(model, "func", model), "__name__", "model")


def warn_of_empty_documents(corpus: Corpus) -> None:
    rows = np.flatnonzero(corpus.lengths == 0)
    if rows.size:
        listing = ", ".join(map(str, rows[:10])) + (", ..." if rows.size > 10 else "")
        warnings.warn(
            f"{rows.size} document(s) have no word in the vocabulary, so their topics come from the prior alone: "
            f"rows {listing}.",
            stacklevel=3,
        )


def _brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 60 else f"<{type(value).__name__}>"


def _prediction_table(predictions: np.ndarray, levels: list[Any] | None) -> pd.DataFrame:
    if predictions.ndim == 1 and levels is None:
        return pd.DataFrame({"mean": predictions})
    probabilities = predictions if predictions.ndim == 2 else np.column_stack([1 - predictions, predictions])
    classes = pd.Index(range(probabilities.shape[1]) if levels is None else levels)
    label = classes[probabilities.argmax(1)]
    columns = {f"p({level})": column for level, column in zip(classes, probabilities.T, strict=True)}
    return pd.DataFrame({"mean": label if predictions.ndim == 2 else predictions, "label": label, **columns})
