"""`fit.plot`: what each plot shows of a fit, and which topics it shows where there are too many."""

import math
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from topiczoo.inference.settings import require_whole
from topiczoo.models.checks import not_found

from .. import export
from ..queries import topic_map
from ..queries.topics import Topic
from . import documents
from . import topics as of_topics
from .style import COLOURS, MOST_ROWS, brief

if TYPE_CHECKING:
    from ..result import Fit

Choice = Iterable[Topic] | Topic | None
_MOST_LINES, _MOST_LAYERS, _DOCUMENTS = len(COLOURS) - 1, 12, 20


class Plots:
    """Each draws on `ax`, or on new axes, and returns them. `topics` are numbers or names."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def top_words(
        self,
        topics: Choice = None,
        number: int = 8,
        by: str = "probability",
        weight: float | None = None,
        ax: Any = None,
    ) -> Any:
        """A row of words for each topic, by default the 30 largest. For one topic, its words' probabilities."""
        fit, sizes = self._fit, self._fit.topic_sizes
        words = fit.top_words(number, by, weight).loc[chosen := self._chosen(topics, sizes, MOST_ROWS)]
        if len(chosen) == 1:
            probabilities = fit.topic_word[chosen[0]].to_series()[words.iloc[0].tolist()]
            return of_topics.word_bars(probabilities, self._labels[chosen[0]], ax)
        # A name that is only the first words of its row would say them twice.
        named = fit.topic_names != fit._word_names
        labels = self._labels.where(named, sizes.index.astype(str))[chosen]
        return self._noted(of_topics.word_rows(words, sizes[chosen], labels, ax), topics, chosen, "largest")

    def sizes(self, topics: Choice = None, ax: Any = None) -> Any:
        """Each topic's share of the tokens."""
        sizes = self._fit.topic_sizes
        if topics is None and len(sizes) > MOST_ROWS:
            return of_topics.size_profile(sizes, self._labels, ax)
        return of_topics.sizes(sizes[self._chosen(topics, sizes, MOST_ROWS)], self._labels, ax)

    def mixtures(self, docs: Iterable[Hashable] | None = None, topics: Choice = None, ax: Any = None) -> Any:
        """The shares of the documents with these ids, by default 20 spread through the corpus."""
        fit = self._fit
        if docs is None:
            present = np.flatnonzero(fit.corpus.lengths)
            rows = present[np.linspace(0, len(present) - 1, min(_DOCUMENTS, len(present))).astype(int)]
        elif not len(rows := np.array([fit._row(doc) for doc in _listed(docs)], int)):
            raise ValueError("There are no documents to show. Give at least one id in `docs`.")
        shares = pd.DataFrame(fit.doc_topic.to_numpy()[rows], fit.corpus.ids[rows])
        return documents.mixtures(shares, sorted(self._chosen(topics, shares.sum(), _MOST_LAYERS)), self._labels, ax)

    def trends(self, by: str, topics: Choice = None, bins: int | None = None, prob: float = 0.9, ax: Any = None) -> Any:
        """Shares over time with their intervals, by default of the six topics that change most."""
        table = self._fit.trends(by, bins, prob)
        # The change that the intervals leave no doubt of, so that one small period cannot win.
        change = table["lower"].groupby("topic").max() - table["upper"].groupby("topic").min()
        chosen = sorted(self._chosen(topics, change, _MOST_LINES))
        return self._noted(documents.trends(table, chosen, self._labels, ax), topics, chosen, "most changing")

    def effects(
        self,
        formula: str,
        term: str | None = None,
        topics: Choice = None,
        cluster: str | None = None,
        prob: float = 0.9,
        ax: Any = None,
    ) -> Any:
        """The effects of one `term` of `fit.effects(formula)`, by default the first, on the 30 most affected topics."""
        table = self._fit.effects(formula, cluster, prob)
        terms = table.index.unique("term")
        if (term := terms[0] if term is None else term) not in terms:
            raise not_found("term", term, terms)
        own = table.loc[term]
        chosen = self._chosen(topics, own["effect"].abs(), MOST_ROWS)
        shown = own.loc[chosen].sort_values("effect", ascending=False)
        return self._noted(documents.effects(shown, term, self._labels, prob, ax), topics, chosen, "most affected")

    def correlations(self, topics: Choice = None, ax: Any = None) -> Any:
        """Which topics share documents."""
        chosen = self._chosen(topics)
        return of_topics.correlations(self._fit.topic_correlations().loc[chosen, chosen], self._labels, ax)

    def topic_map(self, ax: Any = None) -> Any:
        """Topics as discs, close together where their words are similar."""
        return of_topics.topic_map(topic_map(self._fit.topic_word), self._fit.topic_sizes, self._labels, ax)

    def convergence(self, ax: Any = None) -> Any:
        """The objective at each step, for each chain of a sampler."""
        posterior = self._fit._posterior
        if not posterior.sampling:
            return documents.convergence(posterior.history[None], export.history_name(posterior), 0, ax)
        samples = posterior.sampling.samples
        kept = samples.stats["log_likelihood"]
        curves = np.hstack([samples.warmup_stats.get("log_likelihood", kept[:, :0]), kept])
        return documents.convergence(curves, export.history_name(posterior), curves.shape[1] - kept.shape[1], ax)

    def images(
        self, shape: tuple[int, int] | None = None, topics: Choice = None, columns: int | None = None, ax: Any = None
    ) -> Any:
        """Each topic as a picture whose pixels are the words, row by row. `shape` is by default a square."""
        chosen, words = self._chosen(topics), self._fit.corpus.num_words
        shape = shape or (math.isqrt(words), math.isqrt(words))
        if np.shape(shape) != (2,) or math.prod(shape) != words:
            raise ValueError(
                f"{words} words do not fill a picture of {shape}. Pass shape=(rows, columns) that they do."
            )
        if columns is None:
            columns = min(len(chosen), max(math.ceil(math.sqrt(2 * len(chosen))), 5))
        require_whole("columns", columns, 1)
        return of_topics.images(self._fit.topic_word.to_numpy()[chosen].reshape(-1, *shape), chosen, columns, ax)

    @property
    def _labels(self) -> pd.Series:
        return pd.Series([f"{topic}: {brief(name)}" for topic, name in self._fit.topic_names.items()])

    def _chosen(self, topics: Choice, merit: pd.Series | None = None, most: int = 0) -> list[int]:
        """The topics asked for, or else the `most` with the highest `merit`, or else all."""
        if topics is None:
            return (self._fit.topic_names if merit is None else merit.nlargest(most)).index.tolist()
        if not (chosen := list(dict.fromkeys(map(self._fit.topic_number, _listed(topics))))):
            raise ValueError("There are no topics to show. Give at least one number or name in `topics`.")
        return chosen

    def _noted(self, ax: Any, topics: Choice, chosen: list[int], quality: str) -> Any:
        if topics is None and len(chosen) < (count := len(self._fit.topic_word)):
            ax.set_title(f"The {len(chosen)} {quality} of {count} topics", fontsize="medium")
        return ax


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
