from collections import UserDict

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import topiczoo as tz
from topiczoo.models import checks

TABLE = {"key": ["007", "010", "002"], "body": ["apple pear", None, "plum"], "year": [1990, None, 2010]}
COUNTS = {"apple": [1, 0, 2], "pear": [0, 0, 3]}
TEXTS = ["apple", "pear", "plum"]
libraries = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


@libraries
def test_a_frame_gives_texts_ids_and_metadata(library):
    frame, edges = library.DataFrame(TABLE), library.DataFrame({"target": [0], "weight": [0.5], "source": [2]})
    for corpus in (
        tz.Corpus.from_frame(frame, text="body", id="key", graphs={"g": edges}),
        tz.Corpus.from_texts(frame["body"], ids=frame["key"], meta=frame[["year"]], graphs={"g": edges}),
        tz.Corpus.from_texts(frame["body"], ids=frame["key"], meta={"year": frame["year"]}, graphs={"g": edges}),
    ):
        assert (list(corpus.ids), corpus.lengths.tolist(), list(corpus.meta)) == (TABLE["key"], [2, 0, 1], ["year"])
        np.testing.assert_array_equal(corpus.column("year", missing_ok=True), [1990, np.nan, 2010])
        assert (corpus.graphs["g"].tolist(), corpus.edge_weights("g").tolist()) == ([[2, 0]], [0.5])


@libraries
def test_a_frame_names_its_faults(library):
    frame = library.DataFrame(TABLE)
    with pytest.raises(ValueError, match=r"no column named 'text'.*body"):
        tz.Corpus.from_frame(frame)
    with pytest.raises(TypeError, match="from_frame"):
        tz.Corpus.from_texts(frame)
    with pytest.raises(ValueError, match="column 'key' holds"):
        tz.Corpus.from_counts(frame)
    with pytest.raises(ValueError, match="Entry 1 of `ids` is missing"):
        tz.Corpus.from_frame(frame, text="body", id="year")


@pytest.mark.parametrize(
    "frame",
    [pl.DataFrame(COUNTS), *(pd.DataFrame(COUNTS).astype(kind) for kind in (int, "Int64", "Sparse[int]"))],
    ids=["polars", "pandas", "nullable", "sparse"],
)
def test_a_frame_of_counts_brings_its_words(frame):
    corpus = tz.Corpus.from_counts(frame)
    assert dict(zip(corpus.vocab, corpus.counts.T.toarray().tolist(), strict=True)) == COUNTS


def test_an_index_gives_ids():
    assert list(tz.Corpus.from_counts(pd.DataFrame(COUNTS, list("zyx"))).ids) == list("zyx")
    assert list(tz.Corpus.from_frame(pd.DataFrame({"text": TEXTS})[1:]).ids) == [1, 2]


def test_a_gensim_corpus_is_read_once_as_its_dictionary_grows():
    documents, dictionary = [["pear", "pear", "apple"], [], ["fig", "pear"], []], UserDict()  # no dict, like gensim's

    def bag(document):
        for word in sorted(set(document) - set(dictionary.values())):
            dictionary[len(dictionary)] = word
        return [(number, document.count(word)) for number, word in dictionary.items() if word in document]

    corpus = tz.Corpus.from_gensim(map(bag, documents), dictionary)
    assert corpus.vocab == [dictionary[word] for word in range(3)]
    assert [sorted(np.repeat(corpus.vocab, row)) for row in corpus.counts.toarray()] == list(map(sorted, documents))


@pytest.mark.parametrize(
    ("bow", "dictionary", "message"),
    [
        ([[(0, 1)], [], [(2, 1)]], ["a", "b"], "Document 2 has the word id 2"),
        ([[(-1, 1)]], {0: "a"}, "word id -1"),
        ([[(0, 0.5)]], None, "tf-idf"),
        ([["ab"]], None, "from_tokens"),
        ([[(0, 1)]], {"a": 0}, "token2id"),
        ([[(10**9, 1)]], None, "at most"),
    ],
)
def test_a_bad_gensim_corpus_names_its_cause(bow, dictionary, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tz.Corpus.from_gensim(bow, dictionary)


@pytest.mark.parametrize(("shape", "limit"), [((2, 10**12), checks.MAX_WORDS), ((10**12, 2), checks.MAX_DOCS)])
def test_a_shape_beyond_the_limits_is_refused_before_memory_is_taken(shape, limit):
    with pytest.raises(ValueError, match=f"at most {limit:,}"):
        tz.Corpus.from_counts(sp.coo_array(([1], ([0], [0])), shape))


@given(st.permutations(range(3)).filter(lambda order: order != [0, 1, 2]), st.sampled_from([[5, 6, 7], list("abc")]))
def test_metadata_whose_labels_are_in_another_order_is_refused(order, labels):
    meta = pd.DataFrame({"x": range(3)}, labels)
    shuffled = meta.iloc[order]
    for texts, extras in [
        (TEXTS, {"ids": labels, "meta": shuffled}),
        (TEXTS, {"ids": map(str, labels), "meta": {"x": shuffled["x"]}}),
        (pd.Series(TEXTS), {"ids": pd.Series(labels), "meta": shuffled}),
        (pd.Series(TEXTS, labels), {"meta": shuffled}),
        (pd.Series(TEXTS, labels), {"ids": shuffled["x"]}),
        (pd.Series(TEXTS).iloc[order], {"meta": meta.reset_index()}),
        (TEXTS, {"meta": {"x": meta["x"], "y": shuffled["x"]}}),
    ]:
        with pytest.raises(ValueError, match="another order"):
            tz.Corpus.from_texts(texts, **extras)


@given(st.permutations(range(3)), st.permutations(range(3)))
def test_a_shuffled_frame_with_numbers_as_ids_is_taken_as_it_is(order, keys):
    frame = pd.DataFrame({"text": TEXTS, "key": keys, "copy": TEXTS}).iloc[order]
    corpus = tz.Corpus.from_frame(frame, id="key")
    assert [corpus.vocab[word] for word in corpus.counts.indices] == corpus.meta["copy"].tolist()
    assert corpus.meta.loc[keys, "copy"].tolist() == TEXTS
