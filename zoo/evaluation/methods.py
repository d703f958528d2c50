"""The methods of `Fit` that judge its topics, and how well it reproduces its corpus."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from topiczoo.inference.settings import require_whole
from topiczoo.inference.sites import Model
from topiczoo.models.checks import not_found
from topiczoo.models.new_documents import in_vocabulary

from ..prediction import NewDocuments
from ..queries.topics import Topics
from . import quality
from .checks import Checks, Statistic, check


class Evaluation(Topics):
    _model: Model

    def coherence(self, measure: str = "npmi", top: int = 10, reference: NewDocuments | None = None) -> pd.Series:
        """How often each topic's `top` words share a document of `reference`, by default the training corpus."""
        if measure not in quality.MEASURES:
            raise not_found("coherence measure", measure, quality.MEASURES)
        leading, counts = self._leading(top, reference)
        return (
            pd.Series(quality.coherence(leading, counts, measure), name=measure).rename_axis("topic").where(self._live)
        )

    def topic_quality(self, top: int = 10, reference: NewDocuments | None = None) -> pd.DataFrame:
        """Each topic's size, coherence, exclusivity and diversity, and whether it is junk or a duplicate."""
        sizes = self.topic_sizes.to_numpy()
        return quality.quality_table(self.topic_word.to_numpy(), sizes, self._leading(top, reference)[1], top)

    def check(
        self,
        statistics: Mapping[str, Statistic] | None = None,
        groups: str | None = None,
        draws: int = 100,
        seed: int = 0,
    ) -> Checks:
        """Compare the corpus with `draws` replicates that the fit makes. `groups` is a column of the metadata.

        Each of your own `statistics` takes a Corpus, and returns a number or several.
        """
        require_whole("draws", draws, 10)
        require_whole("seed", seed, 0)
        if not (isinstance(own := statistics or {}, Mapping) and all(map(callable, own.values()))):
            raise TypeError("statistics must be a dict of functions of a Corpus, as in {'longest': longest_run}.")
        return check(self._model, self._posterior, own, groups, draws, seed)

    def _leading(self, top: int, reference: NewDocuments | None) -> tuple[np.ndarray, Any]:
        require_whole("top", top, 2)
        counts = (self.corpus if reference is None else in_vocabulary(reference, self.corpus)[0]).counts
        quality.warn_of_absent_words(
            leading := quality.leading_words(self.topic_word.to_numpy(), top), counts, self.corpus.vocab
        )
        return leading, counts
