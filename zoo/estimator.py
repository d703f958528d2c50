"""Any topic model as a scikit-learn estimator."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

import topiczoo.models as models
from topiczoo.inference.settings import SVI, Sampler
from topiczoo.models import checks, new_documents
from topiczoo.models.corpus import Corpus

from . import fitting
from .summaries import model_signature


class TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """From documents to topic proportions. `X` is a matrix of counts, strings, a frame with texts, or a Corpus.

    `model` is a function or the name of a built-in one, and other keywords go to it. `num_topics` is another name for
    `n_components` (default 10). `text_options` go to `Corpus.from_texts`; their "text" names a frame's column of
    texts. `y` is the response of a model that takes one. After `fit`, the whole result is in `fit_`.
    """

    def __init__(
        self,
        model: str | Callable[..., Any] = "lda",
        n_components: int | None = None,
        *,
        num_topics: int | None = None,
        method: SVI | Sampler | str = "svi",
        random_state: int | np.random.RandomState | None = 0,
        text_options: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.model, self.n_components, self.num_topics = model, n_components, num_topics
        self.method, self.random_state, self.text_options = method, random_state, text_options
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._options

    def set_params(self, **params: Any) -> TopicModel:
        own = super().get_params(deep=False)
        self._options = self._options | {name: value for name, value in params.items() if name not in own}
        return super().set_params(**{name: value for name, value in params.items() if name in own})

    def fit(self, X: Any, y: Any = None) -> TopicModel:
        sizes = {self.n_components, self.num_topics} - {None}
        if len(sizes) > 1:
            raise ValueError("n_components and num_topics are one setting, and they differ. Give only one of them.")
        corpus = self._corpus(X, None)
        options: dict[str, Any] = self._options | {"num_topics": next(iter(sizes), 10)}
        if self._is_supervised():
            default = model_signature(self._function()).parameters["response"].default
            response = options.setdefault("response", default if isinstance(default, str) else "y")
            if y is not None:
                column = checks.checked_meta({response: np.ravel(y)}, corpus.counts.shape)[response]
                corpus = replace(corpus, meta=corpus.meta.assign(**{response: column.array}))
            elif response not in corpus.meta:
                raise ValueError("This model needs a response. Call fit(X, y), or name a column with response=.")
        seed: Any = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.fit_ = fitting.fit(self._function(), corpus, method=self.method, seed=seed, **options)
        self.components_ = self.fit_.topic_word.to_numpy()
        self._n_features_out = len(self.components_)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """As `fit` and then `transform`, so that `y` does not leak into the features of a later step."""
        X = _rereadable(X)
        return self.fit(X, y).transform(X)

    def transform(self, X: Any) -> np.ndarray:
        """Topic proportions, (documents, topics)."""
        new = self._new(X)
        return self.fit_.transform(new).to_numpy()

    @available_if(lambda self: self._is_supervised())
    def predict(self, X: Any) -> np.ndarray:
        """The expected response, or the likeliest class."""
        new = self._new(X)
        table = self.fit_.predict(new)
        return table["label" if "label" in table else "mean"].to_numpy()

    def perplexity(self, X: Any) -> float:
        """Of half of each document's tokens, given the other half."""
        new = self._new(X)
        return self.fit_.score(new).perplexity

    def score(self, X: Any, y: Any = None) -> float:
        """The log-likelihood for each held-out token: higher is better."""
        return -float(np.log(self.perplexity(X)))

    @property
    def n_features_in_(self) -> int:
        if self.fit_.corpus.preprocessing:
            raise AttributeError("A model of texts has no number of input features.")
        return self.fit_.corpus.num_words

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _function(self) -> Callable[..., Any]:
        if isinstance(self.model, str) and self.model not in models.__all__:
            raise checks.not_found("model", self.model, models.__all__)
        return getattr(models, self.model) if isinstance(self.model, str) else self.model

    def _is_supervised(self) -> bool:
        return "response" in model_signature(self._function()).parameters

    def _new(self, X: Any) -> Corpus:
        check_is_fitted(self)
        return self._corpus(X, self.fit_.corpus)

    def _corpus(self, X: Any, trained: Corpus | None) -> Corpus:
        if isinstance(X := _rereadable(checks.as_pandas(X)), Corpus):
            return X
        if _holds_counts(X):
            corpus = Corpus.from_counts(X)
            if trained is None or (isinstance(X, pd.DataFrame) and not _is_numbered(trained)):
                return corpus
            if corpus.num_words != trained.num_words:
                raise ValueError(
                    f"X has {corpus.num_words} features, but TopicModel is expecting {trained.num_words} features as "
                    "input. Count new documents with the vectorizer that counted the training ones."
                )
            return replace(corpus, vocab=trained.vocab)
        options, meta = dict(self.text_options or {}), None
        column = options.pop("text", "text")
        if isinstance(X, pd.DataFrame):
            X, meta = checks.split_off_column(X, column)
        if trained is None:
            return Corpus.from_texts(X, meta=meta, **options)
        if _is_numbered(trained):
            raise ValueError("This model was fitted to counts without their words. Pass counts here too, not texts.")
        return new_documents.from_texts(X, trained, meta)


def _rereadable(X: Any) -> Any:
    return list(X) if isinstance(X, Iterator) else X


def _holds_counts(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return all(dtype.kind in "biuf" for dtype in X.dtypes)
    return sp.issparse(X) or np.ndim(next(iter(X), "")) > 0


def _is_numbered(corpus: Corpus) -> bool:
    return all(word == str(column) for column, word in enumerate(corpus.vocab))
