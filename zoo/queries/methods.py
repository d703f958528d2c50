"""The queries that `Fit` inherits."""

import numpy as np
import pandas as pd

from topiczoo.inference.settings import require_share

from . import estimates
from .by_document import DocumentQueries
from .by_metadata import MetadataQueries


class Queries(DocumentQueries, MetadataQueries):
    def topic_correlations(self, pairs: bool = False, prob: float = 0.9) -> pd.DataFrame:
        """Correlations of topics' shares over documents: a matrix, or `pairs` with intervals, highest first."""
        require_share("prob", prob)
        columns, names = estimates.correlations(self._arrays[0][self.corpus.lengths > 0], prob), self.topic_names
        if not pairs:
            return pd.DataFrame(columns["correlation"], names.index, names.index.rename("other"))
        cells = np.triu_indices(len(names), 1)
        table = pd.DataFrame({"name": names.array.take(cells[0]), "other_name": names.array.take(cells[1])})
        table = table.assign(**{name: values[cells] for name, values in columns.items()})
        table.index = pd.MultiIndex.from_arrays(cells, names=["topic", "other"])
        return table.sort_values("correlation", ascending=False, kind="stable")
