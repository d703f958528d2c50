"""The methods of `Fit` for documents that it has not seen."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from topiczoo.inference.fold_in import FoldIn
from topiczoo.inference.posterior import Posterior
from topiczoo.inference.probabilities import ByProbabilities
from topiczoo.inference.settings import require_share
from topiczoo.inference.splits import split_tokens
from topiczoo.models.alerts import warn
from topiczoo.models.checks import not_found
from topiczoo.models.corpus import Corpus
from topiczoo.models.new_documents import in_vocabulary

from .evaluation.scoring import ESTIMATORS, Score, score_fold
from .evaluation.splits import Fold
from .labels import labelled_input, prediction_table

NewDocuments = Corpus | Iterable[str]


class Prediction:
    corpus: Corpus
    _posterior: Posterior
    _fold_in: FoldIn | ByProbabilities

    @property
    def responses(self) -> list[str]:
        """The observed sites that have a value for each document."""
        sites = self._posterior.survey.sites
        return [name for name, site in sites.items() if site.kind == "observed" and site.shape == (len(self.corpus),)]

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
        sites, known = self._posterior.survey.sites, self.responses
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
        return prediction_table(predictions, sites[name].levels).set_axis(corpus.ids.rename("doc"))

    def score(
        self, new: NewDocuments | Fold, share: float = 0.5, seed: int = 0, estimator: str = "completion"
    ) -> Score:
        """Held-out likelihood. By completion, about `share` of each document's tokens are scored, given the others.

        The estimator "marginal" scores whole documents. A `Fold` of a split brings its own choice of tokens.
        """
        require_share("share", share)
        if estimator not in ESTIMATORS:
            raise not_found("estimator", estimator, ESTIMATORS)
        if isinstance(new, Fold):
            fold = new
            if not _same_documents(fold.train, self.corpus):
                raise ValueError("This fit is not of that fold's training part. Fit the model to fold.train.")
        else:
            test, unknown = in_vocabulary(new, self.corpus)
            fold = Fold(self.corpus, test, *split_tokens(test.counts, share, seed), unknown)
            if not (fold.scored if estimator == "completion" else test.counts).nnz:
                raise ValueError(f"There is nothing to score: {test.counts.sum()} tokens are known, and {unknown} not.")
        return score_fold(self._fold_in, fold, estimator, seed)


def warn_of_empty_documents(corpus: Corpus) -> None:
    rows = np.flatnonzero(corpus.lengths == 0)
    if rows.size:
        listing = ", ".join(map(str, rows[:10])) + (", ..." if rows.size > 10 else "")
        if corpus.ids[rows].tolist() != rows.tolist():
            listing += f" (ids {', '.join(map(str, corpus.ids[rows[:10]]))})"
        warn(
            f"{rows.size} document(s) have no word in the vocabulary, so their topics come from the prior alone: "
            f"rows {listing}."
        )


def _same_documents(one: Corpus, other: Corpus) -> bool:
    return one.vocab == other.vocab and one.ids.equals(other.ids) and not (one.counts != other.counts).nnz
