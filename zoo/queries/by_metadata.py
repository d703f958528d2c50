"""Queries that relate topics to the metadata. Their intervals hold the share `prob`."""

import re

import numpy as np
import pandas as pd

from topiczoo.inference.settings import require_share, require_whole
from topiczoo.models.alerts import warn

from . import estimates, metadata
from .topics import Topic, Topics


class MetadataQueries(Topics):
    def groups(self, by: str, sep: str | None = None, prob: float = 0.9) -> pd.DataFrame:
        """What each author or group writes about: the mean `share`, by group and topic. `sep` splits cells."""
        return self._means(metadata.groups(self.corpus, by, sep), prob)

    def experts(
        self, topic: Topic, by: str, sep: str | None = None, number: int = 10, prob: float = 0.9
    ) -> pd.DataFrame:
        """Who writes on a topic, by the `evidence` that their share is above the usual. One document gives little."""
        require_whole("number", number, 1)
        require_share("prob", prob)
        topic, groups = self.topic_number(topic), metadata.groups(self.corpus, by, sep)
        shares, reliability = self._shares
        means = {name: each[:, topic] for name, each in estimates.group_means(shares, groups.members, prob).items()}
        usual, worth = shares[np.unique(groups.members.indices), topic].mean(), groups.members @ reliability
        table = pd.DataFrame({**means, "documents": groups.sizes}, groups.labels)
        return table.assign(evidence=estimates.evidence(means["share"], worth, usual)).nlargest(number, "evidence")

    def contrast(
        self,
        by: str,
        first: object,
        second: object,
        sep: str | None = None,
        cluster: str | None = None,
        prob: float = 0.9,
    ) -> pd.DataFrame:
        """Each topic's share in two groups, and the first's minus the second's. Documents in both are left out."""
        groups = metadata.groups(self.corpus, by, sep, metadata.complete_rows(self.corpus, by, cluster))
        own, other = groups.rows(first), groups.rows(second)
        in_first = np.isin(rows := np.setxor1d(own, other), own)
        if in_first.all() or not in_first.any():
            raise ValueError(f"Each of {first!r} and {second!r} needs a document that the other lacks. Choose others.")
        shares = self._shares.unshrunk[rows]
        table = self._slopes(rows, in_first, cluster, prob, "difference")
        table.insert(1, "first", estimates.nearest_shares(shares[in_first].mean(0)))
        table.insert(2, "second", estimates.nearest_shares(shares[~in_first].mean(0)))
        return self._unless_circular(table, by).sort_values("difference", ascending=False, kind="stable")

    def trends(self, by: str, bins: int | None = None, prob: float = 0.9) -> pd.DataFrame:
        """The mean `share` by time and topic. Many distinct times are pooled into `bins` periods of equal size."""
        if bins is not None:
            require_whole("bins", bins, 1)
        return self._means(metadata.periods(self.corpus, by, bins), prob)

    def hot_topics(self, by: str, cluster: str | None = None, prob: float = 0.9) -> pd.DataFrame:
        """The `slope` of each topic's share, per unit of `by` or per year of dates, from rising to falling."""
        clock = metadata.times(self.corpus, by, rows := metadata.complete_rows(self.corpus, by, cluster))
        if not np.ptp(clock):
            raise ValueError(f"Column {by!r} has one value, so nothing can change with it. Choose another.")
        table = self._unless_circular(self._slopes(rows, clock, cluster, prob, "slope"), by)
        return table.sort_values("slope", ascending=False, kind="stable")

    def effects(self, formula: str, cluster: str | None = None, prob: float = 0.9) -> pd.DataFrame:
        """The change in a topic's share per unit of each covariate, given the others, by term and topic.

        `cluster` names a column, such as the speaker, whose documents are not independent.
        """
        rows, design = metadata.design(self.corpus, formula, cluster)
        columns = self._regress(rows, design.matrix.astype(float), design.scale, cluster, prob)
        kept = np.array(design.terms) != "1"
        terms = pd.Index(design.names, name="term")[kept]
        return self._unless_circular(
            self._by_topic(terms, {name: values[kept] for name, values in columns.items()}), formula
        )

    def _unless_circular(self, table: pd.DataFrame, asked: str) -> pd.DataFrame:
        """Topics that were fitted to a column differ by it, even where it is pure noise."""
        for name in self._posterior.survey.dictating:
            if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(asked), re.IGNORECASE):
                warn(
                    f"This model's topics were made to differ by {name!r}, so the differences have no intervals and no "
                    "q. To test them, fit a model such as lda, dmr or stm."
                )
                return table.assign(**dict.fromkeys(["se", "lower", "upper", "q"], np.nan))
        return table

    def _means(self, groups: metadata.Groups, prob: float) -> pd.DataFrame:
        require_share("prob", prob)
        table = self._by_topic(groups.labels, estimates.group_means(self._shares.unshrunk, groups.members, prob))
        return table.assign(documents=np.repeat(groups.sizes, len(self.topic_word)))

    def _slopes(self, rows: np.ndarray, x: np.ndarray, cluster: str | None, prob: float, name: str) -> pd.DataFrame:
        design = np.column_stack([np.ones(len(rows)), (x - x.mean()) / x.std()])
        columns = self._regress(rows, design, np.array([1, x.std()]), cluster, prob)
        table = self.topic_names.to_frame().assign(**{label: values[1] for label, values in columns.items()})
        return table.rename(columns={"effect": name})

    def _regress(
        self, rows: np.ndarray, design: np.ndarray, scale: np.ndarray, cluster: str | None, prob: float
    ) -> estimates.Columns:
        require_share("prob", prob)
        clusters = None if cluster is None else metadata.groups(self.corpus, cluster, None, rows).members[:, rows]
        columns = estimates.regress(self._shares.unshrunk[rows], design, clusters, prob)
        return {name: values if name == "q" else values / scale[:, None] for name, values in columns.items()}

    def _by_topic(self, labels: pd.Index, columns: estimates.Columns) -> pd.DataFrame:
        names = self.topic_names
        label = f"{labels.name}_meta" if labels.name in ("topic", "name", *columns) else labels.name
        # Levels in their own order keep the index sorted, as slicing it needs.
        codes = np.divmod(np.arange(len(labels) * len(names)), len(names))
        index = pd.MultiIndex([labels, names.index], codes, names=[label, "topic"])
        flat = {name: values.ravel() for name, values in columns.items()}
        return pd.DataFrame({"name": names.array.take(codes[1]), **flat}, index)
