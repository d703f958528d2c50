"""Queries whose answers are documents, or the words of one."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from topiczoo.inference.settings import require_whole
from topiczoo.models.amortised import WORD_PROBS
from topiczoo.models.new_documents import in_vocabulary
from topiczoo.models.text.spans import Located, located_words

from . import documents, metadata, words
from .estimates import wilson
from .topics import Topic, Topics

_EXCERPT, _UNEXPECTED_WORDS, _CAUTION = 200, 5, 2.0  # characters, words, standard errors


class DocumentQueries(Topics):
    _fold_in: Any

    def top_documents(self, topic: Topic, number: int = 10) -> pd.DataFrame:
        """The documents most surely about a topic: a high `share` counts for less in a short one."""
        share = self._arrays[0][:, self.topic_number(topic)].clip(0, 1)
        at_least, _ = wilson(share, np.maximum(self.corpus.lengths, 1), _CAUTION)
        rows = self._best(at_least, number)
        return self._documents(rows, share=share[rows])

    def similar(self, doc_id: Hashable, number: int = 10) -> pd.DataFrame:
        """The other documents nearest to this one, by the Hellinger `distance` between their topic shares."""
        if not self.corpus.lengths[row := self._row(doc_id)]:
            raise ValueError(f"Document {doc_id!r} has no word in the vocabulary, so nothing is like it. Try another.")
        distance = documents.hellinger(doc_topic := self._arrays[0], doc_topic[row])
        rows = self._best(np.where(np.arange(len(distance)) == row, np.nan, -distance), number)
        return self._documents(rows, distance=distance[rows])

    def search(self, text: str, number: int = 10) -> pd.DataFrame:
        """The documents likeliest to produce this text, from their own words and from their topics."""
        if not isinstance(text, str):
            raise TypeError(f"search takes one string, not a {type(text).__name__}. For a document, use similar(id).")
        if not (query := in_vocabulary([text], self.corpus)[0].counts).nnz:
            raise ValueError(f"No word of {text[:_EXCERPT]!r} is in the vocabulary. Try other or more words.")
        (doc_topic, topic_word), corpus, used = self._arrays, self.corpus, query.indices
        score = documents.match_scores(
            doc_topic, topic_word[:, used], corpus.counts[:, used], corpus.lengths, query.data
        )
        rows = self._best(score, number)
        return self._documents(rows, score=score[rows])

    def unusual(
        self, by: str | None = None, sep: str | None = None, number: int = 10, within: str | None = None
    ) -> pd.DataFrame:
        """The documents whose words the model predicts worst, for their length.

        With `by`, the authors or groups whose topics are least like everyone's. With `within`, the documents whose
        topics are least like the rest of their author's or group's.
        """
        require_whole("number", number, 1)
        if by is not None and within is not None:
            raise ValueError("Pass `by` for unusual groups or `within` for documents unusual in their group, not both.")
        if by is not None:
            return self._unusual_groups(metadata.groups(self.corpus, by, sep), number)
        if within is not None:
            return self._unusual_members(metadata.groups(self.corpus, within, sep), number)
        if sep is not None:
            raise ValueError("`sep` splits the cells of a column. Name that column with `by` or `within`.")
        doc_topic, corpus = self._arrays[0], self.corpus
        mixes = not (WORD_PROBS in self._posterior.survey.sites and self._fold_in.model.at_hand)
        surprise = -(
            self._sweep.log_likelihood if mixes else self._fold_in.completion(None, corpus.counts)
        ) / np.maximum(corpus.lengths, 1)
        score, present = np.full(len(corpus), np.nan), corpus.lengths > 0
        score[present] = documents.standard_scores(surprise[present], corpus.lengths[present])
        rows = self._best(score, number)
        odd = (
            documents.unexpected_words(corpus.counts[r], doc_topic[r] @ self._topics_of(r), _UNEXPECTED_WORDS)
            for r in rows
        )
        listed = [", ".join(corpus.vocab[word] for word in each) for each in odd]
        return self._documents(rows, score=score[rows], perplexity=np.exp(surprise[rows]), words=listed)

    def tag(self, document: Hashable | None = None, *, text: str | None = None) -> pd.DataFrame:
        """Each word of a training document or of a text, in order, with its likeliest topic and that one's probability.

        A string is a text unless it is a document's id; `text=` is always a text. Stop words and unknown words have no
        topic. Where the corpus has no texts, a document's words come in the vocabulary's order, without offsets.
        """
        if (document is None) == (text is None) or not isinstance(text, str | None):
            raise TypeError("tag takes one document id, or one string.")
        if isinstance(document, str) and document not in self.corpus.ids:
            document, text = None, document
        corpus, row = self.corpus, None if document is None else self._row(document)
        if row is not None and corpus.texts is not None:
            text = corpus.texts[row]
        if text is None:
            cells = corpus.counts[row]
            found: list[Located] = [(corpus.vocab[word], None, None) for word in np.repeat(cells.indices, cells.data)]
        else:
            found = located_words(text, corpus.preprocessing, self._word_numbers)
        spelled = [word if text is None or start is None else text[start:end] for word, start, end in found]
        table = pd.DataFrame(found, columns=["word", "start", "end"]).astype({"start": "Int64", "end": "Int64"})
        numbers = np.array([-1 if word is None else self._word_numbers.get(word, -1) for word, _, _ in found], int)
        chances = self._token_topics(numbers[known := np.flatnonzero(numbers >= 0)], row)
        table.insert(0, "text", spelled)
        table["topic"] = pd.Series(chances.argmax(1), known, "Int64").reindex(table.index)
        table["probability"] = pd.Series(chances.max(1), known).reindex(table.index)
        return table.rename_axis("position")

    def _token_topics(self, tokens: np.ndarray, row: int | None) -> np.ndarray:
        likelihoods, doc_topic = self._topics_of(row)[:, tokens].T.astype(float), self.doc_topic.to_numpy()
        if row is not None:
            return words.token_topics(likelihoods, doc_topic[row])
        # A bare text has no metadata, so a prior that needs some gives way to the corpus's own.
        prior = self._posterior.doc_prior
        return words.inferred_token_topics(likelihoods, words.matching_prior(doc_topic) if prior is None else prior[0])

    def _unusual_groups(self, groups: metadata.Groups, number: int) -> pd.DataFrame:
        doc_topic = self._arrays[0]
        means = groups.members @ doc_topic / groups.sizes[:, None]
        topic = (means - doc_topic[np.unique(groups.members.indices)].mean(0)).argmax(1)
        columns = {"score": documents.group_oddness(doc_topic, groups.members), "documents": groups.sizes}
        table = pd.DataFrame({**columns, "topic": topic, "name": self.topic_names.array.take(topic)}, groups.labels)
        return table[groups.sizes > 1].nlargest(number, "score")

    def _unusual_members(self, groups: metadata.Groups, number: int) -> pd.DataFrame:
        group, rows, distance, others = documents.departures(self._arrays[0], groups.members)
        # The centre of a few others is itself uncertain, and so are the shares of a short document.
        score = distance * np.sqrt(others / (others + 1) * self._shares.reliability[rows].clip(0))
        order = np.argsort(-score, kind="stable")
        best = order[~pd.Index(rows[order]).duplicated()][:number]
        return self._documents(rows[best], score=score[best], within=groups.labels[group[best]], others=others[best])

    @cached_property
    def _word_numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.corpus.vocab)}

    def _row(self, doc_id: Hashable) -> int:
        ids = self.corpus.ids
        if not isinstance(doc_id, Hashable) or (row := ids.get_indexer([doc_id])[0]) < 0:
            raise ValueError(
                f"No document has the id {doc_id!r}. See fit.corpus.ids: they are like {ids.tolist()[0]!r}."
            )
        return int(row)

    def _best(self, scores: np.ndarray, number: int) -> np.ndarray:
        """The rows with the highest scores, of those that have words and a score."""
        require_whole("number", number, 1)
        rows = np.flatnonzero((self.corpus.lengths > 0) & ~np.isnan(scores))
        return rows[np.argsort(-scores[rows], kind="stable")[:number]]

    def _documents(self, rows: np.ndarray, **columns: Any) -> pd.DataFrame:
        """These columns, then each document's length, opening and metadata."""
        corpus = self.corpus
        table = pd.DataFrame({**columns, "tokens": corpus.lengths[rows]}, corpus.ids[rows])
        if corpus.texts is not None:
            table["text"] = [" ".join(text[: 4 * _EXCERPT].split())[:_EXCERPT] for text in corpus.texts[rows]]
        meta = corpus.meta.iloc[rows].rename(columns={name: f"{name}_meta" for name in table})
        return pd.concat([table, meta], axis=1).rename_axis("doc")
