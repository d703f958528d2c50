import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import topiczoo as tz

ONES = np.ones((3, 2))
BAD = {
    "negative": ({"matrix": [[1, 0], [0, -2]]}, "row 1, column 1 is negative"),
    "nan": ({"matrix": sp.csr_matrix([[1, np.nan]])}, "row 0, column 1 is not a number"),
    "fraction": ({"matrix": [[0.5, 1]]}, "not a whole number"),
    "one_axis": ({"matrix": [1, 2]}, "documents, words"),
    "short_meta": ({"matrix": ONES, "meta": {"x": [1]}}, "1 entries, but there are 3 documents"),
    "transposed": ({"matrix": np.ones((5, 8)), "meta": {"x": range(8)}}, "8 entries.* 5 documents.*transpose"),
    "short_vocab": ({"matrix": ONES, "vocab": ["a"]}, "1 entries, but there are 2 words"),
    "repeated_word": ({"matrix": ONES, "vocab": ["a", "a"]}, "'a' is in the vocabulary twice"),
    "repeated_id": ({"matrix": ONES, "ids": "xyx"}, "'x' is in `ids` twice"),
    "edge_too_high": ({"matrix": ONES, "graphs": {"g": [(0, 1), (1, 3)]}}, "Edge 1 of graph 'g'.*out of range"),
    "edge_negative": ({"matrix": ONES, "graphs": {"g": [(-1, 1)]}}, "out of range"),
    "edge_fraction": ({"matrix": ONES, "graphs": {"g": [(0.5, 1)]}}, "out of range"),
    "edge_weight": ({"matrix": ONES, "graphs": {"g": [(0, 1, -1)]}}, "weight -1"),
}


@pytest.mark.parametrize(("arguments", "message"), BAD.values(), ids=BAD)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        tz.Corpus.from_counts(**arguments)


def test_a_word_number_past_the_vocabulary_is_refused():
    matrix = sp.csr_matrix(([1], [0], [0, 1]), (1, 2))
    matrix.indices[0] = 2
    with pytest.raises(ValueError, match="ind"):
        tz.Corpus.from_counts(matrix)


@given(st.lists(st.lists(st.sampled_from(["a", "B", "null", "nan", "é", "x y"])), min_size=1).filter(any))
def test_tokens_are_counted_as_they_are(documents):
    corpus = tz.Corpus.from_tokens(documents)
    assert [sorted(np.repeat(corpus.vocab, row)) for row in corpus.counts.toarray()] == list(map(sorted, documents))


def test_an_emptied_document_keeps_its_row_id_and_metadata():
    texts = ["apple pear", "the of", "apple plum", None, "pear quince"]
    corpus = tz.Corpus.from_texts(texts, min_df=2, meta=pd.DataFrame({"x": range(5)}, [9, 7, 5, 3, 1]), ids="abcde")
    assert corpus.vocab == ["apple", "pear"]
    assert corpus.lengths.tolist() == [2, 0, 1, 0, 1]
    assert corpus.meta["x"].to_dict() == dict(zip("abcde", range(5), strict=True))


def test_a_fit_labels_every_row_with_its_own_id_after_pruning_empties_some():
    texts = ["lone" + "r" * row if row in (2, 7) else ["apple pear", "navy army"][row % 2] for row in range(10)]
    ids = [f"{9 - row:03}" for row in range(10)]
    corpus = tz.Corpus.from_texts(texts, min_df=2, ids=ids, meta={"text": texts})
    with pytest.warns(UserWarning, match=r"rows 2, 7 \(ids 007, 002\)"):
        fit = tz.fit(tz.models.lda, corpus, num_topics=2, alpha=0.1, eta=0.1)
    first = fit.doc_topic.to_pandas()[0].round(2).groupby(fit.corpus.meta["text"]).agg(["min", "max"])
    assert first["min"].equals(first["max"])
    assert first["min"]["lonerr"] == 0.5 != first["min"]["apple pear"]


def test_a_word_that_never_occurs_keeps_its_column_and_a_small_probability():
    fit = tz.fit(tz.models.lda, tz.Corpus.from_counts(np.tile([[9, 0, 1], [1, 0, 9]], (5, 1))), num_topics=2)
    assert fit.topic_word.shape == (2, 3)
    assert ((fit.topic_word[:, 1] > 0) & (fit.topic_word[:, 1] < 0.05)).all()


def test_default_pruning_drops_the_rarest_and_commonest_words():
    texts = [f"everywhere group{chr(97 + row % 5)} only{row}" for row in range(100)]
    assert tz.Corpus.from_texts(texts).vocab == [f"group{letter}" for letter in "abcde"]


def test_strings_and_token_lists_are_not_confused():
    with pytest.raises(TypeError, match="from_tokens"):
        tz.Corpus.from_texts([["a", "b"]])
    with pytest.raises(TypeError, match="from_texts"):
        tz.Corpus.from_tokens(["a b"])
    with pytest.raises(TypeError, match="list of strings"):
        tz.Corpus.from_texts("one text")


@given(st.permutations(range(6)), st.integers(1, 6))
def test_a_subset_keeps_counts_metadata_and_links_in_step(order, size):
    pairs = [(0, 1), (1, 2), (4, 2), (5, 0)]
    corpus = tz.Corpus.from_counts(np.arange(1, 7)[:, None], meta={"row": range(6)}, graphs={"g": pairs})
    rows = order[:size]
    part = corpus[rows]
    assert (part.lengths - 1).tolist() == part.meta["row"].tolist() == part.ids.tolist() == rows
    assert [(rows[a], rows[b]) for a, b in part.graphs["g"]] == [pair for pair in pairs if set(pair) <= set(rows)]


@pytest.mark.parametrize("edit", [lambda meta: meta.sort_values("x"), lambda meta: meta[:2]], ids=["sorted", "cut"])
def test_metadata_whose_rows_were_changed_is_refused(edit):
    corpus = tz.Corpus.from_counts(np.eye(3), meta={"x": [3, 1, 2]})
    corpus.meta = edit(corpus.meta)
    for use in (lambda: corpus[:1], lambda: tz.fit(tz.models.lda, corpus, num_topics=2)):
        with pytest.raises(ValueError, match="dropped or reordered"):
            use()
