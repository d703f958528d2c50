"""What every query stands on: a fit's arrays, and its topics' names and words."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from topiczoo.inference.kernels import KERNELS, Side, Sweep
from topiczoo.inference.posterior import Posterior
from topiczoo.inference.settings import require_whole
from topiczoo.models.checks import not_found
from topiczoo.models.corpus import Corpus

from ..evaluation.quality import leading_words
from ..labels import labelled_input
from .shares import Shares, unshrink
from .words import DEFAULT_WEIGHTS, word_scores

Topic = int | str  # a number or a name
_WORDS_IN_NAME = 3


class Topics:
    corpus: Corpus
    _posterior: Posterior
    _given_names: Mapping[int, str] = {}  # replaced, never changed in place

    @cached_property
    def topic_word(self) -> xr.DataArray:
        """Posterior means, (topic, word)."""
        return self._input("topic_word")

    @cached_property
    def doc_topic(self) -> xr.DataArray:
        """Posterior means, (doc, topic), rows in corpus order."""
        return self._input("doc_topic")

    @property
    def topic_sizes(self) -> pd.Series:
        """Each topic's share of the tokens."""
        return pd.Series(self.corpus.weights @ self.doc_topic.to_numpy(), name="size").rename_axis("topic")

    @property
    def used_topics(self) -> pd.Index:
        """The topics that hold at least a fiftieth of an even share of the tokens."""
        return self.topic_sizes.index[self.topic_sizes * len(self.topic_word) >= 0.02]

    @cached_property
    def topic_versions(self) -> xr.DataArray:
        """(version, topic, word), for a model whose topics are worded by group or period. `topic_word` pools them."""
        if not (versions := self._posterior.survey.versions):
            raise ValueError("This model's topics are the same in all documents. See topic_word.")
        values = versions.apart(np.asarray(self._posterior.topic_word))
        coords = {"version": versions.labels, "topic": self.topic_word["topic"], "word": self.topic_word["word"]}
        return xr.DataArray(values, coords, ("version", "topic", "word"), name="topic_versions")

    def symmetric(self) -> xr.Dataset:
        """The fit as P(topic) P(doc | topic) P(word | topic), which is PLSI's symmetric form."""
        joint = self.doc_topic * self.corpus.weights[:, None]
        sizes = joint.sum("doc")
        return xr.Dataset({"topic_share": sizes, "topic_doc": (joint / sizes).T, "topic_word": self.topic_word})

    @property
    def topic_names(self) -> pd.Series:
        """By topic number: the name that you gave, or else the model's own, or else the three likeliest words."""
        names = [self._given_names.get(topic, name) for topic, name in enumerate(self._default_names)]
        return pd.Series(names, name="name").rename_axis("topic")

    def name_topics(self, names: Mapping[Topic, str | None]) -> Self:
        """Name some topics, as in `{3: "Trade"}`; None takes a name back. The fit changes in place, and is returned."""
        if not isinstance(names, Mapping | pd.Series):
            raise TypeError(f"Pass a dict from topics to names, as in {{3: 'Trade'}}, not a {type(names).__name__}.")
        merged = {**self._given_names, **{self.topic_number(topic): name for topic, name in names.items()}}
        given = {topic: name for topic, name in merged.items() if name is not None}
        uses = Counter(str(given.get(topic, name)) for topic, name in enumerate(self._default_names))
        for topic, name in given.items():
            if not (isinstance(name, str) and name.strip()):
                raise ValueError(f"The name of topic {topic} must be a string that is not blank, not {name!r}.")
            if uses[name] > 1:
                raise ValueError(f"Two topics would be named {name!r}. Give each a name of its own.")
        self._given_names = {topic: str(name) for topic, name in given.items()}
        return self

    def topic_number(self, topic: Topic) -> int:
        """The number of a topic that is given by number or by name."""
        if not isinstance(topic, str):
            require_whole("A topic that is not given by name", topic, 0, len(self.topic_word) - 1)
            return int(topic)
        names = self.topic_names
        if len(found := names.index[names == topic]) > 1:
            raise ValueError(f"Topics {found.tolist()} are all named {topic!r}. Give the number of one.")
        if found.empty:
            raise not_found("topic", topic, names)
        return int(found[0])

    def top_words(self, number: int = 10, by: str = "probability", weight: float | None = None) -> pd.DataFrame:
        """Each topic's leading words: a row for each topic, a column for each rank.

        "relevance" and "frex" give `weight` (by default 0.6 and 0.5) to probability, and the rest to exclusivity.
        """
        if not isinstance(number, Integral) or number < 1:
            raise ValueError(f"The number of words must be 1 or more, not {number}.")
        if by not in DEFAULT_WEIGHTS:
            raise not_found("ranking of words", by, DEFAULT_WEIGHTS)
        if weight is not None and (by == "probability" or not (isinstance(weight, Real) and 0 <= weight <= 1)):
            raise ValueError(f"weight is from 0 to 1, and goes with by='relevance' or 'frex'; got {weight!r}, {by!r}.")
        scores = self.topic_word.to_numpy()
        if by != "probability":
            totals = self.corpus.word_totals
            scores = word_scores(scores, totals, by, DEFAULT_WEIGHTS[by] if weight is None else weight, self._live)
        words = np.array(self.corpus.vocab, object)[leading_words(scores, number)]
        return pd.DataFrame(words).rename_axis(index="topic", columns="rank")

    @cached_property
    def _word_names(self) -> list[str]:
        rows = enumerate(zip(self.top_words(_WORDS_IN_NAME).to_numpy(), self._live, strict=True))
        return [", ".join(words) if live else f"(unused {topic})" for topic, (words, live) in rows]

    @cached_property
    def _default_names(self) -> list[str]:
        names = self._word_names
        coords = (site.coords.get("topic", ()) for site in self._posterior.survey.sites.values())
        own = next((labels for labels in coords if len(labels) == len(names)), range(len(names)))
        # A topic that the model labels with its own number has no name.
        unnamed = [label is None or (isinstance(label, Integral) and label == topic) for topic, label in enumerate(own)]
        return [name if blank else str(label) for name, label, blank in zip(names, own, unnamed, strict=True)]

    @property
    def _live(self) -> np.ndarray:
        """A mask of the topics that are real: with a token, and under a truncation more than room that was left."""
        if self._posterior.doc_topic is None:
            return np.ones(len(self.topic_word), bool)
        if self._posterior.survey.truncated:
            return self.topic_sizes.index.isin(self.used_topics)
        return self.topic_sizes.to_numpy() * max(self.corpus.lengths.sum(), 100 * len(self.topic_word)) >= 0.5

    @cached_property
    def _sweep(self) -> Sweep:
        """Each document's log-likelihood and each word's expected counts, at the posterior means."""
        survey, topic_word = self._posterior.survey, np.asarray(self._posterior.topic_word)
        kernel = KERNELS["numba"](survey.cells(self.corpus.counts), len(topic_word))
        sweep = kernel.sweep(Side.fixed(self.doc_topic.to_numpy()), Side.fixed(topic_word.T))
        return sweep._replace(log_likelihood=sweep.log_likelihood + survey.log_versions * self.corpus.lengths)

    @cached_property
    def _shares(self) -> Shares:
        doc_topic, corpus, survey = self._arrays[0], self.corpus, self._posterior.survey
        # Topics that a prior has smoothed are flatter than the words they were fitted to, and would inflate effects.
        used = self._sweep.word_counts.T + self._posterior.topic_word  # one token more, for a topic that has none
        if not survey.versions:
            shares = unshrink(doc_topic, used / used.sum(1, keepdims=True), corpus.counts, corpus.lengths)
            # Without observe_words, a document's words need not be a mixture of the topics.
            return shares if survey.num_topics else shares._replace(unshrunk=doc_topic)
        # Pooled topics would take a difference in wording for one in shares.
        shares = Shares(doc_topic.copy(), np.zeros(len(corpus)))
        for code, topics in enumerate(survey.versions.apart(used)):
            if corpus.lengths[rows := survey.versions.codes == code].any():
                own = unshrink(doc_topic[rows], topics, corpus.counts[rows], corpus.lengths[rows])
                shares.unshrunk[rows], shares.reliability[rows] = own
        return shares

    def _topics_of(self, row: int | None) -> np.ndarray:
        """(topic, word), as worded in this document."""
        if row is None or not (versions := self._posterior.survey.versions):
            return self.topic_word.to_numpy()
        return self.topic_versions.to_numpy()[versions.codes[row]]

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Where a model gives all of an author's documents one row, each has the topics of its own tokens instead."""
        doc_topic, survey = np.asarray(self.doc_topic, float), self._posterior.survey
        if survey.num_topics and not survey.per_document:
            doc_topic = (self._sweep.doc_counts + doc_topic) / (self.corpus.lengths[:, None] + 1)
        return doc_topic, np.asarray(self.topic_word, float)

    def _input(self, side: str) -> xr.DataArray:
        values = self._posterior.doc_topic if side == "doc_topic" else self._posterior.topics(self.corpus.lengths)
        if values is None:
            raise ValueError(f"The model neither calls observe_words nor has a site named {side!r}.")
        return labelled_input(side, values, self.corpus)
