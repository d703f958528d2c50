"""A baseline that is not a probability model, and so cannot be compared on likelihood."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from topiczoo.inference.settings import require_whole
from topiczoo.models.corpus import Corpus
from topiczoo.models.new_documents import in_vocabulary

from .labels import labelled_input
from .prediction import NewDocuments


@dataclass(frozen=True)
class LSI:
    """`pipeline` is scikit-learn's. Weights and coordinates have either sign."""

    corpus: Corpus
    pipeline: Any

    @property
    def topic_word(self) -> xr.DataArray:
        return labelled_input("topic_word", self.pipeline[-1].components_, self.corpus)

    @property
    def doc_topic(self) -> xr.DataArray:
        return self.transform(self.corpus)

    def transform(self, new: NewDocuments) -> xr.DataArray:
        corpus, _ = in_vocabulary(new, self.corpus)
        return labelled_input("doc_topic", np.asarray(self.pipeline.transform(corpus.counts)), corpus)


def lsi(corpus: Corpus, num_topics: int, seed: int = 0) -> LSI:
    """Latent semantic indexing: a truncated SVD of the tf-idf weights."""
    from sklearn.decomposition import TruncatedSVD  # slow to import
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.pipeline import make_pipeline

    require_whole("num_topics", num_topics, 1, min(corpus.counts.shape) - 1)
    steps = TfidfTransformer(), TruncatedSVD(num_topics, algorithm="arpack", random_state=seed)
    corpus.check_stored()
    return LSI(corpus, make_pipeline(*steps).fit(corpus.counts))
